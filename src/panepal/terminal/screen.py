"""Everything that a program can change: the grid, its modes, the two screens and their size."""

import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote

from pyte.charsets import LAT1_MAP
from pyte.modes import IRM, LNM
from pyte.screens import Margins

from panepal.terminal.drawing import DrawingGrid
from panepal.terminal.history import crop, reflow
from panepal.terminal.modes import (
    ALTERNATE_MODES,
    CELL_HEIGHT,
    CELL_WIDTH,
    KNOWN_MODES,
    MOUSE_ENCODINGS,
    MOUSE_TRACKING,
    Mode,
)
from panepal.terminal.row import Row
from panepal.terminal.style import LOOKS, Palette

_LONGEST_URL = 2083
_BUDGET = 1_000_000
_BYTES_OF_BOOKKEEPING = 150
_SCHEME = re.compile(r"(?!javascript:|vbscript:|data:)[a-z][a-z0-9+.-]*:", re.IGNORECASE)
_PRINTABLE_ASCII = "".join(map(chr, range(0x21, 0x7F)))
_STACK_DEPTH = 16
_MOST_EVENTS = 32
_MOST_REPLY_BYTES = 1 << 20
_KITTY_FLAGS = 0b11111
_SAVED_AS_THEY_ARE = ("pen", "alternate", "cursor_shape", "modify_other_keys")


@dataclass(frozen=True, slots=True)
class Bell:
    pass


@dataclass(frozen=True, slots=True)
class Copy:
    text: str


@dataclass(frozen=True, slots=True)
class Notify:
    text: str


Event = Bell | Copy | Notify


class Links:
    """When the budget is spent the oldest links are forgotten, and their text stays as text."""

    def __init__(self) -> None:
        self.urls: dict[int, str] = {}
        self._numbers: dict[str, int] = {}
        self._newest = 0
        self._spent = 0

    def number(self, url: str) -> int:
        """Return 0 for anything that is not fit to be a link."""
        if len(url) > _LONGEST_URL or not _SCHEME.match(url):
            return 0
        url = quote(url, safe=_PRINTABLE_ASCII)
        if url not in self._numbers:
            self._newest += 1
            self._numbers[url] = self._newest
            self.urls[self._newest] = url
            self._spent += len(url) + _BYTES_OF_BOOKKEEPING
            while self._spent > _BUDGET:
                oldest = self.urls.pop(self._newest - len(self.urls) + 1)
                del self._numbers[oldest]
                self._spent -= len(oldest) + _BYTES_OF_BOOKKEEPING
        return self._numbers[url]

    def restore(self, urls: dict[int, str]) -> None:
        self.urls = urls
        self._numbers = {url: number for number, url in urls.items()}
        self._newest = max(urls, default=0)
        self._spent = sum(len(url) + _BYTES_OF_BOOKKEEPING for url in urls.values())


class SavedCursor(NamedTuple):
    x: int = 0
    y: int = 0
    pen: int = 0
    charsets: tuple[str, str, int] = (LAT1_MAP, LAT1_MAP, 0)
    origin: bool = False


@dataclass(slots=True)
class Side:
    """What the primary and the alternate screen each have of their own, beside their rows."""

    saved: SavedCursor = field(default_factory=SavedCursor)
    kitty_flags: int = 0
    kitty_stack: deque[int] = field(default_factory=lambda: deque(maxlen=_STACK_DEPTH))

    def save(self) -> tuple[Any, ...]:
        return tuple(self.saved), self.kitty_flags, list(self.kitty_stack)

    @classmethod
    def restored(cls, saved: tuple[Any, ...]) -> "Side":
        cursor = SavedCursor(*saved[0])
        cursor = cursor._replace(charsets=_own_charsets(*cursor.charsets))
        return cls(cursor, saved[1], deque(saved[2], _STACK_DEPTH))


def _own_charsets(g0: str, g1: str, chosen: int) -> tuple[str, str, int]:
    """Drawing knows the plain set by its identity."""
    return LAT1_MAP if g0 == LAT1_MAP else g0, LAT1_MAP if g1 == LAT1_MAP else g1, chosen


