"""A dataclass as the JSON text in an item."""

from functools import cached_property
from typing import Generic, TypeVar

from pydantic import TypeAdapter

Value = TypeVar("Value")


class Codec(Generic[Value]):
    """Its schema is built on first use, since most functions never meet most kinds of item."""

    def __init__(self, kind: type[Value]) -> None:
        self._kind = kind

    @cached_property
    def adapter(self) -> TypeAdapter[Value]:
        return TypeAdapter(self._kind)

    def encode(self, value: Value, *, exclude_defaults: bool = True) -> str:
        return self.adapter.dump_json(value, exclude_defaults=exclude_defaults).decode()

    def decode(self, text: str) -> Value:
        return self.adapter.validate_json(text)
