"""Reads a request's JSON."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from sendledger_contract.json_numbers import read_number


def read_json(text: str) -> Any:
    """Numbers in `variables` keep their digits. Raises `ValueError` for anything that is not JSON."""
    value = from_json(text.encode(), allow_inf_nan=False)
    messages = list(_messages(value))
    # The quick parser above gives only floats, and lets the last of two `to` fields win in silence.
    if any(each.get("variables") for each in messages) or text.count('"to"') > len(messages):
        exact = json.loads(text, parse_float=read_number, object_pairs_hook=_with_one_recipient)
        for message, same in zip(messages, _messages(exact), strict=True):
            if "variables" in message:
                message["variables"] = same["variables"]
    return value


def _messages(body: Any) -> Iterator[dict[str, Any]]:
    """The objects that may have variables: the body or a batch's items, and their fallbacks."""
    items = body.get("messages") if isinstance(body, dict) else None
    for item in items if isinstance(items, list) else [body]:
        if isinstance(item, dict):
            yield item
            if isinstance(item.get("fallback"), dict):
                yield item["fallback"]


def _with_one_recipient(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if "channel" in fields and any(name == "to" and value != fields["to"] for name, value in pairs):
        raise ValueError("a message has `to` twice, and only one of the two would get it")
    return fields
