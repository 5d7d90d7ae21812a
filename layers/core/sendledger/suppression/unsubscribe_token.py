"""The end of an unsubscribe link. It names a recipient by keyed hash, and needs no stored record.

A token is the recipient's key, the message's id, the topic in base 32, and a signature of those three. Links
stay in people's mail for years, so this layout must go on being read.
"""

import base64
import hmac
import re
from dataclasses import dataclass

from sendledger.message.hashing import Hasher

_TOKEN = re.compile(r"([a-z2-7]{26})([a-z2-7]{22})([a-z2-7]{2,160})([a-z2-7]{26})")


@dataclass(frozen=True, repr=False)
class Subscription:
    recipient_key: str
    message_id: str  # The message that held the link.
    topic: str


def write_token(hasher: Hasher, subscription: Subscription) -> str:
    topic = base64.b32encode(subscription.topic.encode()).decode().lower().rstrip("=")
    signed = subscription.recipient_key + subscription.message_id.removeprefix("msg_") + topic
    return signed + hasher.unsubscribe(signed)


def read_token(hasher: Hasher, token: str) -> Subscription | None:
    """None unless this stack wrote it, whole."""
    if not (match := _TOKEN.fullmatch(token)):
        return None
    recipient_key, id, topic, signature = match.groups()
    if not hmac.compare_digest(signature, hasher.unsubscribe(recipient_key + id + topic)):
        return None
    name = base64.b32decode(topic + "=" * (-len(topic) % 8), casefold=True).decode()
    return Subscription(recipient_key, f"msg_{id}", name)
