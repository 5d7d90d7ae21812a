"""Batches, through Resend's Python SDK."""

import pytest

from sendledger.message.times import DAY
from tests.support.faults import TableOutage, at_once, lose_write_replies
from tests.support.resend_api import mail, refusal
from tests.support.service import ADA, BOB

KEYED = {"idempotency_key": "digest/17"}
PEOPLE = [f"person{number}@example.com" for number in range(100)]


def ids(answer):
    return [one["id"] for one in answer["data"]]


def arrived(service):
    service.advance(120)
    return sorted(copy.to for copy in service.simulator.inbox)


def test_a_full_batch_goes_once_through_a_lost_reply(service, front, sdk):
    emails = [mail(to) for to in PEOPLE]
    front.replies_to_lose = 1
    assert refusal(sdk.Batch.send, emails, KEYED)[1] == "HttpClientError"
    answer = sdk.Batch.send(emails, KEYED)
    assert "errors" not in answer
    assert [service.get(id)["to"] for id in ids(answer)] == PEOPLE
    assert arrived(service) == sorted(PEOPLE)


def test_a_batch_needs_no_run_of_the_schedule_and_has_its_events(service, sdk):
    sdk.Batch.send([mail(), mail(BOB), mail()])
    service.run_as_deployed(5, schedule=False)
    assert len(service.simulator.inbox) == 3
    service.advance(60)
    assert [event["detail"]["state"] for event in service.events()].count("delivered") == 3


@pytest.mark.parametrize("bad", [mail("nobody"), mail(scheduled_at="tomorrow"), mail(subject=None), {}])
def test_one_bad_email_stops_the_batch_and_leaves_its_key_free(service, sdk, bad):
    status, _, message = refusal(sdk.Batch.send, [mail(), bad, mail(BOB)], KEYED)
    assert (status, "index 1" in message) == (422, True)
    assert service.items() == []
    sdk.Batch.send([mail(), mail(BOB)], KEYED)
    assert arrived(service) == [ADA, BOB]


def test_a_permissive_batch_sends_the_rest(service, sdk):
    emails = [mail("nobody"), mail(), mail(topic_id="digest"), mail(BOB)]
    first, again = (sdk.Batch.send(emails, KEYED | {"batch_validation": "permissive"}) for _ in range(2))
    assert [(one["index"], one["message"].split(":")[0]) for one in first["errors"]] == [
        (0, "`to`"),
        (2, "`topic_id`"),
    ]
    assert (ids(again), again["errors"]) == (ids(first), first["errors"])
    assert arrived(service) == [ADA, BOB]
    assert sdk.Batch.send(emails[:1], {"batch_validation": "permissive"})["data"] == []


@pytest.mark.parametrize("other", [[ADA], [BOB, ADA], [ADA, BOB, PEOPLE[0]], [ADA, PEOPLE[0]]])
def test_another_batch_under_the_same_key_sends_nothing(service, sdk, other):
    sdk.Batch.send([mail(), mail(BOB)], KEYED)
    assert refusal(sdk.Batch.send, [mail(to) for to in other], KEYED)[:2] == (
        409,
        "invalid_idempotent_request",
    )
    assert arrived(service) == [ADA, BOB]


def test_a_batchs_key_is_free_again_after_24_hours(service, sdk):
    sdk.Batch.send([mail()], KEYED)
    service.advance(DAY)
    assert ids(sdk.Batch.send([mail(), mail(BOB)], KEYED)) == ids(sdk.Batch.send([mail(), mail(BOB)], KEYED))
    assert arrived(service) == [ADA, ADA, BOB]


def test_an_email_with_a_key_of_its_own_goes_once_in_any_batch(service, sdk):
    keyed = mail(headers={"X-Sendledger-Idempotency-Key": "ada-17"})
    assert "same key" in refusal(sdk.Batch.send, [keyed, keyed])[2]
    assert ids(sdk.Batch.send([keyed]))[0] == ids(sdk.Batch.send([mail(BOB), keyed]))[1]
    assert arrived(service) == [ADA, BOB]


def before_the_transaction(service, action):
    """Runs `action` once, when a batch has been checked and is about to be recorded."""
    pending = [action]

    def run_once(**_):
        if pending:
            pending.pop()()

    service.on_dynamodb("before-call.dynamodb.TransactWriteItems", run_once)


def content_items(service):
    return [item for item in service.table_items() if item["pk"]["S"].startswith("CONTENT#")]


def test_a_batch_that_its_own_retry_overtakes_gives_the_same_ids(service, sdk):
    emails, retried = [mail(), mail(BOB)], []
    before_the_transaction(service, lambda: retried.extend(ids(sdk.Batch.send(emails, KEYED))))
    assert ids(sdk.Batch.send(emails, KEYED)) == retried
    assert arrived(service) == [ADA, BOB]
    assert len(content_items(service)) == 2


def test_a_batch_that_another_overtakes_under_its_key_sends_nothing(service, sdk):
    before_the_transaction(service, lambda: sdk.Batch.send([mail()], KEYED))
    assert refusal(sdk.Batch.send, [mail(), mail(BOB)], KEYED)[0] == 409
    assert arrived(service) == [ADA]
    assert len(content_items(service)) == 1


def test_racing_repeats_send_one_copy_each(service, sdk):
    answers = at_once(*[lambda: ids(sdk.Batch.send([mail(), mail(BOB)], KEYED))] * 4)
    assert answers == [answers[0]] * 4
    assert arrived(service) == [ADA, BOB]


def test_lost_replies_from_the_table_change_nothing(service, sdk):
    lost = lose_write_replies(service)
    sdk.Batch.send([mail(), mail(BOB)])
    assert "TransactWriteItems" in lost
    assert arrived(service) == [ADA, BOB]


def test_a_failure_part_way_records_nothing_so_a_retry_needs_no_key(service, sdk):
    emails, outage, writes = [mail(to) for to in PEOPLE[:5]], TableOutage(service), iter(range(99))
    outage.fails = lambda operation, _: operation == "BatchWriteItem" and next(writes) == 3
    assert refusal(sdk.Batch.send, emails)[:2] == (500, "application_error")
    sdk.Batch.send(emails)
    assert arrived(service) == PEOPLE[:5]


def test_a_batch_has_1_to_100_emails_and_a_known_mode(service, sdk):
    for emails in ([], [mail()] * 101):
        assert "1 to 100" in refusal(sdk.Batch.send, emails)[2]
    assert "`x-batch-validation`" in refusal(sdk.Batch.send, [mail()], {"batch_validation": "lax"})[2]
    assert service.items() == []
