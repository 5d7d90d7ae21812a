"""When an empty search is a miss: witnesses, the same account, and identical texts."""

from dataclasses import replace

import httpx
import pytest

from sendledger.doubt import evidence
from sendledger.send import lease
from sendledger_local import ses_rule
from sendledger_local.simulator.account_setup import MessagingService
from tests.support.faults import TableOutage, held_in_provider
from tests.support.service import ADA, BOB, OTHER_PHONE, PHONE, body, email, sms

MINUTE, HOUR, DAY = 60, 3600, 86400
SEARCHABLE = [("postmark", email), ("sendgrid", email), ("twilio", sms), ("vonage", sms)]
CREDENTIALS = {"resend": "api_key", "postmark": "api_key", "twilio": "auth_token", "infrai": "api_key"}


def with_only(start_service, provider, request):
    return start_service(**{request()["channel"]: [provider]})


def to_another(request):
    return request(BOB if request is email else OTHER_PHONE)


def change_credential(service, provider, to="a-new-secret"):
    service.document["providers"][provider][CREDENTIALS[provider]] = to
    service.use_document(service.document)


@pytest.mark.parametrize(("provider", "request_for"), SEARCHABLE)
@pytest.mark.parametrize(("witness", "repeat_at"), [(True, 10 * MINUTE), (False, 30 * MINUTE)])
def test_a_miss_takes_ten_minutes_with_a_witness_and_thirty_without(
    start_service, provider, request_for, witness, repeat_at
):
    service = with_only(start_service, provider, request_for)
    service.send(to_another(request_for))  # Sent before it, so no witness.
    service.simulator.fail_next("timeout_before")
    lost = service.send(request_for())
    if witness:
        service.send(to_another(request_for))
    elif provider in ("postmark", "sendgrid"):
        repeat_at = 10 * MINUTE + 30  # Their archives show a probe, which is then the witness.
    service.advance(32 * MINUTE)
    assert service.call_times("send", lost["to"]) == [0, repeat_at]
    assert (service.state(lost), len(service.copies(lost["to"]))) == ("delivered", 1)


@pytest.mark.parametrize(("provider", "request_for"), SEARCHABLE[::2])
@pytest.mark.parametrize(("lag", "witness"), [(20 * MINUTE, False), (20 * MINUTE, True), (2 * HOUR, True)])
def test_an_archive_that_lags_causes_no_second_copy(start_service, provider, request_for, lag, witness):
    service = with_only(start_service, provider, request_for)
    service.simulator.search_lag = lag
    service.simulator.fail_next("timeout_after")
    sent = service.send(request_for())
    if witness:
        service.advance(MINUTE)
        service.send(to_another(request_for))
    service.advance(lag + 32 * MINUTE)
    assert (service.state(sent), len(service.copies(sent["to"]))) == ("delivered", 1)


@pytest.mark.parametrize(("on_unknown", "sends"), [("verify", 7), ("resend", 8)])
def test_repeats_go_on_for_as_long_as_each_is_shown_to_have_missed(start_service, on_unknown, sends):
    service = start_service(sms=["twilio"], recipient_hourly_limit=4)
    service.simulator.fail_next("timeout_before", times=sends - 1)
    sent = service.send(sms(on_unknown=on_unknown))
    service.advance(4 * HOUR)
    assert (service.state(sent), len(service.copies(PHONE)), service.get(sent)["attempts"]) == (
        "delivered",
        1,
        sends,
    )


def test_a_text_that_missed_is_not_paid_for_again(start_service):
    service = start_service(sms=["twilio"], sms_daily_budget_usd=0.01, recipient_hourly_limit=1)
    service.simulator.fail_next("timeout_before")
    sent = service.send(sms())
    service.advance(32 * MINUTE)
    assert service.state(sent) == "delivered"


ACCOUNTS = [("resend", email), ("postmark", email), ("twilio", sms), ("infrai", sms)]


@pytest.mark.parametrize(("provider", "request_for"), ACCOUNTS)
def test_another_accounts_credentials_never_make_a_second_copy(start_service, provider, request_for):
    service = with_only(start_service, provider, request_for)
    service.send(to_another(request_for))
    service.simulator.fail_next("error_after")
    sent = service.send(request_for(ttl_seconds=2 * HOUR))
    service.simulator.assign_account(provider, "a-new-secret", "another")
    change_credential(service, provider)
    assert service.send(to_another(request_for))["state"] == "accepted"
    service.advance(7 * HOUR)
    assert (service.outcome(sent), len(service.copies(sent["to"]))) == (("unknown", "send_unresolved"), 1)


