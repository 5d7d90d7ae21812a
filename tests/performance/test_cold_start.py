import json
import os
import subprocess
import sys

from benchmarks.performance import samples
from benchmarks.performance.cloud import cloud_on
from sendledger.providers.document import ADAPTERS

FIRST_SEND = """
import gc, json, sys
from benchmarks.performance.bare.runner import Context
from sendledger_send.handler import handler

answer = handler(json.load(sys.stdin), Context(29))
print(json.dumps([json.loads(answer["body"])["state"], gc.isenabled(), list(sys.modules)]))
"""


def test_a_plain_email_loads_no_templates_phone_data_or_other_adapters(emulator, pytestconfig):
    with cloud_on(emulator) as cloud, cloud.environment_with_tls() as environment:
        output = subprocess.check_output(
            [sys.executable, "-c", FIRST_SEND],
            input=json.dumps(samples.send_event(samples.plain_email(0))),
            env=os.environ | environment,
            cwd=pytestconfig.rootpath,
            text=True,
        )

    state, collects_garbage, modules = json.loads(output.splitlines()[-1])
    adapters = {path.partition(":")[0] for path in ADAPTERS.values()}
    assert state == "accepted"
    assert collects_garbage
    assert adapters.intersection(modules) == {"sendledger.providers.vendors.infrai"}
    assert not {"boto3", "jinja2", "babel", "lxml", "phonenumbers", "dns.resolver"}.intersection(modules)
    assert [name for name in modules if ".api.resend." in name] == ["sendledger.api.resend.paths"]
