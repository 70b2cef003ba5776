"""What the waker is told, and what it asks for."""

from dataclasses import dataclass

from panepal.harness import Reading


@dataclass(frozen=True)
class Observation:
    reading: Reading
    screen: str
    foreground: bool = True
    current: bool = True
    """False while output is unparsed or a frame is half drawn: the screen may be out of date."""
    has_report: bool = False
    awaits_tools: bool = False
    error: str | None = None
    """The message, perhaps empty, of a status report that says that the turn has failed."""
    columns: int = 80


@dataclass(frozen=True)
class PasteNotice:
    text: str


@dataclass(frozen=True)
class PressEnter:
    pass


@dataclass(frozen=True)
class PressKey:
    name: str


@dataclass(frozen=True)
class EraseNotice:
    """Backspace over a notice that the harness has put back into its box."""

    length: int


@dataclass(frozen=True)
class PassOn:
    """The person's own input."""

    data: bytes


Keystroke = PasteNotice | PressEnter | PressKey | EraseNotice | PassOn
