"""An email with `also_to`, `cc` and `bcc`: who gets it, what becomes of each, and whom that suppresses."""

import re

import httpx
import pytest

from sendledger_local.ses_rule import UNDER_THE_ROLE
from sendledger_local.simulator import Fate
from tests.support.faults import TableOutage
from tests.support.service import ADA, BOB, PHONE, at, body, elapsed, email, sms

CY, DEE = "cy@example.com", "dee@example.com"
HOUR, DAY = 3600, 86400
EVERY_PROVIDER = ["infrai", "resend", "postmark", "sendgrid", "ses"]


def by(provider):
    """SES sends under the functions' role, and so has events."""
    return {"email": [provider], "options": {"ses": UNDER_THE_ROLE} if provider == "ses" else {}}


def states(service, message):
    return {one["address"]: one["state"] for one in service.get(message)["recipients"]}


def sent_to(service):
    """For each copy that a provider took, its recipients and their roles."""
    return [{one.address: one.role for one in copy.recipients} for copy in service.simulator.inbox]


def erase(service, address):
    return body(service.http.delete("/v1/recipients", params={"address": address}))


def stored(service):
    return service.table_text().lower()


# The request


@pytest.mark.parametrize("provider", ["resend", "postmark", "sendgrid", "ses"])
def test_one_call_reaches_everyone_in_their_role(start_service, provider):
    service = start_service(**by(provider))
    message = service.send(email(also_to=[f"Bob B <{BOB}>"], cc=[CY], bcc=[DEE]))
    assert sent_to(service) == [{ADA: "to", BOB: "to", CY: "cc", DEE: "bcc"}]
    assert service.copies(BOB)[0].recipient(BOB).name == "Bob B"
    service.advance(HOUR)
    found = service.get(message)
    assert (found["to"], found["state"]) == (ADA, "delivered")
    assert [(one["address"], one["role"], one["state"]) for one in found["recipients"]] == [
        (ADA, "to", "delivered"),
        (BOB, "to", "delivered"),
        (CY, "cc", "delivered"),
        (DEE, "bcc", "delivered"),
    ]


def test_a_message_with_one_recipient_lists_them_too(service):
    assert service.send(sms())["recipients"] == [
        {
            "address": PHONE,
            "role": "to",
            "state": "accepted",
            "reason": None,
            "verdict_at": None,
            "verdict_dated": False,
            "message_id": None,
        }
    ]


def test_an_address_given_twice_gets_one_copy_in_its_first_role(service):
    service.send(email(cc=[f"Ada <{ADA.upper()}>", BOB], bcc=[BOB, ADA]))
    assert sent_to(service) == [{ADA: "to", BOB: "cc"}]


def test_a_lone_address_is_a_list_of_one(service):
    first = service.send(email(cc=BOB, bcc=[]), key="k")
    assert sent_to(service) == [{ADA: "to", BOB: "cc"}]
    assert service.send(email(cc=[BOB], bcc=[]), key="k")["id"] == first["id"]


def test_fifty_addresses_go_and_each_is_checked(start_service):
    service = start_service(email=["postmark"])
    others = [f"person{number}@example.com" for number in range(49)]
    service.suppress(others[-1])
    message = service.send(email(cc=others[:20], bcc=others[20:]))
    assert list(sent_to(service)[0]) == [ADA, *others[:-1]]
    service.advance(60)
    assert list(states(service, message).values()) == ["delivered"] * 49 + ["suppressed"]


@pytest.mark.parametrize(
    ("request_body", "code", "field"),
    [
        (email(cc=[f"p{number}@example.com" for number in range(50)]), "too_many_recipients", "cc"),
        (email(bcc=[BOB, "nobody"]), "invalid_address", "bcc.1"),
        (email(cc=[f"{BOB}, {CY}"]), "multiple_recipients", "cc.0"),
        (email(cc=[f"{BOB}\r\nBcc: {CY}"]), "invalid_address", "cc.0"),
        (email(also_to=[PHONE]), "invalid_address", "also_to.0"),
        (email(cc=[BOB], topic="digest"), "topic_with_several_recipients", "topic"),
        (sms(also_to=["+12025550143"]), "not_for_sms", "also_to"),
        (sms(topic="digest", fallback=email(cc=[BOB])), "topic_with_several_recipients", "fallback.topic"),
    ],
)
def test_a_bad_list_is_refused_whole(service, request_body, code, field):
    problem = body(service.post(request_body), 422)
    assert (problem["code"], problem["field"]) == (code, field)
    assert (service.simulator.inbox, service.items()) == ([], [])


@pytest.mark.parametrize("provider", EVERY_PROVIDER)
def test_addresses_go_out_as_typed_and_match_without_case(start_service, provider):
    service = start_service(**by(provider))
    service.simulator.set_fate("hard_bounce", to="bob.b@example.com")
    alone = service.send(email("Ada.Lovelace@Example.com"))
    several = service.send(email(CY, cc=["Bob.B@example.com"]))
    typed = [one.typed for copy in service.simulator.inbox for one in copy.recipients]
    assert typed == ["Ada.Lovelace@example.com", CY, "Bob.B@example.com"]
    service.advance(HOUR)
    assert states(service, alone) == {"ada.lovelace@example.com": "delivered"}
    assert states(service, several) == {CY: "delivered", "bob.b@example.com": "bounced"}
    assert service.is_suppressed("BOB.b@example.com")


