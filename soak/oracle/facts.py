"""What several rules need to know about a message."""

import math
from dataclasses import dataclass
from itertools import groupby

from sendledger.message.hashing import Hasher
from sendledger_local.simulator import Copy
from sendledger_local.stack import HASH_KEY
from soak.journal import Answer, Exchange, History, Journal, Write
from soak.loop import START
from soak.scenario import DAY, HOUR, MINUTE

VERDICTS = {"delivered", "bounced", "complained", "failed"}
NEVER_SENT = {"rejected", "suppressed", "cancelled", "expired"}
ENDS = VERDICTS | NEVER_SENT | {"unknown", "orphaned"}
GUARDS = {"budget_exhausted", "recipient_limit"}
ROUNDING = 0.002  # The product keeps whole milliseconds.
KEY_LIFE = 23 * HOUR
RESEND_REPEATS = 3
WITNESS_WAIT = 30 * MINUTE
SPARE_TIME = 2 * HOUR  # What a message must have left, once nothing holds it up, to be owed a send.
REFUSED_FOR_GOOD = {"refuse", "suppressed"}

BOUNCES = {"hard_bounce", "soft_bounce", "unclassified_bounce", "blocked", "opted_out"}
SUPPRESSING = {"hard_bounce", "complained", "opted_out", "blocked"}
_CLEAR_REFUSALS = {"refuse_connect", "rate_limit", "revoked_key", "no_credit", *REFUSED_FOR_GOOD}


@dataclass(frozen=True)
class Claim:
    """A worker's lease on a message, for one send call. It may have died before it made the call."""

    send_id: str  # A replay has that of the send that it replays.
    provider: str
    at: float
    until: float
    ended_at: float
    doubtful: bool  # Its call may have gone out, or its lease lapsed.


def may_have_gone(send: Exchange) -> bool:
    return send.call.copy is not None or send.fault not in _CLEAR_REFUSALS


def claims(history: History) -> list[Claim]:
    found = []
    spells = [list(writes) for _, writes in groupby(history.writes, lambda write: write.lease_token)]
    for spell, following in zip(spells, [*spells[1:], None], strict=True):
        write = spell[0]
        if lease := spell[-1].lease:  # It may have moved to another provider.
            calls = [send for send in history.sends if send.claimed_at == write.at]
            ended_at = min(following[0].at if following else math.inf, lease.until)
            found.append(
                Claim(
                    lease.send_id,
                    lease.provider,
                    write.at,
                    lease.until,
                    ended_at,
                    doubtful=ended_at == lease.until or any(map(may_have_gone, calls)),
                )
            )
    return found


def known_copies(history: History, write: Write) -> list[Copy]:
    """Its copies whose ids that write holds."""
    own = {copy.ids: copy for copy in (*history.copies, *history.made)}
    return [copy for ids, copy in own.items() if ids[0] in write.known_ids]


def learned_copies(history: History) -> list[Copy]:
    """Those whose ids it holds in the end, or was told by an event."""
    told = (event.copy for event in history.pushed if event.arrives_at < math.inf)
    return list({copy.ids: copy for copy in (*known_copies(history, history.writes[-1]), *told)}.values())


def copies_to(journal: Journal, address: str) -> list[Copy]:
    histories = (one for one in journal.histories.values() if address in one.intent.addresses)
    return [copy for one in histories for copy in one.made if address in copy.addresses]


def had_unnamed_news(history: History, kinds: set[str], by: float) -> bool:
    """Resend's reads do not say which of several recipients bounced or complained."""
    copies = (one for one in learned_copies(history) if one.provider == "resend" and len(one.recipients) > 1)
    receipts = (each for copy in copies for one in copy.recipients for each in one.receipts)
    return any(each.kind in kinds and each.at <= by for each in receipts)


def sent_with_old_credential(journal: Journal, provider: str) -> list[Copy]:
    sends = (send for history in journal.histories.values() for send in history.sends)
    return [
        s.call.copy for s in sends if s.call.copy and s.call.provider == provider and not s.new_credential
    ]


def has_events(journal: Journal, provider: str, new_credential: bool) -> bool:
    """Whether the events of a send would reach the stack."""
    new = journal.scenario.new_credential(provider)
    return provider == "ses" and journal.scenario.ses_events and not (new and new.swapped and new_credential)


def first_event_of_a_witness(journal: Journal, ended_at: float) -> float:
    events = (event for history in journal.histories.values() for event in history.pushed)
    return min((event.arrives_at for event in events if event.copy.accepted_at > ended_at), default=math.inf)


def due_at(history: History) -> float:
    if history.first:
        return due_at(history.first)
    intent = history.intent
    asked = START + intent.at + intent.delay if intent.delay else 0
    return max(asked, history.writes[0].created_at)


def ready_at(history: History) -> float:
    """A fallback cannot go before it starts."""
    return max(due_at(history), history.writes[0].at)


def expires_at(history: History) -> float:
    return due_at(history) + (history.first or history).intent.ttl


def first_claimed_at(history: History) -> float:
    return next((write.at for write in history.writes if write.state == "sending"), math.inf)


def hold_ups(journal: Journal, history: History) -> list[tuple[float, float]]:
    """The start and the end of each outage, pause and stop of the schedule that bears on its channel."""
    scenario, channel = journal.scenario, history.intent.channel
    spans = [scenario.blackout, *(outage.span for outage in scenario.outages_of(channel))]
    found = [(START + span.start, START + span.end) for span in spans if span.seconds]
    if pauses := errand_answers(journal, "pause", channel, "all"):
        found.append((first_asked(pauses), first_success(errand_answers(journal, "resume", channel, "all"))))
    return found


def calm_at(journal: Journal, history: History) -> float:
    """From when nothing held it up."""
    ends = (end for start, end in hold_ups(journal, history) if start < expires_at(history))
    return max([ready_at(history), *ends])


def short_of_time(journal: Journal, history: History) -> bool:
    """It had less than a day to live, or was held up until less than 2 hours were left."""
    short_lived = (history.first or history).intent.ttl < DAY
    return short_lived or calm_at(journal, history) + SPARE_TIME > expires_at(history)


def partition(address: str) -> str:
    return f"TO#{Hasher(lambda: HASH_KEY).recipient(address)}"


def errand_answers(journal: Journal, kind: str, *targets: str) -> list[Answer]:
    return [answer for errand, answer in journal.errands if errand.kind == kind and errand.target in targets]


def erasures(journal: Journal, history: History) -> list[Answer]:
    """Of the whole message. A fallback is erased with the person in its first message's `to`.

    At most one of several recipients is ever erased, so one with a further To address never is.
    """
    if list(history.intent.roles.values()).count("to") > 1:
        return []
    return errand_answers(journal, "erase", (history.first or history).intent.to)


def first_success(answers: list[Answer]) -> float:
    return min((answer.at for answer in answers if answer.status < 300), default=math.inf)


def first_asked(answers: list[Answer]) -> float:
    return min((answer.asked_at for answer in answers), default=math.inf)


def fallback_started_at(journal: Journal, history: History) -> float:
    second = history.intent.fallback and journal.histories[history.intent.fallback]
    return second.writes[0].at if second and second.writes else math.inf


def recorded(journal: Journal) -> list[History]:
    return [history for history in journal.histories.values() if history.writes]
