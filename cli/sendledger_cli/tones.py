"""How each state is coloured, in the terminal and in the console alike."""

from typing import Literal

from sendledger_contract.states import END_STATES, NEVER_SENT, State

Tone = Literal["delivered", "undelivered", "unsent", "doubt", "pending"]


def tone(state: State) -> Tone:
    if state == "delivered":
        return "delivered"
    if state in ("unresolved", "unknown", "orphaned"):
        return "doubt"
    if state in NEVER_SENT:
        return "unsent"
    return "undelivered" if state in END_STATES else "pending"
