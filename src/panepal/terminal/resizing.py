"""Fits a screen's rows to a new size."""

from panepal.terminal.history import History
from panepal.terminal.rewrap import rewrap_around
from panepal.terminal.row import Row

Point = tuple[int, int]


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
        y = y + len(earlier)
    return rows + [Row() for _ in range(lines - len(rows))], (x, y)


def crop(rows: list[Row], cursor: Point, cols: int, lines: int) -> tuple[list[Row], Point]:
    """Cut or pad the alternate screen, whose program draws it again."""
    x, y = cursor
    start = max(0, y + 1 - lines)
    rows = [row.slice(0, cols) for row in rows[start : start + lines]]
    return rows + [Row() for _ in range(lines - len(rows))], (min(x, cols - 1), y - start)