def test_a_copy_that_either_credential_may_have_sent_does_not_show_the_same_account(start_service):
    service = start_service(email=["postmark"])
    service.simulator.fail_next("error_before", to=BOB)
    service.send(email(BOB, on_unknown="resend"))
    service.simulator.fail_next("error_after", to=ADA)
    sent = service.send(email(ttl_seconds=2 * HOUR))
    service.simulator.assign_account("postmark", "a-new-secret", "another")
    change_credential(service, "postmark")
    service.simulator.fail_next("error_after", to=BOB)
    service.advance(MINUTE, drain=False)  # So that the search for Bob's first send finds his second.
    service.advance(7 * HOUR)
    assert (service.outcome(sent), len(service.copies(ADA))) == (("unknown", "send_unresolved"), 1)


@pytest.mark.parametrize(("provider", "request_for"), ACCOUNTS)
@pytest.mark.parametrize("fault", ["error_before", "error_after"])
def test_a_rotated_key_carries_on(start_service, provider, request_for, fault):
    service = with_only(start_service, provider, request_for)
    service.send(to_another(request_for))
    service.simulator.fail_next(fault)
    sent = service.send(request_for())
    change_credential(service, provider)
    service.advance(32 * MINUTE)
    assert (service.state(sent), len(service.copies(sent["to"]))) == ("delivered", 1)


def test_a_code_that_was_replayed_with_a_rotated_key_is_replayed_again_and_not_repeated(start_service):
    service = start_service(email=["resend"])
    service.send(email(BOB))
    service.simulator.fail_next("error_before")
    service.simulator.fail_next("drop_after")
    sent = service.send(email(essential=True))
    change_credential(service, "resend")
    service.run_as_deployed(5 * MINUTE)
    assert (service.state(sent), len(service.copies(ADA))) == ("delivered", 1)


@pytest.mark.parametrize("provider", ["resend", "infrai"])
@pytest.mark.parametrize("rolled_back", [True, False])
def test_a_key_that_changes_again_after_a_replay_carries_on(start_service, provider, rolled_back):
    service = start_service(email=[provider])
    first = service.document["providers"][provider][CREDENTIALS[provider]]
    service.send(email(BOB))
    service.simulator.fail_next("error_before", to=ADA, times=2)
    sent = service.send(email())
    change_credential(service, provider)
    service.advance(10)
    change_credential(service, provider, to=first if rolled_back else "a-third-secret")
    service.advance(5 * MINUTE)
    assert service.call_times("send", ADA) == [0, 5, 30]
    assert (service.state(sent), len(service.copies(ADA))) == ("delivered", 1)


def send_as_format_1(monkeypatch):
    """Its sends name no account."""
    new_send = lease._new_send
    monkeypatch.setattr(lease, "_new_send", lambda *given: replace(new_send(*given), account=None))


def test_a_send_from_format_1_is_not_replayed_at_a_second_account(start_service, monkeypatch):
    service = start_service(email=["resend"])
    send_as_format_1(monkeypatch)
    service.simulator.fail_next("error_after", times=2)
    service.send(email())
    service.advance(10)
    service.simulator.assign_account("resend", "a-new-secret", "another")
    change_credential(service, "resend")
    service.advance(HOUR)
    assert (service.call_times("send", ADA), len(service.copies(ADA))) == ([0, 5], 1)


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_send_from_format_1_outlasts_a_mistyped_key(start_service, monkeypatch, is_paused):
    service = start_service(email=["resend"])
    send_as_format_1(monkeypatch)
    right = service.document["providers"]["resend"]["api_key"]
    service.simulator.fail_next("error_before")
    sent = service.send(email())
    change_credential(service, "resend", "a-typo")
    if is_paused:
        body(service.http.put("/v1/pauses/email"))
    else:
        service.simulator.fail_next("revoked_key")
    service.advance(10)
    change_credential(service, "resend", right)
    if is_paused:
        body(service.http.delete("/v1/pauses/email"))
    service.advance(HOUR)
    assert (service.state(sent), len(service.copies(ADA))) == ("delivered", 1)


def test_of_two_live_keys_at_one_provider_only_the_newer_is_replayed(start_service):
    service = start_service(email=["infrai"])
    service.send(email(BOB))
    service.simulator.fail_next("error_before")
    service.simulator.fail_next("error_after")
    sent = service.send(email(on_unknown="resend"))
    change_credential(service, "infrai")
    service.advance(MINUTE, drain=False)
    service.advance(HOUR)
    assert (service.state(sent), len(service.copies(ADA))) == ("delivered", 1)


def test_resend_is_not_held_by_a_change_of_account(start_service):
    service = start_service(email=["postmark"])
    service.simulator.fail_next("error_before")
    sent = service.send(email(on_unknown="resend"))
    service.simulator.assign_account("postmark", "a-new-secret", "another")
    change_credential(service, "postmark")
    service.advance(2 * MINUTE)
    assert (service.state(sent), service.call_times("send")) == ("delivered", [0, 15])


