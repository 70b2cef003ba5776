"""Breaks wrapped rows again at another width."""

from collections.abc import Iterable, Iterator

from panepal.terminal.row import Row
from panepal.terminal.widths import TAIL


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
    first = last = y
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
