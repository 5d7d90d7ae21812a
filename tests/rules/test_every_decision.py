"""Every order of what can happen around a send call, through the functions that a worker uses.

Workers take a lease, decide, and report in separate steps, so a cancel, an erasure, a block, a pause, the
expiry or the lapse of the lease can come between any two.
"""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import pytest
from pydantic import TypeAdapter

from sendledger.doubt import resolve_rules
from sendledger.message import doubt_schedule, stops
from sendledger.message.erase import erase
from sendledger.message.next_action import actions
from sendledger.message.recipients import everyone, must_split
from sendledger.message.record import Message
from sendledger.message.split import after_split, places_to_split
from sendledger.message.timeline import Timeline
from sendledger.message.verdicts import verdict_for
from sendledger.outcome.learn import accept
from sendledger.providers.answers import SendResult
from sendledger.providers.health.rules import Health, Standing
from sendledger.send import lease, replies
from sendledger.send.decision import Call, Prepared, Seen, decide, give_up_lease
from sendledger.send.failover import Go, Offer
from sendledger.suppression.entry import new_entry
from sendledger_contract.states import END_STATES, NEVER_SENT, may_move
from tests.rules.messages import PLAN, SETTINGS, START, address, queued, saved

LEASE_SECONDS, TTL = 35, 3600
MOST_LEASES, MOST_UPSETS = 2, 2
AS_JSON = TypeAdapter(Message)


class World(NamedTuple):
    message: Message
    now: float = START
    leases: int = 0  # Taken so far.
    deciding: tuple = ()  # The leases of workers that have yet to decide.
    calling: tuple = ()  # And of those that have yet to report.
    reached: frozenset = frozenset()  # The places of those whom a call may have reached.
    upsets: frozenset = frozenset()


def upsets(world, people):
    """Each can happen once."""
    message, now = world.message, world.now
    for upset in ("cancel", "pause", "expiry", *product(("erase", "block"), range(people))):
        if upset in world.upsets or len(world.upsets) == MOST_UPSETS:
            continue
        changed = world._replace(upsets=world.upsets | {upset})
        if upset == "cancel":
            yield changed, stops.cancel(message, now)
        elif upset == "expiry":
            yield changed._replace(now=max(now, START + TTL)), None
        else:
            yield changed, erase(message, address(upset[1]), now) if upset[0] == "erase" else None


def drain(world, offer):
    """Waits for each thing that the record has pending, and does it."""
    message = world.message
    for action in actions(message):
        now = max(world.now, action.at)
        later, token = world._replace(now=now), f"lease {world.leases}"
        if any(other.at < action.at and other.kind == "end_unsent" for other in actions(message)):
            continue
        taken = None
        if action.kind == "recover":
            yield later, lease.recover(message, now)
        elif action.kind == "end_unsent":
            yield later, stops.end_unsent(message, now)
        elif action.kind == "give_up":
            yield later, resolve_rules.give_up(message, now)
        elif action.kind == "send" and (refusal := lease.why_refused(message, SETTINGS, now)):
            yield later, lease.refuse(message, refusal, now)
        elif action.kind == "send" and must_split(message):
            assert not world.reached, "It was split while a send was in doubt"
            yield (
                later,
                after_split(message, {place: f"msg_{place}" for place in places_to_split(message)}, now),
            )
        elif action.kind == "send":
            taken = lease.lease_send(message, Go(offer), token, now + LEASE_SECONDS, now)
        elif action.kind == "resolve" and doubt_schedule.may_replay(message, action.doubt, now):
            taken = lease.lease_replay(message, action.doubt, offer, token, now + LEASE_SECONDS, now)
        elif action.kind == "resolve":  # Nothing can tell what became of it.
            yield later, resolve_rules.reschedule(message, action.doubt, None)
        if taken and world.leases < MOST_LEASES:
            yield (
                later._replace(leases=world.leases + 1, deciding=(*world.deciding, taken.sending.lease)),
                taken,
            )


