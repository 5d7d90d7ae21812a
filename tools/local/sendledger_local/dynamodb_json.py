"""DynamoDB's requests and answers on the wire. They are as boto3 has them, but for binary values."""

import json
from base64 import b64decode, b64encode
from typing import Any

Json = dict[str, Any]

_ENCODER = json.JSONEncoder(default=lambda data: b64encode(data).decode())
_DECODER = json.JSONDecoder(object_hook=lambda one: {"B": b64decode(one["B"])} if "B" in one else one)


def encode(request: Json) -> bytes:
    return _ENCODER.encode(request).encode()


def decode(body: bytes) -> Json:
    answer: Json = _DECODER.decode(body.decode()) if b'"B"' in body else json.loads(body)
    return answer