@pytest.mark.parametrize("provider", EVERY_PROVIDER)
def test_an_address_with_capitals_bounces_hard_after_it_is_erased(start_service, provider):
    service = start_service(email=[provider], options={provider: {"bounce_feed": False}})
    service.simulator.set_fate("hard_bounce")
    message = service.send(email("Ada@example.com"))
    erase(service, ADA)
    service.advance(HOUR)
    assert (service.outcome(message), service.is_suppressed(ADA)) == (("bounced", "hard_bounce"), True)


def test_each_recipient_counts_in_the_cost(start_service):
    service = start_service(email=["postmark"], options={"postmark": {"email_price_usd": 0.01}})
    service.suppress(DEE)
    service.send(email(cc=[BOB, CY, DEE]))
    service.advance(60)
    assert service.items("/v1/usage")[0]["cost_usd"] == pytest.approx(0.03)


# Who is left out


def test_a_suppressed_cc_is_left_out_and_the_rest_get_it_at_once(service):
    service.suppress(BOB)
    message = service.send(email(cc=[BOB, CY]))
    assert (message["state"], message["attempts"]) == ("accepted", 1)
    assert sent_to(service) == [{ADA: "to", CY: "cc"}]
    service.advance(60)
    assert states(service, message) == {ADA: "delivered", BOB: "suppressed", CY: "delivered"}
    assert "an operator added it" in service.get(message)["recipients"][1]["reason"]["detail"]


def test_the_state_follows_the_first_to_that_was_sent_to(start_service):
    service = start_service(email=["postmark"])
    service.suppress(ADA)
    service.simulator.set_fate("hard_bounce", to=BOB)
    message = service.send(email(f"Ada L <{ADA}>", also_to=[f"Bob B <{BOB}>", CY]))
    assert [(one.address, one.name) for one in service.simulator.inbox[0].recipients] == [
        (BOB, "Bob B"),
        (CY, ""),
    ]
    service.advance(60)
    assert service.outcome(message) == ("bounced", "hard_bounce")
    assert states(service, message) == {ADA: "suppressed", BOB: "bounced", CY: "delivered"}


@pytest.mark.parametrize("provider", EVERY_PROVIDER)
def test_with_no_to_left_the_cc_are_shown_as_to(start_service, provider):
    service = start_service(**by(provider))
    service.suppress(ADA)
    service.simulator.fail_next("timeout_after")
    message = service.send(email(cc=[f"Bob B <{BOB}>", CY], bcc=[DEE], fallback=sms()))
    service.advance(HOUR)
    assert [one for one in sent_to(service) if PHONE not in one] == [{BOB: "to", CY: "to", DEE: "bcc"}]
    assert service.copies(BOB)[0].recipient(BOB).name == ("" if provider == "infrai" else "Bob B")
    assert len(service.copies(PHONE)) == 1
    found = service.get(message)
    assert [(one["role"], one["state"], bool(one["reason"])) for one in found["recipients"]] == [
        ("to", "suppressed", True),
        *[("cc", "delivered", False)] * 2,
        ("bcc", "delivered", False),
    ]
    assert found["state"] == "delivered"


def test_with_everyone_blocked_each_has_their_own_reason(service):
    service.http.put(f"/v1/suppressions?address={ADA}", json={"reason": "hard_bounce"})
    service.suppress(BOB)
    message = service.send(email(cc=[BOB]))
    assert (service.outcome(message), sent_to(service)) == (("suppressed", "suppressed"), [])
    assert ["operator added" in one["reason"]["detail"] for one in message["recipients"]] == [False, True]


def test_essential_mail_passes_a_cc_s_complaint_but_not_a_dead_address(service):
    service.http.put(f"/v1/suppressions?address={BOB}", json={"reason": "complaint"})
    service.http.put(f"/v1/suppressions?address={CY}", json={"reason": "hard_bounce"})
    service.send(email(cc=[BOB, CY], essential=True))
    assert sent_to(service) == [{ADA: "to", BOB: "cc"}]


def test_a_staging_stack_reaches_only_its_own_list(start_service):
    service = start_service(allowed_recipients=f"{ADA},{CY}")
    some, none = service.send(email(cc=[BOB], bcc=[CY])), service.send(email(BOB, cc=[DEE]))
    service.send(email(BOB, cc=[ADA]))
    assert sent_to(service) == [{ADA: "to", CY: "bcc"}, {ADA: "to"}]
    assert states(service, some)[BOB] == "rejected"
    assert service.outcome(none) == ("rejected", "recipient_not_allowed")


