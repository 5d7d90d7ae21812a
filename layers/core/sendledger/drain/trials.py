"""For messages that wait for a provider that is down: picking the one that tries it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from sendledger.doubt import resolve_rules
from sendledger.infra.clock import Clock
from sendledger.providers.health.controls import Controls, ControlsView
from sendledger.providers.health.rules import take_trial
from sendledger.send.failover import last_failed_at
from sendledger.store import Store
from sendledger.store.due import DueRow
from sendledger.store.message_item import waiting_for
from sendledger.store.writer import RecordWriter
from sendledger_contract.states import Channel

_CANDIDATES = 20


@dataclass(frozen=True)
class Trials:
    store: Store
    controls: Controls
    records: RecordWriter
    clock: Clock

    def pick(self, rows: Sequence[DueRow], controls: ControlsView) -> set[str]:
        """One message for each provider that rows wait for and whose trial is due."""
        waiting: dict[tuple[str, Channel], list[str]] = defaultdict(list)
        for row in sorted(rows, key=lambda row: row.at):
            if wait := waiting_for(row.hint):
                for provider in wait.down:
                    waiting[provider, wait.channel].append(row.id)
        picked: set[str] = set()
        for (provider, channel), ids in waiting.items():
            health, now = controls.health(provider, channel), self.clock.now()
            if health.trial_is_due(now, messages_wait=True):
                replay = self._replay(controls, provider, channel) if health.prefers_replay(now) else None
                picked |= {replay} if replay else self._best_trial([id for id in ids if id not in picked])
        return picked

    def _replay(self, controls: ControlsView, provider: str, channel: Channel) -> str | None:
        """Makes a replay due now, which risks nothing, and gives its message; None if it has no more."""
        now, id = self.clock.now(), controls.health(provider, channel).replay_id or ""
        stored = self.store.messages.get(id, now)
        if stored is None or resolve_rules.replay_now(stored.message, provider, now) is None:
            self.controls.change_health(controls, provider, channel, partial(replace, replay_id=None), now)
            return None
        take = partial(take_trial, now=now, messages_wait=True, replay=True)
        if self.controls.change_health(controls, provider, channel, take, now):
            self.records.change(stored, lambda m, now: resolve_rules.replay_now(m, provider, now))
        return id

    def _best_trial(self, ids: list[str]) -> set[str]:
        """One that may be sent again. Those that failed lately go last, in case the fault is their own."""
        messages = [stored.message for stored in self.store.messages.get_many(ids[:_CANDIDATES]).values()]
        messages.sort(key=lambda one: (one.request.on_unknown == "hold", last_failed_at(one), one.position))
        return {message.id for message in messages[:1]}
