"""One item that every send call reads: the pauses, and which providers keep failing."""

from collections.abc import Iterable
from dataclasses import dataclass

from sendledger.domain.states import CHANNELS, Channel
from sendledger.store.table import FORMAT, ConditionFailed, Item, Table, number

CONTROLS_KEY = ("CONTROLS", "CONTROLS")
FAILURES_TO_PASS_OVER = 3
PASS_OVER_SECONDS = 60


@dataclass(frozen=True)
class Health:
    failures: int  # In a row.
    last_at: float  # Of the last failure or probe.

    @property
    def failing(self) -> bool:
        return self.failures >= FAILURES_TO_PASS_OVER

    def passed_over(self, now: float) -> bool:
        return self.failing and now < self.last_at + PASS_OVER_SECONDS


class ControlsView:
    def __init__(self, item: Item | None) -> None:
        self._item = item or {}
        self.paused = frozenset(channel for channel in CHANNELS if number(self._item, f"paused:{channel}"))
        self.switched_at = number(self._item, "switched_at")  # The last pause or resume.

    def health(self, provider: str, channel: Channel) -> Health:
        names = _names(provider, channel)
        return Health(int(number(self._item, names["failures"])), number(self._item, names["at"]))


def _names(provider: str, channel: Channel) -> dict[str, str]:
    return {"failures": f"failures:{provider}:{channel}", "at": f"failed_at:{provider}:{channel}"}


class Controls:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self) -> ControlsView:
        return ControlsView(self._table.get(CONTROLS_KEY))

    def set_paused(self, channels: Iterable[Channel], paused: bool, now: float) -> ControlsView:
        names = {str(channel): f"paused:{channel}" for channel in channels}
        update = "SET #format = :format, switched_at = :now"
        update += "".join(f", #{alias} = :paused" for alias in names)
        values = {"paused": int(paused), "now": now, "format": FORMAT}
        return ControlsView(self._table.update(CONTROLS_KEY, update, values, names | {"format": "format"}))

    def note_failure(self, provider: str, channel: Channel, now: float) -> None:
        self._table.update(
            CONTROLS_KEY,
            "SET #at = :now ADD #failures :one",
            {"now": now, "one": 1},
            _names(provider, channel),
        )

    def note_recovery(self, provider: str, channel: Channel) -> None:
        self._table.update(CONTROLS_KEY, "REMOVE #at, #failures", names=_names(provider, channel))

    def claim_probe(self, provider: str, channel: Channel, now: float) -> bool:
        """One message tries a provider that has been passed over for a minute."""
        names, values = (
            {"at": _names(provider, channel)["at"]},
            {"now": now, "over": round(now - PASS_OVER_SECONDS, 3)},
        )
        try:
            self._table.update(CONTROLS_KEY, "SET #at = :now", values, names, "#at <= :over")
        except ConditionFailed:
            return False
        return True
