"""Errors whose message is one line fit to show a user: the cause, then the fix."""

from collections.abc import Iterable


class PanepalError(Exception):
    exit_status = 1


class BadInput(PanepalError):
    exit_status = 2


class TeamStopping(PanepalError):
    pass


class NotFound(PanepalError):
    exit_status = 3


class NotAllowed(PanepalError):
    """The caller may not do this."""


class StorageError(PanepalError):
    """A file cannot be used just now, through no fault in what was asked."""


def did_you_mean(wrong: str, choices: Iterable[str]) -> str:
    """Return ` Did you mean 'x'?` for the nearest choice, or nothing if none is near."""
    import difflib  # Only a failing command should pay for this import.

    nearest = difflib.get_close_matches(wrong.lower(), list(choices), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
