"""Which message was it? The search, and the list with its filters."""

from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from typing import Any

from sendledger_client import ApiError
from sendledger_console import links, replies
from sendledger_console.failures import Failure
from sendledger_console.paging import paged
from sendledger_console.replies import Reply
from sendledger_console.rows import rows_of
from sendledger_console.visit import Visit
from sendledger_explain.search import search
from sendledger_explain.tones import TONE_NAMES, states_of

_AS_TYPED = ("channel", "template", "topic", "tag")


def show(visit: Visit) -> Reply:
    return _search(visit, visit.fields["q"]) if visit.field("q") else _list(visit)


def _search(visit: Visit, typed: str) -> Reply:
    found = search(visit.client, typed)
    match found.messages, found.addresses:
        case [message], []:
            return replies.redirect(links.message(message.id, q=typed))
        case [], [address]:
            return replies.redirect(links.person(address, q=typed))
    return visit.page("search", found=found, rows=rows_of(visit, found.messages))


def _list(visit: Visit) -> Reply:
    page = partial(visit.page, outcomes={label: states_of(name) for name, label in TONE_NAMES.items()})
    try:
        filters = _filters(visit)
    except (ValueError, OverflowError):
        return page("messages", Failure(422, "Give each day as in 2027-01-31."), listed=None)
    if filters["since"] and filters["until"] and filters["since"] >= filters["until"]:
        return page("messages", Failure(422, "The first day is after the last."), listed=None)
    try:
        listed = paged(visit, partial(visit.client.messages_page, **filters))
    except ApiError as error:
        return page("messages", Failure(error.status, str(error)), listed=None)
    return page("messages", listed=listed, rows=rows_of(visit, listed.items), filtered=any(filters.values()))


def _filters(visit: Visit) -> dict[str, Any]:
    def midnight(name: str, days_later: int) -> datetime | None:
        if not (typed := visit.field(name)):
            return None
        return datetime.combine(date.fromisoformat(typed) + timedelta(days=days_later), time(), UTC)

    return {
        "state": visit.field("state").split(",") if visit.field("state") else None,
        "since": midnight("first_day", 0),
        "until": midnight("last_day", 1),
        **{name: visit.field(name) or None for name in _AS_TYPED},
    }