@pytest.mark.parametrize(
    "faults", [("before", "after"), ("after", "before"), ("after", "after"), ("before", "before")]
)
@pytest.mark.parametrize("gap", [0, 20, 200])
def test_identical_texts_in_doubt_end_with_one_copy_each(start_service, faults, gap):
    service = start_service(sms=["twilio"])
    service.simulator.search_lag = 5 * MINUTE
    sent = []
    for fault in faults:
        service.simulator.fail_next(f"timeout_{fault}")
        sent.append(service.send(sms()))
        service.advance(gap)
    service.advance(HOUR)
    assert [service.state(one) for one in sent] == ["delivered"] * 2
    ids = sorted(service.get(one)["provider_message_id"] for one in sent)
    assert ids == sorted(copy.ids[0] for copy in service.copies(PHONE))


def test_a_late_worker_does_not_share_a_copy_with_the_identical_text_that_took_it(start_service):
    service = start_service(sms=["twilio"])
    service.simulator.fail_next("timeout_before")
    first = service.send(sms())
    with held_in_provider(service, lambda: service.send(sms())) as late:
        service.simulator.search_lag = 10 * MINUTE  # So that the first finds the copy before its owner does.
        service.advance(10 * MINUTE + 1)
        assert service.state(first) == "accepted"
    service.advance(HOUR)
    assert (service.state(late.result()), len(service.copies(PHONE))) == ("delivered", 2)


def test_a_cancel_that_was_refused_is_honoured_if_the_call_sent_nothing(service):
    service.simulator.fail_next("rate_limit")
    with held_in_provider(service, lambda: service.send(email(), "key")):
        [sending] = service.items(idempotency_key="key")
        assert service.http.post(service.path(sending, "cancel")).status_code == 409
    service.advance(HOUR)
    assert (service.outcome(sending), len(service.calls("send"))) == (("cancelled", "cancelled"), 1)


def test_a_text_whose_worker_died_does_not_count_twice_against_the_recipient_limit(start_service):
    service = start_service(sms=["twilio"], recipient_hourly_limit=1)
    outage = TableOutage(service)

    def dies_at_the_budget(operation, request):
        outage.down = "SPEND#" in str(request)
        return outage.down

    outage.fails = dies_at_the_budget
    sent = service.send(sms())
    outage.down, outage.fails = False, lambda *_: False
    service.advance(40 * MINUTE)
    assert (service.state(sent), len(service.copies(PHONE))) == ("delivered", 1)


def test_a_witness_that_the_provider_cannot_even_read_yet_still_shows_that_it_lags(start_service):
    service = start_service(email=["postmark"])

    def knows_nothing(request):
        if request.url.path.endswith("/details"):
            return httpx.Response(422, json={"ErrorCode": 701, "Message": "This message was not found."})
        return (
            httpx.Response(200, json={"TotalCount": 0, "Messages": []}) if request.method == "GET" else None
        )

    service.override = knows_nothing
    service.simulator.fail_next("error_after")
    service.send(email())
    witness = service.send(email(BOB))
    service.advance(40 * MINUTE)
    assert (service.state(witness), len(service.copies())) == ("orphaned", 1)


def test_a_witness_that_went_twice_is_known_by_either_copy(start_service):
    service = start_service(email=["sendgrid"])
    service.simulator.fail_next("timeout_before")
    lost = service.send(email())
    service.advance(MINUTE)
    service.simulator.search_lag = MINUTE
    service.simulator.fail_next("error_after")
    service.send(email(BOB) | {"on_unknown": "resend"})
    service.advance(32 * MINUTE)
    assert len(service.copies(BOB)) == 2
    assert service.call_times("send", ADA) == [0, 10 * MINUTE]
    assert service.state(lost) == "delivered"


@pytest.mark.parametrize(
    ("provider", "path", "rows"),
    [("postmark", "/messages/outbound", "Messages"), ("sendgrid", "/v3/logs", "messages")],
)
def test_a_probe_takes_the_place_of_a_witness_that_the_provider_lost(start_service, provider, path, rows):
    service = start_service(email=[provider])
    service.simulator.fail_next("timeout_before")
    lost = service.send(email())
    service.advance(1)
    service.send(email(BOB))
    [copy] = service.copies(BOB)

    def leaves_it_out(request):
        reply = service.simulator.handle(request)
        return httpx.Response(200, json={rows: []}) if copy.ids[0] in reply.text else reply

    service.override = lambda request: leaves_it_out(request) if request.url.path.endswith(path) else None
    service.advance(2 * HOUR)
    assert service.state(lost) == "unresolved"
    service.advance(HOUR)
    assert (service.state(lost), len(service.copies(ADA))) == ("delivered", 1)


