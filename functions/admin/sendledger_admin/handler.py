"""Serves the reads and the operator routes."""

from functools import cache
from typing import Any

from sendledger.api.gateway import Gateway
from sendledger.api.resend import emails
from sendledger.api.resend.gateway import resend_gateway
from sendledger.api.resend.paths import beside_resend
from sendledger.api.routes import audit, events, messages, operator, recipients, templates
from sendledger.runtime.environment import Runtime, runtime_from_environment
from sendledger.runtime.invocation import Context, Handler


def build(runtime: Runtime) -> Handler:
    own = Gateway(
        runtime,
        [
            *messages.operations,
            *recipients.operations,
            *templates.operations,
            *operator.operations,
            *audit.operations,
            *events.operations,
        ],
    )
    return beside_resend(own, lambda: resend_gateway(runtime, emails.operations))


@cache
def _deployed() -> Handler:
    return build(runtime_from_environment())


def handler(event: dict[str, Any], context: Context) -> dict[str, Any]:
    return _deployed()(event, context)
