"""`sendledger dev`: the local stack on a port, until it is told to stop."""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from sendledger.events.post_rules import Endpoint
from sendledger.message.settings import Settings
from sendledger.providers.document import Providers, parse_document
from sendledger_local.bookmark import Bookmark
from sendledger_local.clock import LocalClock
from sendledger_local.config_file import ConfigFile
from sendledger_local.emulator import embedded_emulator
from sendledger_local.endpoint import local_endpoint
from sendledger_local.errors import StartError
from sendledger_local.isolation import isolate_environment
from sendledger_local.resources import ensure_resources, housekeeping_aws
from sendledger_local.ses_rule import SIMULATED_DEPLOYMENT, UNDER_THE_ROLE
from sendledger_local.simulator import Simulator
from sendledger_local.stack import Stack
from sendledger_local.website import MakeConsole, serving

NAME = "sendledger-local"  # Of the table and the bucket.


def serve(
    port: int = 8425,
    config: Path | None = None,
    aws_endpoint: str | None = None,
    frozen_clock: bool = False,
    console: MakeConsole | None = None,
    events_url: str | None = None,
) -> None:
    """Ends the process on SIGINT or SIGTERM."""
    try:
        settings = Settings.from_environment(os.environ)
    except ValueError as error:
        raise StartError(str(error)) from None
    events = None if events_url is None else local_endpoint(events_url)
    # A shell starts a background job with SIGINT ignored, so that one is set too.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        running(settings, port, config, aws_endpoint, frozen_clock, console, events_endpoint=events) as url,
    ):
        providers = (
            f"{config}. Messages are really sent." if config else "the simulator. Nobody gets real mail."
        )
        clock = "frozen. POST /_dev/advance moves it." if frozen_clock else "running."
        lines = [f"Sendledger is at {url}", f"Providers: {providers}", f"The clock is {clock}"]
        if events:
            lines += [
                f"Events are posted to {events.url}",
                f"  Signing secret: {events.signing_secrets[0]}",
            ]
        print("\n".join([*lines, "Ctrl-C stops it."]), flush=True)
        threading.Event().wait()
    # Python would wait for a drain's threads, which would go on claiming rows that they can no longer send.
    # Dying at any line is what the functions are built for.
    sys.stdout.flush()
    os._exit(0)


@contextmanager
def running(
    settings: Settings,
    port: int = 0,
    config: Path | None = None,
    aws_endpoint: str | None = None,
    frozen_clock: bool = False,
    console: MakeConsole | None = None,
    log: TextIO | None = None,
    events_endpoint: Endpoint | None = None,
) -> Iterator[str]:
    """Starts all the parts, and gives the base URL."""
    isolate_environment()
    config_file = ConfigFile(config) if config else None
    with ExitStack() as parts:
        endpoint = aws_endpoint or parts.enter_context(embedded_emulator())
        clock, bookmark = LocalClock(frozen_clock), None
        if aws_endpoint:
            ensure_resources(endpoint, NAME, expire_items=not frozen_clock)
            bookmark = Bookmark(housekeeping_aws(endpoint), NAME)
            clock = bookmark.resumed_clock(frozen_clock)
        simulator = None
        if config_file:
            providers: Callable[[], Providers] = config_file.current
        else:
            simulator = Simulator(clock)
            providers = _simulated(simulator, parts.enter_context(simulator.serve()))
        stack = Stack(
            endpoint,
            providers,
            clock=clock,
            settings=settings,
            log=log,
            name=NAME,
            bookmark=bookmark,
            events_endpoint=events_endpoint,
        )
        if simulator:
            simulator.on_accept.append(stack.ses_rule.publish)
            simulator.on_news.append(stack.expect_news)
        parts.enter_context(stack)
        if frozen_clock and not aws_endpoint:
            stack.scheduler.tick()  # Nothing is due yet. With no run on record, the drain looks stalled.
        yield parts.enter_context(serving(stack, simulator, port, console))


def _simulated(simulator: Simulator, base_url: str) -> Callable[[], Providers]:
    # Postmark also takes the email that Infrai cannot carry. SES is for a message that pins it.
    document = simulator.document(
        base_url, email=("infrai", "postmark"), sms=("infrai", "twilio"), ses=UNDER_THE_ROLE
    )
    providers = parse_document(json.dumps(document), SIMULATED_DEPLOYMENT)
    return lambda: providers
