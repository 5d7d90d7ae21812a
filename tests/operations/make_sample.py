"""`python -m tests.operations.make_sample` stores the present format's sample and fields, if it has none."""

import base64
import json
from pathlib import Path

from sendledger.store.table import FORMAT
from sendledger_local.emulator import embedded_emulator
from sendledger_local.isolation import isolate_environment
from tests.operations.stored_fields import stored_fields
from tests.support.service import at, body, email, running_service, sms
from tests.support.topics import ONE_CLICK, digest, sent_link

SAMPLES = Path(__file__).with_name("samples")
FIELDS = SAMPLES / f"format-{FORMAT}-fields.txt"
PROVIDERS = {"email": ["resend", "postmark"], "sms": ["infrai", "twilio"]}
KEYED_REQUEST = email("keyed@example.com", metadata={"total": 19.99}, tags={"kind": "receipt"})
FILE = {"filename": "terms.txt", "content": base64.b64encode(b"The terms").decode()}


def fill(service):
    """Gives the messages that later tests follow up, by name."""
    service.put_template("footer", text="The shop")
    service.put_template("receipt", subject="Receipt", text='Thank you. {% include "footer" %}')
    service.put_template("welcome", subject="Hi", text="First {{ name }}")
    service.put_template("welcome", subject="Hi", text="Second {{ name }}")
    for to in (
        "bounce@example.com",
        "refuse@example.com",
        "complain@example.com",
        "bounce+erased@example.com",
    ):
        service.send(email(to))
    named = {"keyed": service.send(KEYED_REQUEST, "order-17")}
    service.send(sms(sensitive=True, essential=True))
    _, link = sent_link(service, digest("reader@example.com"))
    service.http.post(link, data=ONE_CLICK).raise_for_status()
    service.advance(30)
    service.http.delete("/v1/recipients?address=bounce+erased@example.com")
    named["scheduled"] = service.send(
        email(
            "later@example.com",
            template="welcome",
            variables={"name": "Ada"},
            attachments=[FILE],
            send_at=at(90),
        )
    )
    service.simulator.fail_next("timeout_before", times=2)
    named["replayed"] = service.send(email("doubt@example.com"))
    named["searched"] = service.send(sms("+12025550150", provider="twilio"))
    service.simulator.fail_next("rate_limit", retry_after=40)
    named["retried"] = service.send(sms("+12025550151", provider="infrai"))
    named["with_fallback"] = service.send(
        email("first@example.com", fallback=sms("+12025550152", after_seconds=20))
    )
    return {name: message["id"] for name, message in named.items()}


def main():
    isolate_environment()
    with embedded_emulator() as emulator, running_service(emulator, **PROVIDERS) as service:
        named = fill(service)
        key = service.stack.runtime.store.keys.create("shop", ["sender"], service.clock.now())
        paths = ["/v1/messages", "/v1/suppressions", "/v1/templates", "/v1/templates/welcome?version=1"]
        paths += ["/v1/usage?by=tag:kind", "/v1/usage?by=provider", "/v1/drain/runs", "/v1/pauses"]
        paths += ["/v1/templates/receipt", "/v1/events"]
        paths += [f"/v1/messages/{id}/content" for id in named.values()]
        sample = {
            "now": service.clock.now(),
            "named": named,
            "key": key,
            "doubtful_bytes": service.calls("send", "doubt@example.com")[0].raw.decode(),
            "answers": {path: body(service.http.get(path)) for path in paths},
            "table": service.table_items(),
            "bucket": service.bucket_objects(),
        }
    with (SAMPLES / f"format-{FORMAT}.json").open("x") as file:
        json.dump(sample, file, indent=1, default=lambda data: base64.b64encode(data).decode())
    FIELDS.write_text("\n".join(stored_fields()) + "\n")


if __name__ == "__main__":
    main()
