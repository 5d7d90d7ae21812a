"""Many small API calls at once, under a progress bar."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from sendledger_cli.output import Output

Item = TypeVar("Item")
Result = TypeVar("Result")

_CALLS_AT_ONCE = 8


def for_each(out: Output, label: str, call: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The results, in order. An error or an interrupt stops the calls that have not begun."""
    pool = ThreadPoolExecutor(_CALLS_AT_ONCE)
    try:
        with out.progress() as progress:
            return list(progress.track(pool.map(call, items), total=len(items), description=label))
    finally:
        pool.shutdown(cancel_futures=True)
