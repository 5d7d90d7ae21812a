"""How a post to the user's endpoint is signed, and when it is tried again."""

import base64
import hmac
from dataclasses import dataclass

from sendledger.message.times import DAY, MINUTE

TIMEOUT_SECONDS = 10
TRIED_FOR = DAY
OVERDUE_AFTER = 15 * MINUTE
_FIRST_WAIT = 5
_LONGEST_WAIT = 15 * MINUTE


@dataclass(frozen=True, repr=False)
class Endpoint:
    url: str
    signing_secrets: tuple[str, ...]  # In base64. There are two while one replaces the other.

    def headers(self, event_id: str, body: bytes, now: float) -> dict[str, str]:
        """Signed by the Standard Webhooks scheme."""
        signed = f"{event_id}.{int(now)}.".encode() + body
        keys = (base64.b64decode(one.removeprefix("whsec_"), validate=True) for one in self.signing_secrets)
        signatures = (base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys)
        return {
            "Content-Type": "application/json; charset=utf-8",
            "webhook-id": event_id,
            "webhook-timestamp": str(int(now)),
            "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
        }


def wait_after(tries: int, retry_after: float | None) -> int:
    """Seconds. `retry_after` is what the endpoint asked for."""
    return int(min(max(_FIRST_WAIT << min(tries - 1, 10), retry_after or 0), _LONGEST_WAIT))
