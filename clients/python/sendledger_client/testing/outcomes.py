"""What a test says becomes of a message."""

from typing import NamedTuple

from sendledger_contract.responses import Reason
from sendledger_contract.states import NEVER_SENT, STATES, State

_USUAL_REASONS: dict[State, str] = {
    "queued": "provider_retry",
    "unresolved": "send_unresolved",
    "bounced": "hard_bounce",
    "complained": "complaint",
    "failed": "undelivered",
    "rejected": "provider_refused",
    "suppressed": "suppressed",
    "cancelled": "cancelled",
    "expired": "expired",
    "unknown": "no_receipt",
    "orphaned": "not_found",
}


class Outcome(NamedTuple):
    state: State
    reason: Reason | None = None


def outcome_of(state: State, reason: str | None = None) -> Outcome:
    if state not in STATES:
        raise ValueError(f"{state!r} is not a state. Give one of {', '.join(STATES)}.")
    code = reason or _USUAL_REASONS.get(state)
    return Outcome(state, Reason(code=code, detail="Set in the outbox.") if code else None)


def right_after_sending(outcome: Outcome) -> Outcome:
    """A send's own answer comes before any receipt."""
    is_known = outcome.state in ("queued", "sending", "unresolved", "rejected", "suppressed")
    return outcome if is_known else Outcome("queued" if outcome.state in NEVER_SENT else "accepted")
