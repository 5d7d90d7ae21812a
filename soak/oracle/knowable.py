"""Which receipts a client of the provider could have learned, by the simulator's own account."""

import math
from itertools import groupby

from sendledger_local.simulator import Copy, Receipt, Recipient
from soak.journal import Exchange, History, Journal
from soak.loop import START
from soak.oracle import facts
from soak.oracle.facts import BOUNCES, SUPPRESSING
from soak.scenario import HOUR

_LAST_LATE_CHECK = 71 * HOUR  # It comes at 72 h, by a time of acceptance that may be a little off.
_TRIES = 4  # Of a late check that fails.
_FALSE_ANSWERS = {"stale", "not_found"}
_IN_FEEDS = {"hard_bounce", "complained"}
_FEEDS_BY_ID, _FEEDS_BY_ADDRESS = ("postmark", "resend"), ("sendgrid", "ses")


def in_time(copy: Copy, receipt: Receipt) -> bool:
    return receipt.at <= copy.accepted_at + _LAST_LATE_CHECK


def could_be_known(journal: Journal, history: History, address: str, copy: Copy, receipt: Receipt) -> bool:
    return _was_pushed(history, copy, address, receipt) or (
        in_time(copy, receipt)
        and (
            _could_be_read(journal, history, copy, address, receipt)
            or _was_in_a_feed(journal, history, copy, address, receipt)
        )
    )


def _was_pushed(history: History, copy: Copy, address: str, receipt: Receipt) -> bool:
    arrived = (one for one in history.pushed if one.copy is copy and one.arrives_at < math.inf)
    # A failure is of the whole email, and has one event.
    return any(
        one.receipt == receipt and (one.recipient == address or receipt.kind == "failed") for one in arrived
    )


def _could_be_read(journal: Journal, history: History, copy: Copy, address: str, receipt: Receipt) -> bool:
    shows_at = _shows_in_a_read_at(journal, copy, address, receipt)
    if shows_at == math.inf:
        return False
    tries = [one for one in _tries(history, copy) if one[0].call.at >= shows_at]
    if any(_was_answered(one, copy) for one in tries):
        return True
    last = [one for one in tries if one[0].call.at >= copy.accepted_at + _LAST_LATE_CHECK]
    faults = [{read.fault for read in one} - {None} for one in last]
    misled = bool(faults and faults[-1] & _FALSE_ANSWERS)
    refused = len(faults) >= _TRIES and all(faults)
    return not (misled or refused or _account_left_at(journal, copy) < math.inf)


def _shows_in_a_read_at(journal: Journal, copy: Copy, address: str, receipt: Receipt) -> float:
    in_full = len(copy.recipients) == 1 or receipt.kind == "failed" or copy.provider not in ("ses", "resend")
    if in_full and (copy.provider != "ses" or journal.scenario.ses_insights):
        return receipt.at
    # SES's insights leave out the verdicts of several recipients.
    if _needs_a_list_that_is_gone(journal, copy, address):
        return math.inf
    if receipt.kind != "delivered" or copy.provider == "ses":
        return receipt.at if _is_named_by_its_list(journal, copy, address, receipt) else math.inf
    # Resend's deliveries name nobody, so one is certain only when nobody else's fate is open.
    return max(_placed_at(journal, copy, one) for one in copy.recipients)


def _needs_a_list_that_is_gone(journal: Journal, copy: Copy, address: str) -> bool:
    """SES gives an entry's email only when asked by address. Once that is erased, only its list has it."""
    is_erased = bool(facts.errand_answers(journal, "erase", address))
    return copy.provider == "ses" and is_erased and journal.scenario.bulk.gone_at < math.inf


def _placed_at(journal: Journal, copy: Copy, one: Recipient) -> float:
    """From when Resend's account has this recipient delivered, or bounced by name."""
    verdicts = [each for each in one.receipts if each.kind in (*BOUNCES, "delivered")]
    bounces = (each for each in verdicts if each.kind in BOUNCES)
    named = all(_is_named_by_its_list(journal, copy, one.address, each) for each in bounces)
    return verdicts[0].at if verdicts and named and in_time(copy, verdicts[0]) else math.inf


def _is_named_by_its_list(journal: Journal, copy: Copy, address: str, receipt: Receipt) -> bool:
    """A suppression list has one entry for an address, so it cannot tell of two causes."""
    here = (one for one in facts.copies_to(journal, address) if one.provider == copy.provider)
    causes = (each for one in here for each in one.recipient(address).receipts if each.kind in SUPPRESSING)
    return receipt.kind in _IN_FEEDS and list(causes) == [receipt]


def _tries(history: History, copy: Copy) -> list[list[Exchange]]:
    """The polls of one copy. Each may be several requests."""
    others = [one.ids[0] for one in history.made if one is not copy]
    own = (
        read
        for read in history.polls
        if read.call.provider == copy.provider and not any(id in str(read.call.request.url) for id in others)
    )
    return [list(reads) for _, reads in groupby(own, lambda read: id(read.invocation))]


def _was_answered(reads: list[Exchange], copy: Copy) -> bool:
    heard = all(read.heard and read.call.account == copy.account for read in reads)
    return heard and any(copy in read.shown for read in reads)


def _account_left_at(journal: Journal, copy: Copy) -> float:
    new = journal.scenario.new_credential(copy.provider)
    if new and new.swapped and copy in facts.sent_with_old_credential(journal, copy.provider):
        return START + new.at
    return math.inf


def _was_in_a_feed(journal: Journal, history: History, copy: Copy, address: str, receipt: Receipt) -> bool:
    bulk = journal.scenario.bulk
    if not bulk.on or copy.provider not in _FEEDS_BY_ID + _FEEDS_BY_ADDRESS or receipt.kind not in _IN_FEEDS:
        return False
    if copy.provider != "postmark" and not _is_named_by_its_list(journal, copy, address, receipt):
        return False
    if _needs_a_list_that_is_gone(journal, copy, address) and not journal.scenario.ses_insights:
        return False
    left = _account_left_at(journal, copy) < math.inf
    if not left and bulk.gone_at == math.inf:
        return True
    if left and copy.provider in _FEEDS_BY_ADDRESS:
        return False  # Only a read of the old account could say which email the row is about.
    name = (address if copy.provider in _FEEDS_BY_ADDRESS else copy.ids[0]).lower()
    known_at = next((write.at for write in history.writes if copy.ids[0] in write.known_ids), math.inf)
    return any(
        read.heard
        and (read.call.provider, read.call.account) == (copy.provider, copy.account)
        and read.call.at >= max(receipt.at + bulk.feed_lag, known_at)
        and name in page
        for read, page in journal.feed_pages
    )


def passes_for_delivered(copy: Copy, by: float) -> bool:
    """Resend's account of this email is the very one that it gives when all who did not bounce have it.

    It counts someone who was delivered and then bounced twice, which makes up for one with no receipt.
    """
    if copy.provider != "resend":
        return False
    kinds = [{each.kind for each in one.receipts if each.at <= by} - {"delayed"} for one in copy.recipients]
    return 0 < kinds.count(set()) <= kinds.count({"delivered", "hard_bounce"})
