"""However a number is written in a cell, it reaches that number or is refused."""

import random
import re

import phonenumbers
import pytest
from phonenumbers import PhoneNumberFormat, PhoneNumberType, format_number

from sendledger_cli.sheets.addresses import read_address
from sendledger_cli.sheets.cells import BadCell
from sendledger_cli.sheets.number_formats import as_shown

SEEDS = range(3)
# Here a number with a digit more or less is often somebody else's.
SEVERAL_LENGTHS = ["DE", "AT", "ID", "IT", "FI", "NZ", "KR", "LU"]
WIDE = str.maketrans("+0123456789", "＋０１２３４５６７８９")
ARABIC = str.maketrans("0123456789", "٠١٢٣٤٥٦٧٨٩")


def mobiles(chance):
    """One of each country, and more of those whose numbers vary in length."""
    for region in sorted(phonenumbers.SUPPORTED_REGIONS) + SEVERAL_LENGTHS * 8:
        if example := phonenumbers.example_number_for_type(region, PhoneNumberType.MOBILE):
            head = format_number(example, PhoneNumberFormat.E164)[:-4]
            number = phonenumbers.parse(f"{head}{chance.randrange(10_000):04}")
            if phonenumbers.is_valid_number(number):
                yield number


def intact(number):
    """Spellings that must be read."""
    plain, spaced = (
        format_number(number, each) for each in (PhoneNumberFormat.E164, PhoneNumberFormat.INTERNATIONAL)
    )
    code, rest = spaced.split(" ", 1)
    yield from (plain, spaced, format_number(number, PhoneNumberFormat.RFC3966), f"({code}) {rest}")
    yield from (re.sub("[ -]", gap, spaced) for gap in (".", "-", "\u00a0", "\u2013", "\u2011", "\u202f"))
    yield from (
        f"'{plain}",
        f"’{spaced}",
        f"={plain}",
        f"\u202a{spaced}\u202c",
        f"{code}.{plain[len(code) :]}",
    )
    yield from (plain.translate(WIDE), spaced.translate(ARABIC), f"{plain}.0", f"{plain}.00")
    yield as_shown(int(plain), r"\+0")


def without_plus(number):
    """Spellings that --assume-plus must read."""
    digits = format_number(number, PhoneNumberFormat.E164)[1:]
    yield from (digits, f"'{digits}", f"00{digits}", f"{digits},00", str(float(digits)))
    yield format_number(number, PhoneNumberFormat.INTERNATIONAL)[1:]
    yield from (as_shown(int(digits), each) for each in ("General", "0.00", "0.00E+00"))


def damaged(number, chance):
    """Spellings that start with the country code, or a prefix and it, and may be refused."""
    plain, spaced = (
        format_number(number, each) for each in (PhoneNumberFormat.E164, PhoneNumberFormat.INTERNATIONAL)
    )
    (code, rest), digits = spaced.split(" ", 1), int(plain)
    yield from (f"{code} (0){rest}", f"{code}{digits}", f"{code} {digits}", f"+00{digits}")
    yield from (f"{prefix}{spaced[1:]}" for prefix in ("00", "00 ", "011 ", "0011 ", "001 ", "010 ", "%2B"))
    for cell in (plain, spaced, str(digits)):
        extra = chance.randrange(1, 10)
        notes = (
            f" ({extra})",
            f" [{extra}]",
            f"/{extra}",
            f" / {extra}{extra}",
            f" x{extra}",
            f" ext. {extra}",
        )
        yield from (cell + note for note in (*notes, f"#{extra}", f",{extra}", "²", " ①", "00%", f" {plain}"))
    yield from (f"{digits:.{places}E}" for places in (2, 5, 9))
    yield from (f"{digits:g}", f"+{digits:.5E}", f"{digits:.5E}".replace(".", ","))
    if digits >= 10**10:  # Shorter ones are not put in scientific notation.
        yield from (f"{float(f'{digits:.5E}'):.{places}f}" for places in (0, 1, 2))
    yield from (f"{digits:,}".replace(",", gap) for gap in ",. '")
    # Typed with dashes, it is a sum.
    yield str(int(code) - sum(map(int, re.findall(r"\d+", rest))))


def national(number):
    spaced = format_number(number, PhoneNumberFormat.NATIONAL)
    yield from (spaced, re.sub(r"\D", "", spaced), str(number.national_number), f"{number.national_number}.0")


def reached(cell, assume_plus):
    try:
        return read_address(cell, "sms", assume_plus).value
    except BadCell:
        return None


@pytest.mark.parametrize("seed", SEEDS)
def test_no_way_of_writing_a_number_reaches_another(seed):
    chance, wrong = random.Random(seed), []
    numbers = list(mobiles(chance))
    assert len(numbers) > 250
    for number in numbers:
        meant = format_number(number, PhoneNumberFormat.E164)
        cases = [(cell, flag, [meant]) for cell in intact(number) for flag in (False, True)]
        cases += [(cell, True, [meant]) for cell in without_plus(number)]
        cases += [(cell, False, [None]) for cell in (*without_plus(number), *national(number))]
        cases += [(cell, flag, [meant, None]) for cell in damaged(number, chance) for flag in (False, True)]
        wrong += [
            (meant, cell, flag, got)
            for cell, flag, right in cases
            if (got := reached(cell, flag)) not in right
        ]
    assert wrong == []
