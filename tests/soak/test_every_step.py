"""On each main path, kill the function before and after every step in turn, and then drain to the end."""

import pytest

from sendledger.message.settings import Settings
from sendledger_local.simulator import Fate
from soak import oracle, world
from soak.faults import Interruption
from soak.scenario import HOUR, Errand
from tests.soak.scripts import EMAIL, PHONE, message, path

pytestmark = pytest.mark.usefixtures("one_shard")

# Each with the end states of its messages when nothing interrupts it.
PATHS = {
    "email": (path(message()), ["delivered"]),
    "sms_in_a_batch": (path(message(PHONE, route="batch")), ["delivered"]),
    "retry": (path(message(EMAIL, "rate_limit", route="async")), ["delivered"]),
    "replay": (path(message(EMAIL, "timeout_after")), ["delivered"]),
    "search": (path(message(PHONE, "timeout_after"), sms=("twilio",)), ["delivered"]),
    "verify": (path(message(EMAIL, "timeout_before"), email=("postmark",)), ["delivered"]),
    "failover": (path(message(EMAIL, "refuse_connect"), email=("resend", "postmark")), ["delivered"]),
    "provider_list": (path(message(EMAIL, "suppressed")), ["suppressed"]),
    "bounce_and_fallback": (
        path(message(fate=Fate("hard_bounce"), fallback=message(PHONE, number=2))),
        ["bounced", "delivered"],
    ),
    "cancel": (path(message(delay=20, cancel_at=5, options={"sensitive": True})), ["cancelled"]),
    "erasure": (path(message(attached=True), errands=[Errand(5, "erase", EMAIL)]), ["delivered"]),
}


def end_states(journal):
    return [history.state for history in journal.histories.values()]


@pytest.mark.parametrize(
    ("moment", "stall"),
    [("before", 0), ("after", 0), ("after", HOUR)],
    ids=["dies_before", "dies_after", "stalls"],
)
@pytest.mark.parametrize("name", PATHS)
def test_every_promise_holds_whichever_step_is_interrupted(name, moment, stall):
    scenario, expected = PATHS[name]
    calm = Interruption()
    assert end_states(world.run(scenario, calm)) == expected

    for nth, step in enumerate(calm.steps):
        interruption = Interruption(nth, moment, stall)
        journal = world.run(scenario, interruption)

        where = f"{moment} step {nth}, {step}"
        assert interruption.struck, where
        assert not (violations := oracle.judge(journal)), "\n".join([where, *map(str, violations)])
        assert all(len(history.copies) <= 1 for history in journal.histories.values()), where


def test_a_replay_does_not_pay_again_for_a_text_whose_worker_died():
    scenario = path(message(PHONE, options={"essential": True}))
    scenario.settings = Settings(recipient_hourly_limit=1, sms_daily_budget_usd=0.0075)
    calm = Interruption()
    world.run(scenario, calm)

    journal = world.run(scenario, Interruption(calm.steps.index("provider send"), "after"))

    assert end_states(journal) == ["delivered"]


@pytest.mark.parametrize("erased", [EMAIL, PHONE])
def test_erasure_finds_both_texts_of_a_request_that_died_before_it_was_recorded(erased):
    first = message(delay=60, fallback=message(PHONE, number=2))

    journal = world.run(path(first, errands=[Errand(30, "erase", erased)]), Interruption(0, "after"))

    assert [answer.status for answer in journal.histories[first].answers] == [500, 202]
    assert not [item for item in journal.table if item["pk"]["S"].startswith("CONTENT#")]


def test_the_last_replay_is_made_again_if_its_worker_dies():
    scenario = path(message(PHONE, *["timeout_before"] * 8))
    calm = Interruption()
    world.run(scenario, calm)
    last_replay = max(nth for nth, step in enumerate(calm.steps) if step == "provider send")

    journal = world.run(scenario, Interruption(last_replay, "before"))

    assert end_states(journal) == ["delivered"]
    assert not oracle.judge(journal)
