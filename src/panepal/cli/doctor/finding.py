from dataclasses import dataclass
from enum import StrEnum

from panepal.errors import PanepalError


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAULT = "fault"


@dataclass(frozen=True)
class Finding:
    check: str
    level: Level
    detail: str
    fix: str | None = None


def fault_from(check: str, error: PanepalError) -> Finding:
    """An error's message is its cause, then its fix."""
    cause, stop, fix = str(error).rpartition(". ")
    if not stop:
        return Finding(check, Level.FAULT, fix, "Correct that, and run the doctor again.")
    return Finding(check, Level.FAULT, f"{cause}.", fix)
