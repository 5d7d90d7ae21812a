"""What every function's handler has in common."""

from collections.abc import Callable
from typing import Any, Protocol


class Context(Protocol):
    @property
    def aws_request_id(self) -> str: ...

    def get_remaining_time_in_millis(self) -> int: ...


Handler = Callable[[dict[str, Any], Context], dict[str, Any]]


def seconds_left(context: Context) -> float:
    return context.get_remaining_time_in_millis() / 1000
