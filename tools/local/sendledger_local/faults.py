"""The outages that `/_dev/faults` and the console switch on and off."""

from collections.abc import Callable

from sendledger.providers.document import Providers
from sendledger_local.simulator import Simulator
from sendledger_local.simulator.records import FaultKind

KINDS: dict[str, FaultKind] = {
    "down": "html_before",
    "timeout": "timeout_before",
    "lost_reply": "drop_after",
    "rate_limit": "rate_limit",
    "bad_key": "revoked_key",
}
_NAMES = {kind: name for name, kind in KINDS.items()}


class Faults:
    """The simulator knows vendors, so two entries of one vendor fail together."""

    def __init__(self, simulator: Simulator, providers: Callable[[], Providers]) -> None:
        self._outages = simulator.outages
        self._providers = providers

    def current(self) -> dict[str, str | None]:
        kinds = {name: self._outages.get(one.type) for name, one in self._providers().by_name.items()}
        return {name: kind and _NAMES[kind] for name, kind in kinds.items()}

    def set(self, provider: str, fault: str | None) -> None:
        entries = self._providers().by_name
        if provider not in entries:
            raise ValueError(f"The provider is one of {', '.join(entries)}.")
        if fault is None:
            self._outages.pop(entries[provider].type, None)
        elif fault in KINDS:
            self._outages[entries[provider].type] = KINDS[fault]
        else:
            raise ValueError(f"The fault is one of {', '.join(KINDS)}.")

    def clear(self) -> None:
        self._outages.clear()