class Screen(DrawingGrid):
    def __init__(self, columns: int, lines: int, scrollback: int, palette: Palette) -> None:
        self.palette = palette
        self.links = Links()
        self.replies = bytearray()
        self.events: deque[Event] = deque(maxlen=_MOST_EVENTS)
        super().__init__(columns, lines, scrollback)
        self.reset()  # pyte's constructor sets the modes again after its own reset.

    def reset(self) -> None:
        self.alternate = False
        super().reset()
        self.mode.add(Mode.ALTERNATE_SCROLL)
        self.side = Side()
        self._other_side = Side()
        self._primary_rows: list[Row] = []
        self._primary_cursor = (0, 0)
        self._titles: deque[str] = deque(maxlen=_STACK_DEPTH)
        self.report: Mapping[str, str] | None = None
        self.cursor_shape = 0
        self.modify_other_keys = 0

    def save(self, most_lines: int | None) -> dict[str, Any]:
        return {
            "size": (self.columns, self.lines),
            "history": self.history.save(most_lines),
            "rows": [row.pack() for row in self.rows],
            "primary_rows": [row.pack() for row in self._primary_rows],
            "cursor": (self.cursor.x, self.cursor.y),
            "primary_cursor": self._primary_cursor,
            "sides": (self.side.save(), self._other_side.save()),
            "modes": sorted(map(int, self.mode)),
            "region": tuple(self.region),
            "tabstops": sorted(self.tabstops),
            "charsets": (self.g0_charset, self.g1_charset, self.charset),
            "titles": [*self._titles, self.title],
            "report": dict(self.report or {}),
            "links": self.links.urls,
            **{name: getattr(self, name) for name in _SAVED_AS_THEY_ARE},
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """For a new screen."""
        self.resize(*reversed(saved["size"]))
        self.history.restore(saved["history"])
        self.rows = [Row.unpack(row) for row in saved["rows"]]
        self._primary_rows = [Row.unpack(row) for row in saved["primary_rows"]]
        self.cursor.x, self.cursor.y = saved["cursor"]
        self._primary_cursor = saved["primary_cursor"]
        self.side, self._other_side = map(Side.restored, saved["sides"])
        self.mode = set(saved["modes"])
        self.region = Margins(*saved["region"])
        self.tabstops = set(saved["tabstops"])
        self.g0_charset, self.g1_charset, self.charset = _own_charsets(*saved["charsets"])
        self._titles.extend(saved["titles"][:-1])
        self.title = saved["titles"][-1]
        self.report = saved["report"] or None
        self.links.restore(saved["links"])
        for name in _SAVED_AS_THEY_ARE:
            setattr(self, name, saved[name])
        self.note_drawing_modes()

    def soft_reset(self) -> None:
        self.mode -= {IRM, Mode.ORIGIN, Mode.APPLICATION_CURSOR, Mode.APPLICATION_KEYPAD}
        self.mode |= {Mode.AUTOWRAP, Mode.CURSOR_VISIBLE}
        self.region = Margins(0, self.lines - 1)
        self.pen = 0
        self.side.saved = SavedCursor()
        self.g0_charset, self.g1_charset, self.charset = self.side.saved.charsets
        self.note_drawing_modes()

    def write_process_input(self, data: str) -> None:
        if len(self.replies) < _MOST_REPLY_BYTES:
            self.replies += data.encode()

    def bell(self, *args: object) -> None:
        if not self.events or not isinstance(self.events[-1], Bell):
            self.events.append(Bell())

    def set_cursor_shape(self, shape: int = 0) -> None:
        if shape <= 6:
            self.cursor_shape = shape

    def push_title(self) -> None:
        self._titles.append(self.title)

    def pop_title(self) -> None:
        if self._titles:
            self.title = self._titles.pop()

    def save_cursor(self) -> None:
        charsets = (self.g0_charset, self.g1_charset, self.charset)
        self.side.saved = SavedCursor(
            self.cursor.x, self.cursor.y, self.pen & LOOKS, charsets, Mode.ORIGIN in self.mode
        )

    def restore_cursor(self) -> None:
        saved = self.side.saved
        self.cursor.x = min(saved.x, self.columns - 1)
        self.cursor.y = min(saved.y, self.lines - 1)
        self.pen = self.pen & ~LOOKS | saved.pen
        self.g0_charset, self.g1_charset, self.charset = saved.charsets
        self.switch(Mode.ORIGIN, saved.origin)
        if saved.origin:
            self.cursor.y = max(self.region.top, min(self.cursor.y, self.region.bottom))
        self.note_drawing_modes()

    def switch_ansi_modes(self, on: bool, *numbers: int) -> None:
        for mode in {IRM, LNM}.intersection(numbers):
            self.switch(mode, on)
        self.note_drawing_modes()

    def switch_private_modes(self, on: bool, *numbers: int) -> None:
        for number in numbers:
            mode = number << 5
            if mode not in KNOWN_MODES:
                continue
            if mode in ALTERNATE_MODES:
                self._switch_screen(on, with_cursor=mode == Mode.ALTERNATE_WITH_CURSOR)
                continue
            if mode in MOUSE_TRACKING:
                self.mode -= MOUSE_TRACKING
            elif on and mode in MOUSE_ENCODINGS:
                self.mode -= MOUSE_ENCODINGS
            self.switch(mode, on)
            if mode == Mode.ORIGIN:
                self.cursor_position()
            elif mode == Mode.AUTOWRAP:
                self.note_drawing_modes()
            elif mode == Mode.SAVED_CURSOR and on:
                self.save_cursor()
            elif mode == Mode.SAVED_CURSOR:
                self.restore_cursor()
            elif mode == Mode.RESIZE_REPORTS:
                self._report_size()

    def switch(self, mode: int, on: bool) -> None:
        if on:
            self.mode.add(mode)
        else:
            self.mode.discard(mode)

    def _switch_screen(self, alternate: bool, *, with_cursor: bool) -> None:
        if alternate and with_cursor:
            self.save_cursor()
        if alternate != self.alternate:
            self.alternate = alternate
            self.side, self._other_side = self._other_side, self.side
            self.all_dirty = True
            if alternate:
                self._primary_rows = self.rows
                self.rows = self.blank_rows(self.lines)
                self._primary_cursor = (self.cursor.x, self.cursor.y)
            else:
                self.rows = self._primary_rows
                self._primary_rows = []
        if not alternate and with_cursor:
            self.restore_cursor()

    def set_modify_keys(self, resource: int = 4, level: int = 0) -> None:
        if resource == 4:
            self.modify_other_keys = min(level, 2)

    def push_kitty_flags(self, flags: int = 0) -> None:
        self.side.kitty_stack.append(self.side.kitty_flags)
        self.side.kitty_flags = flags & _KITTY_FLAGS

    def pop_kitty_flags(self, count: int = 1) -> None:
        stack = self.side.kitty_stack
        for _ in range(min(count or 1, _STACK_DEPTH + 1)):
            self.side.kitty_flags = stack.pop() if stack else 0

    def set_kitty_flags(self, flags: int = 0, how: int = 1) -> None:
        now = self.side.kitty_flags
        self.side.kitty_flags = {2: now | flags, 3: now & ~flags}.get(how, flags) & _KITTY_FLAGS

    def resize(self, lines: int | None = None, columns: int | None = None) -> None:
        lines = lines or self.lines
        columns = columns or self.columns
        if (lines, columns) == (self.lines, self.columns):
            return
        cursor = self.cursor
        primary = self._other_side if self.alternate else self.side
        rows = self._primary_rows if self.alternate else self.rows
        was = self._primary_cursor if self.alternate else (cursor.x, cursor.y)
        rows, (x, y) = reflow(self.history, rows, was, self.columns, columns, lines)
        saved = primary.saved
        primary.saved = saved._replace(
            x=x if (saved.x, saved.y) == was else saved.x, y=max(0, saved.y + y - was[1])
        )
        if self.alternate:
            self._primary_rows = rows
            self._primary_cursor = (x, y)
            self.rows, (cursor.x, cursor.y) = crop(self.rows, (cursor.x, cursor.y), columns, lines)
        else:
            self.rows = rows
            cursor.x = x
            cursor.y = y
        self.tabstops.update(range((self.columns + 7) // 8 * 8, columns, 8))
        self.lines = lines
        self.columns = columns
        self.region = Margins(0, lines - 1)
        self.all_dirty = True
        self._report_size()

    def _report_size(self) -> None:
        if Mode.RESIZE_REPORTS in self.mode:
            pixels = f"{self.lines * CELL_HEIGHT};{self.columns * CELL_WIDTH}"
            self.write_process_input(f"\x1b[48;{self.lines};{self.columns};{pixels}t")
