"""The scrollback: old rows sealed into compact blocks, which are rewrapped only when read."""

import marshal
import zlib
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter

from panepal.terminal.rewrap import rewrap, row_starts
from panepal.terminal.row import Packed, Row
from panepal.terminal.widths import TAIL

BLOCK_ROWS = 256
_BYTES_A_ROW_WORTH_COMPRESSING = 600
_BLOCKS_KEPT_OPEN = 2


class _Block:
    """Rows as they were at `cols` columns. `start` and `height` are for the present width."""

    __slots__ = ("cols", "compressed", "data", "height", "lengths", "start")

    def __init__(self, rows: list[Packed], cols: int, start: int) -> None:
        self.cols = cols
        self.start = start
        self.height = len(rows)
        self.data = marshal.dumps(rows)
        self.compressed = len(self.data) > _BYTES_A_ROW_WORTH_COMPRESSING * len(rows)
        if self.compressed:
            self.data = zlib.compress(self.data, 1)
        self.lengths: array[int] | None = None

    def rows(self, cols: int) -> list[Row]:
        rows = [Row.unpack(packed) for packed in self._load()]
        return rows if cols == self.cols else rewrap(rows, cols)

    def height_at(self, cols: int) -> int:
        if cols == self.cols:
            return len(self._load())
        if self.lengths is None:
            lines = list(self._line_texts())
            # Wide characters can break a row early, so lengths alone would not give the height.
            if any(TAIL in line for line in lines):
                return sum(len(row_starts(line, cols)) if line[cols:] else 1 for line in lines)
            self.lengths = array("I", [len(line.rstrip(" ")) or 1 for line in lines])
        return -sum([-length // cols for length in self.lengths])

    def _line_texts(self) -> Iterator[str]:
        line, wrapped = "", False
        for packed in self._load():
            wrapped = _is_wrapped(packed)
            line += packed if isinstance(packed, str) else packed[0]
            if not wrapped:
                yield line
                line = ""
        if wrapped:
            yield line

    def _load(self) -> list[Packed]:
        rows: list[Packed] = marshal.loads(
            zlib.decompress(self.data) if self.compressed else self.data
        )
        return rows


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

    def row(self, line: int) -> Row:
        if line >= self._recent_start:
            return Row.unpack(self.recent[line - self._recent_start])
        block = self._blocks[bisect_right(self._blocks, line, key=attrgetter("start")) - 1]
        if block not in self._open:
            if len(self._open) >= _BLOCKS_KEPT_OPEN:
                del self._open[next(iter(self._open))]
            self._open[block] = block.rows(self._cols)
        return self._open[block][line - block.start]

    def seal(self, *, everything: bool = False) -> None:
        """Move recent rows into blocks, and forget the blocks that are past the limit."""
        recent, done = self.recent, 0
        while len(recent) - done >= (1 if everything else 2 * BLOCK_ROWS):
            # A block ends with a line unless the line is longer than a block.
            end, longest = (min(len(recent), done + n * BLOCK_ROWS) for n in (1, 2))
            while end < longest and _is_wrapped(recent[end - 1]):
                end += 1
            self._blocks.append(_Block(recent[done:end], self._cols, self._recent_start + done))
            done = end
        del recent[:done]
        self._recent_start += done
        first = self.first
        while self._blocks and self._blocks[0].start + self._blocks[0].height <= first:
            self._open.pop(self._blocks.pop(0), None)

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
            block.start, block.height = self._recent_start, block.height_at(cols)
            self._recent_start += block.height

    def clear(self) -> None:
        self._recent_start = self.end
        self.recent.clear()
        self._blocks.clear()
        self._open.clear()
