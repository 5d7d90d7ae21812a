"""A few of the outages that `make bench` measures, held to its targets."""

from benchmarks.performance.outage_runs import Case, by_blind_retries, by_sendledger
from benchmarks.performance.outages import fallback_seconds
from sendledger_local.isolation import isolate_environment


def test_a_backlog_goes_within_two_minutes_and_once_where_blind_retries_double_it():
    isolate_environment()
    case = Case("resend", "email", "lost replies", has_backup=False, minutes=20, has_codes=True)
    run = by_sendledger(case)
    assert max(len(one.copies) for one in run.messages) == 1
    assert (
        max(one.copies[0].accepted_at for one in run.messages if one.at < run.back_at and not one.is_code)
        < run.back_at + 120
    )
    assert max(len(one.copies) for one in by_blind_retries(case).messages) > 4


def test_a_failed_code_reaches_its_fallback_within_eight_seconds():
    isolate_environment()
    assert max(fallback_seconds("twilio", essential=True)) <= 8
