from itertools import accumulate

from hypothesis import given
from hypothesis import strategies as st

from sendledger.message.doubt_schedule import MISS_STEPS, QUICK_STEPS
from sendledger.message.settings import DEFAULT_LADDER
from sendledger.message.times import after, backoff, next_rung, next_step

ages = st.integers(0, 3 * 86400_000).map(lambda milliseconds: milliseconds / 1000)
moments = st.integers(1_700_000_000_000, 2_500_000_000_000).map(lambda milliseconds: milliseconds / 1000)
ladders = st.lists(st.tuples(st.integers(1, 7200), st.integers(1, 3600)), min_size=1, max_size=4).map(
    lambda rungs: tuple(zip(accumulate(span for span, _ in rungs), (pace for _, pace in rungs), strict=True))
)


@given(ages | st.integers(0, 1000))
def test_the_default_ladder_is_the_documented_one(age):
    rungs = [30, 60, 90, *range(120, 900, 120), *range(900, 4 * 86400, 900)]

    assert next_rung(DEFAULT_LADDER, age) == next(rung for rung in rungs if rung > age)


@given(ladders, ages)
def test_the_next_rung_is_ahead_by_no_more_than_the_pace(ladder, age):
    pace = next((every for until, every in ladder if age < until), ladder[-1][1])

    assert age < next_rung(ladder, age) <= age + pace


@given(ladders, ages, st.floats(0, 0.999))
def test_an_early_look_does_not_move_the_next_rung(ladder, age, part):
    rung = next_rung(ladder, age)

    assert next_rung(ladder, age + (rung - age) * part) == rung


@given(moments)
def test_resolve_steps_taken_on_time_each_come_once(start):
    now, taken = start, []
    while (now := next_step((*QUICK_STEPS, *MISS_STEPS), start, now)) and len(taken) < 20:
        taken.append(round(now - start, 3))

    assert taken == [5, 30, 120, 600, 1800]


@given(moments, ages)
def test_a_missed_resolve_step_is_not_made_up(start, age):
    step = next_step((*QUICK_STEPS, *MISS_STEPS), start, after(start, age))

    assert step is None if age >= 1800 else step > after(start, age)


@given(st.integers(1, 10_000), st.text("0123456789abcdef"))
def test_backoff_doubles_from_2_seconds_to_2_minutes(refusals, seed):
    longest = min(2**refusals, 120)

    assert 0.75 * longest <= backoff(refusals, seed) <= longest
