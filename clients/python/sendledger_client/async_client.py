"""The client for asyncio."""

from typing import Self

import httpx

from sendledger_client.connection import DEFAULT_RETRIES, DEFAULT_TIMEOUT, Connection
from sendledger_client.endpoint import Endpoint
from sendledger_client.network import AsyncNetwork
from sendledger_client.routes import Routes


class AsyncClient(Routes):
    """`Client`, with methods to await and lists to read with `async for`."""

    def __init__(
        self,
        url: str | None = None,
        *,
        stack: str | None = None,
        key: str | None = None,
        region: str | None = None,
        profile: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        retries: int = DEFAULT_RETRIES,
        busy_retries: int | None = None,  # After a 429 or a 5xx. Else `retries`.
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        endpoint = Endpoint(url, stack, key, region, profile)
        self._network = AsyncNetwork(endpoint, timeout, transport)
        super().__init__(Connection(self._network, retries, busy_retries))
        self.stack = endpoint.stack
        self.uses_stack = endpoint.uses_stack

    async def aclose(self) -> None:
        await self._network.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
