"""Reads text back from a terminal: selections, words, searches and whole screens."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from panepal.terminal.painting import END_LINK, begin_link
from panepal.terminal.row import TAIL
from panepal.terminal.style import Style, write_sgr
from panepal.terminal.terminal import Terminal

# A word is what one would paste into a shell: a name, a path or a URL.
_WORD = re.compile(r"[^\s\"'`()\[\]{}<>|,;\u2500-\u259f]+| +|.", re.DOTALL)
_LINES_A_PART = 1000


class Position(NamedTuple):
    line: int
    col: int


Span = tuple[Position, Position]


class _Line:
    """The rows of one wrapped line as one text, which maps offsets to cells."""

    def __init__(self, terminal: Terminal, line: int) -> None:
        self.first = line
        self.last = line
        oldest = terminal.first_line
        newest = _last_line(terminal)
        while self.first > oldest and terminal.wrapped(self.first - 1):
            self.first -= 1
        while self.last < newest and terminal.wrapped(self.last):
            self.last += 1
        self._terminal = terminal
        texts = [terminal.row(n).read() for n in range(self.first, self.last + 1)]
        self._starts = [0, *accumulate(map(len, texts))]
        self.text = "".join(texts)

    def offset(self, position: Position) -> int:
        before = self._terminal.row(position.line).read(0, max(position.col, 0))
        return self._starts[position.line - self.first] + len(before)

    def span(self, start: int, end: int) -> Span:
        return self._cell(start)[0], self._cell(end - 1)[1]

    def _cell(self, offset: int) -> Span:
        index = bisect_right(self._starts, offset) - 1
        line = self.first + index
        ends = list(accumulate(map(len, self._terminal.cells(line))))
        col = bisect_left(ends, offset - self._starts[index] + 1)
        return Position(line, col), Position(line, bisect_right(ends, ends[col]))


def _last_line(terminal: Terminal) -> int:
    return terminal.top + terminal.rows - 1


def text_between(terminal: Terminal, start: Position, end: Position) -> str:
    """The text from `start` up to `end`. Wrapped rows are joined; other rows lose end spaces."""
    start, end = sorted((start, end))
    lines = [""]
    last = min(end.line, _last_line(terminal))
    for line in range(max(start.line, terminal.first_line), last + 1):
        row = terminal.row(line)
        left = max(start.col, 0) if line == start.line else 0
        if row.text[left : left + 1] == TAIL and start != end:
            left -= 1
        lines[-1] += row.read(left, max(end.col, 0) if line == end.line else None)
        if line < last and not row.wrapped:
            lines.append("")
    return "\n".join(line.rstrip(" ") for line in lines)


def word_at(terminal: Terminal, position: Position) -> Span:
    text = terminal.row(position.line).text
    if not 0 <= position.col < len(text):
        return position, Position(position.line, position.col + 1)
    line = _Line(terminal, position.line)
    col = position.col - 1 if text[position.col] == TAIL else position.col
    offset = line.offset(Position(position.line, col))
    return line.span(*next(m.span() for m in _WORD.finditer(line.text) if m.end() > offset))


def find(
    terminal: Terminal, query: str, start: Position, *, backwards: bool = False
) -> Span | None:
    """
    The first match that begins at or after `start`, or backwards the last that begins before it.

    A query with no capital letter matches either case.
    """
    oldest = terminal.first_line
    newest = _last_line(terminal)
    if not query:
        return None
    start = max(Position(oldest, 0), min(start, Position(newest, terminal.cols)))
    flags = re.IGNORECASE if query == query.lower() else 0
    pattern = re.compile(re.escape(query), flags)
    ruled_out = list(terminal.lines_without(pattern)) if query.isascii() else []
    number = start.line
    while oldest <= number <= newest:
        if stretch := next((lines for lines in ruled_out if number in lines), None):
            number = stretch.start - 1 if backwards else stretch.stop
            continue
        line = _Line(terminal, number)
        if not backwards:
            match = pattern.search(line.text, line.offset(start) if number == start.line else 0)
        else:
            limit = line.offset(start) if number == start.line else len(line.text)
            match = None
            later = pattern.search(line.text)
            while later and later.start() < limit:
                match = later
                later = pattern.search(line.text, later.start() + 1)
        if match:
            return line.span(*match.span())
        number = line.first - 1 if backwards else line.last + 1
    return None


def capture(terminal: Terminal, *, ansi: bool = False, history: bool = False) -> str:
    """The screen, one line a row. With `ansi`, colours are as the program gave them."""
    return "".join(capture_in_parts(terminal, ansi=ansi, history=history))


def capture_in_parts(terminal: Terminal, *, ansi: bool, history: bool) -> Iterator[str]:
    lines = range(terminal.first_line if history else terminal.top, _last_line(terminal) + 1)
    for start in range(0, len(lines), _LINES_A_PART):
        part = lines[start : start + _LINES_A_PART]
        text = "\n".join(_styled(terminal, n) if ansi else terminal.line_text(n) for n in part)
        yield f"\n{text}" if start else text


def _styled(terminal: Terminal, line: int) -> str:
    runs = terminal.runs(line)
    parts = []
    for text, style, _ in runs:
        if style.link:
            text = f"{begin_link(style.link)}{text}{END_LINK}"
        parts.append(text if style == Style() else f"\x1b[{write_sgr(style)}m{text}\x1b[0m")
    return "".join(parts).rstrip(" ")