def test_the_list_is_read_before_a_retry_too(service):
    service.simulator.fail_next("rate_limit", retry_after=20)
    message = service.send(email(cc=[BOB]))
    service.suppress(BOB)
    service.advance(120)
    assert sent_to(service) == [{ADA: "to"}]
    assert states(service, message) == {ADA: "delivered", BOB: "suppressed"}
    assert len({call.draft.idempotency_key for call in service.calls("send")}) == 2


@pytest.mark.parametrize("provider", ["infrai", "postmark"])
def test_a_provider_that_blocks_the_only_one_left_suppresses_them(start_service, provider):
    service = start_service(email=[provider, "resend"])
    service.suppress(BOB)
    service.simulator.list_address(provider, ADA)
    message = service.send(email(cc=[BOB]))
    assert (service.outcome(message), sent_to(service)) == (("suppressed", "provider_suppressed"), [])
    assert service.is_suppressed(ADA)


def test_a_cc_of_the_last_email_is_checked_for_a_bounce_before_the_next(start_service):
    service = start_service(email=["postmark"])
    service.simulator.choose_fate = lambda copy: {BOB: Fate("hard_bounce", 601)}
    first = service.send(email(cc=[BOB]))
    service.advance(602)
    assert states(service, first) == {ADA: "delivered", BOB: "accepted"}
    assert service.outcome(service.send(email(BOB))) == ("suppressed", "suppressed")


# In doubt


@pytest.mark.parametrize("fault", ["timeout_before", "timeout_after"])
@pytest.mark.parametrize("provider", ["infrai", "resend", "postmark", "sendgrid"])
def test_a_timeout_ends_in_one_copy_for_everyone(start_service, provider, fault):
    service = start_service(**by(provider))
    service.simulator.fail_next(fault)
    message = service.send(email("Ada@example.com", cc=[BOB], bcc=[CY]))
    assert set(states(service, message).values()) == {"unresolved"}
    service.advance(2 * HOUR)
    assert sent_to(service) == [{ADA: "to", BOB: "cc", CY: "bcc"}]
    assert set(states(service, message).values()) == {"delivered"}


@pytest.mark.parametrize("provider", ["infrai", "resend"])
@pytest.mark.parametrize("block", [erase, lambda service, address: service.suppress(address)])
def test_a_newly_blocked_address_ends_replays_and_the_rest_still_get_one_copy(start_service, provider, block):
    service = start_service(**by(provider))
    service.simulator.fail_next("timeout_before")
    message = service.send(email(cc=[BOB, CY]))
    block(service, BOB)
    service.advance(9 * 60)
    assert (len(service.calls("send")), service.state(message)) == (1, "unresolved")
    service.advance(2 * HOUR)
    assert sent_to(service) == [{ADA: "to", CY: "cc"}]
    assert list(states(service, message).values()) == ["delivered", "unknown", "delivered"]


def test_one_who_was_blocked_after_a_send_that_did_go_is_not_called_unsent(service):
    service.simulator.fail_next("timeout_after")
    message = service.send(email(cc=[BOB]))
    service.suppress(BOB)
    service.advance(HOUR)
    assert (len(service.calls("send")), sent_to(service)) == (1, [{ADA: "to", BOB: "cc"}])
    assert states(service, message) == {ADA: "delivered", BOB: "delivered"}


@pytest.mark.parametrize("fault", ["timeout_before", "timeout_after"])
@pytest.mark.parametrize("provider", ["infrai", "resend", "postmark", "sendgrid"])
@pytest.mark.parametrize("field", ["also_to", "cc"])
def test_a_send_in_doubt_is_settled_after_its_first_to_is_erased(start_service, provider, fault, field):
    service = start_service(**by(provider))
    service.simulator.fail_next(fault)
    message = service.send(email(**{field: [BOB]}))
    erase(service, ADA)
    service.advance(2 * HOUR)
    assert (len(service.copies(BOB)), states(service, message)[BOB]) == (1, "delivered")
    assert len(service.copies(ADA)) == (fault == "timeout_after")


@pytest.mark.parametrize("provider", ["postmark", "sendgrid"])
def test_a_copy_that_is_found_late_keeps_its_own_recipients(start_service, provider):
    service = start_service(**by(provider))
    service.simulator.set_fate("hard_bounce", to=BOB)
    service.simulator.fail_next("timeout_after")
    service.simulator.fail_next("timeout_before", to=ADA, times=None)
    service.simulator.fail_next("timeout_before", kind="search", times=None)
    message = service.send(email(cc=[BOB], on_unknown="resend"))
    service.suppress(BOB)
    service.advance(30)
    assert [call.draft.addresses for call in service.calls("send")] == [(ADA, BOB), (ADA,)]
    service.simulator.mend()
    service.simulator.fail_next("timeout_before", times=None)
    service.advance(HOUR)
    assert states(service, message) == {ADA: "delivered", BOB: "bounced"}
    assert not service.is_suppressed(ADA)


