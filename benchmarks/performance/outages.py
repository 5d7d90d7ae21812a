"""How soon mail moves again after an outage, and what the outage costs a login code.

`python -m benchmarks.performance.outages --all` runs every combination, and not only a sample.
"""

import argparse
import itertools
import math
import statistics
from collections.abc import Callable, Iterable, Iterator

from benchmarks.performance import samples
from benchmarks.performance.outage_runs import (
    CODE_LIFE,
    WAYS,
    Case,
    Run,
    Sent,
    by_blind_retries,
    by_sendledger,
    quiet_stack,
)
from benchmarks.performance.report import Row
from sendledger.message.times import MINUTE
from sendledger_contract.states import Channel
from sendledger_local.isolation import isolate_environment

_ROUTES: list[tuple[str, Channel]] = [
    ("infrai", "email"),
    ("resend", "email"),
    ("postmark", "email"),
    ("sendgrid", "email"),
    ("ses", "email"),
    ("infrai", "sms"),
    ("twilio", "sms"),
    ("vonage", "sms"),
]
_WITH_KEYS = ("infrai", "resend")
_SOON = 5 * MINUTE
_FAILING_TEXTS, _FAILS_AFTER = 10, 3

Measure = Callable[[Run], Iterable[float]]


def every_case() -> list[Case]:
    choices = itertools.product(_ROUTES, WAYS, (False, True), (20, 120), (True, False))
    return [Case(*route, way, backup, minutes, codes) for route, way, backup, minutes, codes in choices]


def sampled_cases() -> Iterator[Case]:
    """Each provider fails in each way, with a backup and without. The length and the codes take turns."""
    choices = itertools.product(enumerate(_ROUTES), enumerate(WAYS), (False, True))
    for (row, (provider, channel)), (column, way), has_backup in choices:
        is_long = (row + column) % len(WAYS) == (0 if has_backup else 3)
        is_long |= (way, has_backup) == ("probes pass", True)  # Its cost grows with the outage's length.
        needs_codes = (way, has_backup) == ("503", True) or (way == "lost replies" and provider in _WITH_KEYS)
        has_codes = needs_codes or (row + 2 * column + has_backup) % 3 != 0
        yield Case(provider, channel, way, has_backup, 120 if is_long else 20, has_codes)


def _went_at(sent: Sent) -> float:
    return sent.copies[0].accepted_at if sent.copies else math.inf


def _backlog(run: Run) -> list[Sent]:
    """What had not gone when the provider came back. A code that then never went is counted apart."""
    waiting = (one for one in run.messages if one.at < run.back_at <= _went_at(one))
    return [one for one in waiting if one.copies or not one.is_code]


def _delays(run: Run) -> list[float]:
    return [_went_at(one) - run.back_at for one in _backlog(run)]


def _median_delay(run: Run) -> list[float]:
    return [statistics.median(delays)] if (delays := _delays(run)) else []


def _late_from_doubtful_call(run: Run) -> list[float]:
    late = (one for one in _backlog(run) if _went_at(one) - run.back_at > _SOON)
    return [_went_at(one) - max(one.failed_calls, default=one.at) for one in late]


def _held(run: Run) -> list[float]:
    return [sum(one.held_in_doubt for one in run.messages)]


def _copies_at_first(run: Run) -> list[float]:
    codes = (one for one in run.messages if one.is_code)
    return [sum(copy.provider == run.case.provider for copy in one.copies) for one in codes]


def _to_backup(run: Run) -> list[float]:
    return [_went_at(one) - one.failed_calls[0] for one in run.messages if one.is_code and one.failed_calls]


def _codes_lost(run: Run) -> int:
    """Those with a minute to live while some provider worked."""
    unsent = (one for one in run.messages if one.is_code and not one.copies)
    return sum(run.case.has_backup or one.expires_at > run.back_at + MINUTE for one in unsent)


def _seconds(value: float) -> str:
    return "never" if value == math.inf else f"{value:.0f} s" if value < 120 else f"{value / MINUTE:.1f} min"


def _worst(runs: list[Run], measure: Measure, show: Callable[[float], str]) -> tuple[str, Case | None]:
    found = [(value, run.case) for run in runs for value in measure(run)]
    value, case = max(found, key=lambda each: each[0], default=(0, None))
    return show(value) if case else "none", case


