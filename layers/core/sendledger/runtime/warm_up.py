"""What a function's first send would otherwise wait for, done while the function loads."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from sendledger.providers.http import DeadlineTransport
from sendledger.runtime.environment import Runtime
from sendledger_contract.email_syntax import split_email

_PATIENCE = 2  # Seconds. Lambda allows 10 for loading.


@contextmanager
def warming_up(runtime: Runtime, transport: DeadlineTransport) -> Iterator[None]:
    """Reads both secrets, and connects to the table and to each channel's first provider.

    That is mostly waiting, so the block runs meanwhile.
    """

    def connect_to_providers() -> None:
        providers = runtime.providers()
        urls = {providers.by_name[via[0]].adapter.base_url for via in providers.via.values() if via}
        with _meanwhile(*(partial(transport.connect_ahead, url) for url in urls if url)):
            runtime.hash_key()

    with _meanwhile(runtime.store.controls.get, connect_to_providers):
        split_email("ada@example.com")  # Loads the validator.
        yield


@contextmanager
def _meanwhile(*steps: Callable[[], object]) -> Iterator[None]:
    def attempt(step: Callable[[], object]) -> None:
        with suppress(Exception):  # The first request that needs it tries again, and reports a failure.
            step()

    deadline = time.monotonic() + _PATIENCE
    threads = [threading.Thread(target=attempt, args=(step,), daemon=True) for step in steps]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