@pytest.mark.parametrize("provider", ["postmark", "sendgrid", "resend"])
@pytest.mark.parametrize(("barred", "other"), [(ADA, BOB), (BOB, ADA)])
def test_a_copy_that_either_send_could_have_made_is_not_credited_to_one_left_out(
    start_service, provider, barred, other
):
    service = start_service(**by(provider))
    service.simulator.fail_next("timeout_before")
    service.simulator.fail_next("timeout_after")
    message = service.send(email(also_to=[BOB], on_unknown="resend"))
    service.suppress(barred)
    while service.state(message) == "unresolved":
        service.advance(1)
    assert [copy.addresses for copy in service.simulator.copies(other)] == [(other,)]
    assert states(service, message)[barred] == "unknown"
    service.advance(DAY)
    assert states(service, message) == {other: "delivered", barred: "unknown"}


# Verdicts


@pytest.mark.parametrize("provider", EVERY_PROVIDER)
@pytest.mark.parametrize(("fate", "state"), [("hard_bounce", "bounced"), ("complained", "complained")])
def test_bad_news_of_a_cc_counts_against_them_alone(start_service, provider, fate, state):
    service = start_service(**by(provider))
    service.simulator.set_fate(fate, to=BOB)
    message = service.send(email(cc=[BOB], fallback=sms()))
    service.advance(2 * DAY)
    assert (service.state(message), states(service, message)) == ("delivered", {ADA: "delivered", BOB: state})
    assert [entry["address"] for entry in service.items("/v1/suppressions")] == [BOB]
    assert service.copies(PHONE) == []


@pytest.mark.parametrize("provider", EVERY_PROVIDER)
def test_a_cc_s_delivery_does_not_hide_the_to_s_bounce(start_service, provider):
    service = start_service(**by(provider))
    service.simulator.choose_fate = lambda copy: (
        {ADA: Fate("hard_bounce", 100)} if BOB in copy.addresses else None
    )
    message = service.send(email(cc=[BOB], fallback=sms()))
    service.advance(90)
    assert service.state(message) == "accepted"
    service.advance(HOUR)
    assert states(service, message) == {ADA: "bounced", BOB: "delivered"}
    assert (service.is_suppressed(ADA), service.is_suppressed(BOB)) == (True, False)
    assert len(service.copies(PHONE)) == 1


@pytest.mark.parametrize("provider", EVERY_PROVIDER)
@pytest.mark.parametrize(("fate", "state"), [("delivered", "delivered"), ("hard_bounce", "bounced")])
def test_news_that_names_nobody_is_about_the_only_one_left(start_service, provider, fate, state):
    service = start_service(**by(provider))
    service.suppress(ADA)
    service.simulator.set_fate(fate, to=BOB)
    message = service.send(email(also_to=[BOB]))
    service.advance(120)
    assert states(service, message) == {ADA: "suppressed", BOB: state}
    assert service.is_suppressed(BOB) == (fate == "hard_bounce")


def test_a_slow_cc_is_still_read_after_the_message_has_ended(start_service):
    service = start_service(email=["postmark"])
    service.simulator.choose_fate = lambda copy: {BOB: Fate(after=600), CY: Fate("no_receipt")}
    message = service.send(email(cc=[BOB, CY]))
    service.advance(60)
    assert states(service, message) == {ADA: "delivered", BOB: "accepted", CY: "accepted"}
    service.advance(900)
    assert states(service, message)[BOB] == "delivered"
    service.advance(4 * DAY)
    assert states(service, message) == {ADA: "delivered", BOB: "delivered", CY: "unknown"}
    assert service.get(message)["next_action_at"] is None
    assert [(event["detail-type"], event["detail"].get("recipient")) for event in service.events()] == [
        ("message.accepted", None),
        ("message.delivered", None),
        ("recipient.delivered", 0),
        ("recipient.delivered", 1),
        ("recipient.unknown", 2),
    ]


def test_resends_delivery_waits_while_somebody_has_no_receipt_though_its_metrics_are_withheld(start_service):
    service = start_service(email=["resend"])
    service.simulator.set_fate("no_receipt", to=BOB)
    message = service.send(email(cc=[BOB]))
    service.advance(60)
    withheld = httpx.Response(403, json={"name": "invalid_access"})
    service.override = lambda request: withheld if "/metrics" in request.url.path else None
    service.advance(HOUR)
    service.override = lambda request: None
    service.advance(DAY)
    assert states(service, message) == {ADA: "unknown", BOB: "unknown"}


@pytest.mark.parametrize("seconds", [3, 600])
def test_a_delivery_that_names_nobody_counts_beside_a_bounce_that_is_named(start_service, seconds):
    service = start_service(email=["resend"])
    service.simulator.set_fate("hard_bounce", to=BOB, after=seconds)
    message = service.send(email(cc=[BOB]))
    service.advance(DAY)
    assert states(service, message) == {ADA: "delivered", BOB: "bounced"}


@pytest.mark.parametrize("provider", EVERY_PROVIDER)
def test_an_erased_cc_s_bounce_is_theirs_alone(start_service, provider):
    service = start_service(**by(provider))
    service.simulator.set_fate("hard_bounce", to=BOB)
    message = service.send(email(cc=[BOB]))
    erase(service, BOB)
    service.advance(DAY)
    assert (service.state(message), service.is_suppressed(ADA)) == ("delivered", False)
    assert BOB not in stored(service)


