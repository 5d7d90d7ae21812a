"""Claiming a message for a send call. A first send, a retry, a repeat and a replay all start here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.message.hashing import Hasher, new_token
from sendledger.message.next_action import rank
from sendledger.message.reasons import Reason
from sendledger.message.recipients import must_split
from sendledger.message.record import Doubt, Message
from sendledger.message.settings import Settings
from sendledger.message.size import send_seconds
from sendledger.message.times import MINUTE, RECHECK, after
from sendledger.providers.deadline import OutOfTime
from sendledger.providers.document import Providers
from sendledger.providers.health.controls import Controls, ControlsView
from sendledger.providers.pacing.calls import ProviderCalls, Turn
from sendledger.providers.provider import Provider
from sendledger.send import failover, lease
from sendledger.send.attempt import Attempts, Claim
from sendledger.send.decision import refuse_if_all_blocked, wait_for_resume
from sendledger.send.failover import Go, Offer, Wait
from sendledger.send.file_room import FileRoom
from sendledger.send.last_read import read_before_send
from sendledger.send.routing import offers_for, why_no_offer
from sendledger.send.splitter import Splitter
from sendledger.store import Store
from sendledger.store.message_item import Stored
from sendledger.store.writer import RecordWriter
from sendledger_contract.content import Content

_UNCONFIGURED_PACE = (MINUTE, 15 * MINUTE)  # At first, and at most.
_CONTENT_GONE = Reason("content_gone", "Its content is no longer stored.")
_ALL_DECLINED = Reason("provider_refused", "Every provider in `via` has refused it.")


@dataclass(frozen=True)
class Sender:
    attempts: Attempts
    splitter: Splitter
    providers: Callable[[], Providers]
    calls: ProviderCalls
    records: RecordWriter
    store: Store
    controls: Controls
    room: FileRoom
    hasher: Hasher
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    def send(self, stored: Stored, content: Content | None = None) -> Stored:
        """Makes the send that is due, or stores why it cannot be made."""
        message = stored.message
        if message.state == "queued" and not (message.reason and message.reason.code == "paused"):
            self.telemetry.peak("QueueAge", int(self.clock.now() - message.first_due_at))
        is_due_a_split = must_split(message) and not lease.why_refused(
            message, self.settings, self.clock.now()
        )
        if is_due_a_split and (split := self.splitter.split(stored)):
            return split
        with self.room.for_send(message):
            decided = self.claim(message, content)
            if isinstance(decided, Claim):
                return self._attempt(stored, decided)
        if decided.reason and decided.reason.code == "provider_not_configured":
            self.telemetry.count("ProviderAccount")
        return self.records.replace(stored, decided)

    def claim(self, message: Message, content: Content | None) -> Claim | Message:
        """A claim if the message can go now; else the message, waiting or refused. Nothing is stored yet."""
        providers, now = self.providers(), self.clock.now()
        refusal = lease.why_refused(message, self.settings, now)
        content = None if refusal else content or self.load_content(message)
        if content is None:
            return lease.refuse(message, refusal or _CONTENT_GONE, now)

        offers = offers_for(providers, self.hasher, message, content)
        if not offers:
            soonest, latest = _UNCONFIGURED_PACE
            until = after(now, min(max(soonest, (now - message.first_due_at) / 10), latest))
            return lease.wait(message, Wait(until, why_no_offer(providers, message)), now)
        offers = [offer for offer in offers if offer.provider not in message.sending.declined]
        if not offers:
            return lease.refuse(message, _ALL_DECLINED, now)
        new = failover.for_a_repeat(message, offers, now)
        if not new:  # The replay's own schedule goes on.
            return lease.wait(message, Wait(after(now, RECHECK)), now)
        choice = self._choose(message, new)
        if isinstance(choice, Wait):
            return lease.wait(message, choice, now)
        content = self._with_data(message, content)
        if content is None:
            return lease.refuse(message, _CONTENT_GONE, now)

        turn = self._wait_for_turn(providers.by_name[choice.offer.provider], message)
        until = self.calls.deadline.lease_until
        leased = lease.lease_send(message, choice, new_token(), until, self.clock.now())
        return Claim(leased, content, providers, turn, new, choice)

    def screen(self, stored: Stored) -> Stored:
        """For a send that is left to the drain: its caller still hears if it can go to nobody."""
        blocking = read_before_send(self.store, self.controls, stored).blocking
        return self.records.change(
            stored, partial(refuse_if_all_blocked, blocking=blocking, settings=self.settings)
        )

    def replay(self, stored: Stored, doubt: Doubt, content: Content, providers: Providers) -> Stored | None:
        """With the very credentials that were shown to be the send's account's. None if a file is gone."""
        message, provider = stored.message, providers.by_name[doubt.send.provider]
        offers = [Offer(provider.name, account=self.hasher.account(provider.identity))]
        choice = self._choose(message, offers)
        if isinstance(choice, Wait):
            choice = replace(choice, until=min(choice.until, after(self.clock.now(), RECHECK)))
            return self.records.replace(stored, lease.wait(message, choice, self.clock.now(), doubt))
        with self.room.for_send(message):
            if (whole := self._with_data(message, content)) is None:
                return None
            turn = self._wait_for_turn(provider, message)
            until = self.calls.deadline.lease_until
            leased = lease.lease_replay(message, doubt, choice.offer, new_token(), until, self.clock.now())
            return self._attempt(stored, Claim(leased, whole, providers, turn, offers, choice))

    def load_content(self, message: Message) -> Content | None:
        """Without its files' data, which only a send call needs."""
        ref = message.retention.content
        return self.store.contents.get(ref) if ref else None

    def _with_data(self, message: Message, content: Content) -> Content | None:
        ref = message.retention.content
        if not (ref and content.attachments):
            return content
        if not self.calls.deadline.fits(send_seconds(message, self.settings)):  # They would be read in vain.
            raise OutOfTime
        return self.store.contents.with_data(ref, content)

    def _choose(self, message: Message, offers: Sequence[Offer]) -> Go | Wait:
        """The last read shows the providers' health anyway. One now spares a lease at the wrong provider."""
        may_fail_over, now = len(offers) > 1 and not self.calls.pace.caller_waits, self.clock.now()
        matters = message.sending.attempts or message.sending.down or may_fail_over
        controls = (
            self.controls.get()
            if matters or self.controls.last_seen.shows_trouble(now)
            else ControlsView(None)
        )
        if message.request.channel == "sms" and "sms" in controls.paused:  # Else it would reserve in vain.
            return wait_for_resume(message, now)
        # Else a paused tenant's backlog would use up the others' turns under the rate limit.
        tenant = message.request.pausing_tenant
        if tenant and self.controls.still_holds_tenant(tenant, message.request.channel):
            return wait_for_resume(message, now, of_tenant=True)
        return failover.choose(
            message, offers, partial(controls.standing, channel=message.request.channel), now
        )

    def _wait_for_turn(self, provider: Provider, message: Message) -> Turn | None:
        return self.calls.wait_to_send(provider, rank(message), send_seconds(message, self.settings))

    def _attempt(self, stored: Stored, claim: Claim) -> Stored:
        with self.attempts.put_back_on_error(claim.message.id, claim.lease):
            stored = self.records.replace(stored, claim.message)
        return self.attempts.make(claim, stored)
