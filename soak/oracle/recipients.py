"""Of an email with several recipients: nobody is dropped or misreported, and erasing one takes only them."""

from collections.abc import Iterator

from soak.journal import History, Journal, Write
from soak.oracle import consent, facts, verdicts
from soak.oracle.facts import ENDS, NEVER_SENT, VERDICTS
from soak.oracle.violation import Violation


def _each(journal: Journal) -> Iterator[tuple[History, int, str]]:
    for history in facts.recorded(journal):
        for place, address in enumerate(history.intent.addresses if history.intent.others else ()):
            yield history, place, address


def nobody_dropped(journal: Journal) -> Iterator[Violation]:
    for history, place, address in _each(journal):
        barred_at = consent.barred_at(journal, history, address)
        if place == 0 and (second := facts.fallback_of(journal, history)):
            barred_at = min(barred_at, facts.went_at(second))
        if any(address not in send.addresses and send.left_at < barred_at for send in history.sends):
            yield Violation("stranded", f"Recipient {place} was left out with no cause", history)
        if (state := history.writes[-1].of(place).state) not in ENDS:
            yield Violation("lost", f"Recipient {place} was left {state}", history)


def truth(journal: Journal) -> Iterator[Violation]:
    for history, place, address in _each(journal):
        before = None
        for write in verdicts.changes(history, place):
            if why := _untruth(journal, history, place, write, before):
                yield Violation("false_state", f"Recipient {place}, {address}: {why}", history)
            before = write.of(place).state


def _untruth(journal: Journal, history: History, place: int, write: Write, before: str | None) -> str | None:
    address, said = history.intent.addresses[place], write.of(place)
    reached = any(facts.may_have_gone(send) and address in send.addresses for send in history.sends)
    if said.state in NEVER_SENT and reached:
        return f"Called {said.state}, but it may have gone to them"
    if said.state == "accepted" or said.state in VERDICTS:
        return verdicts.why_untrue(journal, history, write, place, said)
    taken_back = (before, said.state) == ("delivered", "unknown") and len(
        facts.known_copies(history, write)
    ) == 1
    if taken_back and not facts.had_unnamed_news(history, facts.BOUNCES, write.at):
        return "A delivery was taken back for nothing"
    return None


def erasure(journal: Journal) -> Iterator[Violation]:
    for history, place, address in _each(journal):
        erased_at = facts.first_success(facts.errand_answers(journal, "erase", address))
        held = [write for write in history.writes if write.at <= erased_at][-1:]
        since = held + [write for write in history.writes if write.at > erased_at]
        records = [write.text.lower() for write in since]
        asked = facts.errand_answers(journal, "erase", address) + facts.erasures(journal, history)
        if erased_at < float("inf") and any(address in record for record in records):
            yield Violation("erasure", f"Recipient {place} was in the record after their erasure", history)
        elif not asked and address not in records[-1]:
            yield Violation("erasure", f"Recipient {place} was erased with another", history)