def test_ses_is_asked_about_the_others_though_one_is_erased_and_it_refuses_its_whole_list(start_service):
    service = start_service(email=["ses"])
    service.simulator.fail_next("no_plan", kind="feed", times=None)
    service.simulator.set_fate("hard_bounce", to=CY)
    message = service.send(email(cc=[BOB, CY]))
    erase(service, BOB)
    service.advance(HOUR)
    assert (states(service, message)[CY], service.is_suppressed(CY)) == ("bounced", True)


def test_an_email_that_ses_refused_whole_is_failed_though_its_list_cannot_be_read(start_service):
    service = start_service(email=["ses"])
    service.simulator.fail_next("no_plan", kind="feed", times=None)
    service.simulator.set_fate("failed")
    message = service.send(email(cc=[BOB, CY]))
    erase(service, BOB)
    service.advance(HOUR)
    assert set(states(service, message).values()) == {"failed"}


def test_resend_is_asked_about_the_others_though_one_is_erased_and_it_withholds_its_list(start_service):
    service = start_service(email=["resend"])
    withheld = httpx.Response(403, json={"name": "restricted_api_key", "message": "No", "statusCode": 403})
    service.override = lambda request: withheld if request.url.path.endswith("/suppressions") else None
    service.simulator.set_fate("hard_bounce", to=CY)
    message = service.send(email(cc=[BOB, CY]))
    erase(service, BOB)
    service.advance(120)
    assert states(service, message) == {ADA: "delivered", None: "delivered", CY: "bounced"}


def test_an_erased_cc_s_complaint_is_found_though_resend_withholds_its_list(start_service):
    service = start_service(email=["resend"])
    withheld = httpx.Response(403, json={"name": "restricted_api_key", "message": "No", "statusCode": 403})
    service.override = lambda request: withheld if request.url.path.endswith("/suppressions") else None
    service.simulator.set_fate("complained", to=BOB, then_after=1)
    message = service.send(email(cc=[BOB]))
    erase(service, BOB)
    service.advance(120)
    assert states(service, message) == {ADA: "delivered", None: "complained"}


def test_an_unnamed_bounce_is_not_forgotten_when_resend_withholds_its_metrics(start_service):
    service = start_service(email=["resend"])
    fates = {ADA: Fate("soft_bounce"), BOB: Fate("hard_bounce"), CY: Fate(after=10)}
    service.simulator.choose_fate = lambda copy: fates
    message = service.send(email(cc=[BOB, CY]))
    service.advance(60)
    withheld = httpx.Response(403, json={"name": "restricted_api_key", "message": "No", "statusCode": 403})
    service.override = lambda request: withheld if request.url.path.endswith("/metrics") else None
    service.advance(300)
    assert states(service, message) == {ADA: "accepted", BOB: "bounced", CY: "accepted"}


def test_an_id_that_resend_denies_after_telling_of_a_delivery_still_gets_its_six_hours(start_service):
    service = start_service(email=["resend"])
    service.simulator.set_fate("soft_bounce", to=BOB)
    message = service.send(email(cc=[BOB]))
    service.advance(HOUR)
    service.simulator.fail_next("not_found", times=None)
    service.advance(4 * HOUR)
    assert service.state(message) == "accepted"
    service.advance(2 * HOUR)
    assert service.outcome(message) == ("unknown", "no_receipt")


def test_a_bounce_that_names_nobody_counts_against_nobody(start_service):
    service = start_service(email=["resend"])
    service.simulator.set_fate("soft_bounce", to=BOB)
    message = service.send(email(cc=[BOB], fallback=sms()))
    service.advance(HOUR)
    assert (service.state(message), service.copies(PHONE)) == ("accepted", [])
    service.advance(4 * DAY)
    assert (service.state(message), states(service, message)) == ("unknown", {ADA: "unknown", BOB: "unknown"})
    assert (service.items("/v1/suppressions"), service.copies(PHONE)) == ([], [])


@pytest.mark.parametrize("forget", ["lift", "erase"])
def test_a_bounce_stays_its_recipient_s_once_resend_s_list_no_longer_shows_it(start_service, forget):
    service = start_service(email=["resend"])
    if forget == "lift":
        service.simulator.set_fate("hard_bounce", to=BOB)
    else:  # An entry from before the send is found only by its address.
        service.simulator.drops_whole = False
        service.simulator.list_address("resend", BOB)
        service.override = lambda request: (
            httpx.Response(200, json={"data": []}) if request.url.path.endswith("/suppressions") else None
        )
    message = service.send(email(cc=[BOB]))
    service.advance(120)
    assert service.state(message) == "delivered"
    if forget == "lift":
        body(service.http.delete(f"/v1/suppressions?address={BOB}&providers=true"))
    else:
        erase(service, BOB)
    service.advance(4 * DAY)
    assert service.state(message) == "delivered"


