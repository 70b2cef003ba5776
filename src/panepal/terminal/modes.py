"""The modes that a program can set, and what they mean for its input."""

from dataclasses import dataclass
from enum import IntEnum


class Mode(IntEnum):
    """DEC private modes. As in pyte, a mode's value is its number shifted left by five."""

    APPLICATION_CURSOR = 1 << 5
    ORIGIN = 6 << 5
    AUTOWRAP = 7 << 5
    MOUSE_PRESSES = 9 << 5
    CURSOR_BLINK = 12 << 5
    CURSOR_VISIBLE = 25 << 5
    ALTERNATE = 47 << 5
    APPLICATION_KEYPAD = 66 << 5
    MOUSE_CLICKS = 1000 << 5
    MOUSE_DRAGS = 1002 << 5
    MOUSE_MOTION = 1003 << 5
    FOCUS_EVENTS = 1004 << 5
    MOUSE_UTF8 = 1005 << 5
    MOUSE_SGR = 1006 << 5
    ALTERNATE_SCROLL = 1007 << 5
    MOUSE_URXVT = 1015 << 5
    MOUSE_PIXELS = 1016 << 5
    ALTERNATE_CLEARED = 1047 << 5
    SAVED_CURSOR = 1048 << 5
    ALTERNATE_WITH_CURSOR = 1049 << 5
    BRACKETED_PASTE = 2004 << 5
    SYNCHRONIZED = 2026 << 5
    COLOR_SCHEME_REPORTS = 2031 << 5
    RESIZE_REPORTS = 2048 << 5


KNOWN_MODES = frozenset(Mode)
ALTERNATE_MODES = frozenset({Mode.ALTERNATE, Mode.ALTERNATE_CLEARED, Mode.ALTERNATE_WITH_CURSOR})
MOUSE_TRACKING = frozenset(
    {Mode.MOUSE_PRESSES, Mode.MOUSE_CLICKS, Mode.MOUSE_DRAGS, Mode.MOUSE_MOTION}
)
MOUSE_ENCODINGS = frozenset({Mode.MOUSE_UTF8, Mode.MOUSE_SGR, Mode.MOUSE_URXVT, Mode.MOUSE_PIXELS})

# A pane has no pixels. Programs that ask are told this size, and pixel mouse reports use it.
CELL_WIDTH = 8
CELL_HEIGHT = 16


@dataclass(frozen=True, slots=True)
class InputModes:
    application_cursor: bool = False
    application_keypad: bool = False
    newline: bool = False
    modify_other_keys: int = 0
    kitty_flags: int = 0
    bracketed_paste: bool = False
    focus_events: bool = False
    mouse_tracking: Mode | None = None
    mouse_encoding: Mode | None = None
    wheel_as_arrows: bool = False

    @property
    def wants_mouse(self) -> bool:
        return self.mouse_tracking is not None

    @property
    def wants_motion(self) -> bool:
        return self.mouse_tracking is Mode.MOUSE_MOTION
