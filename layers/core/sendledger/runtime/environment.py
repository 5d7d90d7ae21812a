"""Everything that a function is given. Lambda builds it from the environment; the local stack by hand."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import httpx

from sendledger.infra.aws import Aws, SqsQueue
from sendledger.infra.clock import Clock, SystemClock
from sendledger.infra.messaging import Queue
from sendledger.infra.secrets import read_secret
from sendledger.infra.telemetry import Telemetry
from sendledger.message.hashing import Hasher
from sendledger.message.settings import PREFIX, Settings
from sendledger.operate.whole_store import WholeStore
from sendledger.providers.base import Deployment
from sendledger.providers.document import Providers
from sendledger.providers.http import new_client
from sendledger.providers.pacing.limiter import Limiter
from sendledger.runtime.secrets import ProvidersSecret
from sendledger.templates.engine.renderer import Renderer


@dataclass
class Runtime:
    """Safe to share between threads."""

    settings: Settings
    clock: Clock
    store: WholeStore  # WholeStore(aws, table_name, bucket_name)
    providers: Callable[[], Providers]
    hash_key: Callable[[], str]
    http: httpx.Client  # new_client(), or new_client(transport)
    send_queue: Queue
    run_queue: Queue  # Asks for runs of the drain. It is SweepQueue in template.yaml.
    telemetry: Telemetry  # Telemetry(stack_name, stream=None): logs and metrics, as JSON lines.
    iam_api_id: str  # Requests through any other API need a bearer key.
    unsubscribe_base_url: str = ""  # Empty where the stack has no unsubscribe route.
    account: str = ""  # The stack's own, as is the region.
    region: str = ""
    renderer: Renderer = field(default_factory=Renderer)  # Has a child process; `close()` ends it.
    limiter_time: Callable[[], float] | None = None  # For a clock that can stand still while calls are made.
    limiter: Limiter = field(init=False)

    def __post_init__(self) -> None:
        now = self.limiter_time or self.clock.now
        self.limiter = Limiter(self.store.limits, now, self.clock.sleep, self.telemetry)

    @property
    def hasher(self) -> Hasher:
        return Hasher(self.hash_key)

    def for_new_instance(self) -> "Runtime":
        """A copy that has not seen this one's provider calls, as another instance on Lambda has not."""
        return replace(self)


def runtime_from_environment(transport: httpx.BaseTransport | None = None) -> Runtime:
    def named(name: str) -> str:
        return os.environ[PREFIX + name]

    aws, clock, telemetry = Aws(), SystemClock(), Telemetry(named("STACK"))
    for service in ("dynamodb", "secretsmanager"):  # Made now, so that the first request need not.
        aws.client(service)
    deployment = Deployment(
        account=os.environ.get(PREFIX + "AWS_ACCOUNT", ""),
        region=aws.client("dynamodb").meta.region_name,
        ses_configuration_set=os.environ.get(PREFIX + "SES_CONFIGURATION_SET", ""),
    )
    return Runtime(
        settings=Settings.from_environment(os.environ),
        clock=clock,
        store=WholeStore(aws, named("TABLE"), named("BUCKET")),
        providers=ProvidersSecret(aws, named("PROVIDERS_SECRET"), deployment, clock, telemetry).current,
        hash_key=cache(lambda: read_secret(aws, named("HASH_KEY_SECRET"))),
        http=new_client(transport),
        send_queue=SqsQueue(aws, named("SEND_QUEUE_URL")),
        run_queue=SqsQueue(aws, named("SWEEP_QUEUE_URL")),
        telemetry=telemetry,
        iam_api_id=os.environ.get(PREFIX + "IAM_API_ID", ""),
        unsubscribe_base_url=os.environ.get(PREFIX + "UNSUBSCRIBE_BASE_URL", ""),
        account=deployment.account,
        region=deployment.region,
    )
