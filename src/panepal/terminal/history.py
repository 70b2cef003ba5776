"""The scrollback: old rows sealed into compact blocks, which are rewrapped only when read."""

import copy
import marshal
import re
import zlib
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from panepal.terminal.row import TAIL, Packed, Row, rewrap, rewrap_around, row_starts

BLOCK_ROWS = 256
_BYTES_A_ROW_WORTH_COMPRESSING = 400
_BLOCKS_KEPT_OPEN = 2
Point = tuple[int, int]


class _Block:
    """
    Rows as they were at `cols` columns. `start` and `height` are for the present width.

    The text is kept apart from the rest, as a resize needs only the text to count the rows.
    """

    __slots__ = ("_compressed", "_rest", "_texts", "_wrapped", "cols", "height", "start", "stored")

    def __init__(self, rows: list[Packed], cols: int, start: int) -> None:
        self.cols = cols
        self.start = start
        self.stored = len(rows)
        self.height = len(rows)
        rest = {n: row for n, row in enumerate(rows) if not isinstance(row, str)}
        texts = rows.copy()
        for n, row in rest.items():
            texts[n] = row[0]
        self._texts = marshal.dumps(texts)
        self._wrapped = array("H", [n for n, row in rest.items() if row[3]])
        self._rest = marshal.dumps({n: row[1:] for n, row in rest.items()})
        self._compressed = len(self._rest) > _BYTES_A_ROW_WORTH_COMPRESSING * len(rows)
        if self._compressed:
            self._rest = zlib.compress(self._rest, 1)

    def save(self) -> tuple[Any, ...]:
        content = (self._texts, self._rest, self._compressed, self._wrapped.tolist())
        return self.cols, self.start, self.stored, self.height, *content

    @classmethod
    def restored(cls, saved: tuple[Any, ...]) -> "_Block":
        block = cls([], 0, 0)
        block.cols, block.start, block.stored, block.height = saved[:4]
        block._texts, block._rest, block._compressed = saved[4:7]
        block._wrapped = array("H", saved[7])
        return block

    def rows(self, cols: int) -> list[Row]:
        rest = marshal.loads(zlib.decompress(self._rest) if self._compressed else self._rest)
        rows = [
            Row.unpack((text, *rest[n])) if n in rest else Row(text)
            for n, text in enumerate(marshal.loads(self._texts))
        ]
        return rows if cols == self.cols else rewrap(rows, cols)

    def text(self) -> str:
        return "".join(marshal.loads(self._texts))

    def ends_line(self) -> bool:
        return self.stored - 1 not in self._wrapped

    def height_at(self, cols: int) -> int:
        if cols == self.cols:
            return self.stored
        texts: list[str] = marshal.loads(self._texts)
        height = self.stored
        for n in reversed(self._wrapped):
            if n + 1 < len(texts):
                texts[n] += texts.pop(n + 1)
                height -= 1
        for line in texts:
            if len(line) <= cols:
                continue
            if TAIL in line:
                height += len(row_starts(line, cols)) - 1
            else:
                height += max(len(line.rstrip(" ")) - 1, 0) // cols
        return height


def _is_wrapped(packed: Packed) -> bool:
    return not isinstance(packed, str) and packed[3]


