"""Runs one scenario on the real handlers, from the first request until nothing is left to do."""

import atexit
import io
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from types import SimpleNamespace
from unittest.mock import patch

import sendledger_admin.handler
import sendledger_drain.handler
import sendledger_publish.handler
import sendledger_send.handler
import sendledger_unsubscribe.handler
from sendledger.infra.telemetry import Telemetry
from sendledger.operate.whole_store import WholeStore
from sendledger.outcome.sources import sweep_rules
from sendledger.providers.http import new_client
from sendledger.runtime.environment import Runtime
from sendledger.runtime.invocation import Handler
from sendledger.templates.engine.renderer import Renderer
from sendledger_local import template
from sendledger_local.gateway import IAM_API_ID, Gateway
from sendledger_local.isolation import isolate_environment
from sendledger_local.stack import HASH_KEY
from sendledger_unsubscribe import link_key
from soak.aws_edge import AwsEdge, hookable_aws
from soak.bulk_reads import start_other_application
from soak.callers import Callers
from soak.cloud import MortalFunction, UnreliableBus, UnreliableQueue, unreliable_ses_rule
from soak.emulator import Emulator
from soak.event_reader import read_events
from soak.faults import Faults
from soak.journal import Journal
from soak.loop import Loop, TaskPool
from soak.posts import deliver_posts
from soak.provider_edge import ProviderEdge, purposes_marked
from soak.providers import documents, new_simulator
from soak.scenario import APPS, Scenario
from soak.schedule import run_schedule
from soak.steps import Steps
from soak.stream import deliver_stream, wrong_clock

_FREQUENT_CALLS = {
    "query": "Query",
    "get_item": "GetItem",
    "batch_get_item": "BatchGetItem",
    "put_item": "PutItem",
    "update_item": "UpdateItem",
}


@cache
def _renderer() -> Renderer:
    renderer = Renderer()
    atexit.register(renderer.close)
    return renderer


@contextmanager
def _repeatable(loop: Loop, seed: int) -> Iterator[None]:
    """Puts the product's threads, sleeps and random numbers under the loop and the seed."""
    tokens = random.Random(f"tokens {seed}")
    stand_ins = {
        "sendledger.infra.parallel.ThreadPoolExecutor": partial(TaskPool, loop),
        "sendledger.message.hashing.secrets": SimpleNamespace(token_hex=lambda n: tokens.randbytes(n).hex()),
        "sendledger.providers.http.time": loop,
        "sendledger.store.table.time": loop,
        "botocore.endpoint.time": loop,
        # Successes refill boto3's allowance of retries, and here most of them skip botocore.
        "botocore.retries.quota.RetryQuota.acquire": lambda *_: True,
    }
    with ExitStack() as patches:
        for target, stand_in in stand_ins.items():
            patches.enter_context(patch(target, stand_in))
        patches.callback(random.setstate, random.getstate())
        random.seed(seed)  # For the jitter of retries, boto3's and ours.
        yield


@contextmanager
def _hooked(edge: AwsEdge) -> Iterator[None]:
    with ExitStack() as hooks:
        for service, hook in (("dynamodb", edge.dynamodb), ("s3", edge.s3)):
            events = hookable_aws().client(service).meta.events
            events.register("before-send", hook)
            hooks.callback(events.unregister, "before-send", hook)
        table = hookable_aws().client("dynamodb")
        for method, operation in _FREQUENT_CALLS.items():
            hooks.enter_context(
                patch.object(table, method, partial(edge.call, operation, getattr(table, method)))
            )
        yield


def _deploy(steps: Steps, name: str, keys: dict[str, str], log: io.StringIO) -> None:
    loop, scenario = steps.loop, steps.journal.scenario
    simulator, providers = new_simulator(scenario, loop), documents(scenario, loop)
    store, telemetry, bus = (
        WholeStore(hookable_aws(), name, name),
        Telemetry("soak", log),
        UnreliableBus(steps),
    )
    runtime: Runtime
    builders: dict[str, Callable[[], Handler]] = {
        "SendFunction": lambda: sendledger_send.handler.build(runtime.for_new_instance()),
        "AdminFunction": lambda: sendledger_admin.handler.build(runtime.for_new_instance()),
        "DrainFunction": lambda: sendledger_drain.handler.build(runtime.for_new_instance()),
        "UnsubscribeFunction": lambda: sendledger_unsubscribe.handler.build(
            store.unsubscribes, partial(link_key.answer, runtime.hasher), loop, telemetry
        ),
        "PublishFunction": lambda: sendledger_publish.handler.build(
            WholeStore(hookable_aws(), name, name), bus, bus, wrong_clock(steps), telemetry
        ),
    }
    functions = {
        function: MortalFunction(function, build, steps, log) for function, build in builders.items()
    }
    runtime = Runtime(
        settings=scenario.settings,
        clock=loop,
        store=store,
        providers=providers,
        hash_key=lambda: HASH_KEY,
        http=new_client(ProviderEdge(steps, simulator)),
        send_queue=UnreliableQueue("SendQueue", steps, functions["DrainFunction"]),
        run_queue=UnreliableQueue("SweepQueue", steps, functions["DrainFunction"]),
        telemetry=telemetry,
        iam_api_id=IAM_API_ID,
        unsubscribe_base_url="https://mail.example.com",
        renderer=_renderer(),
    )
    ses_queue = UnreliableQueue("SesEventQueue", steps, functions["DrainFunction"])
    simulator.on_accept.append(unreliable_ses_rule(steps, ses_queue, functions["DrainFunction"]).publish)
    simulator.on_news.append(steps.journal.news.append)
    start_other_application(steps, simulator)
    routes = template.routes("KeyApi") | template.routes("UnsubscribeApi")
    served = {route: functions[function] for route, function in routes.items()}
    gateway = Gateway(served, loop)
    loop.spawn(Callers(steps, gateway, Gateway(served, loop, api_id="keys"), keys).start)
    stream = partial(
        deliver_stream, steps, functions["PublishFunction"], partial(read_events, steps, gateway)
    )
    loop.spawn(partial(run_schedule, steps, functions["DrainFunction"], stream))


def run(scenario: Scenario, faults: Faults) -> Journal:
    isolate_environment()
    emulator, journal, log = Emulator(), Journal(scenario), io.StringIO()
    steps = Steps(Loop(), faults, journal, random.Random(f"steps {scenario.seed}"))
    with (
        _repeatable(steps.loop, scenario.seed),
        _hooked(AwsEdge(steps, emulator)),
        purposes_marked(),
        patch.object(sweep_rules, "FEWEST_DUE", scenario.bulk.fewest_due),
    ):
        _deploy(steps, emulator.name, emulator.sender_keys(APPS), log)
        steps.loop.run()
        if scenario.posts:
            steps.loop.spawn(partial(deliver_posts, steps, log))
            steps.loop.run()
    journal.credit_copies()
    journal.told += log.getvalue().splitlines()
    journal.table, journal.still_due = emulator.scan(), emulator.scan(IndexName="due")
    journal.files = list(emulator.bucket.values())
    log.truncate(0)  # Python's logging keeps hold of it.
    emulator.close()
    return journal
