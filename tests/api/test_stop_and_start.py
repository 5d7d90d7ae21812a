"""People text STOP and START to a Twilio number, and nobody is texted to find that out."""

import httpx
import pytest

from sendledger.message.times import DAY, HOUR, MINUTE
from sendledger_local.simulator.core import SMS_SENDER
from tests.support.service import OTHER_PHONE, PHONE, body, sms

OTHER_SENDER, TOLL_FREE, POOL = "+12025550111", "+18885550100", "MG" + "1" * 32


@pytest.fixture
def service(start_service):
    return start_service(sms=["twilio"])


def reasons(service, number=PHONE):
    return [entry["reason"] for entry in service.items("/v1/suppressions", address=number)]


def text(service, words, number=PHONE, **where):
    service.simulator.text_back(number, words, **where)
    service.advance(5 * MINUTE)


def test_each_takes_effect_within_five_minutes_and_only_the_entry_is_kept(service):
    sent = service.send(sms())
    service.run_as_deployed(61)
    service.simulator.text_back(OTHER_PHONE, "Is my parcel near Baker Street?")
    service.simulator.text_back(PHONE, "STOP")
    service.run_as_deployed(5 * MINUTE)
    (entry,) = service.items("/v1/suppressions")
    assert (entry["address"], entry["reason"], entry["message_id"]) == (PHONE, "opt_out", sent["id"])
    assert service.send(sms(essential=True))["state"] == "suppressed"
    service.simulator.text_back(PHONE, "START")
    service.run_as_deployed(5 * MINUTE)
    assert (reasons(service), len(service.calls("send"))) == ([], 1)
    assert service.send(sms())["state"] == "accepted"
    kept = service.table_text() + service.log.getvalue()
    assert not [word for word in ("Baker", OTHER_PHONE[1:]) if word in kept]
    assert PHONE[1:] not in service.log.getvalue()


def test_the_words_that_count(service):
    service.configure(sms=["twilio"], twilio={"stop_words": ["Arrêt"], "start_words": ["OUI"]})
    stops = [
        "stop",
        " Stop.\n",
        "STOPALL",
        "unsubscribe",
        "CANCEL",
        "End",
        "QUIT",
        "REVOKE",
        "optout",
        "ARRÊT",
    ]
    others = ["stop please", "HELP", "", "nonstop"]
    numbers = {words: f"+120255501{20 + n}" for n, words in enumerate(stops + others)}

    def stopped_after(texts):
        for words, number in texts:
            service.simulator.text_back(number, words)
        service.advance(5 * MINUTE)
        return {entry["address"] for entry in service.items("/v1/suppressions")}

    strangers = [("STOP", "whatsapp:+12025550160"), ("STOP", "22395")]
    assert stopped_after([*numbers.items(), *strangers]) == {numbers[words] for words in stops}
    answers = zip(["start", "UNSTOP ", "Yes", "oui", "yes please"], numbers.values(), strict=False)
    assert stopped_after(answers) == {numbers[words] for words in stops[4:]}


def test_start_lifts_only_the_opt_out(service):
    service.suppress(PHONE)
    text(service, "STOP")
    assert reasons(service) == ["manual", "opt_out"]
    text(service, "START")
    assert reasons(service) == ["manual"]


@pytest.mark.parametrize("at_the_send", [True, False])
def test_twilios_refusal_is_an_opt_out_that_start_lifts(service, at_the_send):
    if at_the_send:
        service.simulator.fail_next("suppressed")
    else:
        service.simulator.set_fate("opted_out")
    service.send(sms())
    service.advance(MINUTE)
    assert reasons(service) == ["opt_out"]
    text(service, "START")
    assert reasons(service) == []


def test_a_stop_that_is_read_again_does_not_undo_a_removal(service):
    text(service, "STOP")
    body(service.http.delete(f"/v1/suppressions?address={PHONE}&providers=true"))
    text(service, "hello")
    assert (reasons(service), service.send(sms())["state"]) == ([], "accepted")


def test_after_an_outage_the_later_word_stands_across_pages(service):
    def one_a_page(request):
        url = request.url.copy_set_param("PageSize", 1)
        return service.simulator.handle(httpx.Request("GET", url, headers=request.headers))

    service.override = one_a_page
    service.advance(MINUTE)
    service.simulator.fail_next("error_before", kind="feed", times=None)
    for ada, bob in (("STOP", "START"), ("START", "STOP")):
        service.simulator.text_back(PHONE, ada)
        service.simulator.text_back(OTHER_PHONE, bob)
        service.advance(2 * DAY)
    service.simulator.mend()
    service.run_as_deployed(5 * MINUTE)
    assert (reasons(service), reasons(service, OTHER_PHONE)) == ([], ["opt_out"])


def test_what_people_text_to_another_applications_number_is_not_about_us(service):
    service.send(sms())
    text(service, "STOP", to=OTHER_SENDER)
    assert reasons(service) == []
    text(service, "STOP", to=SMS_SENDER)
    text(service, "YES", to=OTHER_SENDER)
    assert reasons(service) == ["opt_out"]


@pytest.mark.parametrize("sender", [OTHER_SENDER, POOL])
def test_a_callers_own_sender_counts_even_after_its_records_are_gone(service, sender):
    service.send(sms(**{"from": sender}))
    service.advance(HOUR)
    text(service, "STOP", to=OTHER_SENDER)
    assert reasons(service) == ["opt_out"]
    service.advance(400 * DAY)
    text(service, "START", to=OTHER_SENDER)
    assert reasons(service) == []


def test_yes_does_not_opt_in_at_a_toll_free_number(service):
    service.configure(sms=["twilio"], twilio={"from": TOLL_FREE})
    for words, expected in (("STOP", ["opt_out"]), ("YES", ["opt_out"]), ("UNSTOP", [])):
        text(service, words, to=TOLL_FREE)
        assert reasons(service) == expected


def test_the_local_stack_takes_a_text(service):
    body(service.http.post("/_dev/texts", json={"from": PHONE, "text": "STOP"}))
    service.advance(5 * MINUTE)
    assert reasons(service) == ["opt_out"]


@pytest.mark.parametrize("sender", [POOL, OTHER_SENDER])
def test_a_yes_to_another_application_does_not_lift_a_stop(service, sender):
    service.send(sms(**{"from": sender}))
    service.advance(HOUR)
    text(service, "STOP", to=OTHER_SENDER)
    service.advance(HOUR if sender == POOL else 400 * DAY)
    text(service, "YES", to="+12025550112")
    assert reasons(service) == ["opt_out"]


def test_nor_an_opt_out_at_another_provider(start_service):
    service = start_service(sms=["vonage", "twilio"])
    service.simulator.set_fate("opted_out")
    service.send(sms())
    service.advance(HOUR)
    assert reasons(service) == ["opt_out"]
    text(service, "YES", to=OTHER_SENDER)
    assert reasons(service) == ["opt_out"]


def test_start_counts_at_a_sender_whose_only_text_was_refused(service):
    service.send(sms())
    service.simulator.fail_next("suppressed")
    assert service.send(sms(**{"from": OTHER_SENDER}))["state"] == "suppressed"
    service.advance(MINUTE)
    text(service, "START", to=OTHER_SENDER)
    assert reasons(service) == []
