"""`send --csv`: how a file is read, and that every row is checked before any is sent."""

import pytest

from sendledger_cli.sheets.cells import BadCell, undamaged
from sendledger_cli.sheets.csv_text import read_csv
from tests.support.service import ADA, BOB, PHONE

CLEAN = f"to,first_name,amount\n{ADA},Ada,19.90\n{BOB},Zoë,1200\n"


def test_files_as_spreadsheets_save_them_read_as_a_clean_one(send, texts):
    def rows(content):
        return [(row["to"], row["variables"]) for row in send(content, "--dry-run").json["rows"]]

    clean = rows(CLEAN)
    assert clean[1] == (BOB, {"first_name": "Zoë", "amount": "1200"})
    for content in [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("\n", ",,\n\n,,,,\n"),
        CLEAN.replace("to,first_name,amount", '"To","First Name",AMOUNT'),
        "Bills, January; to be sent\nTo:,customers\n\n" + CLEAN,
        f',Amount,Notes,first-name,TO\n0,19.90,"a,\n""b""",Ada,ADA@example.com\n1,1200,,Zoë,Z <{BOB}>',
        CLEAN.replace(BOB, f"to,first_name,amount\n{BOB}"),
        CLEAN.replace("0\n", "0,\n"),
        CLEAN.replace("to,", "E-mail,"),
        CLEAN.replace("ë", "e\u0308"),
        CLEAN.replace(ADA, f"'{ADA}'"),
    ]:
        assert rows(content) == clean, content
    assert texts() == []


def test_every_bad_row_is_named_by_its_line_and_nothing_is_sent(service, send):
    lines = [
        "cy@example.com,Cy,1",
        "to,first_name,amount",
        f'{ADA},Ada,"two\nlines"',
        "bob@,Bob,1",
        f"{BOB},,1",
        f"{BOB},Bob,1,200",
        f'{BOB},"Bob\nBcc: x",1',
        f"{BOB},#N/A,1",
        f'{BOB},"Bob,1',
        "dee@example.com,Dee,1",
    ]
    refused = send("\n".join(lines), code=2)
    faults = {fault["line"]: fault["detail"] for fault in refused.json["bad_rows"]}
    expected = {1: "above the header", 5: "Not an email", 6: "first_name is empty", 7: "More cells"}
    expected |= {8: "line break", 10: "formula", 11: "Quote"}
    assert faults.keys() == expected.keys()
    assert all(words in faults[line] for line, words in expected.items()), faults
    assert "line 5: 'bob@'" in refused.err
    assert service.items() == []


@pytest.mark.parametrize(
    "content",
    [
        f'to,a,b\n{ADA},a,"call first\n{BOB},b,\ncy@example.com,c,screen 27"\n',
        f'to,a,b\n{ADA},a,"\n{BOB},b,"\n',
        f'a;b;to\na;";{ADA}\nb;";{BOB}\n',
    ],
)
def test_a_stray_quote_does_not_swallow_the_rows_after_it(content):
    table = read_csv(content, ["to"])
    assert (table.rows, [fault.line for fault in table.faults]) == ({}, [2])


@pytest.mark.parametrize("content", [f'to,a\n{ADA},"Ask\n{BOB}\n"', f'a,to\n"Ask\n{BOB}\n",{ADA}'])
def test_a_cell_of_several_lines_may_hold_an_address(content):
    assert read_csv(content, ["to"]).rows == {2: {"to": ADA, "a": f"Ask\n{BOB}"}}


def test_a_damaged_value_is_told_from_one_that_only_looks_odd():
    written = ["1.2e+16", "NaN", "NULL", "\\N", "[object Object]", "ZoÃ«", "Itâ€™s", "Ada\x00", "\x1b[1mAda"]
    for cell in [
        "1.23457E+11",
        "1E+11",
        "Err:502",
        "#NV",
        "#WERT!",
        "#¡REF!",
        "########",
        "Zo\ufffd",
        *written,
    ]:
        with pytest.raises(BadCell):
            undamaged(cell)
    fine = ["#1042", "#SALE!", "1E5", "N/A", "Nan", "Null", "None", "SÃO PAULO", "a\tb\nc"]
    assert [undamaged(cell) for cell in fine] == fine


