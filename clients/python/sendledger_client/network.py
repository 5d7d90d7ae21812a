"""All that differs between the two clients: how they make one request, and how they wait."""

import asyncio
import threading
from collections.abc import Mapping
from time import sleep
from typing import Any, Generic, Protocol, TypeVar

import httpx

from sendledger_client.endpoint import Endpoint
from sendledger_contract.hosts import is_loopback

Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)


class Network(Protocol):
    async def url(self) -> str: ...

    async def send(
        self, method: str, target: str, content: bytes | None, headers: Mapping[str, str]
    ) -> httpx.Response: ...

    async def sleep(self, seconds: float) -> None: ...


class _HttpNetwork(Generic[Http]):
    _http_class: type[Http]

    def __init__(
        self,
        endpoint: Endpoint,
        timeout: float,
        transport: httpx.BaseTransport | httpx.AsyncBaseTransport | None,
    ) -> None:
        self._endpoint = endpoint
        self._options: dict[str, Any] = {"timeout": timeout, "transport": transport}
        self._http: Http | None = None
        self._lock = threading.Lock()

    def _prepare(
        self, method: str, target: str, content: bytes | None, headers: Mapping[str, str]
    ) -> tuple[Http, httpx.Request]:
        """May block: on AWS, for the stack and for fresh credentials, and on reading TLS certificates."""
        found = self._endpoint.find()
        with self._lock:
            if self._http is None:
                # A proxy from the environment would carry plain loopback traffic off this machine.
                trust_env = not is_loopback(httpx.URL(found.url))
                self._http = self._http_class(trust_env=trust_env, **self._options)
        request = self._http.build_request(method, found.url + target, content=content, headers=headers)
        found.authorize(request)
        return self._http, request


class BlockingNetwork(_HttpNetwork[httpx.Client]):
    """Its coroutines block and never suspend, so they need no event loop."""

    _http_class = httpx.Client

    async def url(self) -> str:
        return self._endpoint.find().url

    async def send(
        self, method: str, target: str, content: bytes | None, headers: Mapping[str, str]
    ) -> httpx.Response:
        http, request = self._prepare(method, target, content, headers)
        return http.send(request)

    async def sleep(self, seconds: float) -> None:
        sleep(seconds)

    def close(self) -> None:
        if self._http:
            self._http.close()


class AsyncNetwork(_HttpNetwork[httpx.AsyncClient]):
    _http_class = httpx.AsyncClient

    async def url(self) -> str:
        return (await asyncio.to_thread(self._endpoint.find)).url

    async def send(
        self, method: str, target: str, content: bytes | None, headers: Mapping[str, str]
    ) -> httpx.Response:
        http, request = await asyncio.to_thread(self._prepare, method, target, content, headers)
        return await http.send(request)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def aclose(self) -> None:
        if self._http:
            await self._http.aclose()
