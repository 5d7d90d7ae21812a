"""Times and spans as people read them. Every time is in UTC."""

from datetime import UTC, date, datetime

MINUTE, HOUR, DAY = 60, 3600, 86400


def day(moment: date) -> str:
    return f"{moment.day} {moment:%b %Y}"


def day_and_time(moment: datetime) -> str:
    moment = moment.astimezone(UTC)
    return f"{day(moment)}, {moment:%H:%M:%S}"


def on(moment: datetime, preposition: str = "on") -> str:
    """For use inside a sentence."""
    moment = moment.astimezone(UTC)
    return f"{preposition} {day(moment)} at {moment:%H:%M:%S} UTC"


def span(seconds: float) -> str:
    for unit, name in ((DAY, "days"), (HOUR, "h"), (MINUTE, "min")):
        if seconds >= 2 * unit:
            return f"{seconds / unit:.0f} {name}"
    return f"{max(seconds, 0):.0f} s"
