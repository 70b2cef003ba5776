"""Why a turn failed and when to retry, read from the harness's error message."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

from panepal.text import one_line

FailureKind = Literal["limit", "login", "api", "exit"]

_LIMIT = re.compile(
    r"\b429\b|rate.?limit|usage.?limit|hit your [\w -]{0,20}limit|quota|billing|credit"
    r"|resource.{0,12}exhausted",
    re.I,
)
_LOGIN = re.compile(
    r"\b401\b|authenticat|unauthori[sz]ed|\blog ?in\b|\bsign.?in\b|api.?key|credential"
    r"|token .{0,20}expired",
    re.I,
)
_SERVER_ERROR = re.compile(r"(?:\A|error|status|code|http)\W{0,3}5\d\d\b", re.I)
_LIFTS = r"(?:resets?|try again|retry(?:ing)?)"
_AFTER = re.compile(rf"{_LIFTS} (?:in|after) ((?:\d{{1,6}}(?:\.\d+)? ?[a-z]+,? ?){{1,4}})", re.I)
_AT = re.compile(
    rf"{_LIFTS}(?: at| on)? (?:(?P<month>[a-z]{{3}}) (?P<day>\d\d?)\w*(?:, \d{{4}})?(?:,| at)? )?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))?\s?(?P<half>[ap]m)(?: \(?(?P<zone>UTC|\w+/[\w/+-]+))?",
    re.I,
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_FARTHEST = 40 * 86400
# A time of day that has only just passed is today's, by a clock that differs from the server's.
_JUST_PASSED = timedelta(minutes=15)
_TITLES = {
    "limit": "a usage limit",
    "login": "a lapsed login",
    "api": "an API error",
    "exit": "the end of its program",
}


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    detail: str = ""
    """The harness's own message."""
    lifts_at: float | None = None

    @property
    def title(self) -> str:
        """This has none of the harness's text, so it is safe to send to anyone."""
        return _TITLES[self.kind]

    @property
    def summary(self) -> str:
        return f"{self.title} until {clock_time(self.lifts_at)}" if self.lifts_at else self.title

    def __str__(self) -> str:
        return f"{self.summary}: {self.detail}" if self.detail else self.summary


def read_failure(words: str, lifts_at: float | None, now: float) -> Failure:
    words = words[:2000]
    kind = _kind_of(words)
    lifts_at = None if kind == "login" else lifts_at or _after(words, now) or _at(words, now)
    is_believable = lifts_at is not None and abs(lifts_at - now) < _FARTHEST
    return Failure(kind, one_line(words.strip(), 300), lifts_at if is_believable else None)


def _kind_of(words: str) -> FailureKind:
    """A 5xx error is an API error, whatever else its message mentions."""
    if _SERVER_ERROR.search(words) and "429" not in words:
        return "api"
    if _LIMIT.search(words):
        return "limit"
    return "login" if _LOGIN.search(words) else "api"


def clock_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).strftime("%a %H:%M")


def _after(words: str, now: float) -> float | None:
    if not (found := _AFTER.search(words)):
        return None
    parts = re.findall(r"([\d.]+) ?(ms|[smhd])", found[1].lower())
    return now + sum(float(count) * _UNITS[unit] for count, unit in parts) if parts else None


def _at(words: str, now: float) -> float | None:
    if not (found := _AT.search(words)):
        return None
    zone: tzinfo | None = None
    with suppress(ValueError, KeyError, OSError):
        zone = ZoneInfo(found["zone"]) if found["zone"] else None
    today = datetime.fromtimestamp(now, zone)
    hour = int(found["hour"]) % 12
    if found["half"].lower() == "pm":
        hour += 12
    try:
        when = today.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
        if found["month"]:
            month = _MONTHS.index(found["month"].lower()) + 1
            year = today.year + 1 if month < today.month else today.year
            when = when.replace(year, month, int(found["day"]))
    except ValueError:
        return None
    # The harness leaves the seconds out, so the limit may hold for the rest of that minute.
    when += timedelta(minutes=1)
    if when < today - _JUST_PASSED and not found["month"]:
        when += timedelta(days=1)
    return when.timestamp()
