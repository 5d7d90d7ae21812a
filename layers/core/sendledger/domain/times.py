"""Spans of time. Stored times are whole milliseconds, so that a row is due exactly when its index says."""

from typing import Annotated

from pydantic import Field

MINUTE = 60
HOUR = 3600
DAY = 86400

Time = Annotated[float, Field(ge=0, lt=1e11)]  # Checked when it is read, since it becomes a date.


def after(start: float, seconds: float) -> float:
    return round(start + seconds, 3)


def elapsed(start: float, now: float) -> float:
    return round(now - start, 3)
