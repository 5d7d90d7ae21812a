"""Lifting an entry at the providers too, and adding many entries at once."""

import pytest

from sendledger.message.times import MINUTE
from tests.support.service import ADA, BOB, PHONE, body, email, sms


def lift(service, address=ADA, status=200, **query):
    return body(
        service.http.delete("/v1/suppressions", params={"address": address, "providers": "true", **query}),
        status,
    )


def ending(service, request):
    sent = service.send(request)
    service.advance(MINUTE)
    return service.state(sent)


@pytest.mark.parametrize("provider", ["resend", "postmark", "sendgrid", "ses"])
def test_a_plain_removal_is_undone_by_the_provider_and_a_full_one_is_not(start_service, provider):
    service = start_service(email=[provider], sms=["vonage"])
    service.simulator.set_fate("hard_bounce")
    assert ending(service, email()) == "bounced"
    service.simulator.set_fate("delivered")
    assert service.http.delete(f"/v1/suppressions?address={ADA}").status_code == 204
    assert ending(service, email()) in ("failed", "suppressed")
    done = lift(service)
    assert [entry["reason"] for entry in done["lifted"]] == ["provider_list"]
    assert [(one["provider"], one["status"]) for one in done["providers"]] == [(provider, "lifted")]
    assert (ending(service, email()), service.is_suppressed(ADA)) == ("delivered", False)


def test_one_provider_that_fails_stops_neither_the_others_nor_our_own_removal(service):
    service.configure(email=["postmark"], sms=["twilio"], resend={})  # Resend is only ever pinned.
    service.suppress(ADA)
    service.simulator.list_address("resend", ADA)
    service.simulator.fail_next("refuse", provider="postmark", kind="lift")  # It quotes the address.
    results = lift(service)["providers"]
    assert {one["provider"]: one["status"] for one in results} == {"postmark": "failed", "resend": "lifted"}
    assert (service.is_suppressed(ADA), ADA in str(results) + service.log.getvalue()) == (False, False)


def test_twilio_is_told_of_each_sender_that_texted_the_number(start_service):
    service, own = start_service(sms=["twilio"]), {"from": "+12025550111"}
    service.send(sms(**own))
    service.simulator.text_back(PHONE, "STOP", to=own["from"])
    assert ending(service, sms(**own)) == "suppressed"
    lift(service, PHONE)
    assert ending(service, sms(**own)) == "delivered"


def test_a_topic_is_not_lifted_at_the_providers(service):
    assert lift(service, status=422, topic="digest")["field"] == "providers"
    assert not service.calls("lift")


def test_a_batch_with_one_bad_entry_stores_nothing(service):
    for bad, field in (({"address": "nobody"}, "address"), ({"address": PHONE, "topic": "news"}, "topic")):
        refused = body(service.http.post("/v1/suppressions", json={"entries": [{"address": ADA}, bad]}), 422)
        assert refused["field"] == f"entries.1.{field}"
    assert not service.is_suppressed(ADA)


def test_a_batch_keeps_every_kind_of_one_address(service):
    entries = [{"address": ADA, "reason": reason} for reason in ("hard_bounce", "complaint", "opt_out")]
    entries += [{"address": ADA, "topic": "news"}, {"address": BOB, "topic": "news"}]
    items = body(service.http.post("/v1/suppressions", json={"entries": entries}))["items"]
    assert [one["kind"] for one in items] == ["hard_bounce", "complaint", "opt_out", *["unsubscribe"] * 2]
    assert service.items("/v1/suppressions", address=ADA) == items[:4]