def fallback_seconds(provider: str, *, essential: bool) -> list[float]:
    """From each text's acceptance to its fallback's."""
    with quiet_stack(["postmark"], [provider]) as stack:
        pairs = [(samples.sms(serial), samples.plain_email(serial)) for serial in range(_FAILING_TEXTS)]

        def script() -> None:
            for text, email in pairs:
                stack.loop.sleep(MINUTE + 3.1)  # Each meets the drain's runs at another point.
                stack.simulator.set_fate("failed", to=text["to"], after=_FAILS_AFTER)
                stack.post(
                    "/v1/messages",
                    {**text, "essential": essential, "ttl_seconds": CODE_LIFE, "fallback": email},
                )
            stack.loop.sleep(CODE_LIFE)

        stack.run(script)
        went_at = {copy.to: copy.accepted_at for copy in stack.simulator.inbox}
    return [went_at.get(email["to"], math.inf) - went_at[text["to"]] for text, email in pairs]


def rows(cases: Iterable[Case] | None = None) -> Iterator[Row]:
    cases = list(cases or sampled_cases())
    ours, blind = [*map(by_sendledger, cases)], [*map(by_blind_retries, cases)]

    def worst(
        what: str, measure: Measure, among: Callable[[Case], bool], show: Callable[[float], str] = _seconds
    ) -> Row:
        (own, case), (other, _) = (
            _worst([run for run in runs if among(run.case)], measure, show) for runs in (ours, blind)
        )
        return Row(what, f"{own}; blind retries {other}" + (f" ({case})" if case else ""))

    def total(what: str, count: Callable[[Run], int]) -> Row:
        return Row(what, f"{sum(map(count, ours)):,}; blind retries {sum(map(count, blind)):,}")

    def has_no_keys(case: Case) -> bool:
        return case.provider not in (*_WITH_KEYS, "ses")

    def loses_keyed_replies(case: Case) -> bool:
        return case.way == "lost replies" and case.provider in _WITH_KEYS

    yield Row("Outages; messages", f"{len(cases)}; {sum(len(run.messages) for run in ours):,}")
    medians = (statistics.median(delay for run in runs for delay in _delays(run)) for runs in (ours, blind))
    yield Row(
        "From the return to the backlog's going: median", "; blind retries ".join(map(_seconds, medians))
    )
    yield worst("The worst outage's median, with no backup", _median_delay, lambda case: not case.has_backup)
    yield worst("The worst outage's median, with a backup", _median_delay, lambda case: case.has_backup)
    yield worst("The worst message, with keys", _delays, lambda case: case.provider in _WITH_KEYS)
    yield worst("The worst message, without keys", _delays, has_no_keys)
    yield worst("Of those over 5 min, from the doubtful call", _late_from_doubtful_call, has_no_keys)
    yield worst("The worst message, SES", _delays, lambda case: case.provider == "ses")
    yield worst(
        "Held in doubt beside a healthy backup",
        _held,
        lambda case: case.has_backup and case.way != "probes pass",
        str,
    )
    yield worst(
        "The same, where probes pass while sends fail",
        _held,
        lambda case: case.has_backup and case.way == "probes pass",
        str,
    )
    yield worst(
        "A code's copies at a provider with keys, replies lost", _copies_at_first, loses_keyed_replies, str
    )
    yield worst(
        "A code, from the first provider's 503 to the backup",
        _to_backup,
        lambda case: case.has_backup and case.way == "503",
    )
    texts = [
        seconds
        for provider, channel in _ROUTES
        for essential in (True, False)
        if channel == "sms"
        for seconds in fallback_seconds(provider, essential=essential)
    ]
    yield Row(
        f"From a text's acceptance to its fallback, failing after {_FAILS_AFTER} s",
        f"{min(texts):.1f} to {max(texts):.1f} s; blind retries read no receipts",
    )
    yield total("Codes that had time and never went", _codes_lost)
    yield total(
        "Codes that went twice or more",
        lambda run: sum(len(one.copies) > 1 for one in run.messages if one.is_code),
    )
    yield total(
        "Other messages that went twice or more",
        lambda run: sum(len(one.copies) > 1 for one in run.messages if not one.is_code),
    )
    yield total(
        "Other messages that never went",
        lambda run: sum(not one.copies for one in run.messages if not one.is_code),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measures outages on a virtual clock. It needs no build.")
    parser.add_argument("--all", action="store_true", help="every combination, not only a sample")
    chosen = every_case() if parser.parse_args().all else None
    isolate_environment()
    for line in rows(chosen):
        print(line, flush=True)
