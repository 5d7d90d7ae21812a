"""Every order of what can happen to a message and its fallback, through the functions that workers use."""

from dataclasses import replace
from typing import NamedTuple

import pytest

from sendledger.message import stops
from sendledger.message.copies import Report
from sendledger.message.fallback import start_fallback, stopped_by, without_fallback
from sendledger.message.next_action import actions
from sendledger.message.record import Fallback, Message
from sendledger.message.timeline import Timeline
from sendledger.message.verdicts import verdict_for
from sendledger.outcome.learn import accept, from_reports
from sendledger.providers.answers import SendResult
from sendledger.providers.health.rules import Health, Standing
from sendledger.send import lease, replies
from sendledger.send.decision import Call, Prepared, Seen, decide, give_up_lease
from sendledger.send.failover import Go, Offer
from sendledger.store.writer import before_save
from sendledger_contract.states import END_STATES, may_move
from tests.rules.messages import PLAN, SETTINGS, START, queued

TTL, LEASE_SECONDS, MOST_LEASES = 600, 10_000, 2  # A lapsed lease is in test_every_decision.py.
FIRST, SECOND = 0, 1
OFFER = Offer("provider")


class World(NamedTuple):
    pair: tuple[Message, Message | None]
    now: float = START
    leases: tuple[int, int] = (0, 0)  # Taken so far.
    calling: frozenset = frozenset()  # Those whose worker has been told to call, and has yet to report.
    wish: str | None = None  # "cancel" or "drop".

    def saving(self, which, changed):
        if changed is None:
            return self
        message, started = before_save(changed, SETTINGS, self.now)
        assert not started or self.now < START + TTL, "A fallback was started only to expire"
        pair = (message, started or self.pair[SECOND]) if which == FIRST else (self.pair[FIRST], message)
        return self._replace(pair=tuple(one and replace(one, timeline=Timeline(), version=0) for one in pair))


def outside(world):
    """What the caller, the clock and the first's provider can do."""
    first, now = world.pair[FIRST], world.now
    if world.wish is None:
        yield world._replace(wish="drop").saving(FIRST, without_fallback(first))
        yield world._replace(wish="cancel").saving(FIRST, without_fallback(stops.cancel(first, now) or first))
    yield world._replace(now=max(now, START + TTL))
    if first.copy and not first.copy.facts and 0 not in first.copy.left_out:
        for kind in ("delivered", "soft_bounce"):
            reports = [Report(kind, kind, place=0 if first.recipients else None)]
            yield world.saving(FIRST, from_reports(first, first.copy.ids[0], reports, PLAN, now))


def drain(world, which):
    message, partner = world.pair[which], world.pair[1 - which]
    if partner:  # A write tells the other at once, but that step may fail.
        yield world.saving(which, stopped_by(partner, message, world.now))
    for action in actions(message):
        later = world._replace(now=max(world.now, action.at))
        if action.kind == "fallback":
            yield later.saving(which, start_fallback(message, later.now))
        elif action.kind == "end_unsent":
            yield later.saving(which, stops.end_unsent(message, later.now))
        elif action.kind == "send" and (taken := world.leases[which]) < MOST_LEASES:
            leased = lease.lease_send(
                message, Go(OFFER), f"{which}/{taken}", START + LEASE_SECONDS, later.now
            )
            counts = tuple(count + (place == which) for place, count in enumerate(world.leases))
            yield later._replace(leases=counts).saving(which, leased)


def worker(world, which):
    message, now = world.pair[which], world.now
    if (held := message.sending.lease) is None:
        return
    if which in world.calling:
        done = world._replace(calling=world.calling - {which})
        yield done.saving(which, accept(message, held.send, (held.send.id,), PLAN, now))
        for outcome in ("unknown", "retry", "permanent"):
            yield done.saving(
                which, replies.not_accepted(message, held, SendResult(outcome), [OFFER], 0, now)
            )
        return
    seen = Seen(message, [], False, lambda _: Standing(Health()), world.pair[1 - which])
    decision = decide(seen, held, Prepared([OFFER]), SETTINGS, now)
    if isinstance(decision, Call):
        assert is_wanted(world, which, held.send), world
        yield world._replace(calling=world.calling | {which})
    else:
        yield world.saving(which, give_up_lease(message, held, decision, now))


def is_wanted(world, which, send):
    """A second opinion, from the promises."""
    first, second = world.pair
    if which == SECOND:
        return world.now < START + TTL and not world.wish and verdict_for(first, 0).state != "delivered"
    return world.now < START + TTL and not (second and second.copies and 0 not in send.left_out)


def check(old, world):
    for before, message in zip(old.pair, world.pair, strict=True):
        if before:
            assert message.state == before.state or may_move(before.state, message.state)
            assert message.state in END_STATES or actions(message), "Nothing would ever look at it again"
    first, second = world.pair
    outcome = verdict_for(first, 0).state
    if outcome == "cancelled":
        assert world.wish == "cancel" or second.copies, "It was given up before its fallback was accepted"
    if first.recipients and first.state == "cancelled":
        assert world.wish == "cancel", "The other recipients were still wanted"
    if second and second.state == "cancelled":
        assert world.wish or outcome == "delivered", "A fallback was dropped for nothing"
    if outcome in ("bounced", "rejected") and not world.wish and world.now < START + TTL:
        assert second, "The first failed, and no fallback started"


def key(world):
    """Worlds that differ only by a few seconds, or in when things happened, are one."""

    def gist(one):
        sending, facts = one.sending, [fact.kind for copy in one.copies for fact in copy.facts]
        left_out = [bool(each.left_out) for each in one.recipients]
        fallback = one.fallback and (one.fallback.started, one.fallback.dropped)
        pending = [action.kind for action in actions(one)]
        parts = one.state, sending.stops, sending.attempts, len(sending.doubts), len(one.copies)
        return repr((parts, facts, left_out, fallback, pending))

    return *(one and gist(one) for one in world.pair), (world.now - START) // 30, *world[2:]


@pytest.mark.parametrize("people", [1, 2])
def test_one_of_the_two_is_tried_for_as_long_as_it_is_wanted_and_no_longer(people):
    draft = replace(queued(1, TTL, channel="sms", fallback_of="msg_a"), id="msg_b")
    first = replace(queued(people, TTL, on_unknown="hold"), fallback=Fallback("msg_b", draft=draft))
    waiting, seen, ends = [World((first, None))], set(), set()
    while waiting:
        world = waiting.pop()
        steps = [*outside(world)]
        for which in (FIRST, SECOND) if world.pair[SECOND] else (FIRST,):
            steps += [*drain(world, which), *worker(world, which)]
        for following in steps:
            check(world, following)
            if (name := key(following)) not in seen:
                seen.add(name)
                waiting.append(following)
                first, second = following.pair
                ends.add((verdict_for(first, 0).state, second and second.state))

    assert ends >= {
        ("delivered", None),
        ("delivered", "cancelled"),
        ("bounced", "accepted"),
        ("cancelled", "accepted"),
        ("accepted", "rejected"),
        ("expired", "expired"),
    }
