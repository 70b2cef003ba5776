"""Parses and formats sizes, durations and dates, as users and agents write them."""

import re
from datetime import UTC, datetime, timedelta

from panepal.errors import BadInput

_UNITS = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_SIZE = re.compile(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([kmgt])(?:i?b)?")


def parse_size(text: str) -> int | None:
    """Bytes. The word `none` gives None."""
    if text.strip().lower() == "none":
        return None
    match = _SIZE.fullmatch(text.strip().lower())
    if match is None or not (size := int(float(match[1]) * _UNITS[match[2]])):
        raise BadInput(f"{text[:40]!r} is not a size. Write it like 500M or 2G, or give 'none'.")
    return size


def show_size(size: int) -> str:
    letter = next((letter for letter in "tgm" if size >= _UNITS[letter]), "k")
    return f"{size / _UNITS[letter]:.1f}".removesuffix(".0") + f" {letter.upper()}iB"


_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DURATION = re.compile(r"([0-9]{1,10}(?:\.[0-9]+)?) ?([smhdw]?)")


def parse_duration(text: str) -> float:
    """Seconds."""
    match = _DURATION.fullmatch(text.strip().lower())
    if match is None:
        raise BadInput(f"{text[:40]!r} is not a duration. Write it like 45s, 30m, 2h or 7d.")
    return float(match[1]) * _SECONDS[match[2]]


def parse_lifetime(text: str, most_days: int) -> float:
    seconds = parse_duration(text)
    if not 0 < seconds <= most_days * 86400:
        raise BadInput(f"{text!r} is out of range. Use more than 0 seconds, up to {most_days}d.")
    return seconds


def parse_time(text: str, *, end_of_day: bool = False) -> datetime:
    """An age, or an ISO date or time, which is local unless it gives its zone."""
    text = text.strip()
    try:
        if _DURATION.fullmatch(text.lower()) and text[-1].isalpha():
            return datetime.now(UTC) - timedelta(seconds=parse_duration(text))
        when = datetime.fromisoformat(text)
        if end_of_day and len(text) <= len("2000-01-01"):
            when += timedelta(days=1)
        return when.astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise BadInput(
            f"{text[:40]!r} is not a date. Write it like 2026-01-31, 2026-01-31T09:30 or 2h."
        ) from error