def test_a_witness_is_found_in_the_stream_that_it_was_sent_to(start_service):
    service = start_service(email=["postmark"])
    service.simulator.fail_next("error_before")
    lost = service.send(email())
    service.configure(email=["postmark"], postmark={"message_stream": "receipts"})
    service.send(email(BOB))
    service.advance(11 * MINUTE)
    assert service.state(lost) == "delivered"


@pytest.mark.parametrize(("provider", "options"), [("postmark", {}), ("ses", ses_rule.UNDER_THE_ROLE)])
def test_a_busy_stack_keeps_to_one_witness_as_newer_ones_come(start_service, monkeypatch, provider, options):
    monkeypatch.setattr(evidence, "_FEW_RECORDS", 2)
    monkeypatch.setattr(evidence, "_MANY_RECORDS", 2)
    service = start_service(email=[provider], options={provider: options})
    service.simulator.search_lag = 11 * MINUTE
    service.simulator.fail_next("error_before")
    lost = service.send(email())
    service.advance(1)
    for to in (PHONE, OTHER_PHONE):  # These fill the look at the messages that came next.
        service.send(sms(to))
    for number in range(7):
        service.send(email(f"person{number}@example.com"))
        service.advance(10 * MINUTE)
    assert (service.state(lost), len(service.copies())) == ("delivered", 1)


def test_a_message_that_ses_took_before_the_doubtful_send_is_no_witness_however_late_we_hear(start_service):
    service = start_service(email=["ses"], options={"ses": ses_rule.UNDER_THE_ROLE})
    service.stack.ses_rule.delays = lambda event: [2 * MINUTE]
    service.simulator.fail_next("timeout_after")
    earlier = service.send(email(BOB))
    service.advance(5)
    service.simulator.fail_next("timeout_before")
    service.simulator.fail_next("refuse", kind="probe", times=None)
    lost = service.send(email())
    service.advance(HOUR)
    assert (service.state(earlier), service.state(lost), service.copies()) == ("delivered", "unresolved", [])


def test_a_message_whose_recipient_was_erased_is_still_a_witness_at_ses(start_service):
    service = start_service(email=["ses"], options={"ses": ses_rule.UNDER_THE_ROLE})
    service.simulator.fail_next("timeout_before")
    lost = service.send(email())
    service.advance(5)
    service.send(email(BOB))
    service.http.delete(f"/v1/recipients?address={BOB}")
    service.advance(33 * MINUTE)
    assert (service.state(lost), len(service.copies())) == ("delivered", 1)


def test_a_copy_that_a_later_sends_search_finds_is_dated_by_its_row(start_service):
    service = start_service(email=["sendgrid"])
    service.simulator.search_lag = 2 * MINUTE + 30  # The third send's search is the first to see it.
    service.simulator.fail_next("timeout_after")
    service.simulator.fail_next("timeout_before", times=None)
    sent = service.send(email(on_unknown="resend"))
    service.advance(3 * MINUTE)
    copy = service.stack.runtime.store.messages.get(sent["id"], service.clock.now()).message.copy
    assert copy.sent_at == service.copies()[0].accepted_at


POOL = "MG" + "1" * 32


@pytest.mark.parametrize("arrived", [False, True])
def test_an_attempt_that_twilio_refused_and_lists_is_not_taken_for_a_lost_send(start_service, arrived):
    service = start_service(sms=["twilio"])
    service.simulator.fail_next("refuse")
    assert service.send(sms())["state"] == "rejected"
    service.advance(1)
    service.simulator.fail_next("timeout_after" if arrived else "timeout_before")
    lost = service.send(sms())
    service.advance(32 * MINUTE)
    assert (service.state(lost), len(service.copies(PHONE))) == ("delivered", 1)


@pytest.mark.parametrize("provider", ["twilio", "vonage"])
def test_a_messages_own_attempt_without_credit_is_not_taken_for_its_lost_send(start_service, provider):
    service = start_service(sms=[provider])
    service.simulator.fail_next("no_credit")
    service.simulator.fail_next("timeout_before")
    lost = service.send(sms())
    service.advance(40 * MINUTE)
    assert (service.state(lost), len(service.copies(PHONE))) == ("delivered", 1)


def test_a_text_whose_link_twilio_shortened_does_not_go_twice(start_service):
    service = start_service(sms=["twilio"], options={"twilio": {"from": POOL}})
    service.simulator.setup.twilio_services[POOL] = MessagingService()
    service.simulator.setup.twilio_shortens_links = True
    service.simulator.fail_next("timeout_after")
    service.send(sms(text="Track it at https://example.com/parcels/17?key=abc"))
    service.advance(32 * MINUTE)
    assert len(service.copies(PHONE)) == 1
