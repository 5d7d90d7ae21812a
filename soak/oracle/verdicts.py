"""What a message's verdict may be, which receipts it must have learned, and whom they may suppress."""

import math
from collections.abc import Iterator

from sendledger_local.simulator import Copy, Receipt, Recipient
from soak.journal import Exchange, History, Journal, Outcome, Write
from soak.loop import START
from soak.oracle import consent, facts
from soak.oracle.violation import Violation
from soak.scenario import HOUR, MINUTE

SOFT_BOUNCE = "bounced (soft)"

# A delay and an auto-reply give no verdict.
_VERDICT_FOR = {
    "delivered": "delivered",
    "complained": "complained",
    "hard_bounce": "bounced",
    **dict.fromkeys(("soft_bounce", "unclassified_bounce"), SOFT_BOUNCE),
    **dict.fromkeys(("failed", "unregistered_sender", "opted_out", "blocked"), "failed"),
}
_SUPPRESSING = {"hard_bounce", "complained", "opted_out", "blocked"}
_ON_RESENDS_LIST = ("hard_bounce", "complained")
_LAST_READ, _LAST_LATE_CHECK = 6 * HOUR, 71 * HOUR  # The latter comes at 72 h.


def stage(write: Write | Outcome) -> str:
    """Its state, with a soft bounce told from a hard one."""
    return SOFT_BOUNCE if (write.state, write.reason) == ("bounced", "soft_bounce") else write.state


def _with_a_verdict(recipient: Recipient, by: float) -> list[Receipt]:
    return [receipt for receipt in recipient.receipts if receipt.kind in _VERDICT_FOR and receipt.at <= by]


def why_untrue(journal: Journal, write: Outcome, recipient: Recipient) -> str | None:
    true = [_VERDICT_FOR[receipt.kind] for receipt in _with_a_verdict(recipient, write.at)]
    if write.state == "bounced" and {"bounced", SOFT_BOUNCE} & set(true):
        # It may take a further read to learn that a bounce is hard, and another copy's may have shown it.
        dead = any(one.address_state(write.at) == "dead" for one in _copies_to(journal, recipient.address))
        return None if dead or stage(write) == SOFT_BOUNCE else "Called a hard bounce, but it was soft"
    return None if write.state in true else f"Called {write.state}, but its receipts were {true}"


def missed_receipt(history: History, place: int) -> Receipt | None:
    """A recipient's last receipt that came before the last late check, if the message does not show it."""
    if (recipient := facts.recipient_of(history, place)) is None:
        return None
    for receipt in _with_a_verdict(recipient, recipient.accepted_at + _LAST_LATE_CHECK)[-1:]:
        shown, true = stage(history.writes[-1].of(place)), _VERDICT_FOR[receipt.kind]
        later = _VERDICT_FOR[_with_a_verdict(recipient, math.inf)[-1].kind]
        if shown not in (true, later) and (shown, true) != ("bounced", SOFT_BOUNCE):
            return receipt
    return None


def overlooked(journal: Journal, history: History) -> str | None:
    """A receipt must show, unless its event was lost, reading it met a fault, or it names nobody."""
    copy = facts.followed_copy(history)
    for place in range(len(history.intent.addresses)):
        receipt, shown = missed_receipt(history, place), stage(history.writes[-1].of(place))
        if receipt is None or copy is None:
            continue
        if shown in ("unknown", "orphaned") and _cannot_be_told_apart(copy, receipt):
            continue
        if not _out_of_reach(journal, history, copy, history.intent.addresses[place], receipt):
            return f"Recipient {place} ended {shown}, but was {_VERDICT_FOR[receipt.kind]}"
    return None


def _cannot_be_told_apart(copy: Copy, receipt: Receipt) -> bool:
    """Resend only counts what became of several recipients, and its list names only some bad news."""
    if copy.provider != "resend" or len(copy.recipients) == 1 or receipt.kind in _ON_RESENDS_LIST:
        return False
    return not all(_is_accounted_for(one) for one in copy.recipients)


def _is_accounted_for(recipient: Recipient) -> bool:
    """Counted as delivered, or listed as a bounce too soon to have been."""
    for first in _with_a_verdict(recipient, recipient.accepted_at + _LAST_LATE_CHECK)[:1]:
        at_once = first.at <= recipient.accepted_at + 2 * MINUTE
        return first.kind == "delivered" or (first.kind == "hard_bounce" and at_once)
    return False


def _out_of_reach(journal: Journal, history: History, copy: Copy, address: str, receipt: Receipt) -> bool:
    events = [event for event in history.pushed if event.copy is copy and event.recipient == address]
    if any(event.receipt == receipt and event.arrives_at < math.inf for event in events):
        return False
    # SES's insights show no verdicts of an email with several recipients.
    if copy.provider == "ses" and (not journal.scenario.ses_insights or len(copy.recipients) > 1):
        return True
    if events and not any(read.call.at >= receipt.at for read in history.polls):
        # Reads are only a backstop to events: they are owed to a message that has no verdict in 6 hours.
        return history.state in facts.VERDICTS or receipt.at > copy.accepted_at + _LAST_READ
    return _last_read_failed(history.polls, copy) or _account_was_left(journal, history, copy, receipt)


def _account_was_left(journal: Journal, history: History, copy: Copy, receipt: Receipt) -> bool:
    """A feed stood in for its late checks, and no longer reads its account."""
    new = journal.scenario.new_credential(copy.provider)
    if not (new and new.swapped and copy in facts.sent_with_old_credential(journal, copy.provider)):
        return False
    name = f"FEED#bad_news#{copy.provider}#"
    reads = (at for cursor, at in journal.feeds_read_to if cursor.startswith(name) and at < START + new.at)
    shown_at = receipt.at + journal.scenario.bulk.feed_lag
    has_feed = any(cursor.startswith(name) for cursor in journal.cursors)
    return has_feed and history.state == "delivered" and max(reads, default=0) < shown_at + MINUTE


def _last_read_failed(polls: list[Exchange], copy: Copy) -> bool:
    """One read can be two requests. A stale answer to the first hides the receipt."""
    if not polls:
        return False
    last = polls[-1]
    stale = any(read.fault == "stale" and read.invocation is last.invocation for read in polls[-2:])
    return bool(last.fault) or stale or last.call.account != copy.account


def _copies_to(journal: Journal, address: str) -> list[Recipient]:
    made = (
        copy for one in journal.histories.values() if address in one.intent.addresses for copy in one.made
    )
    return [copy.recipient(address) for copy in made if address in copy.addresses]


def suppressions(journal: Journal) -> Iterator[Violation]:
    """An address is listed only on request, or after a provider said that it is dead or refuses mail."""
    for to, history in {to: one for one in facts.recorded(journal) for to in one.intent.addresses}.items():
        if (listed_at := consent.listed_at(journal, to)) == math.inf:
            continue
        sends = [send for one in journal.histories.values() for send in one.sends if to in send.addresses]
        causes = [
            facts.first_asked(facts.errand_answers(journal, "suppress", to)),
            facts.first_asked(facts.errand_answers(journal, "unsubscribe", to)),
            *(send.call.at for send in sends if send.fault == "suppressed" and send.call.to == to),
            *(
                one.at
                for copy in _copies_to(journal, to)
                for one in copy.receipts
                if one.kind in _SUPPRESSING
            ),
        ]
        if min(causes) > listed_at:
            yield Violation("wrongly_suppressed", "Nothing had said that its address is dead", history)
