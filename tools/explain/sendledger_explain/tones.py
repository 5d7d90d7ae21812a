"""The five kinds of outcome by which states are counted and coloured, in the terminal and the console."""

from typing import Literal

from sendledger_contract.states import END_STATES, NEVER_SENT, STATES, State

Tone = Literal["delivered", "undelivered", "unsent", "doubt", "pending"]

TONE_NAMES: dict[Tone, str] = {
    "delivered": "Delivered",
    "undelivered": "Not delivered",
    "doubt": "Not known",
    "unsent": "Never sent",
    "pending": "On its way",
}


def tone(state: State) -> Tone:
    if state in ("delivered", "complained"):
        return "delivered"
    if state in ("unresolved", "unknown", "orphaned"):
        return "doubt"
    if state in NEVER_SENT:
        return "unsent"
    return "undelivered" if state in END_STATES else "pending"


def states_of(wanted: Tone) -> list[State]:
    return [state for state in STATES if tone(state) == wanted]
