"""One page of a list, with the links that lead on to its end."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from sendledger_console.visit import Visit
from sendledger_contract.responses import Page

Item = TypeVar("Item")

PAGE_SIZE = 50
_MOST_CALLS = 4  # Under a rare filter the API's pages come short, or empty.


@dataclass(frozen=True)
class Paged(Generic[Item]):
    items: list[Item]
    older: str | None = None
    newest: str | None = None  # None on the first page.

    @property
    def is_empty(self) -> bool:
        """Whether the whole list is, and not only this page."""
        return not (self.items or self.older or self.newest)


def paged(visit: Visit, read: Callable[..., Page[Item]], size: int = PAGE_SIZE) -> Paged[Item]:
    """`read` takes `cursor` and `limit`."""
    items: list[Item] = []
    cursor = start = visit.field("cursor") or None
    for _ in range(_MOST_CALLS):
        page = read(cursor=cursor, limit=size - len(items))
        items += page.items
        if not (cursor := page.next_cursor) or len(items) >= size:
            break
    return Paged(items, cursor and visit.with_fields(cursor=cursor), start and visit.with_fields(cursor=None))
