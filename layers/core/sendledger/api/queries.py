"""Query strings. An unknown parameter is refused, or a misspelt filter would list everything."""

import re
from datetime import date
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from sendledger_contract.message_request import NAME_PATTERN, IdempotencyKey, Locale, Time, Topic
from sendledger_contract.states import State

START = "~"  # Sorts after every list position.
MAX_PAGE = 100
_MAY_BE_BLANK = ("cursor", "limit", "state", "since", "until")

Limit = Annotated[
    int,
    Field(ge=1, le=1000, description=f"A page holds {MAX_PAGE} items at most."),
    AfterValidator(lambda limit: min(limit, MAX_PAGE)),
]


def _plus_restored(value: Any) -> Any:
    """A + that was not escaped arrives as a space."""
    return (
        re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)|(?<=\.\d{3}) |(?<=\.\d{6}) ", "+", value)
        if isinstance(value, str)
        else value
    )


def address_plus_restored(typed: str) -> str:
    """The same in an address: before a number, or inside a bare email address."""
    if "@" not in typed and typed.startswith(" ") and "+" not in typed:
        return "+" + typed
    if "@" in typed and "<" not in typed:
        return typed.strip().replace(" ", "+")
    return typed


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, str]) -> dict[str, str]:
        """A form's empty field is no value. An empty `to` stays, since dropping it would list everyone."""
        return {name: value for name, value in given.items() if value or name not in _MAY_BE_BLANK}


class PageQuery(Query):
    limit: Limit = 50
    cursor: str = Field(START, pattern=r"^([0-9]{13}[0-9a-z]{15}|~)$", description="A page's `next_cursor`.")


class MessageQuery(PageQuery):
    to: str | None = None
    provider_message_id: str | None = Field(None, min_length=1, max_length=255)
    idempotency_key: IdempotencyKey | None = None
    state: State | None = None
    since: Annotated[Time, BeforeValidator(_plus_restored)] | None = None


class AddressQuery(Query):
    address: str | None = Field(None, description="An email address or a phone number.")


class TopicQuery(Query):
    topic: Topic | None = None


class EntryQuery(AddressQuery, TopicQuery):
    pass


class RemovalQuery(TopicQuery):
    providers: bool = Field(
        False, description="Also lift it from the providers' own lists. The answer is then a 200."
    )


class AddressedRemovalQuery(AddressQuery, RemovalQuery):
    pass


class SuppressionQuery(EntryQuery):
    limit: Limit = 50
    cursor: str = Field(
        START, pattern=r"^([0-9]{13}[0-9a-z]{15}(-[0-9])?|~)$", description="A page's `next_cursor`."
    )


class TemplatePageQuery(Query):
    limit: Limit = 50
    cursor: str | None = Field(None, pattern=NAME_PATTERN)


class TemplateQuery(Query):
    version: int | None = Field(None, ge=1, le=1_000_000)
    locale: Locale | None = None


class UsageQuery(Query):
    by: str = Field("day", pattern=r"^(day|channel|provider|tag:.{1,64})$")
    since: date | None = Field(
        None, ge=date(2000, 1, 1), description="A UTC day. By default, 30 days are counted."
    )
    until: date | None = Field(
        None, ge=date(2000, 1, 1), description="The last day counted; by default today."
    )
    limit: Limit = 50
    cursor: str = Field("0", pattern=r"^[0-9]{1,9}$")
