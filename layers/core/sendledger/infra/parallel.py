from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

In = TypeVar("In")
Out = TypeVar("Out")


def in_parallel(task: Callable[[In], Out], inputs: Sequence[In], threads: int) -> list[Out]:
    if len(inputs) <= 1 or threads == 1:
        return [task(one) for one in inputs]
    with ThreadPoolExecutor(min(threads, len(inputs))) as pool:
        return list(pool.map(task, inputs))
