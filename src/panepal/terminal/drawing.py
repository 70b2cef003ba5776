"""Puts text on the grid: wrapping, wide characters and clusters, a run at a time."""

from pyte.charsets import LAT1_MAP, VT100_MAP
from pyte.modes import DECAWM, IRM

from panepal.terminal.grid import Grid
from panepal.terminal.row import (
    CELLS,
    LONGEST_CLUSTER,
    MAY_JOIN,
    TAIL,
    ZWJ,
    Row,
    find_unusual,
    is_wide,
    joins,
)

# pyte's table is the Linux console's, which also redraws digits and signs. xterm does not.
_LINE_DRAWING = LAT1_MAP[:0x60] + VT100_MAP[0x60:0x7F].replace("░", "␤")
_CHARSETS = {"0": _LINE_DRAWING, "A": LAT1_MAP.replace("#", "£")}


class DrawingGrid(Grid):
    def reset(self) -> None:
        super().reset()
        self.g1_charset = LAT1_MAP
        self.note_drawing_modes()

    def note_drawing_modes(self) -> None:
        """Call this after any change of character set, insert mode or autowrap."""
        self.translation = self.g1_charset if self.charset else self.g0_charset
        self.ordinary = (
            self.translation is LAT1_MAP and IRM not in self.mode and DECAWM in self.mode
        )

    def define_charset(self, code: str, mode: str) -> None:
        if mode == "(":
            self.g0_charset = _CHARSETS.get(code, LAT1_MAP)
        else:
            self.g1_charset = _CHARSETS.get(code, LAT1_MAP)
        self.note_drawing_modes()

    def shift_in(self) -> None:
        super().shift_in()
        self.note_drawing_modes()

    def shift_out(self) -> None:
        super().shift_out()
        self.note_drawing_modes()

    def draw(self, data: str) -> None:
        """Draw text that is not empty and holds no control character."""
        cursor = self.cursor
        x = cursor.x
        y = cursor.y
        row = self.rows[y]
        end = x + len(data)
        if (
            end <= self.columns
            and self.ordinary
            and (data.isascii() or not (row.marks or find_unusual(data)))
        ):
            row.write(x, data, self.pen)
            cursor.x = end
            self.dirty.add(y)
            return
        if self.translation is not LAT1_MAP:
            data = data.translate(self.translation)
        if data.isascii() or not (row.marks or find_unusual(data)):
            self._put(data)
        elif row.marks or MAY_JOIN in (cells := data.translate(CELLS)):
            self._draw_clusters(data)
        else:
            self._put(cells)

    def draw_lines(self, lines: list[str]) -> None:
        """Draw lines of printable ASCII, each followed by CR LF, from the first column."""
        last = self.lines - 1
        scrolls_plainly = (
            self.ordinary and not self.pen and not self.alternate and self.region == (0, last)
        )
        for done, line in enumerate(lines):
            if scrolls_plainly and self.cursor.y == last and not self.rows[last].text:
                if max(map(len, lines[done:])) <= self.columns:
                    self._scroll_in(lines[done:])
                    return
                scrolls_plainly = False
            if line:
                self.draw(line)
            self.next_line()

    def _scroll_in(self, lines: list[str]) -> None:
        """Add lines in place of the empty last row. Those that scroll off never become rows."""
        rows = self.rows
        history = self.history
        above = self.lines - 1
        gone = min(len(lines), above)
        unseen = len(lines) - gone
        history.recent += [row.pack() for row in rows[:gone]]
        history.recent += lines[:unseen]
        self.rows = [*rows[gone:above], *map(Row, lines[unseen:]), Row()]
        history.seal()
        self.all_dirty = True

    def repeat(self, count: int = 1) -> None:
        x = self._previous_cell()
        if x is not None:
            cells = self.rows[self.cursor.y].text[x : x + 2]
            character = cells if cells.endswith(TAIL) else cells[0]
            self._put(character * min(count or 1, self.columns))

    def _put(self, cells: str) -> None:
        cursor = self.cursor
        columns = self.columns
        wraps = DECAWM in self.mode
        start = 0
        while start < len(cells):
            end = start + columns - cursor.x
            if cells[end : end + 1] == TAIL:
                end -= 1
            if end > start:
                part = cells[start:end]
                if IRM in self.mode:
                    self.open_gap(len(part), self.pen)
                self.rows[cursor.y].write(cursor.x, part, self.pen)
                self.dirty.add(cursor.y)
                cursor.x += len(part)
                start = end
            elif wraps:
                self._wrap()
            else:
                self._overwrite_last_cell(cells[start:])
                return

    def _wrap(self) -> None:
        row = self.rows[self.cursor.y]
        # A wide character that does not fit leaves the last cell empty.
        row.truncate(self.cursor.x)
        row.pad(self.cursor.x)
        row.wrapped = True
        self.dirty.add(self.cursor.y)
        self.next_line()

    def _overwrite_last_cell(self, cells: str) -> None:
        """Without autowrap, narrow characters pile up in the last cell; wide ones are dropped."""
        end = len(cells)
        while end and cells[end - 1] == TAIL:
            end -= 2
        if end:
            self.rows[self.cursor.y].write(self.columns - 1, cells[end - 1], self.pen)
            self.dirty.add(self.cursor.y)
        self.cursor.x = self.columns if end == len(cells) else self.columns - 1

    def _draw_clusters(self, text: str) -> None:
        waiting = ""
        after_joiner = True  # Unknown at first, so look at the screen.
        for char in text:
            cells = CELLS[ord(char)]
            if not cells:
                continue
            if cells == MAY_JOIN or (after_joiner and char > "\x7f"):
                self._put(waiting)
                waiting = ""
                if not self._join(char, always=cells == MAY_JOIN):
                    if cells == MAY_JOIN:
                        cells = char + TAIL if is_wide(char) else ""
                    waiting = cells
            else:
                waiting += cells
            after_joiner = char == ZWJ
        self._put(waiting)

    def _previous_cell(self) -> int | None:
        x = self.cursor.x - 1
        text = self.rows[self.cursor.y].text
        if not 0 <= x < len(text):
            return None
        return x - 1 if text[x] == TAIL else x

    def _join(self, char: str, *, always: bool) -> bool:
        """Add `char` to the cell before the cursor, if it belongs there."""
        x = self._previous_cell()
        if x is None:
            return False
        row = self.rows[self.cursor.y]
        cluster = row.cluster(x)
        if not (always or cluster.endswith(ZWJ)) or not joins(cluster, char):
            return False
        if len(cluster) >= LONGEST_CLUSTER:
            return True
        cluster += char
        fits = x + 1 < self.columns or DECAWM in self.mode
        if row.text[x + 1 : x + 2] != TAIL and fits and is_wide(cluster):
            self.cursor.x = x
            if IRM in self.mode:
                self.delete_characters()
            pen = self.pen
            self.pen = row.pen_at(x)
            self._put(cluster[0] + TAIL)
            self.pen = pen
            row = self.rows[self.cursor.y]
            x = self.cursor.x - 2
        row.set_marks(x, cluster[1:])
        self.dirty.add(self.cursor.y)
        return True