def test_a_complaint_that_names_nobody_counts_against_nobody(start_service):
    service = start_service(email=["resend"])
    withheld = httpx.Response(403, json={"name": "invalid_access"})
    service.override = lambda request: (
        withheld if re.search("/suppressions|/metrics", request.url.path) else None
    )
    service.simulator.choose_fate = lambda copy: {ADA: Fate("no_receipt"), BOB: Fate("complained", 1, 1)}
    message = service.send(email(cc=[BOB], fallback=sms()))
    service.advance(DAY)
    assert states(service, message) == {ADA: "unknown", BOB: "unknown"}
    assert (service.items("/v1/suppressions"), service.copies(PHONE)) == ([], [])


@pytest.mark.parametrize("provider", ["infrai", "postmark", "sendgrid", "ses"])
def test_each_verdict_has_its_time(start_service, provider):
    service = start_service(**by(provider))
    service.simulator.choose_fate = lambda copy: {ADA: Fate(after=3), BOB: Fate(after=7)}
    message = service.send(email(cc=[BOB]))
    service.advance(HOUR)
    assert [elapsed(one["verdict_at"]) for one in service.get(message)["recipients"]] == [3, 7]


def test_one_whom_the_provider_blocks_does_not_stop_the_others(start_service):
    service = start_service(email=["postmark"])
    service.simulator.set_fate("hard_bounce", to=BOB)
    service.send(email(BOB))
    service.advance(60)
    service.http.delete(f"/v1/suppressions?address={BOB}")
    message = service.send(email(cc=[BOB]))
    service.advance(60)
    assert states(service, message) == {ADA: "delivered", BOB: "failed"}
    assert [(one["address"], one["kind"]) for one in service.items("/v1/suppressions")] == [
        (BOB, "provider_list")
    ]


# Search, resend and erasure


def test_search_works_by_any_of_them(service):
    message = service.send(email(cc=[BOB], bcc=["Cy@example.com"]))
    for address in (ADA, BOB, CY):
        assert [one["id"] for one in service.items(to=address)] == [message["id"]]
    assert service.items(to=DEE) == []


def test_erasing_one_takes_the_content_and_leaves_the_others_outcomes(start_service):
    service = start_service(email=["postmark"])
    service.simulator.choose_fate = lambda copy: {BOB: Fate("complained", 3, 2 * HOUR)}
    message = service.send(email(cc=["Robert Tables <Bob@example.com>", CY], tags={"kind": "invoice"}))
    service.advance(60)
    assert erase(service, BOB)["erased"] == 1
    service.advance(2 * DAY)
    found = service.get(message)
    assert (found["to"], found["tags"], found["has_content"]) == (ADA, {}, False)
    assert states(service, message) == {ADA: "delivered", None: "complained", CY: "delivered"}
    assert service.http.get(service.path(message, "content")).status_code == 410
    assert (service.items(to=BOB), len(service.items(to=CY))) == ([], 1)
    assert service.is_suppressed(BOB)
    assert [trace for trace in ("bob@", "robert", "hello there") if trace in stored(service)] == []


def test_the_message_is_erased_with_its_last_recipient(start_service):
    service = start_service(email=["postmark"])
    message = service.send(email(f"Lovelace <{ADA}>", cc=[BOB], metadata={"name": "Lovelace"}))
    service.advance(60)
    erase(service, ADA)
    assert (states(service, message)[BOB], "lovelace" in stored(service)) == ("delivered", False)
    erase(service, BOB)
    assert "@example.com" not in stored(service)


@pytest.mark.parametrize("provider", ["resend", "postmark"])
def test_erasing_a_reply_to_takes_the_content_once_no_send_needs_it(start_service, provider):
    service = start_service(email=[provider])
    about = {"reply_to": "Robert <Bob@example.com>", "text": "Robert wrote", "metadata": {"by": "Robert"}}
    sent, waiting = service.send(email(**about)), service.send(email(CY, send_at=at(300), **about))
    service.advance(60)
    assert (erase(service, BOB)["erased"], erase(service, BOB)["erased"]) == (2, 0)
    for message in (sent, waiting):
        assert service.http.get(service.path(message, "content")).status_code == 410
        assert service.get(message)["metadata"] == {}
    service.advance(HOUR)
    assert [service.state(one) for one in (sent, waiting)] == ["delivered"] * 2
    assert [trace for trace in ("bob@", "robert") if trace in stored(service)] == []


@pytest.mark.parametrize("is_a_fallback", [False, True])
def test_erasure_takes_the_content_that_a_repeated_request_could_not_remove(start_service, is_a_fallback):
    service = start_service(email=["postmark"])
    service.simulator.set_fate("failed", to=PHONE)
    shared = email(cc=[BOB], text="Robert owes us")
    request = (sms(fallback=shared) if is_a_fallback else shared) | {"send_at": at(300)}
    service.send(request, key="invoice")
    outage = TableOutage(service)
    outage.fails = lambda operation, call: "DeleteRequest" in str(call) or operation == "DeleteItem"
    service.send(request, key="invoice")
    outage.fails = lambda *_: False
    assert service.table_text().count("Robert owes us") == 2
    erase(service, BOB)
    service.advance(HOUR)
    assert (len(service.copies(ADA)), len(service.copies(BOB))) == (1, 0)
    assert "Robert owes us" not in service.table_text()


