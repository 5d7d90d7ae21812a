"""The SMS guards: where texts may go, what they may cost, and how many one number gets."""

from sendledger.delivery.routing import millionths
from sendledger.delivery.work import Work
from sendledger.domain.addresses import Address
from sendledger.domain.errors import Problem
from sendledger.domain.message import Message, Reason
from sendledger.domain.settings import Settings

_REFUSAL_METRICS = {"premium_number": "PremiumNumber", "country_not_allowed": "CountryNotAllowed"}


def destination_fault(settings: Settings, number: Address) -> Problem | None:
    if number.premium:
        detail = "Premium-rate numbers are refused, whatever SENDLEDGER_SMS_COUNTRIES allows."
        return Problem("premium_number", detail, "to")
    if not settings.texts_reach(number):
        allowed = ",".join(sorted(settings.sms_countries))
        detail = f"This number is in {number.region}, and SENDLEDGER_SMS_COUNTRIES allows only {allowed}."
        return Problem("country_not_allowed", detail, "to")
    return None


def check_destination(work: Work, number: Address, budget: str | None) -> None:
    if fault := destination_fault(work.settings, number):
        work.telemetry.count(_REFUSAL_METRICS[fault.code])
        raise fault
    if budget and budget not in work.settings.sms_budgets:
        raise Problem("unknown_budget", f"SENDLEDGER_SMS_BUDGETS defines no budget named {budget}.", "budget")


def pay(work: Work, message: Message, token: str) -> Reason | None:
    """Reserves one send's spend and its turn at the recipient, or says why not."""
    settings, spend, now = work.settings, work.store.spend, work.now()
    name = message.budget if message.budget in settings.sms_budgets else None
    budget = settings.budget(name)
    copy = f"{message.token}{len(message.doubts)}"  # The same on a retry, which must not take another turn.
    if not spend.take_turn(message.recipient_key, name, budget.recipient_hourly_limit, copy, now):
        work.telemetry.count("RecipientLimit")
        setting = "SENDLEDGER_SMS_BUDGETS" if name else "SENDLEDGER_RECIPIENT_HOURLY_LIMIT"
        return Reason(
            "recipient_limit", f"{setting} allows {budget.recipient_hourly_limit} an hour to one number."
        )

    region, cap, caps = message.region or "*", millionths(budget.daily_usd), settings.sms_country_budgets_usd
    region_cap = millionths(caps.get(region, caps.get("*", budget.daily_usd)))
    spent = spend.reserve(name, region, message.price, cap, region_cap, token, now)
    if spent is None:
        spend.return_turn(message.recipient_key, name, copy)
        work.telemetry.count("BudgetExhausted")
        setting = "SENDLEDGER_SMS_BUDGETS" if name else "SENDLEDGER_SMS_DAILY_BUDGET_USD"
        also = " or SENDLEDGER_SMS_COUNTRY_BUDGETS_USD" if region_cap < cap else ""
        return Reason("budget_exhausted", f"Today's spend has reached {setting}{also}.")
    if cap and spent * 2 >= cap:  # Below half, the figure is not worth a log line for every text.
        work.telemetry.peak("BudgetUsedPercent", 100 * spent / cap)
    return None
