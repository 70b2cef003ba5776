"""Recorded turns, laid out as rows above a pane's oldest line."""

import asyncio
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from time import monotonic
from typing import NamedTuple

from panepal.agents.turn_log import LoggedTurn
from panepal.terminal import BOLD, DIM, Terminal
from panepal.terminal.row import Row, find_unusual
from panepal.text import visible

_SLICE_SECONDS = 0.001
MOST_ROWS = 200_000
_END = "── end of the recorded turns"
_TOO_MANY = "── for older text, run 'panepal turns'"
# A row's text, pen, whether it wraps, and its marks. Plain tuples cost the collector nothing.
_Stored = tuple[str, int, bool, dict[int, str] | None]


class Pace:
    """Splits long work on the loop. A thread would slow each key and could not be cancelled."""

    def __init__(self) -> None:
        self._rest_at = monotonic() + _SLICE_SECONDS

    async def yield_if_due(self) -> None:
        if monotonic() >= self._rest_at:
            await asyncio.sleep(0)
            self._rest_at = monotonic() + _SLICE_SECONDS


class _Part(NamedTuple):
    text: str
    rows: Sequence[_Stored]


class TurnRows:
    """Rows are counted back from the newest, as 1."""

    def __init__(self, cols: int, turns: Sequence[LoggedTurn] = (), parts: Sequence[_Part] = ()):
        self.cols = cols
        self._turns = turns
        self._parts = parts
        """Both have the newest first."""
        self._ends = [0, *accumulate(len(part.rows) for part in parts)]

    @property
    def height(self) -> int:
        return self._ends[-1]

    @property
    def is_full(self) -> bool:
        return self.height >= MOST_ROWS

    async def with_older(self, turns: Sequence[LoggedTurn]) -> "TurnRows":
        """Only the turns before those it has are added, so that no row moves."""
        starts = [one.turn.started_at for one in turns]
        oldest = self._turns[-1].turn.started_at if self._turns else None
        older = () if self._turns else turns
        if oldest in starts:
            older = turns[: starts.index(oldest)]
        kept = list(self._turns)
        parts = list(self._parts)
        height = self.height
        pace = Pace()
        for one in reversed(older):
            if height >= MOST_ROWS:
                break
            if not (one.turn.prompt or one.turn.answer or one.turn.failure):
                continue
            new = [] if parts else [await _lay_out(_END, self.cols, pace)]
            new.append(await _lay_out(one.to_text() + "\n", self.cols, pace))
            height += sum(len(part.rows) for part in new)
            kept.append(one)
            parts += new
            if height >= MOST_ROWS:
                parts.append(await _lay_out(_TOO_MANY, self.cols, pace))
        return TurnRows(self.cols, kept, parts)

    async def at_width(self, cols: int) -> "TurnRows":
        pace = Pace()
        parts = [await _lay_out(part.text, cols, pace) for part in self._parts]
        return TurnRows(cols, self._turns, parts)

    def same_place(self, back: int, other: "TurnRows") -> int:
        """Where a row is at another width, estimated from its position within its turn."""
        index = bisect_right(self._ends, back - 1) - 1
        share = (back - self._ends[index]) / len(self._parts[index].rows)
        return other.rows_back(index, share)

    def rows_back(self, part: int, share: float) -> int:
        return self._ends[part] + max(round(share * len(self._parts[part].rows)), 1)

    def row(self, back: int) -> Row:
        index = bisect_right(self._ends, back - 1) - 1
        text, pen, wrapped, marks = self._parts[index].rows[self._ends[index] - back]
        row = Row(text, pen)
        row.wrapped = wrapped
        row.marks = marks
        return row

    def contains(self, pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(part.text) for part in self._parts)

    def parts_from(self, offset: int, *, backwards: bool) -> Iterator[tuple[int, "TurnRows"]]:
        """Each turn from a row on, with the offset of the line below it. The newest row is -1."""
        first = bisect_right(self._ends, max(-offset - 1, 0)) - 1
        count = len(self._parts)
        for index in range(first, count) if backwards else reversed(range(min(first + 1, count))):
            yield -self._ends[index], TurnRows(self.cols, (), [self._parts[index]])


async def _lay_out(text: str, cols: int, pace: Pace) -> _Part:
    """The first line is a heading. A wrapped line keeps its spaces, so that it is copied whole."""
    lines = visible(text).expandtabs().split("\n")
    pieces = re.compile(rf".{{1,{cols}}}(?:\Z|(?<= ))|.{{{cols}}}")
    rows = list[_Stored]()
    for number, line in enumerate(lines):
        pen = DIM if number == 0 else BOLD if line.startswith("> ") else 0
        cells = []
        for piece in pieces.findall(line) or [""]:
            cells += _cells(piece, cols)
            await pace.yield_if_due()
        rows += [(row, pen, n < len(cells), marks) for n, (row, marks) in enumerate(cells, 1)]
    return _Part("\n".join(lines), tuple(rows))


def _cells(piece: str, cols: int) -> list[tuple[str, dict[int, str] | None]]:
    """A terminal measures unusual characters, which may then need more than one row."""
    if not find_unusual(piece):
        return [(piece, None)]
    scratch = Terminal(cols, 1)
    scratch.feed(piece.encode() + b"\r\n")
    return [(row.text, row.marks) for row in map(scratch.row, range(scratch.top))]


class PaneLines(Terminal):
    """It has only what painting, selecting and searching read. Its own screen stays empty."""

    def __init__(self, terminal: Terminal, turns: TurnRows) -> None:
        super().__init__(1, 1, scrollback=0)
        self._terminal = terminal
        self._turns = turns

    @property
    def cols(self) -> int:
        return self._terminal.cols

    @property
    def rows(self) -> int:
        return self._terminal.rows

    @property
    def top(self) -> int:
        return self._terminal.top

    @property
    def first_line(self) -> int:
        return self._terminal.first_line - self._turns.height

    def row(self, line: int) -> Row:
        back = self._terminal.first_line - line
        if not 0 < back <= self._turns.height:
            return self._terminal.row(line)
        row = self._turns.row(back)
        # The pane may have narrowed since the turns were laid out.
        return row if len(row.text) <= self.cols else row.slice(0, self.cols)

    def link(self, pen: int) -> str | None:
        return self._terminal.link(pen)