def test_an_erasure_that_meets_a_request_half_stored_costs_the_others_nothing(start_service):
    service = start_service(email=["postmark"])

    def erase_first(**_):
        if not erased:
            erased.append(None)
            erase(service, BOB)

    erased = []
    service.on_dynamodb("before-call.dynamodb.PutItem", erase_first)
    service.send_async(email(reply_to=BOB))
    service.advance(60)
    assert (erased, len(service.copies(ADA))) == ([None], 1)


def test_a_waiting_message_goes_without_one_who_was_erased(start_service):
    service = start_service(email=["postmark"])
    message = service.send(email(also_to=[BOB], cc=[CY], send_at=at(60), fallback=sms(after_seconds=1)))
    assert erase(service, ADA)["cancelled"] == 0
    service.advance(120)
    assert sent_to(service) == [{BOB: "to", CY: "cc"}]
    assert states(service, message) == {None: "cancelled", BOB: "delivered", CY: "delivered"}


def test_a_cc_gets_it_though_one_to_is_blocked_and_the_other_erased(start_service):
    service = start_service(email=["postmark"])
    service.suppress(ADA)
    service.simulator.fail_next("rate_limit", retry_after=20)
    message = service.send(email(also_to=[BOB], cc=[CY]))
    erase(service, BOB)
    service.advance(90)
    assert (service.state(message), sent_to(service)) == ("delivered", [{CY: "to"}])


def test_erasing_a_cc_leaves_the_fallback_and_its_phone_number(service):
    service.simulator.set_fate("hard_bounce", to=ADA)
    service.send(email(cc=[BOB], fallback=sms()))
    erase(service, BOB)
    service.advance(120)
    assert len(service.copies(PHONE)) == 1


def test_a_cc_is_erased_from_a_fallback_that_has_not_started(service):
    service.simulator.set_fate("failed", to=PHONE)
    service.send(sms(fallback=email(cc=[BOB, CY])))
    erase(service, BOB)
    assert BOB not in stored(service)
    service.advance(120)
    assert sent_to(service)[1:] == [{ADA: "to", CY: "cc"}]


def resend(service, message, **query):
    return service.http.post(service.path(message, "resend"), params=query)


def test_a_resend_goes_to_those_who_did_not_get_it(start_service):
    service = start_service(email=["postmark"])
    service.suppress(CY)
    service.simulator.set_fate("soft_bounce", to=BOB)
    first = service.send(email(cc=["Bob B <Bob@example.com>", CY], bcc=[DEE]))
    service.advance(60)
    service.http.delete(f"/v1/suppressions?address={CY}")
    again = body(resend(service, first), 202)
    assert (again["to"], sent_to(service)[1:]) == (BOB, [{BOB: "to", CY: "to"}])
    assert service.copies(CY)[0].recipient(BOB).name == "Bob B"
    erase(service, ADA)
    assert service.get(again)["has_content"] is False


def test_nobody_gets_a_second_copy_for_a_cc_s_dead_address(start_service):
    service = start_service(email=["postmark"])
    service.simulator.set_fate("hard_bounce", to=BOB)
    first = service.send(email(cc=[BOB]))
    service.advance(60)
    again = body(resend(service, first), 202)
    assert (again["to"], again["state"], len(sent_to(service))) == (BOB, "suppressed", 1)


def test_a_resend_goes_to_all_if_all_got_it_or_to_the_one_named(start_service):
    service = start_service(email=["postmark"])
    service.simulator.choose_fate = lambda copy: {CY: Fate(after=300)}
    first = service.send(email(cc=[BOB], bcc=[CY]))
    service.advance(60)
    assert body(resend(service, first), 409)["code"] == "not_ended"
    assert body(resend(service, first, address=DEE), 422)["code"] == "not_a_recipient"
    body(resend(service, first, address="Bob@example.com", copy=1), 202)
    assert body(resend(service, first, address=ADA, copy=1), 409)["code"] == "copy_out_of_order"
    service.advance(HOUR)
    body(resend(service, first), 202)
    assert sent_to(service)[1:] == [{BOB: "to"}, {ADA: "to", BOB: "cc", CY: "bcc"}]


# Each outcome shows


def test_lists_and_events_tell_of_a_cc_s_bounce(start_service):
    service = start_service(email=["postmark"])
    service.simulator.set_fate("hard_bounce", to=BOB)
    message = service.send(email(cc=[BOB], tags={"invoice": "17"}))
    service.send(email(CY, cc=[DEE]))
    service.advance(60)
    assert [one["id"] for one in service.items(state="bounced")] == [message["id"]]
    assert (len(service.items(state="delivered")), service.items(state="failed")) == (2, [])
    logged = [
        one
        for one in body(service.http.get("/v1/events"))["items"]
        if one["detail"]["message_id"] == message["id"]
    ]
    [bounce] = (one["detail"] for one in logged if one["detail-type"] == "recipient.bounced")
    assert (bounce["recipient"], bounce["reason_code"], bounce["tags"]) == (
        1,
        "hard_bounce",
        {"invoice": "17"},
    )
    # So a reader that keeps each message's highest event still has the message's own state.
    states_told = (one["detail"] for one in logged if "state" in one["detail"])
    assert "recipient" not in max(states_told, key=lambda one: one["sequence"])


