"""Whether each send call was allowed, judged whether or not it happened to do harm."""

from collections.abc import Iterator

from soak.journal import Exchange, History, Journal
from soak.oracle import facts
from soak.oracle.facts import ROUNDING, recorded
from soak.oracle.violation import Violation
from soak.scenario import HOUR, MINUTE, Scenario

_SCARCE_READS = "ses"


def _sends(journal: Journal) -> Iterator[tuple[History, Exchange]]:
    return ((history, send) for history in journal.histories.values() for send in history.sends)


def _key(send: Exchange) -> tuple[str, str | None]:
    return send.call.provider, send.call.draft.idempotency_key if send.call.draft else None


def repeats(journal: Journal) -> Iterator[Violation]:
    for history in journal.histories.values():
        risked: list[Exchange] = []  # Sends that may have gone out, less the replays of them.
        # A stalled send can arrive after one that left later.
        for send in sorted(history.sends, key=lambda send: send.left_at):
            if any(_replays(journal.scenario, history, send, earlier) for earlier in risked):
                continue
            if risked and (why := _why_not_again(journal.scenario, history, send, risked)):
                doubled = send.call.copy and len(history.copies) > 1
                yield Violation("duplicate" if doubled else "forbidden_repeat", why, history)
            if facts.may_have_gone(send):
                risked.append(send)


def _replays(scenario: Scenario, history: History, send: Exchange, earlier: Exchange) -> bool:
    provider, key = _key(send)
    first_used = min(one.left_at for one in history.sends if _key(one) == (provider, key))
    return (
        scenario.honours_keys(provider)
        and key is not None
        and (_key(earlier), earlier.call.raw) == ((provider, key), send.call.raw)
        and send.left_at - first_used <= 23 * HOUR + ROUNDING
    )


def _why_not_again(
    scenario: Scenario, history: History, send: Exchange, risked: list[Exchange]
) -> str | None:
    policy = history.intent.on_unknown
    if policy == "hold":
        return "Sent again under `hold`"
    if len(risked) > (3 if policy == "resend" else 1):
        return f"Sent too often under `{policy}`"
    if policy == "resend":
        # From the first claim, because a send whose worker died before the call is in doubt too.
        too_soon = send.left_at - facts.first_claimed_at(history) < MINUTE * len(risked) - ROUNDING
        return "Sent again within 60 s" if too_soon else None
    [first] = risked
    shows_at = min(
        (copy.accepted_at + scenario.search_lag for copy in history.copies if copy is not send.call.copy),
        default=send.left_at,
    )
    # One search may be several calls. They have no write between them.
    misses = {
        sum(write.at < search.left_at for write in history.writes): search.call.at
        for search in history.searches
        if search.call.provider == first.call.provider
        and not search.fault
        and first.left_at < search.call.at < min(shows_at, send.left_at)
    }
    if len(misses) < 2 or max(misses.values()) - first.left_at < 10 * MINUTE - ROUNDING:
        return "Sent again without two missed searches, the last 10 minutes after the attempt"
    return None


def suppression(journal: Journal) -> Iterator[Violation]:
    for history, send in _sends(journal):
        read = send.cleared
        if (
            not read
            or read.partition != facts.partition(history.intent.to)
            or send.left_at - read.at > MINUTE
        ):
            yield Violation("suppression", "No consistent read of the list came right before a send", history)
        elif read.found:
            yield Violation("suppression", "Sent to a suppressed recipient", history)


def withdrawn(journal: Journal) -> Iterator[Violation]:
    for history, send in _sends(journal):
        if why := _why_not_now(journal, history, send):
            yield Violation("sent_when_withdrawn", why, history)


def _why_not_now(journal: Journal, history: History, send: Exchange) -> str | None:
    intent, draft, at = history.intent, send.call.draft, send.decided_at
    if not draft or draft.to != intent.to:
        return "Sent to someone else"
    if history.state_at(at) != "sending":
        return f"Sent while {history.state_at(at)}"
    if not facts.due_at(history) - ROUNDING <= send.left_at <= facts.expires_at(history) + ROUNDING:
        return "Sent before it was due, or after it expired"
    if (first := history.sends[0].call.draft) and (first.text, first.subject) != (draft.text, draft.subject):
        return "Its words changed between two sends"
    doubtful = any(facts.may_have_gone(one) and one.left_at < send.left_at for one in history.sends)
    if doubtful and any(answer.status < 500 and answer.at < at for answer in history.cancels):
        return "Sent again after someone tried to cancel it"
    if facts.fallback_started_at(journal, history) < at:
        return "Sent after its fallback started"
    if facts.first_success(facts.erasures(journal, history)) < at:
        return "Sent after its recipient was erased"
    paused_at = facts.first_success(facts.errand_answers(journal, "pause", intent.channel, "all"))
    # A batch read that DynamoDB answers in two parts may have seen the pause a moment earlier.
    if paused_at + 1 < at < facts.first_asked(facts.errand_answers(journal, "resume", intent.channel, "all")):
        return "Sent during a pause"
    return None


def bounce_window(journal: Journal) -> Iterator[Violation]:
    """The read is best effort, so only a first send with time, rate and a working table owes one."""
    if journal.scenario.rate or _SCARCE_READS in journal.scenario.email:
        return
    emails = [history for history in recorded(journal) if history.intent.channel == "email"]
    for history in emails:
        for send in history.sends[:1]:
            to, invocation = history.intent.to, send.invocation
            if invocation.troubled or invocation.stalled or send.left_at - invocation.began > 10:
                continue
            waiting = any(
                other.intent.to == to
                and other.state_at(send.claimed_at) == other.state_at(send.left_at) == "accepted"
                for other in emails
            )
            replay = any(write.state == "unresolved" and write.at < send.left_at for write in history.writes)
            if waiting and not replay and to not in send.looked_up:
                yield Violation("bounce_window", "An earlier email's status was not read first", history)