def test_a_cell_is_false_or_a_number_where_the_template_needs_one(service, send, texts):
    text = "{% if not late %}fine{% endif %} {{ qty }}x2={{ qty * 2 }} {{ n }}{{ '!' if n }}"
    service.put_template("sum", subject="Hi", text=text + "{{ ' one' if qty == 1 }} {{ price | float + 1 }}")
    header = "to,late,qty,n,price\n"
    bad = ['no,"3,5",1,1', "no,three,1,1", "no,1,No,1", 'no,1,1,"1,200"']
    refused = send(header + "".join(f"{ADA},{row}\n" for row in bad), template="sum", code=2)
    causes = ["qty | number", "qty as a number", "as text and as false", "price as a number"]
    for fault, cause in zip(refused.json["bad_rows"], causes, strict=True):
        assert cause in fault["detail"]
    send(f"{header}{ADA},FALSE,3,0,1.50\n{BOB},yes,1,007,2\n", template="sum")
    assert [text.strip() for text in texts()] == ["1x2=2 007! one 3.0", "fine 3x2=6 0 2.5"]


def test_columns_and_variables_that_do_not_meet_are_named(service, send):
    service.put_template("hi", subject="Hi", text="Hi {{ first_name | default('there') }}")
    noted = send(f"To,Name\n{ADA},Ada\n", "--dry-run", template="hi").err
    assert noted == "Columns that the template does not use: Name. Variables with no column: first_name.\n"


def test_a_file_that_cannot_be_read_for_certain_names_the_cause(service, send):
    for content, words in [
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (CLEAN.replace("to,", "who,"), "column named 'to'"),
        (CLEAN.replace("amount", "First name"), "two columns"),
        (
            CLEAN.replace("amount", "sum"),
            "no column for the template's amount. Its header has: to, first_name, sum.",
        ),
        ("to,first_name,amount\n", "no rows"),
    ]:
        assert words in send(content, code=2).err
    assert "no template named" in send(CLEAN, template="absent", code=2).err
    assert "90 days" in send(CLEAN, "--dry-run", "--send-at", "100d", code=2).err
    assert "is for email" in send(CLEAN, "--channel", "sms", code=2).err
    assert "reply_to" in send(CLEAN, "--dry-run", "--reply-to", "nobody", code=2).err
    assert service.items() == []


def test_a_file_longer_than_one_batch_is_sent_whole(service, send, monkeypatch):
    monkeypatch.setattr("sendledger_cli.campaign.sending.MAX_BATCH", 2)
    content = "to,first_name,amount\n" + "".join(f"p{n}@example.com,P,1\n" for n in range(5))
    assert send(content, "--send-at", "2031-03-05T09:00Z").json["counts"]["sent"] == 5
    assert len(service.items()) == 5


def test_an_empty_cell_is_fine_where_the_template_allows_for_it(service, send, texts):
    text = "{{ a | default('friend') }}{% if b %}B{% endif %}{% if c is defined %}C{% endif %}"
    service.put_template("note", subject="Hi", text=text)
    content = f"to,a,b,c\n{ADA},,,\n{ADA},,,x\n"
    send(content, template="note")
    assert send(content, template="note").outcomes == ["already_sent"] * 2
    send(f"to,first_name,amount\n{BOB},Bob\n", "--allow-empty")
    assert [text.strip() for text in texts()] == ["Bob owes", "friend", "friendC"]


def test_numbers_that_a_spreadsheet_mangled_are_never_guessed(service, send, texts):
    service.put_template("ping", "sms", text="Ping")
    send(f"to\n'{PHONE}\n", template="ping")
    assert "--assume-plus" in send("to\n12025550142\n", template="ping", code=2).err
    assert "rounded" in send("to\n1.20256E+10\n", "--assume-plus", template="ping", code=2).err
    assert send("to\n12025550142\n", "--assume-plus", template="ping").outcomes == ["already_sent"]
    assert texts() == ["Ping"]


def test_a_number_that_the_stack_would_refuse_stops_the_whole_file(service, send):
    service.put_template("ping", "sms", text="Ping")
    refused = send(f"to\n{PHONE}\n+61491570156\n+19005550100\n", template="ping", code=2)
    assert "line 3: This number is in AU" in refused.err
    assert "line 4: Premium-rate" in refused.err
    assert service.items() == []


def test_waiting_reports_the_rows_that_did_not_arrive(service, send):
    service.suppress(BOB)
    send(CLEAN)
    service.advance(60)
    waited = send(CLEAN, "--wait", code=3)
    assert [row["state"] for row in waited.json["rows"]] == ["delivered", "suppressed"]
    assert "line 3: msg_" in waited.err


