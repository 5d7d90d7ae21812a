"""One provider send call, from a lease that is already stored to the record of its outcome."""

import math
from dataclasses import dataclass, replace

from sendledger.delivery import routing, sms_guards
from sendledger.delivery.poll import look_for_bounce, recent_emails
from sendledger.delivery.work import RecordGone, Transition, Work
from sendledger.domain import send_rules
from sendledger.domain.content import Content
from sendledger.domain.message import Lease, Reason
from sendledger.domain.outcomes import SendResult
from sendledger.domain.scrub import scrub_detail
from sendledger.domain.send_rules import Offer
from sendledger.domain.times import MINUTE
from sendledger.providers.base import Envelope
from sendledger.providers.document import Providers
from sendledger.store import Clearance
from sendledger.store.controls import ControlsView
from sendledger.store.records import Stored

_OUR_FAULT = Reason("internal_retry", "Sendledger could not make the provider call, and will try again.")
_RETRY_SECONDS = 2
_WRITE_TRIES = 3


def abandon(work: Work, id: str, lease: Lease) -> None:
    """After a failure of ours before the call. If this fails too, the lease lapses into doubt."""
    with work.best_effort("putting a message back", message_id=id):
        if stored := work.store.messages.get(id, work.now()):
            # The longer it has waited, the slower the retries, so that they do not feed a throttling.
            seconds = min(max(_RETRY_SECONDS, (work.now() - stored.message.first_due_at) / 2), MINUTE)
            back = work.change(stored, lambda m, now: send_rules.put_back(m, lease, _OUR_FAULT, seconds, now))
            work.wake([back.message])


@dataclass
class Attempt:
    work: Work
    providers: Providers
    offers: list[Offer]
    content: Content
    stored: Stored
    lease: Lease

    def run(self) -> Stored:
        try:
            controls = self._cleared()
        except Exception:
            abandon(self.work, self.stored.message.id, self.lease)
            raise
        if controls:
            result = self._call()
            self._record(result)
            routing.note_health(
                self.work, self.providers, self.stored.message, self.lease.send.provider, result, controls
            )
        return self.stored

    def _change(self, transition: Transition) -> None:
        self.stored = self.work.change(self.stored, transition)

    def _cleared(self) -> ControlsView | None:
        """Makes every check that comes before the call. The last read is always of the suppression list."""
        work, message = self.work, self.stored.message
        earlier = (
            recent_emails(work, message) if message.channel == "email" and not self.lease.is_replay else []
        )
        clearance = work.store.clearance(self.stored, earlier)
        if self._stopped_by(clearance):
            return None
        took_time = self._pass_over(clearance.controls) | look_for_bounce(work, clearance.others)
        if message.channel == "sms" and not self.lease.send.paid:
            if refusal := sms_guards.pay(work, message, self.lease.token):
                self._change(lambda m, now: send_rules.block(m, self.lease, "rejected", refusal, now))
                return None
            self.lease = replace(self.lease, send=replace(self.lease.send, paid=True))
            if self.lease.send.replay_until:  # Else the replay after a crash would pay again, or be refused.
                self._change(lambda m, _: send_rules.mark_paid(m, self.lease))
            took_time = True
        if took_time and self._stopped_by(work.store.clearance(self.stored)):
            return None
        return clearance.controls

    def _pass_over(self, controls: ControlsView) -> bool:
        offer = routing.stand_in(self.work, self.stored.message, self.lease, self.offers, controls)
        if offer:
            self._change(lambda m, now: send_rules.switch_provider(m, self.lease, offer, now))
            if self.stored.message.lease and send_rules.holds(self.stored.message, self.lease):
                self.lease = self.stored.message.lease
        return offer is not None

    def _stopped_by(self, clearance: Clearance) -> bool:
        if clearance.current is None:
            raise RecordGone
        self.stored, lease = clearance.current, self.lease
        message = self.stored.message
        if not send_rules.holds(message, lease):
            return True
        if clearance.suppression:
            listed = Reason("suppressed", "The recipient is on the suppression list.")
            self._change(lambda m, now: send_rules.block(m, lease, "suppressed", listed, now, "suppressed"))
            return True
        now = self.work.now()
        if message.halt or now >= message.expires_at or (message.doubts and message.cancel_requested):
            reason, seconds = (
                Reason(message.halt or ("expired" if now >= message.expires_at else "cancelled")),
                0,
            )
        elif message.channel in clearance.controls.paused:
            reason, seconds = (
                Reason("paused", "Sending is paused. Run `sendledger resume`."),
                send_rules.PARK_SECONDS,
            )
        elif not self.work.fits(self.work.settings.send_timeout_seconds):
            reason, seconds = _OUR_FAULT, _RETRY_SECONDS
        elif lease.is_replay and now > (lease.send.replay_until or 0):
            reason, seconds = Reason("send_unresolved", "Its key is too old to replay."), 0
        else:
            return False
        self._change(lambda m, now: send_rules.put_back(m, lease, reason, seconds, now))
        return True

    def _call(self) -> SendResult:
        work, message, send = self.work, self.stored.message, self.lease.send
        assert message.to is not None  # An erased message is halted.
        envelope = Envelope(
            channel=message.channel,
            to=message.to,
            sender=send.sender,
            content=self.content,
            reference=message.reference,
            idempotency_key=message.reference + send.key_suffix,
            validity_seconds=math.ceil(message.expires_at - send.at),
            options=send.options,
        )
        result = self.providers.by_name[send.provider].send(
            work.session(work.settings.send_timeout_seconds), envelope
        )
        if result.outcome == "accepted":
            return result
        work.telemetry.info(
            "send not accepted", message_id=message.id, provider=send.provider, outcome=result.outcome
        )
        if result.outcome in ("retry", "account"):
            work.telemetry.count("Retries" if result.outcome == "retry" else "ProviderAccount")
        return replace(result, detail=scrub_detail(result.detail, self.providers.secrets, self.content))

    def _record(self, result: SendResult) -> None:
        """What we know now is known nowhere else, so a failed write is tried again."""
        for tries_left in reversed(range(_WRITE_TRIES)):
            try:
                return self._write(result)
            except Exception:
                if not tries_left or not self.work.fits(0):
                    raise
        return None

    def _write(self, result: SendResult) -> None:
        work, lease = self.work, self.lease
        if result.outcome == "accepted":
            ladder = work.ladder(self.providers.by_name[lease.send.provider])
            self._change(lambda m, now: send_rules.accept(m, lease.send, result.ids, ladder, now))
            return
        if result.outcome == "suppressed":
            work.store.suppressions.add_for(self.stored.message, "provider_list", work.now())
        cap = work.settings.max_attempts
        self._change(lambda m, now: send_rules.not_accepted(m, lease, result, self.offers, cap, now))
