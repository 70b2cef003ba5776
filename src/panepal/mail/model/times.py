"""Durations and dates as people and agents write them."""

import re
from datetime import UTC, datetime, timedelta

from panepal.errors import BadInput

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DURATION = re.compile(r"([0-9]{1,10}(?:\.[0-9]+)?) ?([smhdw]?)")


def parse_duration(text: str) -> float:
    """Seconds."""
    match = _DURATION.fullmatch(text.strip().lower())
    if match is None:
        raise BadInput(f"{text[:40]!r} is not a duration. Write it like 45s, 30m, 2h or 7d.")
    return float(match[1]) * _SECONDS[match[2]]


def parse_time(text: str, *, end_of_day: bool = False) -> datetime:
    """An age, or an ISO date or time, which is local unless it gives its zone."""
    text = text.strip()
    try:
        if _DURATION.fullmatch(text.lower()) and text[-1].isalpha():
            return datetime.now(UTC) - timedelta(seconds=parse_duration(text))
        is_day = len(text) <= len("2000-01-01")
        return (datetime.fromisoformat(text) + timedelta(is_day and end_of_day)).astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise BadInput(
            f"{text[:40]!r} is not a date. Write it like 2026-01-31, 2026-01-31T09:30 or 2h."
        ) from error
