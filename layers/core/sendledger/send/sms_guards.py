"""The SMS guards: where texts may go, what they may cost, and how many one number gets."""

from dataclasses import dataclass
from typing import NamedTuple

from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.message.reasons import Reason
from sendledger.message.record import Lease, Message
from sendledger.message.settings import Settings
from sendledger.send.routing import millionths
from sendledger.send.spend import Count, Spend
from sendledger_contract.addresses import Address
from sendledger_contract.errors import Problem
from sendledger_contract.message_rules import premium_number


def destination_refusal(settings: Settings, number: Address) -> Reason | None:
    if number.premium:
        return Reason("premium_number", premium_number().detail)
    if settings.texts_reach(number):
        return None
    allowed = ",".join(sorted(settings.sms_countries))
    detail = f"This number is in {number.region}, and SENDLEDGER_SMS_COUNTRIES allows only {allowed}."
    return Reason("country_not_allowed", detail)


def check_budget_exists(settings: Settings, budget: str | None) -> None:
    if budget and budget not in settings.sms_budgets:
        raise Problem("unknown_budget", f"SENDLEDGER_SMS_BUDGETS defines no budget named {budget}.", "budget")


class Reservation(NamedTuple):
    budget: str | None
    hourly: Count
    at: float


@dataclass(frozen=True)
class SmsGuards:
    spend: Spend
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    def reserve(self, message: Message, lease: Lease) -> Reservation | Reason:
        """Reserves one send's spend and then its turn at the recipient, or says why not."""
        request, text = message.request, message.token
        name = request.budget if request.budget in self.settings.sms_budgets else None
        limit = self.settings.budget(name).recipient_hourly_limit
        count = Count(request.recipient_key, (name or "") + ("#essential" if request.essential else ""))
        made = Reservation(name, count, self.clock.now())
        # The turn comes last, so it shows that a worker which then died had paid for this send.
        if lease.is_replay and self.spend.has_turn(count, text, since=lease.send.at):
            return made
        if refusal := self._add_spend(message, made, message.sending.price, lease.token):
            return refusal
        has_turn = False
        try:
            has_turn = self.spend.take_turn(count, limit, text, message.first_due_at, made.at)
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
        if message.sending.attempts == 1:  # Else an earlier send holds the turn.
            with self.telemetry.best_effort("giving back a turn", message_id=message.id):
                self.spend.return_turn(made.hourly, message.token, made.at)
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
        kept = 0 if made.budget or message.request.essential else self.settings.sms_essential_share_percent
        # What is given back must fit, though essential texts have since spent more than others may.
        share = 100 - kept if amount > 0 else 100
        spent = self.spend.reserve(
            made.budget, region, amount, cap * share // 100, region_cap * share // 100, token, made.at
        )
        if spent is None:
            setting = "SENDLEDGER_SMS_BUDGETS" if made.budget else "SENDLEDGER_SMS_DAILY_BUDGET_USD"
            also = " or SENDLEDGER_SMS_COUNTRY_BUDGETS_USD" if region_cap < cap else ""
            part = f"the {share}% that is not kept for essential texts of " if kept else ""
            return Reason("budget_exhausted", f"Today's spend has reached {part}{setting}{also}.")
        if cap and spent * 2 >= cap:  # Below half, the figure is not worth a log line for every text.
            self.telemetry.peak("BudgetUsedPercent", 100 * spent / cap)
        return None
