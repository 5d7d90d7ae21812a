"""What a run of the drain has done."""

import threading
from collections import Counter


class Counts:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self._lock = threading.Lock()

    def add(self, name: str, amount: int = 1) -> None:
        with self._lock:
            self.totals[name] += amount
