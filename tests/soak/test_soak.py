"""The seeded soak test. `make soak` runs the same on many more seeds."""

import pytest

from soak import baselines, stories, world
from soak.__main__ import main
from soak.faults import RandomFaults
from soak.figures import run_seed

SIZE = 56  # Ten seeds make a soak of over 500 messages.


@pytest.mark.parametrize("seed", range(len(stories.LINE_UPS)))
def test_nothing_is_lost_doubled_or_misreported(seed):
    result, line_up = run_seed(seed, SIZE), stories.LINE_UPS[seed]

    repeat = f'To repeat: make soak ARGS="--seed {seed} --seeds 1 --size {SIZE}"'
    assert not result.violations + result.unknown, "\n".join([*result.violations, *result.unknown, repeat])
    assert result.figures["messages"] >= 50
    assert result.figures["faulted"] >= 0.3 * result.figures["messages"]
    assert all(result.seen[f"{provider} send"] for provider in line_up.email + line_up.sms)


def test_those_seeds_cover_outages_pauses_erasures_and_a_stopped_schedule():
    scenarios = [stories.draw(seed, SIZE) for seed in range(len(stories.LINE_UPS))]

    assert {"pause", "erase", "suppress"} <= {errand.kind for one in scenarios for errand in one.errands}
    assert "revoked_key" in {outage.fault.kind for one in scenarios for outage in one.outages}
    assert any(one.blackout.seconds for one in scenarios)
    assert any(one.search_lag for one in scenarios)
    planned = {fault.kind for one in scenarios for intent in one.intents for fault in intent.send_faults}
    assert planned == stories.SEND_FAULTS.keys()


def test_one_seed_gives_the_same_run_every_time():
    def run():
        journal = world.run(stories.draw(2, 15), RandomFaults(2))
        return [(history.writes, history.story()) for history in journal.histories.values()]

    assert run() == run()


def test_sending_again_on_any_error_makes_duplicates():
    figures = baselines.measure(stories.draw(0, SIZE), baselines.send_again)

    assert figures["duplicate"] > 0


def test_trying_once_loses_messages_and_calls_sent_ones_failed():
    figures = baselines.measure(stories.draw(0, SIZE), baselines.try_once)

    assert figures["duplicate"] == 0
    assert figures["unsent"] > 0
    assert figures["false_state"] > 0


def test_a_soak_that_finds_a_fault_fails_and_says_how_to_repeat_it(monkeypatch, capsys):
    monkeypatch.setattr("sendledger.delivery.sms_guards.pay", lambda *_: None)

    assert main(["--seed", "7", "--seeds", "1", "--size", "10", "--processes", "1"]) == 1

    printed = capsys.readouterr().out
    assert 'make soak ARGS="--seed 7 --seeds 1 --size 10"' in printed
    assert "stored sending" in printed
