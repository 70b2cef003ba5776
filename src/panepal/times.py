"""Formats a moment for the user, as a time of day or as an age."""

from datetime import UTC, datetime

AGE_SECONDS = 20
"""How often an age that is shown is drawn again."""
_AGES = ((86400, "d"), (3600, "h"), (60, "m"))


def now() -> datetime:
    return datetime.now().astimezone()


def time_of(moment: datetime) -> str:
    try:
        local = moment.astimezone()
    except (OverflowError, ValueError):  # Another program can write any date.
        local = moment
    return f"{local:%H:%M}" if local.date() == now().date() else f"{local:%b %d %H:%M}"


def iso_time(unix_time: float | None) -> str | None:
    return None if unix_time is None else datetime.fromtimestamp(unix_time, UTC).isoformat()


def minute_at(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time):%Y-%m-%d %H:%M}"


def time_at(unix_time: float) -> str:
    return time_of(datetime.fromtimestamp(unix_time, UTC))


def age_of(moment: datetime) -> str:
    seconds = int((now() - moment).total_seconds())
    return next((f"{seconds // size}{unit}" for size, unit in _AGES if seconds >= size), "now")


def age_at(unix_time: float) -> str:
    return age_of(datetime.fromtimestamp(unix_time, UTC))


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}"
