"""`locale` and `timezone`: which template they pick, and how they write money, numbers and dates."""

import pytest
from babel import localedata

from sendledger.templates.source import Source
from tests.support.service import PHONE, body, email, running_service, sms

LATE = "2027-01-31T23:30:00Z"


@pytest.fixture(scope="module")
def shared(emulator, renderer):
    with running_service(emulator, renderer) as service:
        for name in (
            "welcome",
            "welcome.de",
            "welcome.de-CH",
            "welcome.pt_BR",
            "welcome.zh-tw",
            "welcome.he",
        ):
            service.put_template(name, subject=name, text="Hi")
        yield service


def formatted(service, source, value, **fields):
    reply = service.http.put("/v1/templates/it", json={"channel": "email", "subject": "Hi", "text": source})
    if reply.is_success:
        reply = service.http.post("/v1/templates/it/preview", json={"variables": {"v": value}, **fields})
    return reply


@pytest.mark.parametrize(
    ("locale", "picked"),
    [
        *[
            (each, "welcome.de-CH")
            for each in ("de-CH", "de_ch", " DE-CH ", "de_CH.UTF-8", "de-CH-u-nu-latn")
        ],
        *[(each, "welcome.de") for each in ("de", "de-AT", "de_DE@euro")],
        *[(each, "welcome") for each in ("fr", "pt", "", None)],
        ("pt-BR", "welcome.pt_BR"),
        ("zh-Hant-TW", "welcome.zh-tw"),
        ("iw_IL", "welcome.he"),
    ],
)
def test_the_locale_picks_the_nearest_translation(shared, locale, picked):
    sent = shared.send(email(template="welcome", locale=locale))
    assert sent["template"]["name"] == shared.copies()[-1].subject == picked
    assert body(shared.http.get("/v1/templates/welcome", params={"locale": locale or ""}))["name"] == picked


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"locale": "German"}, "locale"),
        ({"locale": "de-CH,de;q=0.9"}, "locale"),
        ({"locale": "jp"}, "locale"),
        ({"timezone": "Berlin"}, "timezone"),
        ({"timezone": "EST"}, "timezone"),
        ({"timezone": "../../etc/passwd"}, "timezone"),
        ({"locale": "de", "template_version": 1}, "template_version"),
    ],
)
def test_a_locale_or_zone_that_could_mislead_is_refused(shared, fields, field):
    assert body(shared.post(email(template="welcome", **fields)), 422)["field"] == field


@pytest.mark.parametrize(
    ("source", "value", "fields", "expected"),
    [
        ("v | money('EUR')", 1234.5, {}, "€1,234.50"),
        ("v | money('eur')", "1234.505", {"locale": "de"}, "1.234,51\xa0€"),
        ("1 | money(v | upper)", "gbp", {}, "£1.00"),
        ("v | money('JPY')", 1234.5, {"locale": "en-XX"}, "¥1,235"),
        ("v | money('USD')", -0.001, {}, "$0.00"),
        ("5 | money('EUR')", None, {"locale": "de"}, "5,00\xa0€"),
        ("5 | money('EUR')", None, {"locale": "en"}, "€5.00"),
        ("v | number", "1234567.50", {"locale": "de"}, "1.234.567,50"),
        ("v | number", 12345678, {"locale": "en-IN"}, "1,23,45,678"),
        ("v | number", 0.00025, {}, "0.00025"),
        ("(v / 3) | number", 10, {}, "3.333"),
        ("v | number(2)", 1200, {}, "1,200.00"),
        ("v | number(0)", 2.5, {}, "3"),
        ("v | date", "2027-01-31", {"timezone": "America/Los_Angeles"}, "Jan 31, 2027"),
        ("v | date('long')", LATE, {"locale": "de"}, "31. Januar 2027"),
        ("v | date('long')", LATE, {"locale": "de", "timezone": "europe/berlin"}, "1. Februar 2027"),
        ("v | date('short')", LATE, {"locale": "en-UK"}, "31/01/2027"),
        (
            "v | date('d.M.y HH:mm')",
            "2027-07-01 10:00:00 UTC",
            {"timezone": "America/New York"},
            "1.7.2027 06:00",
        ),
        ("v | time('HH:mm')", "2027-01-31T09:00:00+05:30", {}, "09:00"),
        ("v | time('HH:mm')", "2027-01-31T09:00", {"timezone": "Asia/Tokyo"}, "09:00"),
        ("v | time('HH:mm')", LATE, {"timezone": "UTC+2"}, "01:30"),
        ("v | time('HH:mm z')", LATE, {"timezone": "Pacific Standard Time"}, "15:30 PST"),
        ("v | time", "09:05:00", {"locale": "de"}, "09:05"),
        ("v | datetime", LATE, {"locale": "de"}, "31.01.2027, 23:30"),
        ("locale", None, {"locale": "de_ch"}, "de-CH"),
    ],
)
def test_the_filters_follow_the_locale_and_the_zone(shared, source, value, fields, expected):
    assert body(formatted(shared, f"{{{{ {source} }}}}", value, **fields))["text"] == expected


