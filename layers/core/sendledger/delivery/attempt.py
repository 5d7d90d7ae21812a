"""One provider send call: the checks before it, and the call."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from sendledger.delivery import sms_guards
from sendledger.delivery.blocked import refuse_blocked
from sendledger.delivery.bounce_check import BounceCheck
from sendledger.delivery.provider_calls import ProviderCalls, Turn
from sendledger.delivery.provider_health import ProviderHealth
from sendledger.delivery.provider_queries import envelope
from sendledger.delivery.records import RecordGone, RecordWriter
from sendledger.delivery.send_outcomes import SendOutcomes
from sendledger.delivery.wake_ups import WakeUps
from sendledger.domain import leave_out, send_rules
from sendledger.domain.failover import Offer, Wait
from sendledger.domain.message import Lease, Message
from sendledger.domain.outcomes import SendResult
from sendledger.domain.priority import rank
from sendledger.domain.rate_limit import Limit
from sendledger.domain.reasons import Reason
from sendledger.domain.scrub import scrub_detail
from sendledger.domain.settings import Settings
from sendledger.domain.stops import stop_reason
from sendledger.domain.times import MINUTE
from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.providers.document import Providers
from sendledger.providers.http import Session
from sendledger.providers.provider import Provider
from sendledger.store import PreSendRead, Store
from sendledger.store.controls import ControlsView
from sendledger.store.records import Stored
from sendledger_contract.content import Content

_OUR_FAULT = Reason("internal_retry", "Sendledger could not make the provider call, and will try again.")
_PAUSED = Reason("paused", "Sending is paused. Run `sendledger resume`.")
_NO_TURN = Reason("rate_limited", "Waiting for a turn under the provider's rate limit.")
_RETRY_SECONDS = 2


@dataclass
class Claim:
    """A message with a new lease, and what its send call needs."""

    message: Message
    content: Content
    providers: Providers
    offers: list[Offer]
    turn: Turn | None
    may_be_trial: bool = False
    lease: Lease = field(init=False)  # Kept up to date as it is paid for or moved to another provider.

    def __post_init__(self) -> None:
        assert self.message.sending.lease is not None
        self.lease = self.message.sending.lease


@dataclass(frozen=True)
class Attempts:
    store: Store
    records: RecordWriter
    calls: ProviderCalls
    health: ProviderHealth
    bounce_check: BounceCheck
    outcomes: SendOutcomes
    wake_ups: WakeUps
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    def make(self, claim: Claim, stored: Stored) -> Stored:
        """`stored` is the record after the claim was written. If another worker won, nothing is done."""
        if not send_rules.holds(stored.message, claim.lease):
            return stored
        with self.put_back_on_error(claim):
            stored, controls = self._check(claim, stored)
        lease = claim.lease
        if not send_rules.holds(stored.message, lease):
            return stored
        http = self.calls.session(self.settings.send_timeout_seconds)
        provider = claim.providers.by_name[lease.send.provider]
        result = self._call(http, provider, claim, stored.message)
        stored = self.outcomes.record(stored, lease, result, provider, claim.offers)
        self.health.note(controls, stored.message, lease.send, result.outcome)
        self.calls.note_send(self._limit(claim), http, result.outcome)
        return stored

    @contextmanager
    def put_back_on_error(self, claim: Claim) -> Iterator[None]:
        """For the steps before the call. Else a lease that was stored would lapse into a needless doubt."""
        try:
            yield
        except Exception:
            with self.telemetry.best_effort("putting a message back", message_id=claim.message.id):
                self._put_back(claim)
            raise

    def _put_back(self, claim: Claim) -> None:
        if stored := self.store.messages.get(claim.message.id, self.clock.now()):
            # The longer it has waited, the slower the retries, so that they do not make throttling worse.
            seconds = min(max(_RETRY_SECONDS, (self.clock.now() - stored.message.first_due_at) / 2), MINUTE)
            back = self.records.change(
                stored, lambda m, now: send_rules.put_back(m, claim.lease, _OUR_FAULT, seconds, now)
            )
            self.wake_ups.request([back.message])

    def _check(self, claim: Claim, stored: Stored) -> tuple[Stored, ControlsView]:
        """Gives up the lease unless the call may be made. The last read is always of the suppression list."""
        request = stored.message.request
        is_new_email = request.channel == "email" and not claim.lease.is_replay
        earlier = self.bounce_check.earlier_ids(stored.message) if is_new_email else []
        limit = self._limit(claim)
        read = self.store.read_before_send(stored, earlier, limit)
        self.calls.limiter.learn_from(limit, read.limit)
        stored, controls = self._act_on(read, claim.lease), read.controls
        if not send_rules.holds(stored.message, claim.lease):
            return stored, controls

        if not claim.lease.is_replay:  # A replay goes where its send went, whatever that provider's health.
            stored = self._avoid_outage(claim, stored, controls)
            if not send_rules.holds(stored.message, claim.lease):
                return stored, controls
        polled = self.bounce_check.poll_latest(request.recipient_key, read.others)
        turn = None if polled else claim.turn  # It has passed while we polled.
        stored = self._confirm_turn(claim, stored, turn)
        if claim.turn is None:
            return stored, controls
        waited = claim.turn.booked and claim.turn is not turn
        must_pay = request.channel == "sms" and not claim.lease.send.paid
        if must_pay:
            stored = self._pay(claim, stored)
            if not claim.lease.send.paid:
                return stored, controls
        rerouted = (
            stored is not read.current or controls.health(claim.lease.send.provider, request.channel).down
        )
        if polled or waited or must_pay or rerouted:
            stored = self._act_on(self.store.read_before_send(stored), claim.lease)
        return stored, controls

    def _limit(self, claim: Claim) -> Limit:
        return self.calls.send_limit(claim.providers.by_name[claim.lease.send.provider])

    def _confirm_turn(self, claim: Claim, stored: Stored, turn: Turn | None) -> Stored:
        """Gets a turn at the provider that the lease now names, or gives the lease up."""
        seconds = self.settings.send_timeout_seconds
        claim.turn = self.calls.confirm_turn(turn, self._limit(claim), rank(stored.message), seconds)
        if claim.turn:
            return stored
        return self.records.change(
            stored, lambda m, now: send_rules.put_back(m, claim.lease, _NO_TURN, 1, now)
        )

    def _avoid_outage(self, claim: Claim, stored: Stored, controls: ControlsView) -> Stored:
        """Moves the lease to a better provider, or gives it up to wait for one."""
        lease = claim.lease
        choice = self.health.choose(controls, stored.message, claim.offers, claim.may_be_trial)
        if isinstance(choice, Wait):
            return self.records.change(
                stored, lambda m, now: send_rules.put_back_for_provider(m, lease, choice, now)
            )
        if choice.offer.provider == lease.send.provider:
            return stored
        stored = self.records.change(
            stored, lambda m, now: send_rules.switch_provider(m, lease, choice.offer, now)
        )
        if stored.message.sending.lease and send_rules.holds(stored.message, lease):
            claim.lease = stored.message.sending.lease
        return stored

    def _act_on(self, read: PreSendRead, lease: Lease) -> Stored:
        """Gives up the lease if the read forbids the call."""
        stored = read.current
        if stored is None:
            raise RecordGone
        if not send_rules.holds(stored.message, lease):
            return stored
        if stored.message.recipients:
            barred = leave_out.barred(stored.message, lease.send, read.blocking, self.settings)
            if barred and not stored.message.erased:
                return self.records.change(
                    stored, lambda m, now: send_rules.leave_out_leased(m, lease, barred, now)
                )
        elif read.blocking:
            suppressions = self.store.suppressions
            return refuse_blocked(self.records, suppressions, self.telemetry, stored, lease, read.blocking)
        if delay := self._why_not_now(stored.message, lease, read.controls):
            return self.records.change(stored, lambda m, now: send_rules.put_back(m, lease, *delay, now))
        return stored

    def _why_not_now(
        self, message: Message, lease: Lease, controls: ControlsView
    ) -> tuple[Reason, float] | None:
        """A reason, and the seconds to wait."""
        now = self.clock.now()
        if code := stop_reason(message) or ("expired" if now >= message.request.expires_at else None):
            return Reason(code), 0
        if message.request.channel in controls.paused:
            return _PAUSED, send_rules.pause_seconds(message, now)
        if not self.calls.deadline.fits(self.settings.send_timeout_seconds):
            return _OUR_FAULT, _RETRY_SECONDS
        if lease.is_replay and now > (lease.send.replay_until or 0):
            return Reason("send_unresolved", "Its key is too old to replay."), 0
        return None

    def _refuse(self, stored: Stored, lease: Lease, reason: Reason) -> Stored:
        return self.records.change(stored, lambda m, now: send_rules.refuse_leased(m, lease, reason, now))

    def _pay(self, claim: Claim, stored: Stored) -> Stored:
        lease = claim.lease
        refusal = sms_guards.pay(
            self.store.spend, self.settings, self.telemetry, stored.message, lease, self.clock.now()
        )
        if refusal:
            return self._refuse(stored, lease, refusal)
        claim.lease = replace(lease, send=replace(lease.send, paid=True))
        if lease.send.replay_until:  # Else the replay after a crash would pay again, or be refused.
            return self.records.change(stored, lambda m, _: send_rules.mark_paid(m, claim.lease))
        return stored

    def _call(self, http: Session, provider: Provider, claim: Claim, message: Message) -> SendResult:
        result = provider.send(http, envelope(message, claim.lease.send, claim.content))
        if result.outcome == "accepted":
            return result
        self.telemetry.info(
            "send not accepted", message_id=message.id, provider=provider.name, outcome=result.outcome
        )
        if result.outcome in ("retry", "throttled", "account"):
            self.telemetry.count("ProviderAccount" if result.outcome == "account" else "Retries")
        return replace(result, detail=scrub_detail(result.detail, claim.providers.secrets, claim.content))
