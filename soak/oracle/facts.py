"""What several rules need to know about a message."""

import math

from sendledger.domain.hashing import Hasher
from sendledger_local.simulator import Copy
from sendledger_local.stack import HASH_KEY
from soak.journal import Answer, Exchange, History, Journal
from soak.loop import START
from soak.scenario import DAY, HOUR

VERDICTS = {"delivered", "bounced", "complained", "failed"}
NEVER_SENT = {"rejected", "suppressed", "cancelled", "expired"}
ENDS = VERDICTS | NEVER_SENT | {"unknown", "orphaned"}
GUARDS = {"budget_exhausted", "recipient_limit"}
ROUNDING = 0.002  # The product keeps whole milliseconds.

_CLEAR_REFUSALS = {"refuse_connect", "rate_limit", "revoked_key", "no_credit", "refuse", "suppressed"}
_STATE_FOR = {"hard_bounce": "bounced", "soft_bounce": "bounced", "opted_out": "failed", "blocked": "failed"}


def may_have_gone(send: Exchange) -> bool:
    return send.call.copy is not None or send.fault not in _CLEAR_REFUSALS


def verdicts(copy: Copy, by: float = math.inf) -> list[str]:
    """The states that were true of a copy in turn."""
    return [_STATE_FOR.get(receipt.kind, receipt.kind) for receipt in copy.receipts if receipt.at <= by]


def followed_copy(history: History) -> Copy | None:
    """The copy whose id the record holds."""
    ids = history.writes[-1].record.get("acceptance", {}).get("ids") if history.writes else None
    return next((copy for copy in history.copies if list(copy.ids) == ids), None)


def due_at(history: History) -> float:
    if history.first:
        return due_at(history.first)
    intent = history.intent
    asked = START + intent.at + intent.delay if intent.delay else 0
    return max(asked, float(history.writes[0].record["created_at"]))


def expires_at(history: History) -> float:
    return due_at(history) + float((history.first or history).intent.options.get("ttl_seconds", DAY))


def first_claimed_at(history: History) -> float:
    return next((write.at for write in history.writes if write.state == "sending"), math.inf)


def short_of_time(journal: Journal, history: History) -> bool:
    """It was given minutes to live, or the schedule stopped for longer than a key may be used."""
    return expires_at(history) - due_at(history) < HOUR or journal.scenario.blackout.seconds > 23 * HOUR


def partition(address: str) -> str:
    return f"TO#{Hasher(lambda: HASH_KEY).recipient(address)}"


def errand_answers(journal: Journal, kind: str, *targets: str) -> list[Answer]:
    return [answer for errand, answer in journal.errands if errand.kind == kind and errand.target in targets]


def erasures(journal: Journal, history: History) -> list[Answer]:
    """A fallback is erased with its first message."""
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
