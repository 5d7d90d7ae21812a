"""Messages for the pure rules, which need no stack."""

from sendledger.message.record import Message, Recipient, Request, Retention
from sendledger.message.settings import Settings
from sendledger.outcome.next_read import ReadPlan
from sendledger.store.writer import before_save

START = 1_900_000_000.0
SETTINGS = Settings()
PLAN = ReadPlan(SETTINGS.poll_ladder, SETTINGS.poll_cutoff_seconds, SETTINGS.late_check_seconds)


def address(place):
    return f"person{place}@example.com"


def queued(people=1, ttl=3600, **asked):
    """An email whose recipients' keys are their addresses. The second is a To, and the third a cc."""
    request = Request("", asked.pop("channel", "email"), address(0), START + ttl, address(0), **asked)
    roles = ("to", "to", "cc")[:people] if people > 1 else ()
    recipients = tuple(Recipient(role, address(place), address(place)) for place, role in enumerate(roles))
    return Message("msg_a", "token", "queued", START, 0, START, request, Retention(30), recipients)


def saved(message, now=START):
    return before_save(message, SETTINGS, now)[0]
