"""What is wrong with the stack, for the top of every page."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sendledger_client import SendledgerError
from sendledger_console import links
from sendledger_contract import responses
from sendledger_explain.words.pauses import origin_of
from sendledger_explain.words.times import HOUR, on, span

_CHANNELS = {"email": "email", "sms": "texts"}


@dataclass(frozen=True)
class Notice:
    headline: str
    effect: str
    link: tuple[str, str] | None = None  # Its words, and where it goes.
    purpose: str = "To find the cause"
    command: tuple[str, ...] = ("doctor",)
    origin: str = ""  # It may hold an operator's own words.


def notices_of(status: responses.Status | SendledgerError, pauses: Sequence[responses.Pause]) -> list[Notice]:
    if isinstance(status, SendledgerError):
        return [Notice("Could not check whether sending works.", str(status))]
    return [_notice(found, status.now, pauses) for found in status.notices]


def _notice(found: responses.Notice, now: datetime, pauses: Sequence[responses.Pause]) -> Notice:
    what = _CHANNELS.get(found.channel or "", "messages")
    waiting = (
        "See what is waiting or scheduled",
        links.link("/messages", state="queued", channel=found.channel),
    )
    match found.kind:
        case "paused":
            by, option = (
                (f" by {found.provider}", ["--provider", found.provider]) if found.provider else ("", [])
            )
            headline, resume = (
                f"Sending{by} is paused for {what}.",
                ("resume", found.channel or "all", *option),
            )
            own = (one for one in pauses if (one.channel, one.provider) == (found.channel, found.provider))
            origin = next(map(origin_of, own), "")
            return Notice(headline, _waiting(found, now), waiting, "To resume", resume, origin)
        case "drain_stalled":
            return Notice("The drain is not working.", _stall(found, now), ("See its runs", "/runs"))
        case "provider_down" | "provider_account":
            fault = "is down" if found.kind == "provider_down" else "is refusing our key or account"
            effect = f"{found.detail} {_waiting(found, now)}" if found.waiting else found.detail
            return Notice(f"{found.provider} {fault}.", effect, waiting if found.waiting else None)
        case "not_configured":
            return Notice("The providers are not fully set up.", found.detail, waiting)
    return Notice(found.detail, found.fix)


def _stall(found: responses.Notice, now: datetime) -> str:
    silence = (now - found.since).total_seconds() if found.since else 0
    cause = f"It last ran {span(silence)} ago." if silence > HOUR else found.detail
    return f"{cause} Until it works, nothing that is waiting goes out, and outcomes here may be out of date."


def _waiting(found: responses.Notice, now: datetime) -> str:
    if not found.waiting:
        return "Nothing is waiting yet."
    count = f"{'At least ' if found.more_waiting else ''}{found.waiting:,}"
    waiting = "1 message is waiting" if count == "1" else f"{count} messages are waiting"
    if not (expiry := found.first_expires_at):
        return f"{waiting}."
    return f"{waiting}, and the first expires in {span((expiry - now).total_seconds())}, {on(expiry)}."
