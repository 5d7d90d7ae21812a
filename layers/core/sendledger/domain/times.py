"""Spans of time. Stored times are whole milliseconds, so that a row is due exactly when its index says."""

MINUTE = 60
HOUR = 3600
DAY = 86400


def after(start: float, seconds: float) -> float:
    return round(start + seconds, 3)


def elapsed(start: float, now: float) -> float:
    return round(now - start, 3)
