"""A row of cells, the widths of characters, and rewrapping rows at another width."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache

from wcwidth import iter_graphemes, wcswidth, wcwidth

TAIL = "\0"  # Stands in the second cell of a wide character.
MAY_JOIN = "\1"  # Stands for a character that may belong to the cell before it.
ZWJ = "\u200d"
LONGEST_CLUSTER = 32

# Finds a character outside the common scripts and drawing symbols, all of which take one cell.
find_unusual = re.compile(
    "[^ -~\xa0-\u02ff\u0391-\u03a1\u03a3-\u0482\u2010-\u2027\u2030-\u205e\u2190-\u2319"
    "\u23b0-\u23e8\u2500-\u25fc\u2713-\u2727\u2729-\u274b\u276c-\u2771\u2800-\u28ff]"
).search

# These would reorder or break the row in the outer terminal, beyond the pane's border.
_DROPPED = re.compile("[\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_FLAG_HALF_OR_SKIN_TONE = re.compile("[\U0001f1e6-\U0001f1ff\U0001f3fb-\U0001f3ff]")
# A row that has left the screen: only its text if that says everything, or else all its fields.
Packed = str | tuple[str, list[int], list[int], bool, dict[int, str] | None]


class _Cells(dict[int, str]):
    """A `str.translate` table from a character to its cells, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        if len(self) > 20_000:
            self.clear()
        char = chr(code)
        width = wcwidth(char)
        if width < 0 or _DROPPED.match(char):
            cells = ""
        elif width == 0 or _FLAG_HALF_OR_SKIN_TONE.match(char):
            cells = MAY_JOIN
        else:
            cells = char + TAIL * (width - 1)
        self[code] = cells
        return cells


CELLS = _Cells()


@lru_cache(maxsize=1024)
def joins(cluster: str, char: str) -> bool:
    """Whether `char` goes into the cell that holds `cluster`."""
    if wcwidth(char) == 0:
        return True
    return cluster != " " and next(iter_graphemes(cluster + char)) != cluster


@lru_cache(maxsize=1024)
def is_wide(cluster: str) -> bool:
    return wcswidth(cluster) >= 2 or bool(_FLAG_HALF_OR_SKIN_TONE.search(cluster))


class Row:
    """
    `text` has one character a cell, and cells past its end are blank. A TAIL always follows the
    wide character that it belongs to. `pens[i]` styles the cells up to `ends[i]`; the last end is
    `len(text)`, and neighbouring pens differ. `marks` holds the rest of each cell that has more
    than one code point.
    """

    __slots__ = ("ends", "marks", "pens", "text", "wrapped")

    def __init__(self, text: str = "", pen: int = 0) -> None:
        self.text = text
        self.ends: list[int] = [len(text)] if text else []
        self.pens: list[int] = [pen] if text else []
        self.wrapped = False
        self.marks: dict[int, str] | None = None

    def pack(self) -> Packed:
        if self.wrapped or self.marks or any(self.pens):
            return self.text, self.ends, self.pens, self.wrapped, self.marks
        return self.text

    @classmethod
    def unpack(cls, packed: Packed) -> "Row":
        if isinstance(packed, str):
            return cls(packed)
        row = cls()
        row.text, row.ends, row.pens, row.wrapped, row.marks = packed
        return row

    def write(self, x: int, cells: str, pen: int) -> None:
        """Put `cells`, which must not be empty, at column `x`."""
        text = self.text
        ends = self.ends
        pens = self.pens
        length = len(text)
        end = x + len(cells)
        if x >= length:
            if x > length:
                text = text.ljust(x)
                if pens and not pens[-1]:
                    ends[-1] = x
                else:
                    ends.append(x)
                    pens.append(0)
            self.text = text + cells
            if pens and pens[-1] == pen:
                ends[-1] = end
            else:
                ends.append(end)
                pens.append(pen)
            return

        # To overwrite half of a wide character blanks its other half.
        if text[x] == TAIL:
            x -= 1
            cells = " " + cells
        if end < length and text[end] == TAIL:
            end += 1
            cells += " "
        self.text = text[:x] + cells + text[end:]
        if self.marks:
            self.marks = {at: m for at, m in self.marks.items() if not x <= at < end} or None

        first = bisect_right(ends, x)
        if pens[first] == pen and end <= ends[first]:
            return
        after = bisect_right(ends, end, first)
        if after < len(pens) and pens[after] == pen:
            end = ends[after]
            after += 1
        if pens[first] != pen:
            if x > (ends[first - 1] if first else 0):
                ends[first:after] = (x, end)
                pens[first:after] = (pens[first], pen)
                return
            if first and pens[first - 1] == pen:
                first -= 1
        ends[first:after] = (end,)
        pens[first:after] = (pen,)

    def cut(self, x: int, pen: int) -> None:
        """Blank the wide character, if there is one, that lies across the left edge of `x`."""
        if self.text[x : x + 1] == TAIL:
            self.write(x, " ", pen)

    def truncate(self, x: int) -> None:
        """Blank every cell from `x` on."""
        if x >= len(self.text):
            return
        self.cut(x, 0)
        self.text = self.text[:x]
        kept = bisect_left(self.ends, x) + 1 if x else 0
        del self.ends[kept:], self.pens[kept:]
        if kept:
            self.ends[-1] = x
        if self.marks:
            self.marks = {at: mark for at, mark in self.marks.items() if at < x} or None

    def slice(self, start: int, end: int) -> "Row":
        """A copy of some cells. Half of a wide character becomes a space."""
        part = Row()
        text = self.text[start:end]
        if not text:
            return part
        end = start + len(text)
        whole_end = end
        if text[0] == TAIL:
            text = " " + text[1:]
        if self.text[end : end + 1] == TAIL:
            text = text[:-1] + " "
            whole_end -= 1
        part.text = text
        first = bisect_right(self.ends, start)
        last = bisect_left(self.ends, end)
        part.ends = [at - start for at in self.ends[first:last]] + [len(text)]
        part.pens = self.pens[first : last + 1]
        if marks := self.marks:
            part.marks = {x - start: marks[x] for x in range(start, whole_end) if x in marks}
        return part

    def extend(self, other: "Row") -> None:
        if not other.text:
            return
        offset = len(self.text)
        if self.pens and self.pens[-1] == other.pens[0]:
            del self.ends[-1], self.pens[-1]
        self.text += other.text
        self.ends += [end + offset for end in other.ends]
        self.pens += other.pens
        if other.marks:
            self.marks = self.marks or {}
            self.marks.update((x + offset, mark) for x, mark in other.marks.items())

    def pad(self, length: int) -> None:
        if len(self.text) < length:
            self.write(len(self.text), " " * (length - len(self.text)), 0)

    def pen_at(self, x: int) -> int:
        return self.pens[bisect_right(self.ends, x)] if x < len(self.text) else 0

    def cluster(self, x: int) -> str:
        return self.text[x] + self.marks.get(x, "") if self.marks else self.text[x]

    def set_marks(self, x: int, marks: str) -> None:
        if self.marks is None:
            self.marks = {}
        self.marks[x] = marks

    def read(self, start: int = 0, end: int | None = None) -> str:
        """The text of the characters that start in these columns."""
        text = self.text[start:end]
        if marks := self.marks:
            text = "".join(char + marks.get(x, "") for x, char in enumerate(text, start))
        return text.replace(TAIL, "")


