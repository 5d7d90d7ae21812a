import unicodedata

import idna
from hypothesis import example, given
from hypothesis import strategies as st

from sendledger_contract.addresses import parse_address
from sendledger_contract.errors import Problem

local_parts = st.from_regex(r"[a-z0-9é_]{1,8}([.+][a-z0-9]{1,5}){0,2}", fullmatch=True)
domains = st.from_regex(r"[a-zéüж]{1,10}\.example", fullmatch=True)
names = st.text(st.characters(categories=["L", "N", "P"]) | st.just(" "), max_size=15)
spaces = st.text(" \t\u00a0\u200e\ufeff", max_size=2)
numbers = st.from_regex(r"\+1(202|212|416)55501[0-9]{2}|\+4420794600[0-9]{2}", fullmatch=True)


def normalised(typed):
    return parse_address(typed, "to").value


@st.composite
def in_any_case(draw, text):
    return "".join(letter.upper() if draw(st.booleans()) else letter for letter in text)


@given(local_parts, domains, st.data())
def test_every_spelling_of_an_address_is_the_same_address(local, domain, data):
    ascii_domain = idna.encode(domain).decode()
    typed = data.draw(in_any_case(f"{local}@{data.draw(st.sampled_from([domain, ascii_domain]))}"))
    typed = unicodedata.normalize(data.draw(st.sampled_from(["NFC", "NFD"])), typed)
    form = data.draw(
        st.sampled_from(["{}", "<{}>", "Ada Lovelace <{}>", '"Lovelace, Ada" <{}>', "mailto:{}"])
    )

    assert normalised(data.draw(spaces) + form.format(typed) + data.draw(spaces)) == f"{local}@{ascii_domain}"


@given(local_parts, local_parts, domains)
def test_different_mailboxes_stay_different(one, other, domain):
    assert (normalised(f"{one}@{domain}") == normalised(f"{other}@{domain}")) == (one == other)


@given(names, local_parts, domains)
def test_a_display_name_survives_being_written_and_read_again(name, local, domain):
    quoted = name.replace("\\", "\\\\").replace('"', '\\"')
    address = parse_address(f'"{quoted}" <{local}@{domain}>', "to")

    again = parse_address(address.mailbox, "to")

    assert (again.name.strip(), again.value) == (name.strip(), address.value)


@given(numbers, st.data())
def test_every_spelling_of_a_number_is_its_e164(number, data):
    gaps = st.sampled_from(["", "", " ", "-", ".", "\u00a0"])
    typed = "+" + "".join(digit + data.draw(gaps) for digit in number[1:-1]) + number[-1]

    assert normalised(data.draw(spaces) + data.draw(st.sampled_from(["", "tel:"])) + typed) == number


@given(st.text() | st.builds("{}@{}.example".format, st.text(max_size=6), st.text("aß.İ-Σ", max_size=4)))
@example("\u0130@example.com")
@example("+1 202 555 0142")
def test_any_text_is_refused_with_a_reason_or_comes_to_a_fixed_spelling(typed):
    try:
        value = normalised(typed)
    except Problem as problem:
        refusal = problem
    else:
        assert normalised(value) == value
        return
    assert (refusal.status, refusal.field) == (422, "to")
