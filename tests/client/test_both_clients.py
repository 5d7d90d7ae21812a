"""`Client` and `AsyncClient` offer the same."""

import inspect
from collections.abc import AsyncIterator
from typing import get_origin
from unittest.mock import AsyncMock, create_autospec

import pytest

from sendledger_client import AsyncClient, Client


def public(client):
    return {name for name in dir(client) if not name.startswith("_")}


def test_neither_lacks_a_method_of_the_other():
    assert public(Client()) - {"close"} == public(AsyncClient()) - {"aclose"}


def test_a_mock_of_the_blocking_client_blocks_and_knows_the_parameters():
    client = create_autospec(Client, instance=True)
    assert not isinstance(client.get, AsyncMock)
    client.get("id")
    with pytest.raises(TypeError):
        client.get()


def test_they_take_the_same_options():
    assert list(inspect.signature(Client).parameters) == list(inspect.signature(AsyncClient).parameters)


@pytest.mark.parametrize("name", sorted(public(Client) - {"close", "url"}))
def test_a_blocking_method_runs_the_async_one_of_its_name(name):
    method = getattr(AsyncClient, name)
    assert getattr(Client, name).__wrapped__ is method
    assert (
        inspect.iscoroutinefunction(method) or get_origin(method.__annotations__["return"]) is AsyncIterator
    )
