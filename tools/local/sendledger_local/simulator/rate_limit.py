"""A rate limit as providers enforce one: so many calls for each account in each second of the clock."""

import math
import threading

from sendledger_local.simulator.records import Call


class RateLimit:
    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._used: dict[tuple[str, bool], tuple[int, int]] = {}  # The second, and the calls in it.
        self._lock = threading.Lock()

    def admit(self, call: Call) -> tuple[bool, dict[str, str]]:
        """Whether the call is within the limit, and the headers that its answer carries."""
        # Resend counts every call together. The others count reads apart from sends.
        counter = (call.account, call.provider == "resend" or call.kind in ("send", "probe"))
        second = math.floor(call.at)
        with self._lock:
            counted, used = self._used.get(counter, (second, 0))
            used = used + 1 if counted == second else 1
            self._used[counter] = second, used
        admitted, limit = used <= self._per_second, str(self._per_second)
        remaining = str(max(0, self._per_second - used))
        if call.provider == "resend":
            headers = {"ratelimit-limit": limit, "ratelimit-remaining": remaining, "ratelimit-reset": "1"}
            return admitted, headers if admitted else headers | {"retry-after": "1"}
        if call.provider == "sendgrid":
            headers = {"X-RateLimit-Limit": limit, "X-RateLimit-Remaining": remaining}
            return admitted, headers | {"X-RateLimit-Reset": str(second + 1)}
        return admitted, {}
