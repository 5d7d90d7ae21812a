"""Keeping count of each provider's failures, and sharing out its trials between workers."""

from dataclasses import dataclass
from functools import partial

from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.message.record import Message, Send
from sendledger.providers.answers import Outcome
from sendledger.providers.health import rules
from sendledger.providers.health.controls import Controls, ControlsView
from sendledger.providers.health.rules import Failure
from sendledger_contract.states import Channel


@dataclass(frozen=True)
class ProviderHealth:
    controls: Controls
    clock: Clock
    telemetry: Telemetry

    def win_trial(self, provider: str, channel: Channel, *, messages_wait: bool) -> bool:
        """Only one worker does, however many found it due."""
        now = self.clock.now()
        take = partial(rules.take_trial, now=now, messages_wait=messages_wait)
        return self.controls.change_health(self.controls.last_seen, provider, channel, take, now)

    def note(self, view: ControlsView, message: Message, send: Send, outcome: Outcome) -> None:
        """A rate limit, or a fault of the one message, says nothing about the provider."""
        channel, now = message.request.channel, self.clock.now()
        failure: Failure = "not_sent"
        if outcome == "unknown":
            failure = "replayable" if now < (send.replay_until or 0) else "in_doubt"
        with self.telemetry.best_effort("noting a provider's health"):
            if outcome == "accepted":
                self.controls.change_health(view, send.provider, channel, rules.after_success, now)
            elif outcome in ("retry", "account", "unknown"):
                fail = partial(
                    rules.after_failure,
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
            avoid = partial(rules.avoided, now=now)
            self.controls.change_health(self.controls.get(), provider, channel, avoid, now)
