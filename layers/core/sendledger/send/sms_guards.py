"""The SMS guards: where texts may go, what they may cost, and how many one number gets."""

from dataclasses import dataclass
from typing import NamedTuple

from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.message.reasons import Reason
from sendledger.message.record import Lease, Message
from sendledger.message.settings import Settings
from sendledger.send.routing import millionths
from sendledger.send.spend import Spend
from sendledger_contract.addresses import Address
from sendledger_contract.errors import Problem
from sendledger_contract.message_rules import premium_number

_REFUSAL_METRICS = {"premium_number": "PremiumNumber", "country_not_allowed": "CountryNotAllowed"}


def destination_fault(settings: Settings, number: Address) -> Problem | None:
    if number.premium:
        return premium_number()
    if not settings.texts_reach(number):
        allowed = ",".join(sorted(settings.sms_countries))
        detail = f"This number is in {number.region}, and SENDLEDGER_SMS_COUNTRIES allows only {allowed}."
        return Problem("country_not_allowed", detail, "to")
    return None


def check_destination(settings: Settings, telemetry: Telemetry, number: Address, budget: str | None) -> None:
    if fault := destination_fault(settings, number):
        telemetry.count(_REFUSAL_METRICS[fault.code])
        raise fault
    if budget and budget not in settings.sms_budgets:
        raise Problem("unknown_budget", f"SENDLEDGER_SMS_BUDGETS defines no budget named {budget}.", "budget")


class Reservation(NamedTuple):
    budget: str | None
    copy: str
    at: float


@dataclass(frozen=True)
class SmsGuards:
    spend: Spend
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    def reserve(self, message: Message, lease: Lease) -> Reservation | Reason:
        """Reserves one send's spend and then its turn at the recipient, or says why not."""
        name = message.request.budget if message.request.budget in self.settings.sms_budgets else None
        key, limit = message.request.recipient_key, self.settings.budget(name).recipient_hourly_limit
        # The same for every send of one copy, so that a retry or a repeat after a miss takes no new turn.
        made = Reservation(name, message.token + lease.send.key_suffix, self.clock.now())
        # The turn comes last, so it shows that a worker which then died had paid for this send.
        if lease.is_replay and self.spend.has_turn(key, name, made.copy, since=lease.send.at):
            return made
        if refusal := self._add_spend(message, made, message.sending.price, lease.token):
            return refusal
        has_turn = False
        try:
            has_turn = self.spend.take_turn(key, name, limit, made.copy, made.at)
        finally:
            if not has_turn:
                self._give_back_spend(message, lease, made)
        setting = "SENDLEDGER_SMS_BUDGETS" if name else "SENDLEDGER_RECIPIENT_HOURLY_LIMIT"
        return (
            made
            if has_turn
            else Reason("recipient_limit", f"{setting} allows {limit} an hour to one number.")
        )

    def give_back(self, message: Message, lease: Lease, made: Reservation) -> None:
        """For a send that was not made. What cannot be given back only makes the guards stricter."""
        with self.telemetry.best_effort("giving back a turn", message_id=message.id):
            self.spend.return_turn(message.request.recipient_key, made.budget, made.copy, made.at)
        self._give_back_spend(message, lease, made)

    def count(self, refusal: Reason) -> None:
        self.telemetry.count("RecipientLimit" if refusal.code == "recipient_limit" else "BudgetExhausted")

    def _give_back_spend(self, message: Message, lease: Lease, made: Reservation) -> None:
        with self.telemetry.best_effort("giving back spend", message_id=message.id):
            self._add_spend(message, made, -message.sending.price, f"-{lease.token}")

    def _add_spend(self, message: Message, made: Reservation, amount: int, token: str) -> Reason | None:
        daily_usd, caps = self.settings.budget(made.budget).daily_usd, self.settings.sms_country_budgets_usd
        region = message.request.region or "*"
        cap, region_cap = millionths(daily_usd), millionths(caps.get(region, caps.get("*", daily_usd)))
        spent = self.spend.reserve(made.budget, region, amount, cap, region_cap, token, made.at)
        if spent is None:
            setting = "SENDLEDGER_SMS_BUDGETS" if made.budget else "SENDLEDGER_SMS_DAILY_BUDGET_USD"
            also = " or SENDLEDGER_SMS_COUNTRY_BUDGETS_USD" if region_cap < cap else ""
            return Reason("budget_exhausted", f"Today's spend has reached {setting}{also}.")
        if cap and spent * 2 >= cap:  # Below half, the figure is not worth a log line for every text.
            self.telemetry.peak("BudgetUsedPercent", 100 * spent / cap)
        return None
