"""Other tests take the simulator's word, so its own behaviour is pinned here."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sendledger_contract.addresses import parse_address
from sendledger_local.simulator import MAGIC_RECIPIENTS, Fate, Fault, Simulator
from tests.providers.rig import EVERY, Clock, Rig, verdicts

# Two calls for one message, then its verdict.
MAGIC = {
    "deliver": ("accepted", "accepted", "delivered"),
    "bounce": ("accepted", "accepted", "hard_bounce"),
    "softbounce": ("accepted", "accepted", "soft_bounce"),
    "complain": ("accepted", "accepted", "complained"),
    "fail": ("accepted", "accepted", "failed"),
    "optout": ("accepted", "accepted", "blocked"),
    "noreceipt": ("accepted", "accepted"),
    "timeout": ("unknown", "accepted", "delivered"),
    "ratelimit": ("throttled", "accepted", "delivered"),
    "refuse": ("permanent", "permanent"),
}


@pytest.fixture
def rig():
    return Rig("infrai:email")


@pytest.mark.parametrize("name", MAGIC_RECIPIENTS)
def test_a_magic_recipient_does_the_same_to_each_message(name):
    magic = MAGIC_RECIPIENTS[name]
    for typed in filter(None, [magic.email, f"{name}+tag@example.org", magic.number]):
        address = parse_address(typed, "to")
        rig, to = Rig(f"infrai:{address.channel}"), address.value
        for reference in ("first", "second"):
            one, two = rig.send(reference, to=to), rig.send(reference, to=to)
            rig.clock.sleep(30)
            verdict = verdicts(rig.poll(two.ids, to=to))[-1:] if two.ids else []
            assert (one.outcome, two.outcome, *verdict) == MAGIC[name]


def test_a_planned_fault_meets_only_its_recipient_and_only_so_often(rig):
    rig.sim.fail_next("refuse_connect", to=rig.to, times=2)
    outcomes = [rig.send(f"r{n}", to=to).outcome for n, to in enumerate([rig.other, rig.to, rig.to, rig.to])]
    assert outcomes == ["accepted", "retry", "retry", "accepted"]
    assert len(rig.sim.copies(rig.to)) == 1


def test_an_outage_lasts_until_it_is_mended(rig):
    rig.sim.fail_next("no_credit", times=None)
    assert {rig.send().outcome for _ in range(3)} == {"account"}
    rig.sim.mend()
    assert rig.send().outcome == "accepted"


def test_a_misspelt_fault_or_fate_is_refused(rig):
    with pytest.raises(ValueError, match="timeout_after"):
        rig.sim.fail_next("timeout")
    with pytest.raises(ValueError, match="hard_bounce"):
        rig.sim.set_fate("bounce")


def test_hooks_choose_each_fault_and_fate(rig):
    rig.sim.choose_fault = lambda call: Fault("rate_limit", 4) if call.to == rig.other else None
    rig.sim.choose_fate = lambda copy: Fate("late_bounce", after=100, then_after=50)
    assert rig.send(to=rig.other).retry_after == 4
    sent = rig.send()
    for wait, expected in [(99, []), (1, ["delivered"]), (50, ["delivered", "hard_bounce"])]:
        rig.clock.sleep(wait)
        assert verdicts(rig.poll(sent.ids)) == expected
    rig.sim.fail_next("stale")
    assert verdicts(rig.poll(sent.ids)) == []
    rig.sim.fail_next("not_found")
    assert rig.poll(sent.ids).status == "not_found"


def test_a_key_is_forgotten_after_a_day_or_when_idempotency_is_off(rig):
    rig.send()
    rig.clock.sleep(86_400)
    rig.send()
    rig.sim.ignores_keys.add("infrai")
    rig.send()
    assert len({copy.ids for copy in rig.sim.inbox}) == 3


def other_credential(rig, value, **options):
    """The same simulator, reached with another credential."""
    field = {"twilio": "auth_token", "ses": "access_key_id"}.get(rig.name, "api_key")
    return Rig(f"{rig.name}:{rig.channel}", rig.sim, **{field: value}, **options)


@pytest.mark.parametrize("route", EVERY)
def test_a_rotated_key_reads_what_the_old_one_sent_and_another_account_does_not(route):
    rig = Rig(route)
    rig.sim.assign_account(rig.name, "THEIRS", "second")
    rotated, swapped = other_credential(rig, "ROTATED"), other_credential(rig, "THEIRS")
    sent = rig.send()
    long_ago = {"sent_at": rig.clock.now() - 30 * 60}  # SendGrid is read through its search, which may lag.
    assert (rotated.poll(sent.ids).status, swapped.poll(sent.ids, **long_ago).status) == (
        "found",
        "not_found",
    )
    if rig.channel in rig.provider.abilities.searchable:
        assert (len(rotated.search().candidates), swapped.search().candidates) == (1, ())
    swapped.send()  # Under the same idempotency key, where there are keys.
    assert [copy.account for copy in rig.sim.inbox] == ["default", "second"]


def test_a_key_holds_across_a_rotation_and_a_fault_can_meet_one_account(rig):
    rig.sim.assign_account("infrai", "THEIRS", "second")
    rig.sim.fail_next("no_credit", account="second", times=None)
    assert other_credential(rig, "ROTATED").send().ids == rig.send().ids != ()
    assert other_credential(rig, "THEIRS").send().outcome == "account"


@pytest.mark.parametrize(
    ("fate", "first", "last"),
    [
        ("delivered", "alive", "alive"),
        ("hard_bounce", "dead", "dead"),
        ("soft_bounce", "alive", "alive"),
        ("unclassified_bounce", "alive", "alive"),
        ("soft_then_hard", "alive", "dead"),
        ("late_bounce", "alive", "dead"),
        ("blocked", "unknown", "unknown"),
        ("no_receipt", "unknown", "unknown"),
    ],
)
def test_a_copy_says_whether_its_address_is_dead(fate, first, last):
    rig = Rig("postmark:email")
    rig.sim.set_fate(fate)
    rig.send()
    (copy,) = rig.sim.inbox
    states = [copy.address_state(rig.began), copy.address_state(rig.began + 60), copy.address_state()]
    assert states == ["unknown", first, last]


def test_racing_calls_with_one_key_make_one_copy(rig):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: rig.send().ids, range(40)))) == len(rig.sim.inbox) == 1


def test_latency_in_process_passes_on_the_clock(rig):
    rig.sim.latency = 500
    rig.send()
    assert rig.clock.now() == rig.began + 500


def test_stopping_the_server_ends_a_stall(socket_client):
    sim, arrived = Simulator(Clock()), threading.Event()
    sim.fail_next("timeout_after")
    sim.before_reply = lambda call: arrived.set()
    with ThreadPoolExecutor(1) as pool:
        with sim.serve() as url:
            stalled = pool.submit(Rig("infrai:email", sim, socket_client, url).send, seconds=30)
            assert arrived.wait(10)
        assert stalled.result(10).outcome == "unknown"
