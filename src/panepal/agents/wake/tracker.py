"""Follows one pane over time: its state, and what the user's keys have done in it."""

import math
import re
from dataclasses import dataclass

from panepal.agents.kept import Kept
from panepal.harness import PaneState, Reading
from panepal.harness.screen import InputBox

# How long a program may show nothing, or something unknown, and still count as starting.
BLANK_START = 60.0
UNKNOWN_START = 5.0
# A harness whose box has been shown this long without a status report is a version that sends none.
REPORT_WAIT = 10.0
# One that has not fetched panepal's tools by now may never do so, and is woken without them.
TOOLS_WAIT = 20.0
# A harness offers the tools to its model a moment after it has fetched them, and nothing shows
# when. That moment grows with the machine's load, as the time until the fetch does.
TOOLS_OFFERED = 1.0
TOOLS_OFFERED_SHARE = 0.15
# A screen that is being redrawn matches no rule for a moment.
REDRAW = 0.3
TYPING_PAUSE = 0.5
# A slow program may not have shown the user's last key yet.
ECHO_WAIT = 3.0
_ENTER = re.compile(rb"(?:(?<!\x1b)\r|\x1b\[13(?:;1)?u)\Z")
_CTRL_C_OR_U = re.compile(rb"(?:[\x03\x15]|\x1b\[(?:99|117);5u|\x1b\[27;5;(?:99|117)~)\Z")
_CTRL_C = re.compile(rb"\x03|\x1b\[99;5u|\x1b\[27;5;99~")
_ESC = re.compile(rb"\x1b|\x1b\[27(?:;1)?u")
_ESC_BACKSPACE_OR_MOUSE = re.compile(rb"\x1b|\x7f+|\x1b\[1?27u|(?:\x1b\[<[\d;]+[Mm])+")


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
    """The user's own input."""

    data: bytes


Keystroke = PasteNotice | PressEnter | PressKey | EraseNotice | PassOn


class Tracker:
    first_ready_at: Kept[float]
    typed_at: Kept[float]
    edited_at: Kept[float]
    may_have_draft: Kept[bool]
    _awaits_echo: Kept[bool]
    _starting_until: Kept[float]

    def __init__(self, now: float, box: InputBox | None) -> None:
        self.seen = Observation(Reading(PaneState.UNKNOWN, "no output yet"), "")
        self.state = PaneState.STARTING if box else PaneState.UNKNOWN
        """For display: it ignores a brief redraw. Keystrokes depend on `ready` instead."""
        self.since = now
        """When the reading last changed its state."""
        self.first_ready_at = math.inf
        self.typed_at = -math.inf
        self.edited_at = -math.inf
        """When the user last pressed a key other than Esc."""
        self._awaits_echo = False
        self._tools_offered_at = -math.inf
        self._launched_at = now
        self._box = box
        self.may_have_draft = False
        """A guess from the user's keys, for when the input box cannot be found."""
        self._starting_until = now + BLANK_START if box else -math.inf

    @property
    def ready(self) -> bool:
        return self.state is self.seen.reading.state is PaneState.READY and self.seen.foreground

    @property
    def _has_started(self) -> bool:
        return self.first_ready_at < math.inf

    @property
    def lacks_tools(self) -> bool:
        return self._has_started and self.seen.awaits_tools and self.state is not PaneState.EXITED

    @property
    def typing_until(self) -> float:
        return self.typed_at + (ECHO_WAIT if self._awaits_echo else TYPING_PAUSE)

    def observe(self, seen: Observation, now: float) -> float | None:
        """Returns when the state will change by time alone."""
        if self.state is PaneState.EXITED:
            return None
        state = _state_of(seen)
        if state is not _state_of(self.seen):
            self.since = now
        if seen.reading.typed and self.seen.reading.typed not in (None, seen.reading.typed):
            self._awaits_echo = False
        has_fetched_tools = self.seen.awaits_tools and not seen.awaits_tools
        if has_fetched_tools and self._box and not self._box.offers_tools_at_once:
            margin = TOOLS_OFFERED_SHARE * (now - self._launched_at)
            self._tools_offered_at = now + min(margin, TOOLS_OFFERED)
        self.seen = seen
        if seen.reading.typed is not None and now >= self.typing_until:
            self.may_have_draft = bool(seen.reading.typed)
        if state is PaneState.READY and now < (started_at := self._started_at()):
            self.state = PaneState.STARTING
            return started_at
        if state is not PaneState.UNKNOWN:
            self.state = state
            self._starting_until = -math.inf
            if self.state is PaneState.READY:
                self.first_ready_at = min(self.first_ready_at, now)
            return None
        if seen.screen.strip():
            self._starting_until = min(self._starting_until, now + UNKNOWN_START)
        unknown_at = max(self._starting_until, self.since + REDRAW)
        if now < unknown_at:
            return unknown_at
        self.state = PaneState.UNKNOWN
        return None

    def _started_at(self) -> float:
        """A harness may show its box for a moment before a dialog of its start replaces it."""
        if self._has_started or self._box is None:
            return -math.inf
        is_silent = self._box.expects_report and not self.seen.has_report
        delay = max(
            self._box.start_delay,
            REPORT_WAIT if is_silent else 0,
            TOOLS_WAIT if self.seen.awaits_tools else 0,
        )
        return max(self.since + delay, self._tools_offered_at)

    def user_typed(self, data: bytes, now: float) -> None:
        self._awaits_echo &= now < self.typing_until
        self.typed_at = now
        if not is_escape(data):
            self.edited_at = now
        if not types_nothing(data):
            self.may_have_draft = not empties_box(data)
            self._awaits_echo |= self.may_have_draft


def _state_of(seen: Observation) -> PaneState:
    """An input box that another program has left on the screen is no evidence."""
    stale = seen.reading.state is PaneState.READY and not seen.foreground
    return PaneState.UNKNOWN if stale else seen.reading.state


def ends_in_enter(data: bytes) -> bool:
    return _ENTER.search(data[-16:]) is not None


def empties_box(data: bytes) -> bool:
    return ends_in_enter(data) or _CTRL_C_OR_U.search(data[-16:]) is not None


def is_escape(data: bytes) -> bool:
    return _ESC.fullmatch(data) is not None


def may_interrupt(data: bytes) -> bool:
    return is_escape(data) or _CTRL_C.fullmatch(data) is not None


def types_nothing(data: bytes) -> bool:
    return _ESC_BACKSPACE_OR_MOUSE.fullmatch(data) is not None
