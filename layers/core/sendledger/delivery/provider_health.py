"""Keeping count of each provider's failures, and sharing out its trials between workers."""

from dataclasses import dataclass
from functools import partial

from sendledger.domain import health
from sendledger.domain.failover import Go
from sendledger.domain.health import Failure
from sendledger.domain.message import Message, Send
from sendledger.domain.outcomes import Outcome
from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.store.controls import Controls, ControlsView
from sendledger_contract.states import Channel


@dataclass(frozen=True)
class ProviderHealth:
    controls: Controls
    clock: Clock
    telemetry: Telemetry

    def win_trial(self, choice: Go, channel: Channel) -> bool:
        """Only one worker does, however many found it due."""
        now = self.clock.now()
        take = partial(health.take_trial, now=now, messages_wait=choice.messages_wait)
        return self.controls.change_health(self.controls.last_seen, choice.offer.provider, channel, take, now)

    def note(self, view: ControlsView, message: Message, send: Send, outcome: Outcome) -> None:
        """A rate limit, or a fault of the one message, says nothing about the provider."""
        channel, now = message.request.channel, self.clock.now()
        failure: Failure = "not_sent"
        if outcome == "unknown":
            failure = "replayable" if now < (send.replay_until or 0) else "in_doubt"
        with self.telemetry.best_effort("noting a provider's health"):
            if outcome == "accepted":
                self.controls.change_health(view, send.provider, channel, health.after_success, now)
            elif outcome in ("retry", "account", "unknown"):
                fail = partial(
                    health.after_failure,
                    message_id=message.id,
                    failure=failure,
                    now=now,
                    refused=outcome == "account",
                )
                self.controls.change_health(view, send.provider, channel, fail, now)

    def note_undeliverable(self, provider: str, channel: Channel) -> None:
        """It accepted a message, and then failed it for a fault of the account."""
        now = self.clock.now()
        self.telemetry.count("ProviderAccount")
        with self.telemetry.best_effort("noting a provider's health"):
            avoid = partial(health.avoided, now=now)
            self.controls.change_health(self.controls.get(), provider, channel, avoid, now)