class History:
    """Holds the lines numbered `first` up to `end`. Append to `recent`, then call `seal`."""

    def __init__(self, cols: int, limit: int) -> None:
        self.recent: list[Packed] = []
        self._cols = cols
        self._limit = limit
        self._blocks: list[_Block] = []
        self._recent_start = 0
        self._open: dict[_Block, list[Row]] = {}

    @property
    def end(self) -> int:
        return self._recent_start + len(self.recent)

    @property
    def first(self) -> int:
        oldest = self._blocks[0].start if self._blocks else self._recent_start
        return max(oldest, self.end - self._limit)

    def snapshot(self) -> "History":
        """The blocks' contents never change, so they are shared."""
        other = copy.copy(self)
        other.recent = self.recent.copy()
        other._open = {}
        other._blocks = [copy.copy(block) for block in self._blocks]
        return other

    def save(self, most_lines: int | None) -> dict[str, Any]:
        first = self.first if most_lines is None else max(self.first, self.end - most_lines)
        blocks = [block.save() for block in self._blocks if block.start + block.height > first]
        return {"blocks": blocks, "recent": self.recent, "recent_start": self._recent_start}

    def restore(self, saved: dict[str, Any]) -> None:
        self._blocks = [_Block.restored(block) for block in saved["blocks"]]
        self.recent = saved["recent"]
        self._recent_start = saved["recent_start"]

    def row(self, line: int) -> Row:
        if line >= self._recent_start:
            return Row.unpack(self.recent[line - self._recent_start])
        block = self._blocks[bisect_right(self._blocks, line, key=attrgetter("start")) - 1]
        if block not in self._open:
            if len(self._open) >= _BLOCKS_KEPT_OPEN:
                del self._open[next(iter(self._open))]
            self._open[block] = block.rows(self._cols)
        return self._open[block][line - block.start]

    def lines_without(self, pattern: re.Pattern[str]) -> Iterator[range]:
        """Stretches of whole lines that `pattern`, which must be for ASCII text, cannot match."""
        starts_line = True
        for block in self._blocks:
            if starts_line and block.ends_line() and not pattern.search(block.text()):
                yield range(block.start, block.start + block.height)
            starts_line = block.ends_line()

    def seal(self, *, everything: bool = False) -> None:
        """Move recent rows into blocks, and forget the blocks that are past the limit."""
        recent = self.recent
        done = 0
        while len(recent) - done >= (1 if everything else 2 * BLOCK_ROWS):
            # A block ends with a line unless the line is longer than a block.
            end = min(len(recent), done + BLOCK_ROWS)
            longest = min(len(recent), done + 2 * BLOCK_ROWS)
            while end < longest and _is_wrapped(recent[end - 1]):
                end += 1
            self._blocks.append(_Block(recent[done:end], self._cols, self._recent_start + done))
            done = end
        del recent[:done]
        self._recent_start += done
        if done:
            self._forget()

    def _forget(self) -> None:
        # Rows are also counted as stored, so narrowing a pane and widening it loses nothing.
        blocks = self._blocks
        first = self.first
        spare = sum(block.stored for block in blocks) + len(self.recent) - self._limit
        while blocks and blocks[0].stored <= spare and blocks[0].start + blocks[0].height <= first:
            spare -= blocks[0].stored
            self._open.pop(blocks.pop(0), None)

    def end_last_line(self) -> None:
        """The row that the newest row wrapped into is gone."""
        if self.end > self.first and self.row(self.end - 1).wrapped:
            [row] = self.take(1)
            row.wrapped = False
            self.recent.append(row.pack())

    def take(self, count: int, *, whole_lines: bool = False) -> list[Row]:
        """Remove and return the newest rows; with `whole_lines`, back to the start of a line."""
        count = min(count, self.end - self.first)
        if whole_lines:
            most = min(count + BLOCK_ROWS, self.end - self.first)
            while count < most and self.row(self.end - count - 1).wrapped:
                count += 1
        while len(self.recent) < count:
            block = self._blocks.pop()
            self._open.pop(block, None)
            self.recent[:0] = [row.pack() for row in block.rows(self._cols)]
            self._recent_start = block.start
        kept = len(self.recent) - count
        rows = [Row.unpack(packed) for packed in self.recent[kept:]]
        del self.recent[kept:]
        return rows

    def set_width(self, cols: int) -> None:
        """Renumber the lines for a new width. The oldest block keeps its number."""
        self.seal(everything=True)
        self._cols = cols
        self._open.clear()
        if self._blocks:
            self._recent_start = self._blocks[0].start
        for block in self._blocks:
            block.start = self._recent_start
            block.height = block.height_at(cols)
            self._recent_start += block.height

    def clear(self) -> None:
        self._recent_start = self.end
        self.recent.clear()
        self._blocks.clear()
        self._open.clear()


def reflow(
    history: History, rows: list[Row], cursor: Point, old_cols: int, cols: int, lines: int
) -> tuple[list[Row], Point]:
    """Rewrap the primary screen, trading rows with the scrollback so that no text is lost."""
    x, y = cursor
    was_full = y == len(rows) - 1 or bool(rows[-1].text.strip(" "))
    while len(rows) > y + 1 and not rows[-1].text.strip(" "):
        rows.pop()
    if cols != old_cols:
        start_of_first_line = history.take(0, whole_lines=True)
        history.set_width(cols)
        rows, x, y = rewrap_around(
            start_of_first_line + rows, cols, x, y + len(start_of_first_line)
        )
    extra = len(rows) - lines
    if extra > 0:
        history.recent += [row.pack() for row in rows[:extra]]
        history.seal()
        rows = rows[extra:]
        y = max(0, y - extra)
    elif was_full:
        earlier = history.take(-extra)
        rows = earlier + rows
        y += len(earlier)
    return rows + [Row() for _ in range(lines - len(rows))], (x, y)


def crop(rows: list[Row], cursor: Point, cols: int, lines: int) -> tuple[list[Row], Point]:
    """Cut or pad the alternate screen, whose program draws it again."""
    x, y = cursor
    start = max(0, y + 1 - lines)
    rows = [row.slice(0, cols) for row in rows[start : start + lines]]
    return rows + [Row() for _ in range(lines - len(rows))], (min(x, cols - 1), y - start)
