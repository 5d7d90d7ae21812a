"""One item that every send call reads: the pauses, and each provider's health.

A tenant's pause is an item of its own, which only its sends read, so any number may be paused.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sendledger.message.hashing import new_token
from sendledger.message.times import MINUTE, RECHECK
from sendledger.providers.health.rules import Health, Standing
from sendledger.store.codec import Codec
from sendledger.store.message_item import waiting_for
from sendledger.store.table import (
    FORMAT,
    SHARED_FORMAT,
    ConditionFailed,
    Item,
    Key,
    Table,
    key_of,
    new_item,
    number,
    text,
)
from sendledger_contract.states import CHANNELS, Channel

CONTROLS_KEY = ("CONTROLS", "CONTROLS")
_HEALTH, _PAUSE = "standing:", "pause:"
_FORMAT_2_HEALTH = (
    "health:"  # Read until there is a newer one, and never written: its code refuses our fields.
)
_TENANTS = "TENANTPAUSES"
_HAS_TENANTS = "has_tenant_pauses"  # Set for good by the first, so that other stacks never look for any.
_TRIES = 4


@dataclass(frozen=True)
class Pause:
    channel: Channel
    provider: str | None = None  # With none, it holds the whole channel.
    since: float | None = None  # Unknown for a pause from format 2, as is the rest.
    by: str | None = None
    reason: str | None = None
    tenant: str | None = None  # It holds only this tenant's messages, and none that is essential.


_HEALTH_JSON, _PAUSE_JSON = Codec(Health), Codec(Pause)


def _health(item: Item, whose: str) -> Health:
    stored = text(item, _HEALTH + whose) or text(item, _FORMAT_2_HEALTH + whose)
    return _HEALTH_JSON.decode(stored) if stored else Health()


def tenant_pause_key(tenant: str, channel: Channel) -> Key:
    return _TENANTS, f"{tenant}#{channel}"


class ControlsView:
    def __init__(self, item: Item | None, tenant_items: Iterable[Item] = ()) -> None:
        self.item = item or {}
        self.tenant_pauses = [_PAUSE_JSON.decode(one["pause"]["S"]) for one in tenant_items]  # Those read.

    @cached_property
    def pauses(self) -> list[Pause]:
        from_format_2 = [Pause(channel) for channel in CHANNELS if number(self.item, f"paused:{channel}")]
        stored = (self.item[name]["S"] for name in sorted(self.item) if name.startswith(_PAUSE))
        return [*from_format_2, *map(_PAUSE_JSON.decode, stored)]

    @property
    def paused(self) -> frozenset[Channel]:
        return frozenset(one.channel for one in self.pauses if one.provider is None)

    @property
    def routes(self) -> str | None:
        """The providers in each `via`, when messages that wait were last looked at."""
        return text(self.item, "routes")

    @property
    def switched_at(self) -> float:
        """The latest pause, resume or end of an outage."""
        return number(self.item, "switched_at")

    @property
    def has_failures(self) -> bool:
        return any(one.failures for one in self._healths())

    def holds(self, provider: str, channel: Channel) -> bool:
        """Whether a pause keeps this provider out of use."""
        return any(one.channel == channel and one.provider in (None, provider) for one in self.pauses)

    def holds_tenant(self, tenant: str | None, channel: Channel) -> bool:
        return (tenant, channel) in self._paused_tenants

    @cached_property
    def _paused_tenants(self) -> frozenset[tuple[str | None, Channel]]:
        return frozenset((one.tenant, one.channel) for one in self.tenant_pauses)

    def health(self, provider: str, channel: Channel) -> Health:
        return _health(self.item, f"{provider}:{channel}")

    def standing(self, provider: str, channel: Channel) -> Standing:
        paused = any((one.channel, one.provider) == (channel, provider) for one in self.pauses)
        return Standing(self.health(provider, channel), paused)

    def shows_trouble(self, now: float) -> bool:
        """Whether a message might not go by the first provider that can carry it."""
        return bool(self.pauses) or any(one.down or now < one.avoid_until for one in self._healths())

    def messages_may_be_waiting(self, now: float) -> bool:
        """Whether any row could be waiting for a pause or an outage that may end before the row is due."""
        recently = now < self.switched_at + RECHECK + MINUTE
        return (
            recently or any(one.provider for one in self.pauses) or any(one.down for one in self._healths())
        )

    def wait_is_over(self, hint: str) -> bool:
        """Whether a due row with this hint waits for a pause or an outage that has ended."""
        wait = waiting_for(hint)
        if wait is None or (wait.channel in self.paused and not wait.to_search):
            return False
        if self.holds_tenant(wait.tenant, wait.channel):
            return False
        healths = {name: self.health(name, wait.channel) for name in wait.down}
        if wait.to_search:
            return any(one.answers or not one.down for one in healths.values())
        return not healths or any(
            not (one.down or self.holds(name, wait.channel)) for name, one in healths.items()
        )

    def _healths(self) -> list[Health]:
        names = (name for name in self.item if name.startswith((_HEALTH, _FORMAT_2_HEALTH)))
        return [_health(self.item, whose) for whose in {name.partition(":")[2] for name in names}]


class Controls:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.last_seen = ControlsView(None)  # By this instance. It may be of any age.
        self._seen_paused: set[Key] = set()  # Likewise.

    def get(self) -> ControlsView:
        return self.view_of(self._table.get(CONTROLS_KEY))

    def view_of(self, item: Item | None, tenant_items: Sequence[Item] = ()) -> ControlsView:
        self.last_seen = view = ControlsView(item, tenant_items)
        self._seen_paused.update(map(key_of, tenant_items))
        return view

    def with_tenants(self, view: ControlsView) -> ControlsView:
        """The view, with every tenant's pauses."""
        if _HAS_TENANTS not in view.item:
            return view
        return ControlsView(view.item, self._table.query("pk = :pk", {"pk": _TENANTS}))

    def still_holds_tenant(self, tenant: str, channel: Channel) -> bool:
        """Reads only if this instance has met that pause, so False proves nothing."""
        key = tenant_pause_key(tenant, channel)
        if key in self._seen_paused and not self._table.get(key):
            self._seen_paused.discard(key)
        return key in self._seen_paused

    def pause(self, pauses: Iterable[Pause], now: float) -> ControlsView:
        """A pause that is already in force keeps its who, when and why, unless this one gives a reason."""
        pauses, of_tenants = _apart(pauses)
        in_force = self.get().item
        pauses = [one for one in pauses if one.reason or _pause_name(one) not in in_force]
        of_tenants = {key: one for key, one in of_tenants.items() if one.reason or not self._table.get(key)}
        stored = {_pause_name(one): _PAUSE_JSON.encode(one) for one in pauses}
        # Older code would not see these pauses, so now it must refuse the item.
        marks = {"switched_at": now, "format": FORMAT} | ({_HAS_TENANTS: True} if of_tenants else {})
        view = self._update(stored | marks, remove=_format_2_names(pauses))
        self._table.write_many(
            [new_item(key, pause=_PAUSE_JSON.encode(one)) for key, one in of_tenants.items()]
        )
        return view

    def resume(self, pauses: Iterable[Pause], now: float) -> ControlsView:
        pauses, of_tenants = _apart(pauses)
        view = self._update(
            {"switched_at": now}, remove=[*map(_pause_name, pauses), *_format_2_names(pauses)]
        )
        # After the mark that makes the drain look for waiting messages, or a crash could hide them.
        self._table.write_many(deletes=list(of_tenants))
        return view

    def set_routes(self, routes: str) -> None:
        self._update({"routes": routes})

    def change_health(
        self,
        view: ControlsView,
        provider: str,
        channel: Channel,
        rule: Callable[[Health], Health | None],
        now: float,
    ) -> Health | None:
        """Applies the rule to the health in `view`, or to a newer one. Gives the result, if it differs."""
        whose, item = f"{provider}:{channel}", view.item
        name, token = _HEALTH + whose, new_token()
        for _ in range(_TRIES):
            stored, old = text(item, name), _health(item, whose)
            new = rule(old)
            if new is None or new == old:
                return None
            changes: dict[str, Any] = {name: _HEALTH_JSON.encode(new), "token": token}
            try:
                self._update(
                    changes | ({"switched_at": now} if old.down and not new.down else {}), was=(stored,)
                )
                return new
            except ConditionFailed as failed:
                item = failed.item or {}
                if text(item, "token") == token:  # Our own write, repeated since its reply was lost.
                    return new
        return None

    def _update(
        self, changes: Mapping[str, Any], remove: Iterable[str] = (), was: tuple[str | None] | None = None
    ) -> ControlsView:
        """`was` holds what the first of the changes must replace."""
        names = {f"n{place}": name for place, name in enumerate([*changes, *remove])}
        values = dict(zip(names, changes.values(), strict=False))
        update = "SET " + ", ".join(f"#{alias} = :{alias}" for alias in values)
        removed = [f"#{alias}" for alias in names if alias not in values]
        if "format" not in changes:
            update += ", #format = if_not_exists(#format, :format)"
            names["format"], values["format"] = "format", SHARED_FORMAT
        if removed:
            update += " REMOVE " + ", ".join(removed)
        condition = was and ("#n0 = :was" if was[0] else "attribute_not_exists(#n0)")
        values |= {"was": was[0]} if was and was[0] else {}
        return self.view_of(self._table.update(CONTROLS_KEY, update, values, names, condition))


def _apart(pauses: Iterable[Pause]) -> tuple[list[Pause], dict[Key, Pause]]:
    """Those that the shared item holds, and tenants' by their keys."""
    pauses = list(pauses)
    of_tenants = {tenant_pause_key(one.tenant, one.channel): one for one in pauses if one.tenant}
    return [one for one in pauses if not one.tenant], of_tenants


def _pause_name(pause: Pause) -> str:
    return f"{_PAUSE}{pause.channel}:{pause.provider or ''}"


def _format_2_names(pauses: Iterable[Pause]) -> list[str]:
    return [f"paused:{one.channel}" for one in pauses if one.provider is None]
