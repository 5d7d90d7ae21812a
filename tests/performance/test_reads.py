"""Limits on provider reads, with less traffic than `make bench` measures."""

import pytest

from benchmarks.performance import reads
from benchmarks.performance.traffic import QUICK
from sendledger_local.isolation import isolate_environment


@pytest.fixture(autouse=True)
def isolated():
    isolate_environment()


@pytest.mark.parametrize(("provider", "limit"), [("sendgrid", 0.1), ("infrai", 0.1), ("postmark", 1.2)])
def test_a_delivered_email_takes_few_reads_over_its_life(provider, limit):
    assert 0 < reads.reads_a_message(provider, "email", [QUICK] * 139) <= limit


def test_a_complaint_suppresses_within_five_minutes_wherever_it_falls_between_reads():
    assert 0 < max(reads.seconds_to_suppress("sendgrid", "complained")) <= 300
