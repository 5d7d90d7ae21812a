"""One item that every send call reads: the pauses, and each provider's health."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict

from sendledger.message.times import MINUTE, RECHECK
from sendledger.providers.health.rules import Health
from sendledger.store.message_item import waiting_for
from sendledger.store.table import FORMAT, ConditionFailed, Item, Table, number, text
from sendledger_contract.states import CHANNELS, Channel

CONTROLS_KEY = ("CONTROLS", "CONTROLS")
_HEALTH = "health:"
_TRIES = 4


def _attribute(provider: str, channel: Channel) -> str:
    return f"{_HEALTH}{provider}:{channel}"


def _health(stored: str | None) -> Health:
    fields = json.loads(stored or "{}")
    return Health(**fields | {"doubted": tuple(fields.get("doubted", ()))})


class ControlsView:
    def __init__(self, item: Item | None) -> None:
        self.item = item or {}
        self.paused = frozenset(channel for channel in CHANNELS if number(self.item, f"paused:{channel}"))

    def health(self, provider: str, channel: Channel) -> Health:
        return _health(text(self.item, _attribute(provider, channel)))

    def shows_trouble(self, now: float) -> bool:
        """Whether a message might not go by the first provider that can carry it."""
        return any(one.down or now < one.avoid_until for one in self._healths())

    def _healths(self) -> list[Health]:
        return [_health(text(self.item, name)) for name in self.item if name.startswith(_HEALTH)]

    def messages_may_be_waiting(self, now: float) -> bool:
        """Whether any row could be waiting for a pause or an outage that may end before the row is due."""
        recently = now < number(self.item, "switched_at") + RECHECK + MINUTE
        return recently or any(one.down for one in self._healths())

    def wait_is_over(self, hint: str) -> bool:
        """Whether a due row with this hint waits for a pause or an outage that has ended."""
        wait = waiting_for(hint)
        if wait is None or wait.channel in self.paused:
            return False
        return not wait.down or not all(self.health(provider, wait.channel).down for provider in wait.down)


class Controls:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.last_seen = ControlsView(None)  # By this instance. It may be of any age.

    def get(self) -> ControlsView:
        return self.view_of(self._table.get(CONTROLS_KEY))

    def view_of(self, item: Item | None) -> ControlsView:
        self.last_seen = view = ControlsView(item)
        return view

    def set_paused(self, channels: Iterable[Channel], paused: bool, now: float) -> ControlsView:
        names = {str(channel): f"paused:{channel}" for channel in channels}
        update = "SET #format = :format, switched_at = :now"
        update += "".join(f", #{alias} = :paused" for alias in names)
        values = {"paused": int(paused), "now": now, "format": FORMAT}
        return ControlsView(self._table.update(CONTROLS_KEY, update, values, names | {"format": "format"}))

    def change_health(
        self,
        view: ControlsView,
        provider: str,
        channel: Channel,
        rule: Callable[[Health], Health | None],
        now: float,
    ) -> bool:
        """Applies the rule to the health in `view`, or to a newer one. Says whether that changed it."""
        attribute = _attribute(provider, channel)
        stored = text(view.item, attribute)
        for _ in range(_TRIES):
            old = _health(stored)
            new = rule(old)
            if new is None or new == old:
                return False
            written = json.dumps({k: v for k, v in asdict(new).items() if v}, separators=(",", ":"))
            values = {"new": written, "format": FORMAT} | ({"old": stored} if stored else {})
            update = "SET #health = :new, #format = :format"
            if old.down and not new.down:
                update, values["now"] = f"{update}, switched_at = :now", now
            condition = "#health = :old" if stored else "attribute_not_exists(#health)"
            try:
                self._table.update(
                    CONTROLS_KEY, update, values, {"health": attribute, "format": "format"}, condition
                )
                return True
            except ConditionFailed as failed:
                stored = text(failed.item or {}, attribute)
        return False