@pytest.mark.parametrize(
    ("source", "value", "cause"),
    [
        ("v | money('€')", 1, 'money("EUR")'),
        ("v | money", 1, 'money("EUR")'),
        ("v | money('EUR')", "1.234,50", "such as 1234.50"),
        ("v | money('EUR')", None, "null"),
        ("other | money('EUR')", 1, "'other' is undefined"),
        ("v | money(other)", 1, "'other' is undefined"),
        ("v | date", "01/02/2027", "2027-01-31"),
        ("v | date", 1801438200, "2027-01-31"),
        ("v | time", "2027-01-31", "no time of day"),
        ("v | time('HH:mm z')", "2027-01-31T09:00", "no offset"),
        ("v | date('%d %B')", LATE, "% codes"),
        ("v | date('YYYY-MM-dd')", LATE, "the year is y"),
        ("v | date('DD.MM.yyyy')", LATE, "day of the month is d"),
        ("v | date('dd/mm/yyyy')", LATE, "the month is M"),
        ("v | time('HH:MM')", LATE, "the minute is m"),
        ("v | time('hh:mm')", LATE, "write HH"),
        ("v | time('HH:mm:SS')", LATE, "the second is s"),
        ("v | date('d de MMMM de y')", LATE, "single quotes"),
        ("v | date('d. MMMM um HH:mm')", LATE, "single quotes"),
        ("v | time('HH:mm Uhr')", LATE, "single quotes"),
        ("v | time('HHhmm')", LATE, "single quotes"),
    ],
)
def test_a_value_or_format_that_would_print_wrongly_is_refused(shared, source, value, cause):
    assert cause in body(formatted(shared, f"{{{{ {source} }}}}", value), 422)["detail"]


def test_a_batch_and_a_fallback_use_them_and_a_text_stays_in_the_cheap_alphabet(service):
    service.put_template("due.de", "sms", text="{{ 1234 | money('EUR') }} bis {{ day | date }}")
    local = {"locale": "de", "timezone": "Europe/Berlin", "variables": {"day": LATE}}
    service.put_template("mail", subject="Hi", text="Hi")
    service.simulator.set_fate("hard_bounce")
    service.send(email(template="mail", fallback=sms(template="due"), **local))
    batch = service.http.post("/v1/messages/batch", json={"messages": [sms(template="due", **local)]})
    assert body(batch, 202)["items"][0]["template"]["name"] == "due.de"
    service.advance(60)
    assert [copy.text for copy in service.copies(PHONE)] == ["1.234,00 € bis 01.02.2027"] * 2


def test_a_message_with_no_template_may_carry_them(shared):
    assert shared.send(email(locale="de", timezone="Europe/Berlin"))["state"] == "accepted"


def test_one_renderer_serves_hundreds_of_locales_within_its_memory(renderer):
    source = Source({"text": "{{ 7 | money('EUR') }} {{ at | datetime('full') }}"})
    for locale in localedata.locale_identifiers()[:400]:
        assert renderer.render(source, {"at": LATE}, locale=locale.replace("_", "-"))["text"]
