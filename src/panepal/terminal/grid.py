"""pyte's screen with its cell store replaced: moving the cursor, scrolling and erasing."""

import pyte
from pyte.modes import DECOM, LNM
from pyte.screens import Margins

from panepal.terminal.history import BLOCK_ROWS, History
from panepal.terminal.row import Row
from panepal.terminal.style import BACKGROUND


class Grid(pyte.Screen):
    """
    `rows` and `pen` stand in for pyte's `buffer` and `cursor.attrs`. As in pyte, a cursor at
    `x == columns` has filled the row and wraps at the next character. A count of 0 means 1.
    """

    def __init__(self, columns: int, lines: int, scrollback: int) -> None:
        self.history = History(columns, scrollback)
        self.rows: list[Row] = []
        self.pen = 0
        self.alternate = False
        self.all_dirty = True
        self.region = Margins(0, lines - 1)
        super().__init__(columns, lines)

    def reset(self) -> None:
        self.pen = 0
        self.region = Margins(0, self.lines - 1)
        self.rows = self.blank_rows(self.lines)
        super().reset()

    def blank_rows(self, count: int) -> list[Row]:
        pen = self.pen & BACKGROUND
        text = " " * self.columns if pen else ""
        return [Row(text, pen) for _ in range(count)]

    def set_margins(self, top: int | None = None, bottom: int | None = None) -> None:
        top = (top or 1) - 1
        bottom = min(bottom or self.lines, self.lines) - 1
        if top < bottom:
            self.region = Margins(top, bottom)
            self.cursor_position()

    def cursor_position(self, line: int | None = None, column: int | None = None) -> None:
        x = column or 1
        y = line or 1
        last = self.lines
        if DECOM in self.mode:
            y += self.region.top
            last = self.region.bottom + 1
        cursor = self.cursor
        cursor.x = (x if x < self.columns else self.columns) - 1
        cursor.y = (y if y < last else last) - 1

    def cursor_to_column(self, column: int | None = None) -> None:
        x = column or 1
        self.cursor.x = (x if x < self.columns else self.columns) - 1

    def cursor_to_line(self, line: int | None = None) -> None:
        self.cursor_position(line, self.cursor.x + 1)

    def cursor_up(self, count: int | None = None) -> None:
        cursor = self.cursor
        top = self.region.top
        cursor.y = max(cursor.y - (count or 1), top if cursor.y >= top else 0)
        self.cancel_wrap()

    def cursor_down(self, count: int | None = None) -> None:
        cursor = self.cursor
        bottom = self.region.bottom
        y = cursor.y + (count or 1)
        last = bottom if cursor.y <= bottom else self.lines - 1
        cursor.y = y if y < last else last
        if cursor.x == self.columns:
            cursor.x -= 1

    def cursor_forward(self, count: int | None = None) -> None:
        x = self.cursor.x + (count or 1)
        self.cursor.x = x if x < self.columns else self.columns - 1

    def cancel_wrap(self) -> None:
        if self.cursor.x == self.columns:
            self.cursor.x -= 1

    def tab(self, count: int = 1) -> None:
        x = self.cursor.x
        if x < self.columns:
            stops = [stop for stop in sorted(self.tabstops) if x < stop < self.columns]
            stops.append(self.columns - 1)
            self.cursor.x = stops[min(count or 1, len(stops)) - 1]

    def back_tab(self, count: int = 1) -> None:
        stops = [0, *(stop for stop in sorted(self.tabstops) if stop < self.cursor.x)]
        self.cursor.x = stops[-min(count or 1, len(stops))]

    def index(self) -> None:
        cursor = self.cursor
        if cursor.x == self.columns:
            cursor.x -= 1
        top, bottom = self.region
        if cursor.y != bottom:
            if cursor.y < self.lines - 1:
                cursor.y += 1
        elif top or self.alternate or self.pen & BACKGROUND:
            self.scroll_up()
        else:
            # Every line of a log takes this path, so it is inlined for speed.
            recent = self.history.recent
            recent.append(self.rows.pop(0).pack())
            self.rows.insert(bottom, Row())
            self.all_dirty = True
            if len(recent) >= 2 * BLOCK_ROWS:
                self.history.seal()

    def linefeed(self) -> None:
        self.index()
        if LNM in self.mode:
            self.cursor.x = 0

    def next_line(self) -> None:
        self.cursor.x = 0
        self.index()

    def reverse_index(self) -> None:
        if self.cursor.y == self.region.top:
            self.scroll_down()
            self.cancel_wrap()
        else:
            self.cursor_up()

    def scroll_up(self, count: int = 1) -> None:
        gone = self._pull_rows(self.region.top, count)
        if not self.region.top and not self.alternate:
            self.history.recent += [row.pack() for row in gone]
            if len(self.history.recent) >= 2 * BLOCK_ROWS:
                self.history.seal()

    def scroll_down(self, count: int = 1) -> None:
        self._push_rows(self.region.top, count)

    def insert_lines(self, count: int | None = None) -> None:
        self.cancel_wrap()
        if self.region.top <= self.cursor.y <= self.region.bottom:
            self._push_rows(self.cursor.y, count)
            self.cursor.x = 0

    def delete_lines(self, count: int | None = None) -> None:
        self.cancel_wrap()
        if self.region.top <= self.cursor.y <= self.region.bottom:
            self._pull_rows(self.cursor.y, count)
            self._end_line_above(self.cursor.y)
            self.cursor.x = 0

    def _pull_rows(self, top: int, count: int | None) -> list[Row]:
        rows = self.rows
        end = self.region.bottom + 1
        count = min(count or 1, end - top)
        gone = rows[top : top + count]
        rows[end:end] = self.blank_rows(count)
        del rows[top : top + count]
        self.dirty.update(range(top, end))
        return gone

    def _push_rows(self, top: int, count: int | None) -> None:
        rows = self.rows
        end = self.region.bottom + 1
        count = min(count or 1, end - top)
        del rows[end - count : end]
        rows[top:top] = self.blank_rows(count)
        rows[end - 1].wrapped = False
        self._end_line_above(top)
        self.dirty.update(range(top, end))

    def _end_line_above(self, y: int) -> None:
        if y:
            self.rows[y - 1].wrapped = False
        elif not self.alternate:
            self.history.end_last_line()

    def insert_characters(self, count: int | None = None) -> None:
        self.cancel_wrap()
        self.open_gap(min(count or 1, self.columns - self.cursor.x), self.pen & BACKGROUND)

    def open_gap(self, count: int, pen: int) -> None:
        x = self.cursor.x
        row = self.rows[self.cursor.y]
        row.cut(x, pen)
        row.cut(self.columns - count, pen)
        moved = row.slice(x, self.columns - count)
        row.truncate(x)
        row.write(x, " " * count, pen)
        row.extend(moved)
        self.dirty.add(self.cursor.y)

    def delete_characters(self, count: int | None = None) -> None:
        self.cancel_wrap()
        x = self.cursor.x
        row = self.rows[self.cursor.y]
        count = min(count or 1, self.columns - x)
        row.cut(x, self.pen & BACKGROUND)
        row.cut(x + count, self.pen & BACKGROUND)
        moved = row.slice(x + count, self.columns)
        row.truncate(x)
        row.extend(moved)
        if self.pen & BACKGROUND or row.wrapped:
            row.write(self.columns - count, " " * count, self.pen & BACKGROUND)
        self.dirty.add(self.cursor.y)

    def erase_characters(self, count: int | None = None) -> None:
        self.cancel_wrap()
        self._erase(self.cursor.x, min(self.cursor.x + (count or 1), self.columns))

    def erase_in_line(self, how: int = 0, private: bool = False) -> None:
        x = self.cursor.x
        if how == 1:
            self._erase(0, min(x + 1, self.columns))
        elif how == 2 or (how == 0 and x < self.columns):
            self._erase(0 if how else x, self.columns)

    def _erase(self, start: int, end: int) -> None:
        y = self.cursor.y
        row = self.rows[y]
        pen = self.pen & BACKGROUND
        if end == self.columns:
            row.wrapped = False
            if not start:
                self._end_line_above(y)
        if pen or row.wrapped or end < len(row.text):
            row.write(start, " " * (end - start), pen)
        else:
            row.truncate(start)
        self.dirty.add(y)

    def erase_in_display(self, how: int = 0, *args: object, **kwargs: object) -> None:
        y = self.cursor.y
        if how <= 2:
            start, end = ((y + 1, self.lines), (0, y), (0, self.lines))[how]
            self.rows[start:end] = self.blank_rows(end - start)
            self.dirty.update(range(start, end))
            self.erase_in_line(how)
            if start == 0 < end:
                self._end_line_above(0)
        elif how == 3 and not self.alternate:
            self.history.clear()

    def alignment_display(self) -> None:
        self.rows = [Row("E" * self.columns) for _ in range(self.lines)]
        self.region = Margins(0, self.lines - 1)
        self.cursor_position()
        self.all_dirty = True