def test_a_comma_that_moves_a_row_along_is_seen_though_only_an_empty_cell_falls_off(send):
    content = f"to,first_name,amount,note\n{ADA},Ada,1,200,\n{BOB},Bob,5,\n"
    assert list(send(content, code=2).bad_rows) == [2]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "mac_roman", "UTF8"])
def test_a_file_in_another_encoding_is_read_with_the_option(send, run, saved, texts, encoding):
    send(CLEAN.encode(encoding), "--encoding", encoding)
    body = saved("Grüße".encode(encoding), "body.txt")
    run("send", "--to", PHONE, "--text-file", body, "--encoding", encoding)
    assert texts() == ["Ada owes 19.90", "Grüße", "Zoë owes 1200"]


def test_a_wrong_encoding_sends_nothing(service, send):
    assert "wrong encoding" in send(CLEAN, "--encoding", "cp1252", code=2).err
    assert "--encoding" in send(CLEAN.encode("utf-16-le").replace(b"\xeb", b"e"), code=2).err
    for name in ("ansi-ish", "hex"):
        assert "--encoding takes a name" in send(CLEAN, "--encoding", name, code=2).err
    assert service.items() == []


def test_with_no_to_column_the_templates_channel_says_which_column_is_the_recipient(service, send, texts):
    service.put_template("mail", subject="Hi", text="{{ email }} {{ to }} {{ phone }}")
    service.put_template("text", "sms", text="Check {{ email }}")
    content = f"Phone,Email\n{PHONE},Ada@Example.com\n"
    assert "from the column: Email" in send(content, template="mail").err
    assert send(content, template="text").json["rows"][0]["to"] == PHONE
    assert texts() == ["Check Ada@Example.com", f"{ADA} {ADA} {PHONE}"]
    assert send(f"Email,to,phone\n{ADA},{BOB},1\n", template="mail").json["rows"][0]["to"] == BOB
    two = send(f"Phone,Mobile,email\n{PHONE},{PHONE},x\n", template="text", code=2)
    assert "Phone and Mobile could each be the recipient" in two.err


def test_a_float_and_a_dialling_prefix_reach_the_number_as_it_was(start_service, run, saved):
    abroad = start_service(sms_countries={"DE", "GB"})
    abroad.put_template("ping", "sms", text="Ping")

    def send(cells, *options, code=0):
        file = saved("\n".join(["to", *cells]))
        return run(
            "send", "--csv", file, "--template", "ping", "--json", "--url", abroad.url, *options, code=code
        )

    cells = ["491711234567.0", "0044 7723 456789"]
    hints = send(cells, code=2).bad_rows
    assert "+491711234567, in DE, add --assume-plus" in hints[2]
    assert "+447723456789, in GB, add --assume-plus" in hints[3]
    sent = send(cells, "--assume-plus").json["rows"]
    assert [row["to"] for row in sent] == ["+491711234567", "+447723456789"]
    # The option would not help these, so it is not offered.
    others = ["07723 456789", "011 44 7723 456789", "491711000000", "-7723456745", "452-012-3456"]
    refused = send(others, code=2)
    assert "--assume-plus" not in refused.err
    assert send(others, "--assume-plus", code=2).bad_rows == refused.bad_rows
    assert len(refused.bad_rows) == len(others)


def test_a_national_number_among_full_ones_is_not_sent_abroad(start_service, run, saved):
    abroad = start_service(sms_countries={"DE", "US", "SG"})
    abroad.put_template("ping", "sms", text="Ping")

    def send(*cells, code=0):
        options = ("--template", "ping", "--assume-plus", "--dry-run", "--json", "--url", abroad.url)
        return run("send", "--csv", saved("\n".join(["to", *cells])), *options, code=code)

    german = ("491711234567", "+49 171 1234568")
    [fault] = send(*german, "15123456789.0", code=2).bad_rows.values()
    assert "+15123456789, in US, or +4915123456789, in DE" in fault
    assert list(send("12025550142", "12025550143", "6592345678", code=2).bad_rows) == [4]
    assert set(send(*german, "+15123456789", "1 512 345 6780", "491711234569", "12025550142").outcomes) == {
        "new"
    }


def test_an_address_is_not_taken_with_a_spreadsheets_apostrophe(service, send):
    service.put_template("hi", subject="Hi", text="Hi")
    assert "apostrophe" in send(f"to\n'{ADA}\n", template="hi", code=2).err
    assert send(f"to\n<'{ADA}>\n", template="hi").json["rows"][0]["to"] == f"'{ADA}"