def row_starts(text: str, cols: int, at_least: int = 0) -> list[int]:
    """Where each row of a line starts. Trailing spaces past `at_least` get no row of their own."""
    length = max(len(text.rstrip(" ")), at_least)
    starts = [0]
    while (start := starts[-1] + cols) < length:
        starts.append(start - 1 if text[start : start + 1] == TAIL else start)
    return starts


def join_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """Yield each line as one long row. Only the last can still be `wrapped`."""
    line: Row | None = None
    for row in rows:
        if line is None and not row.wrapped:
            yield row
            continue
        line = line or Row()
        line.extend(row)
        line.wrapped = row.wrapped
        if not row.wrapped:
            yield line
            line = None
    if line:
        yield line


def split_line(line: Row, starts: list[int], cols: int) -> list[Row]:
    if len(starts) == 1 and len(line.text) <= cols:
        return [line]
    ends = [*starts[1:], starts[-1] + cols]
    rows = [line.slice(start, end) for start, end in zip(starts, ends, strict=True)]
    for row in rows:
        row.wrapped = True
    rows[-1].wrapped = line.wrapped
    return rows


def rewrap(rows: Iterable[Row], cols: int) -> list[Row]:
    return [
        row
        for line in join_rows(rows)
        for row in split_line(line, row_starts(line.text, cols), cols)
    ]


def rewrap_around(rows: list[Row], cols: int, x: int, y: int) -> tuple[list[Row], int, int]:
    """Rewrap, and also return the new column and row of the cell at `x`, `y`."""
    first = y
    last = y
    while first and rows[first - 1].wrapped:
        first -= 1
    while last < len(rows) - 1 and rows[last].wrapped:
        last += 1
    offset = sum(len(row.text) for row in rows[first:y]) + x
    line = next(join_rows(rows[first : last + 1]))
    starts = row_starts(line.text, cols, min(offset, len(line.text)))
    down = sum(start <= offset for start in starts) - 1
    x = offset - starts[down]
    if x >= cols:
        # Right after the line's last cell the cursor waits to wrap, as it did when drawing.
        x = cols if offset <= len(line.text) else cols - 1
    above = rewrap(rows[:first], cols)
    below = rewrap(rows[last + 1 :], cols)
    return above + split_line(line, starts, cols) + below, x, len(above) + down
