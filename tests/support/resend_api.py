"""For the tests of Resend's sending API."""

import json
import uuid

import pytest
from resend.exceptions import ResendError

from sendledger_local.gateway import Gateway
from sendledger_local.loopback import LoopbackServer
from tests.support.service import ADA

SHOP = "Shop <shop@example.com>"


def mail(to=ADA, **fields):
    """An email as Resend's API takes it."""
    return {"from": SHOP, "to": to, "subject": "Welcome", "text": "Hello there", **fields}


def refusal(call, *arguments):
    """The status, name and message of the error that the Python SDK raises."""
    with pytest.raises(ResendError) as raised:
        call(*arguments)
    return raised.value.code, raised.value.error_type, raised.value.message


class Front(LoopbackServer):
    """Asks for keys, as the deployed endpoint does and the local stack does not, and can fail on the way."""

    def __init__(self, service):
        super().__init__(self._answer)
        self.replies_to_lose = 0  # The request is carried out, and then the connection closes.
        self.throttled = False
        self._service = service
        self._gateway = Gateway(service.stack.routes, service.clock, api_id="keys")

    def new_key(self, *roles):
        return self._service.stack.runtime.store.keys.create(
            uuid.uuid4().hex, roles, self._service.clock.now()
        )

    def _answer(self, *request):
        if self.throttled:
            return (
                429,
                {"Content-Type": "application/json"},
                json.dumps({"message": "Too Many Requests"}).encode(),
            )
        reply = self._gateway.handle(*request)
        if self.replies_to_lose:
            self.replies_to_lose -= 1
            raise ConnectionResetError
        return reply
