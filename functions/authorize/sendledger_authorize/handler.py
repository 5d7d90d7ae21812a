"""Turns strangers away at the bearer-key endpoint. The functions behind it check the key's role."""

import os
from functools import cache
from typing import Any

from sendledger.infra.aws import Aws
from sendledger.runtime.invocation import Context, Handler
from sendledger.store import Store


def build(store: Store) -> Handler:
    def handle(event: dict[str, Any], _: Context) -> dict[str, Any]:
        key = store.keys.holder((event.get("headers") or {}).get("authorization", ""))
        return {"isAuthorized": True, "context": {"name": key.name}} if key else {"isAuthorized": False}

    return handle


@cache
def _deployed() -> Handler:
    return build(Store(Aws(), os.environ["SENDLEDGER_TABLE"], ""))


def handler(event: dict[str, Any], context: Context) -> dict[str, Any]:
    return _deployed()(event, context)
