"""The SMS guards: where texts may go, what they may cost, and how many one number gets."""

from sendledger.delivery.routing import millionths
from sendledger.domain.message import Lease, Message
from sendledger.domain.reasons import Reason
from sendledger.domain.settings import Settings
from sendledger.infra.telemetry import Telemetry
from sendledger.store.spend import Spend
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


def pay(
    spend: Spend, settings: Settings, telemetry: Telemetry, message: Message, lease: Lease, now: float
) -> Reason | None:
    """Reserves one send's spend and its turn at the recipient, or says why not."""
    name = message.request.budget if message.request.budget in settings.sms_budgets else None
    budget = settings.budget(name)
    # The same for every send of one copy, so that a retry or a repeat after a miss takes no new turn.
    copy = message.token + lease.send.key_suffix
    if not spend.take_turn(message.request.recipient_key, name, budget.recipient_hourly_limit, copy, now):
        telemetry.count("RecipientLimit")
        setting = "SENDLEDGER_SMS_BUDGETS" if name else "SENDLEDGER_RECIPIENT_HOURLY_LIMIT"
        return Reason(
            "recipient_limit", f"{setting} allows {budget.recipient_hourly_limit} an hour to one number."
        )

    region, cap, caps = (
        message.request.region or "*",
        millionths(budget.daily_usd),
        settings.sms_country_budgets_usd,
    )
    region_cap = millionths(caps.get(region, caps.get("*", budget.daily_usd)))
    spent = spend.reserve(name, region, message.sending.price, cap, region_cap, lease.token, now)
    if spent is None:
        spend.return_turn(message.request.recipient_key, name, copy)
        telemetry.count("BudgetExhausted")
        setting = "SENDLEDGER_SMS_BUDGETS" if name else "SENDLEDGER_SMS_DAILY_BUDGET_USD"
        also = " or SENDLEDGER_SMS_COUNTRY_BUDGETS_USD" if region_cap < cap else ""
        return Reason("budget_exhausted", f"Today's spend has reached {setting}{also}.")
    if cap and spent * 2 >= cap:  # Below half, the figure is not worth a log line for every text.
        telemetry.peak("BudgetUsedPercent", 100 * spent / cap)
    return None