def workers(world, people, offer):
    message, now = world.message, world.now
    for held in world.deciding:
        rest = world._replace(deciding=tuple(one for one in world.deciding if one is not held))
        blocked = [place for place in range(people) if ("block", place) in world.upsets]
        entries = [new_entry(address(place), "email", None, START) for place in blocked]
        seen = Seen(message, entries, "pause" in world.upsets, lambda _: Standing(Health()))
        decision = decide(seen, held, Prepared([offer]), SETTINGS, now)
        sent_to = set(range(people)) - set(held.send.left_out)
        assert isinstance(decision, Call) == may_call(world, held, sent_to), (decision, world)
        if isinstance(decision, Call):
            roles = [everyone(message)[place].role for place in sent_to]
            assert len(roles) == 1 or set(roles) != {"bcc"}, "One Bcc would be shown to another"
            yield rest._replace(calling=(*world.calling, held)), None
        else:
            yield rest, give_up_lease(message, held, decision, now)
    for held in world.calling:
        rest = world._replace(calling=tuple(one for one in world.calling if one is not held))
        gone = rest._replace(reached=world.reached | (set(range(people)) - set(held.send.left_out)))
        yield gone, accept(message, held.send, (held.send.id,), PLAN, now)
        for outcome in ("unknown", "retry", "permanent"):
            changed = replies.not_accepted(message, held, SendResult(outcome), [offer], 0, now)
            yield gone if outcome == "unknown" else rest, changed


def may_call(world, held, sent_to):
    """A second opinion, from the promises."""
    message = world.message
    refused = any((what, place) in world.upsets for what in ("erase", "block") for place in sent_to)
    # A cancel that comes once the first call's lease is taken is told that it is too late.
    cancelled = "cancel" in world.upsets and bool(message.sending.doubts)
    in_time = world.now < START + TTL and world.now + SETTINGS.send_timeout_seconds < held.until
    is_ours = message.sending.lease is not None and message.sending.lease.token == held.token
    return is_ours and in_time and not (refused or cancelled or "pause" in world.upsets)


def check(old, world, people):
    message = world.message
    assert message.state == old.state or may_move(old.state, message.state)
    assert message.state in END_STATES or actions(message), "Nothing would ever look at it again"
    at_risk = world.reached.union(*(set(range(people)) - set(one.send.left_out) for one in world.calling))
    assert not (at_risk and message.state in {"queued", *NEVER_SENT}), world
    assert all(verdict_for(message, place).state not in NEVER_SENT for place in at_risk), world
    erased = (place for place in range(people) if ("erase", place) in world.upsets)
    addresses = [one.address for one in message.recipients] or [message.request.to]
    assert all(addresses[place] is None for place in erased)
    if message.request.on_unknown != "resend" and world.calling and world.reached:
        assert all(one.is_replay or one.send.id == "lease 0" for one in world.calling), "A second copy"


def key(world):
    return AS_JSON.dump_json(world.message), world.now, world.leases, repr(world[3:5]), *world[5:]


@pytest.mark.parametrize(
    ("people", "on_unknown", "keyed", "role"),
    [
        *product([1], ["verify", "hold", "resend"], [True, False], [None]),
        (2, "resend", True, None),
        (3, "verify", True, None),
        (3, "resend", False, "bcc"),
    ],
)
def test_a_call_is_made_exactly_when_it_may_be_and_is_never_denied(people, on_unknown, keyed, role):
    offer = Offer("provider", idempotency_window=86400 if keyed else 0)
    message = queued(people, TTL, on_unknown=on_unknown)
    for place in range(1, people) if role else ():
        message = message.with_recipient(place, role=role)
    waiting, seen, states = [World(message)], set(), set()
    while waiting:
        world = waiting.pop()
        for following, changed in (
            *upsets(world, people),
            *drain(world, offer),
            *workers(world, people, offer),
        ):
            if changed:
                following = following._replace(
                    message=replace(saved(changed, following.now), timeline=Timeline(), version=0)
                )
            check(world.message, following, people)
            if (name := key(following)) not in seen:
                seen.add(name)
                states.add(following.message.state)
                waiting.append(following)

    too_few_blocks = {"suppressed"} if people > MOST_UPSETS and not role else set()
    assert states == {"queued", "sending", "unresolved", "accepted", "unknown", *NEVER_SENT} - too_few_blocks
