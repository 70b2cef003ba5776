"""Takes over the user's terminal and gives it back. The host cannot: it may be killed."""

import os
import re
import select
import termios
import time
import tty
from contextlib import suppress

_ALTERNATE_SCREEN = 1049
_BRACKETED_PASTE = 2004
_FOCUS = 1004
_MOUSE = (1000, 1002, 1003, 1006)
_MODES = (_ALTERNATE_SCREEN, _BRACKETED_PASTE, _FOCUS, *_MOUSE)

# Ask for both keyboard protocols: a terminal ignores the one that it does not know.
_KEYS_ON = "\x1b[>4;2m\x1b[>5u"
_KEYS_OFF = "\x1b[<u\x1b[>4m"
_SAVE_TITLE = "\x1b[22;2t"
_RESTORE_TITLE = "\x1b[23;2t"
_NO_WRAP_OR_CURSOR = "\x1b[?7l\x1b[?25l"
# Ends any half-sent sequence, frame, link and style; restores wrapping and the cursor.
_PLAIN = "\x18\x1b[?2026l\x1b]8;;\x1b\\\x1b[0m\x1b[?7h\x1b[0 q\x1b[?25h"

_ENTER = "".join(
    [_SAVE_TITLE, *(f"\x1b[?{mode}h" for mode in _MODES), _KEYS_ON, _NO_WRAP_OR_CURSOR]
)
_LEAVE = "".join([_PLAIN, _KEYS_OFF, *(f"\x1b[?{mode}l" for mode in _MODES[::-1]), _RESTORE_TITLE])

# Every terminal answers the second question, so one that ignores the first keeps nobody waiting.
_ASK_BACKGROUND = b"\x1b]11;?\x1b\\\x1b[c"
_LAST_ANSWER = re.compile(rb"\x1b\[\?[\d;]*c")
_BACKGROUND = re.compile(rb"\x1b\]11;rgba?:" + b"/".join([rb"([0-9a-fA-F]{2})[0-9a-fA-F]*"] * 3))
_ANSWERS_WITHIN = 0.3


def write_all(data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(1, rest) :]
        except BlockingIOError:  # Another program left the terminal non-blocking.
            select.select([], [1], [])


class OuterTerminal:
    def __init__(self) -> None:
        self._as_found = termios.tcgetattr(0)

    @property
    def size(self) -> tuple[int, int]:
        with suppress(OSError):
            cols, rows = os.get_terminal_size(1)
            if cols and rows:
                return cols, rows
        return 80, 24

    def ask_background(self) -> tuple[int | None, bytes]:
        """The colour if the terminal tells it, and all that was read, keys typed ahead included."""
        heard = b""
        deadline = time.monotonic() + _ANSWERS_WITHIN
        tty.setcbreak(0, termios.TCSANOW)
        try:
            write_all(_ASK_BACKGROUND)
            while not _LAST_ANSWER.search(heard) and (left := deadline - time.monotonic()) > 0:
                if select.select([0], [], [], left)[0]:
                    heard += os.read(0, 1 << 16)
        finally:
            termios.tcsetattr(0, termios.TCSANOW, self._as_found)
        colour = _BACKGROUND.search(heard)
        return int(b"".join(colour.groups()), 16) if colour else None, heard

    def enter(self) -> None:
        tty.setraw(0, termios.TCSANOW)
        write_all(_ENTER.encode())

    def show_banner(self, text: str) -> None:
        """Cover the last row of a window that nobody draws any more."""
        cols, rows = self.size
        line = f" {text}"[:cols].ljust(cols)
        write_all(f"{_PLAIN}{_NO_WRAP_OR_CURSOR}\x1b[{rows}H\x1b[7m{line}\x1b[0m".encode())

    def leave(self, can_write: bool = True) -> None:
        with suppress(OSError, termios.error):  # A terminal that has closed needs no restoring.
            termios.tcsetattr(0, termios.TCSANOW, self._as_found)
            if can_write:
                write_all(_LEAVE.encode())
