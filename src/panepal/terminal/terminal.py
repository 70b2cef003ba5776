"""The terminal that a pane's program writes to."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pyte.modes import LNM

from panepal.terminal import queries
from panepal.terminal.modes import MOUSE_ENCODINGS, MOUSE_TRACKING, InputModes, Mode
from panepal.terminal.parser import Parser
from panepal.terminal.row import TAIL, Row
from panepal.terminal.screen import Event, Screen
from panepal.terminal.style import DEFAULT_PALETTE, LINK_SHIFT, Palette, Run, style_of

_FEWEST_COLS = 2  # A wide character must fit.
# A host reads what one of an earlier release has saved. That includes rows, pens and blocks.
_SAVED_VERSION = 1


class Cursor(NamedTuple):
    x: int
    y: int
    visible: bool
    shape: int


class Terminal:
    """
    Lines have numbers that stay put until the width changes: `first_line` is the oldest that is
    kept, and `top` is the screen's first row. A line outside that range reads as blank.
    """

    def __init__(
        self, cols: int, rows: int, *, scrollback: int = 10_000, palette: Palette = DEFAULT_PALETTE
    ) -> None:
        self._screen = Screen(max(cols, _FEWEST_COLS), max(rows, 1), max(scrollback, 0), palette)
        self._parser = Parser(self._screen)

    def feed(self, data: bytes) -> None:
        self._parser.feed(data)

    def resize(self, cols: int, rows: int) -> None:
        self._screen.resize(max(rows, 1), max(cols, _FEWEST_COLS))

    def snapshot(self) -> "Terminal":
        """A copy of the lines as they are now, which another thread may read but not feed."""
        other = copy.copy(self)
        screen = copy.copy(self._screen)
        screen.rows = [Row.unpack(row.pack()) for row in screen.rows]
        screen.history = screen.history.snapshot()
        other._screen = screen
        return other

    def save(self, most_lines: int | None = None) -> dict[str, Any]:
        """Its state in plain values, which must be encoded before it is fed again."""
        screen = self._screen.save(most_lines)
        return {"version": _SAVED_VERSION, "screen": screen, "parser": self._parser.save()}

    def restore(self, saved: dict[str, Any]) -> bool:
        """For a new terminal. Returns False for the state of a later release."""
        if saved["version"] != _SAVED_VERSION:
            return False
        self._screen.restore(saved["screen"])
        self._parser.restore(saved["parser"])
        return True

    def take_replies(self) -> bytes:
        replies = bytes(self._screen.replies)
        self._screen.replies.clear()
        return replies

    def take_events(self) -> list[Event]:
        events = list(self._screen.events)
        self._screen.events.clear()
        return events

    def take_dirty(self) -> set[int]:
        screen = self._screen
        dirty = set(range(screen.lines)) if screen.all_dirty else screen.dirty
        screen.dirty = set()
        screen.all_dirty = False
        return dirty

    @property
    def cols(self) -> int:
        return self._screen.columns

    @property
    def rows(self) -> int:
        return self._screen.lines

    @property
    def palette(self) -> Palette:
        return self._screen.palette

    @palette.setter
    def palette(self, palette: Palette) -> None:
        screen = self._screen
        if palette != screen.palette:
            screen.palette = palette
            screen.all_dirty = True
            if Mode.COLOR_SCHEME_REPORTS in screen.mode:
                queries.color_scheme(screen)

    @property
    def title(self) -> str:
        return self._screen.title

    @property
    def report(self) -> Mapping[str, str] | None:
        """The keys and values of the program's last OSC 7501 state report."""
        return self._screen.report

    @property
    def cursor_state(self) -> Cursor:
        screen = self._screen
        x = min(screen.cursor.x, screen.columns - 1)
        return Cursor(x, screen.cursor.y, Mode.CURSOR_VISIBLE in screen.mode, screen.cursor_shape)

    @property
    def alternate(self) -> bool:
        return self._screen.alternate

    @property
    def synchronized(self) -> bool:
        """Whether the program is in the middle of a frame and has asked not to be shown yet."""
        return Mode.SYNCHRONIZED in self._screen.mode

    def end_synchronized(self) -> None:
        self._screen.mode.discard(Mode.SYNCHRONIZED)

    @property
    def modes(self) -> InputModes:
        screen = self._screen
        mode = self._screen.mode
        return InputModes(
            application_cursor=Mode.APPLICATION_CURSOR in mode,
            application_keypad=Mode.APPLICATION_KEYPAD in mode,
            newline=LNM in mode,
            modify_other_keys=screen.modify_other_keys,
            kitty_flags=screen.side.kitty_flags,
            bracketed_paste=Mode.BRACKETED_PASTE in mode,
            focus_events=Mode.FOCUS_EVENTS in mode,
            mouse_tracking=next(map(Mode, MOUSE_TRACKING & mode), None),
            mouse_encoding=next(map(Mode, MOUSE_ENCODINGS & mode), None),
            wheel_as_arrows=screen.alternate and Mode.ALTERNATE_SCROLL in mode,
        )

    @property
    def top(self) -> int:
        return self._screen.history.end

    @property
    def first_line(self) -> int:
        return self.top if self._screen.alternate else self._screen.history.first

    def row(self, line: int) -> Row:
        """The stored row, for this package's readers. They must not change it."""
        screen = self._screen
        y = line - screen.history.end
        if y >= 0:
            return screen.rows[y] if y < screen.lines else Row()
        return screen.history.row(line) if line >= self.first_line else Row()

    def lines_without(self, pattern: re.Pattern[str]) -> Iterator[range]:
        return self._screen.history.lines_without(pattern)

    def link(self, pen: int) -> str | None:
        return self._screen.links.urls.get(pen >> LINK_SHIFT)

    def runs(self, line: int) -> Sequence[Run]:
        row = self.row(line).slice(0, self.cols)
        row.pad(self.cols)
        return [
            Run(row.read(start, end), style_of(pen, self.link(pen)), end - start)
            for start, end, pen in zip([0, *row.ends], row.ends, row.pens, strict=False)
        ]

    def line_text(self, line: int) -> str:
        return self.row(line).read().rstrip(" ")

    def cells(self, line: int) -> Sequence[str]:
        """One string a column. The second half of a wide character is empty."""
        row = self.row(line)
        cells = ["" if char == TAIL else char for char in row.text.ljust(self.cols)]
        for x, marks in (row.marks or {}).items():
            cells[x] += marks
        return cells

    def wrapped(self, line: int) -> bool:
        return self.row(line).wrapped
