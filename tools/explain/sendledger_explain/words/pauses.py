"""A pause in plain words."""

from sendledger_contract.responses import Pause
from sendledger_explain.words.times import on


def origin_of(pause: Pause) -> str:
    """Who made it, when and why, as far as that is known."""
    known = [pause.by and f"by {pause.by}", on(pause.since) if pause.since else None]
    return " ".join(["Paused", *filter(None, known)]) + (f": {pause.reason}" if pause.reason else ".")
