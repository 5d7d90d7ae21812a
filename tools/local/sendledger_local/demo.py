"""`sendledger demo`: sends messages that meet the usual faults and an outage, and checks how each ends."""

import io
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import httpx
from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from sendledger.message.settings import Settings
from sendledger.message.times import HOUR
from sendledger_contract.states import STATES
from sendledger_local import repository
from sendledger_local.dev import running
from sendledger_local.simulator import MAGIC_RECIPIENTS


@dataclass(frozen=True)
class Scene:
    title: str
    request: dict[str, Any]
    answered: str  # The state in the answer to the request.
    ends: str
    copies: int = 1  # That the provider holds for this recipient in the end.
    reason: str | None = None
    by: str | None = None  # The provider that it must go by.


@dataclass(frozen=True)
class Act:
    scenes: list[Scene]
    then_advance: int
    faults: dict[str, str] = field(default_factory=dict)  # By provider. Any other works.


def _welcome(to: str) -> dict[str, Any]:
    return {"channel": "email", "to": to, "template": "welcome", "variables": {"first_name": "Ada"}}


def _email(magic: str) -> dict[str, Any]:
    return _welcome(MAGIC_RECIPIENTS[magic].email)


def _sms(magic: str) -> dict[str, Any]:
    return {"channel": "sms", "to": MAGIC_RECIPIENTS[magic].number, "text": "Your order has shipped"}


_CODE = {
    "channel": "sms",
    "to": "+12025550142",
    "text": "Your code is 481516",
    "essential": True,
    "ttl_seconds": 300,
}
ACTS = [
    Act(
        [
            Scene("The welcome email is delivered", _welcome("ada@example.com"), "accepted", "delivered"),
            Scene("An SMS is delivered", _sms("deliver"), "accepted", "delivered"),
            Scene(
                "The provider takes an email, then times out", _email("timeout"), "unresolved", "delivered"
            ),
            Scene("The provider takes an SMS, then times out", _sms("timeout"), "unresolved", "delivered"),
            Scene("An SMS is rate-limited, and retried", _sms("ratelimit"), "queued", "delivered"),
            Scene("An email bounces", _email("bounce"), "accepted", "bounced", reason="hard_bounce"),
            Scene("No receipt ever comes", _sms("noreceipt"), "accepted", "unknown", reason="no_receipt"),
        ],
        then_advance=60,
    ),
    Act(
        [Scene("A second email to the address that bounced", _email("bounce"), "suppressed", "suppressed")],
        then_advance=6 * HOUR,
    ),
    Act(
        [
            Scene(
                "An outage: Infrai answers 503, so a login code goes by Twilio",
                _CODE,
                "unresolved",
                "delivered",
                by="twilio",
            )
        ],
        then_advance=60,
        faults={"infrai": "down"},
    ),
    Act(
        [
            Scene(
                "Infrai is known to be down, so the next text goes straight to Twilio",
                _sms("deliver") | {"to": "+12025550143"},
                "accepted",
                "delivered",
                by="twilio",
            )
        ],
        then_advance=60,
        faults={"infrai": "down"},
    ),
    Act(
        [
            Scene(
                "An email that is pinned to Infrai waits for its return, and goes once",
                _welcome("bob@example.com") | {"provider": "infrai"},
                "unresolved",
                "delivered",
                by="infrai",
            )
        ],
        then_advance=600,
        faults={"infrai": "down"},
    ),
    Act([], then_advance=120),
]


def run() -> int:
    """The exit status: 0 only if every message ended as it should."""
    console = Console(highlight=False, markup=False)
    console.print("Starting the local stack. The providers are simulated, so nobody gets real mail.")
    with (
        running(Settings(send_timeout_seconds=2), frozen_clock=True, log=io.StringIO()) as url,
        httpx.Client(base_url=url, timeout=60, trust_env=False) as http,
    ):

        def call(method: str, path: str, body: dict[str, Any] | None = None) -> Any:
            return http.request(method, path, json=body).raise_for_status().json()

        call("PUT", "/v1/templates/welcome", _welcome_template())
        answers = []
        faults: dict[str, str] = {}
        for act in ACTS:
            for provider in sorted({*faults, *act.faults}):
                if (fault := act.faults.get(provider)) != faults.get(provider):
                    call("PUT", "/_dev/faults", {"provider": provider, "fault": fault})
                    console.print(f"PUT  /_dev/faults  {provider} is {fault or 'back'}", style="yellow")
            faults = act.faults
            for scene in act.scenes:
                answer = call("POST", "/v1/messages", scene.request)
                console.print(f"POST /v1/messages  {answer['to']:<21} 202 {answer['state']}")
                answers.append((scene, answer))
            call("POST", "/_dev/advance", {"seconds": act.then_advance})
            console.print(f"POST /_dev/advance {timedelta(seconds=act.then_advance)} passes", style="dim")
        copies = Counter(item["to"] for item in call("GET", "/_dev/inbox")["items"])
        results = [
            _report(console, scene, answer, call("GET", f"/v1/messages/{answer['id']}"), copies[answer["to"]])
            for scene, answer in answers
        ]
    if all(results):
        console.print(f"\nAll {len(results)} messages ended as expected, and none went twice.", style="green")
        console.print("To cause an outage yourself, run `sendledger dev` and open Rehearsal in its console.")
        return 0
    console.print(f"\n{results.count(False)} of {len(results)} did not end as expected.", style="bold red")
    return 1


def _welcome_template() -> dict[str, str]:
    parts = {"subject": "welcome.subject.txt", "text": "welcome.txt", "html": "welcome.html"}
    texts = {part: repository.read_text(f"examples/templates/{name}").strip() for part, name in parts.items()}
    return {"channel": "email", **texts}


def _report(
    console: Console, scene: Scene, answer: dict[str, Any], message: dict[str, Any], copies: int
) -> bool:
    console.print(f"\n{scene.title}", style="bold")
    timeline = Table.grid(padding=(0, 2))
    created = datetime.fromisoformat(message["created_at"])
    for entry in message["timeline"]:
        seconds = round((datetime.fromisoformat(entry["at"]) - created).total_seconds())
        style = "" if entry["type"] in STATES else "dim"
        timeline.add_row(
            f"+{timedelta(seconds=seconds)}", entry["type"], _summary(entry["detail"]), style=style
        )
    console.print(Padding(timeline, (0, 2), expand=False))

    reason = (message["reason"] or {}).get("code") if scene.reason else None
    found = (answer["state"], message["state"], reason, copies, scene.by and message["provider"])
    expected = (scene.answered, scene.ends, scene.reason, scene.copies, scene.by)
    outcome = f"{message['state']}. Attempts: {message['attempts']}. Copies at the provider: {copies}."
    console.print(f"  {message['to']}: {outcome}", style="green" if found == expected else "bold red")
    if found != expected:
        console.print(
            f"  (first state, last state, reason, copies, provider) is {found}, not {expected}", style="red"
        )
    return found == expected


def _summary(detail: dict[str, Any]) -> str:
    words = {name: value for name, value in detail.items() if isinstance(value, str) and value}
    return ", ".join(
        f"in place of {value}" if name == "passed_over" else value for name, value in words.items()
    )
