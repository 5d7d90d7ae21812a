"""Every read that a provider is asked for gives the same once the address is erased."""

from dataclasses import replace
from typing import get_args

import pytest

from sendledger_contract.addresses import Addressee
from sendledger_local.simulator import FateKind
from tests.providers.rig import EMAIL, EVERY, Rig

CC, BCC = "Bob@example.com", "cy@example.com"


def told(rig, query):
    query = replace(query, was_erased=lambda address: address.lower() in (rig.to.lower(), CC.lower(), BCC))
    [polled] = rig.provider.poll(rig.session(), [query])
    return polled.status, {(one.kind, one.recipient) for one in polled.reports if one.kind != "pending"}


def without_insights(rig):
    """SES with events, where only its suppression list can be read."""
    rig.sim.ses_insights = False
    rig.provider.adapter.abilities = replace(rig.provider.adapter.abilities, pushes_events=True)


@pytest.mark.parametrize("keeps_case", [True, False])
@pytest.mark.parametrize("fate", get_args(FateKind))
@pytest.mark.parametrize("route", [*EVERY, "ses:email without insights"])
def test_one_recipient(route, fate, keeps_case):
    rig = Rig(route.split()[0])
    if " " in route:
        without_insights(rig)
    rig.to, rig.sim.keeps_case = rig.to.capitalize(), keeps_case
    rig.sim.set_fate(fate, then_after=100)
    query = rig.lookup(rig.send().ids)
    for seconds in (30, 200, 86400):
        rig.clock.sleep(seconds)
        assert told(rig, replace(query, to=None)) == told(rig, query)


@pytest.mark.parametrize("erased", range(3))
@pytest.mark.parametrize("fate", ["delivered", "hard_bounce", "soft_bounce", "complained", "no_receipt"])
@pytest.mark.parametrize("route", EMAIL)
def test_one_of_several(route, fate, erased):
    rig = Rig(route)
    everyone = [rig.to, CC, BCC]
    rig.sim.set_fate(fate, to=everyone[erased].lower(), then_after=5)
    query = rig.lookup(rig.send(others=(Addressee("cc", CC), Addressee("bcc", BCC))).ids, others=(CC, BCC))
    rig.clock.sleep(60)
    everyone[erased] = None
    assert told(rig, replace(query, to=everyone[0], others=tuple(everyone[1:]))) == told(rig, query)
