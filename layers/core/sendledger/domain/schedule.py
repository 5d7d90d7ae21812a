"""When to ask again: the poll ladder and the retry backoff."""

import zlib
from collections.abc import Iterable

from sendledger.domain.times import HOUR, MINUTE, after, elapsed

# Each rung is (until, every), in seconds since acceptance. The last pace holds from then on.
Ladder = tuple[tuple[int, int], ...]

MAX_BACKOFF = 15 * MINUTE
LAST_TRY = 72 * HOUR  # Reads and searches that keep failing are tried this long.


def next_rung(ladder: Ladder, age: float) -> int:
    """The first rung after `age`, so that rungs that were missed collapse into one read."""
    start = 0
    for until, every in ladder:
        if age < until:
            return min(until, start + (int(max(age - start, 0) // every) + 1) * every)
        start = until
    every = ladder[-1][1]
    return start + (int((age - start) // every) + 1) * every


def next_step(steps: Iterable[int], start: float, now: float) -> float | None:
    """The time of the first step that is still ahead. A missed step is not made up."""
    return min((after(start, step) for step in steps if step > elapsed(start, now)), default=None)


def backoff(refusals: int, seed: str) -> float:
    """2 s doubling to 15 min, less up to a quarter so that retries are spread out."""
    jitter = zlib.crc32(f"{refusals}{seed}".encode()) / 0xFFFFFFFF
    return min(2.0 ** min(refusals, 10), MAX_BACKOFF) * (1 - jitter / 4)