def test_one_who_is_left_out_is_listed_while_the_rest_are_in_doubt(service):
    service.suppress(BOB)
    service.simulator.fail_next("timeout_before")
    message = service.send(email(cc=[BOB]))
    assert [[one["id"] for one in service.items(state=state)] for state in ("suppressed", "unresolved")] == [
        [message["id"]]
    ] * 2


def test_it_needs_attention_until_each_who_is_in_doubt_has_been_resent_to(start_service):
    service = start_service(email=["postmark"])
    service.simulator.choose_fate = lambda copy: dict.fromkeys((BOB, CY), Fate("no_receipt"))
    message = service.send(email(cc=[BOB, CY]))
    service.advance(7 * HOUR)
    service.simulator.choose_fate = lambda copy: None
    for address in (BOB, CY):
        assert [(one["id"], one["state"]) for one in service.items(needs_attention="true")] == [
            (message["id"], "delivered")
        ]
        body(resend(service, message, address=address), 202)
    assert service.items(needs_attention="true") == []


# A provider that drops the whole email


@pytest.mark.parametrize("provider", ["resend", "infrai"])
@pytest.mark.parametrize("drops_whole", [True, False])
@pytest.mark.parametrize("listed", [ADA, CY])
def test_the_others_get_one_copy_whether_a_listed_address_stops_all_or_only_itself(
    start_service, provider, drops_whole, listed
):
    service = start_service(email=[provider])
    service.simulator.drops_whole = drops_whole
    service.simulator.set_fate("blocked", to=listed, after=0)
    service.simulator.set_fate("delivered", to=BOB, after=600)
    message = service.send(email(cc=[BOB], bcc=[CY], essential=listed == CY))
    service.advance(60)
    assert len(service.copies(BOB)) == 1
    service.advance(DAY)
    blocked = "suppressed" if drops_whole else "failed"
    assert states(service, message) == dict.fromkeys((ADA, BOB, CY), "delivered") | {listed: blocked}
    assert (len(service.copies(BOB)), service.is_suppressed(listed)) == (1, True)


@pytest.mark.parametrize("fault", ["timeout_before", "timeout_after"])
def test_the_dropped_copy_is_not_taken_for_a_later_send_in_doubt(start_service, fault):
    service = start_service(email=["resend"])
    service.simulator.list_address("resend", BOB)
    message = service.send(email(cc=[BOB, CY]))
    service.simulator.fail_next(fault)
    service.advance(31)
    service.suppress(CY)  # So that it is searched for, and not replayed.
    service.advance(2 * HOUR)
    assert (service.state(message), len(service.copies(ADA))) == ("delivered", 1)


def test_one_that_is_dropped_after_a_miss_is_still_not_called_unsent(start_service):
    service = start_service(email=["resend"])
    service.simulator.list_address("resend", BOB)
    service.simulator.fail_next("timeout_before")
    message = service.send(email(cc=[BOB, CY]))
    service.suppress(CY)
    service.advance(2 * HOUR)
    assert states(service, message) == {ADA: "delivered", BOB: "unknown", CY: "unknown"}
    assert len(service.copies(ADA)) == 1


def test_where_resend_does_not_say_whom_it_blocks_each_gets_their_own(start_service):
    service = start_service(email=["resend"])
    withheld = httpx.Response(403, json={"name": "invalid_access"})
    service.override = lambda request: withheld if "/suppressions" in request.url.path else None
    service.simulator.list_address("resend", BOB)
    message = service.send(email(cc=[BOB, CY]))
    service.advance(HOUR)
    assert states(service, message) == {ADA: "delivered", BOB: "failed", CY: "delivered"}
    assert [len(service.copies(one)) for one in (ADA, CY)] == [1, 1]


def test_a_dropped_email_that_was_cancelled_meanwhile_fails_for_all(start_service):
    service = start_service(email=["resend"])
    service.simulator.list_address("resend", BOB)
    message = service.send(email(cc=[BOB]))
    body(service.http.post(service.path(message, "cancel")), 409)
    service.advance(HOUR)
    assert (states(service, message), sent_to(service)) == ({ADA: "failed", BOB: "failed"}, [])


@pytest.mark.parametrize("in_doubt", [False, True])
def test_one_who_was_erased_before_a_drop_does_not_get_the_listed_ones_reason(start_service, in_doubt):
    service = start_service(email=["resend"])
    service.simulator.list_address("resend", ADA)
    if in_doubt:
        service.simulator.fail_next("timeout_after")
    message = service.send(email(bcc=[BOB]))
    erase(service, BOB)
    service.advance(HOUR)
    ends = [(one["state"], one["reason"]["code"]) for one in service.get(message)["recipients"]]
    assert ends == [("suppressed", "provider_suppressed"), ("cancelled", "erased")]
