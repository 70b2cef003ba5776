"""The scrolling text of a diff. Only visible rows are drawn, and only those near them are lexed."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from panepal.git.diffs import DiffLine
from panepal.names import HUMAN
from panepal.tasks.model import Comment
from panepal.window.commands import ReviewCommand as Command
from panepal.window.review.comments import by_row, rows_of
from panepal.window.review.document import Document
from panepal.window.review.drawing import COMMENT_BAR, SEEN_BOXES, Marks, Pen, RowDrawer
from panepal.window.review.sections import Colours, Row

_WHEEL_LINES = 3
_MOST_ROWS_KEPT = 1000

_Position = tuple[int, int]
"""A row, and one of the lines that it takes on the screen."""


class Place(NamedTuple):
    document: Document
    cursor: int
    top: _Position


class DiffLines(Widget):
    ALLOW_SELECT = False

    class Moved(Message):
        pass

    @dataclass
    class Clicked(Message):
        """The cursor is on the row that the command is for."""

        command: Command

    def __init__(self, pen: Pen) -> None:
        super().__init__()
        self.document = Document()
        self.cursor = 0
        self.on_old_side = False
        self.anchor_row: int | None = None
        """Where the selection has begun. It ends at the cursor."""
        self._pen = pen
        self._footer = ""
        self._comments: Sequence[Comment] = ()
        self._comments_by_row: Mapping[int, Sequence[Comment]] = {}
        self._top: _Position = (0, 0)
        self._rows_in_comments: set[int] = set()
        self._searched = ""
        self._pressed_on: int | None = None
        self._has_dragged = False
        self._is_colouring = False
        self._has_moved = asyncio.Event()
        self._drawn: dict[tuple[int, Marks], list[Strip]] = {}
        self._on_screen: list[_Position] | None = None
        self._drawn_width = 0

    @property
    def row(self) -> Row:
        return self.document.rows[self.cursor]

    @property
    def line(self) -> DiffLine | None:
        return self.row.line(prefer_old=self.on_old_side)

    @property
    def place(self) -> Place:
        return Place(self.document, self.cursor, self._top)

    @property
    def selected_lines(self) -> list[DiffLine]:
        """Without a selection, the cursor's line. Removed lines count only if all are removed."""
        rows = (self.document.rows[index] for index in self._selection or [self.cursor])
        lines = [line for row in rows if (line := row.line(prefer_old=self.on_old_side))]
        removed = [line for line in lines if line.sign == "-"]
        if self.on_old_side and self.row.kind == "pair" and removed:
            return removed
        return [line for line in lines if line.sign != "-"] or removed

    @property
    def selected_file(self) -> int:
        return self.document.rows[self.cursor if self.anchor_row is None else self.anchor_row].file

    @property
    def is_coloured(self) -> bool:
        shown = range(self._top[0], self._positions[-1][0] + 1)
        return not (self._is_colouring or self._uncoloured(shown))

    @property
    def comments_here(self) -> Sequence[Comment]:
        comments = [one for one in self._comments_by_row.get(self.cursor, ()) if one.by == HUMAN]
        line = self.line
        return [one for one in comments if not line or one.is_on_removed_line == (line.sign == "-")]

    def show(self, document: Document, comments: Sequence[Comment], pen: Pen, footer: str) -> None:
        """The line with the cursor stays where it is on the screen."""
        is_same = document is self.document and pen is self._pen
        if is_same and (comments, footer) == (self._comments, self._footer):
            return
        top = self._positions[0]
        above = next((y for y, at in enumerate(self._positions) if at[0] == self.cursor), 0)
        into_row = top[1] if top[0] == self.cursor else 0
        if document is not self.document:
            old = self.on_old_side = self.line is not None and self.line.sign == "-"
            self.cursor = document.find_again(self.document, self.cursor, prefer_old=old)
            if self.anchor_row is not None:
                found = document.find_again(self.document, self.anchor_row, prefer_old=old)
                is_kept = document.rows[found].file == document.rows[self.cursor].file
                self.anchor_row = found if is_kept else None
            self._pressed_on = None
        # A note that comes while the top is shown must not lie above the screen.
        has_new_note = top == (0, 0) and document.starts[0] > self.document.starts[0]
        self.document = document
        self._comments = comments
        self._pen = pen
        self._comments_by_row = by_row(document, comments)
        ranges = (rows_of(document, one) for one in comments if one.end_line)
        self._rows_in_comments = {index for rows in ranges for index in rows}
        self._footer = footer
        self._drawn.clear()
        if has_new_note:
            self._set_top((0, 0))
            self.go_to(self.cursor)
        else:
            self._set_top(self._moved((self.cursor, 0), into_row - above), may_pass_end=True)

    def return_to(self, place: Place) -> None:
        """The next `show` finds that line again."""
        self.document, self.cursor, self._top = place
        self.anchor_row = None
        self._on_screen = None
        self._drawn.clear()

    def mark_matches(self, text: str) -> None:
        self._searched = text
        self._drawn.clear()
        self._set_top(self._top, may_pass_end=True)

    def select_from(self, row: int | None) -> None:
        self.anchor_row = row
        self._set_top(self._top, may_pass_end=True)

    def step(self, rows: int) -> None:
        """A row that is taller than the screen is scrolled through before the cursor leaves it."""
        edge = self._positions[-1 if rows > 0 else 0]
        beyond = self._moved(edge, rows)
        if edge[0] == self.cursor == beyond[0] and beyond != edge:
            self._set_top(self._moved(self._top, rows))
        else:
            self.go_to(self.cursor + rows)

    def go_to(self, index: int, *, at_top: bool = False) -> None:
        index = max(min(index, len(self.document.rows) - 1), 0)
        self.cursor = index
        last = index, len(self._strips(index)) - 1
        if at_top or (index, 0) < self._top:
            self._set_top((index, 0))
        elif last > self._positions[-1]:
            self._set_top(min((index, 0), self._moved(last, 1 - self._height)))
        else:
            self._set_top(self._top, may_pass_end=True)

    def go_to_line(self, index: int, *, is_removed: bool) -> None:
        """One that is out of sight comes to the middle, so that what follows it shows too."""
        self.on_old_side = is_removed
        if not self._top[0] <= index < self._positions[-1][0]:
            self._set_top(self._moved((index, 0), -(self._height // 2)))
        self.go_to(index)

    def go_to_next(self, kind: str, step: int) -> None:
        rows = self.document.rows
        indexes = range(self.cursor + step, len(rows) if step > 0 else -1, step)
        if (found := next((at for at in indexes if rows[at].kind == kind), None)) is not None:
            self.go_to(found, at_top=True)

    def choose_side(self, *, old: bool) -> None:
        self.on_old_side = old
        self.go_to(self.cursor)

    def turn_page(self, step: int) -> None:
        before = self._top
        self._slide(step * max(self._height - 1, 1))
        if self._top == before:
            self.go_to(0 if step < 0 else len(self.document.rows))

    def render_line(self, y: int) -> Strip:
        positions = self._positions
        pen = self._pen
        if y < len(positions):
            strip = self._strips(positions[y][0])[positions[y][1]]
        else:
            strip = pen.strip([], "background", self._text_width)
        count = len(self.document.rows)
        height = self._height
        first = positions[0][0] * height // count
        last = positions[-1][0] * height // count
        is_all = positions[0] == (0, 0) and positions[-1][0] == count - 1
        thumb = "▐" if first <= y <= last and not is_all else " "
        edge = pen.segments([(thumb, "border")], "background")
        return Strip([*strip, *edge], strip.cell_length + 1)

    def on_mount(self) -> None:
        self.run_worker(self._keep_coloured())

    def on_resize(self) -> None:
        self._set_top(self._moved((self._top[0], 0), self._top[1]), may_pass_end=True)
        self.go_to(self.cursor)

    def on_mouse_scroll_down(self) -> None:
        self._slide(_WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self._slide(-_WHEEL_LINES)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._has_dragged = False
        self._pressed_on = None
        if event.x < self._text_width and event.y < len(self._positions):
            self._pressed_on = self._positions[event.y][0]

    def on_mouse_move(self, event: events.MouseMove) -> None:
        """Dragging over lines selects them."""
        start = self._pressed_on
        if start is None or not event.button or not self.document.rows[start].line():
            return
        index = self._positions[min(event.y, len(self._positions) - 1)][0]
        if index != start or self._has_dragged:
            self._has_dragged = True
            self.on_old_side = self.document.rows[start].kind == "pair" and event.x < self._half
            self.anchor_row = start
            self.go_to(index)

    def on_mouse_up(self) -> None:
        self._pressed_on = None
        if self._has_dragged:
            self.post_message(self.Clicked(Command.COMMENT))

    def on_click(self, event: events.Click) -> None:
        if self._has_dragged:
            return
        if event.x >= self._text_width:
            self.go_to(event.y * len(self.document.rows) // max(self._height - 1, 1), at_top=True)
        elif event.y < len(self._positions):
            self.cursor, within = self._positions[event.y]
            if command := self._command_at(event, within):
                self.post_message(self.Clicked(command))
            self._set_top(self._top, may_pass_end=True)

    def _command_at(self, event: events.Click, within: int) -> Command | None:
        """It also chooses the side."""
        row = self.row
        is_pair = row.kind == "pair"
        self.on_old_side = is_pair and event.x < self._half
        text = self._strips(self.cursor)[within].text
        if text.lstrip().startswith(COMMENT_BAR.lstrip()) and within:
            if not self.comments_here:
                self.on_old_side = not self.on_old_side
            return Command.COMMENT
        if self.line:
            is_on_number = (event.x % self._half if is_pair else event.x) < 6
            return Command.COMMENT if is_on_number or event.chain == 2 else None
        if row.kind == "file":
            is_on_box = not within and event.x >= self._text_width - len(SEEN_BOXES[True])
            has_box = self.document.seen is not None
            return Command.TOGGLE_SEEN if is_on_box and has_box else Command.TOGGLE_FOLD
        return Command.OPEN if row.kind in ("note", "hunk") else None

    async def _keep_coloured(self) -> None:
        """What is shown comes first, and then a screen to either side of it."""
        while await self._has_moved.wait():
            self._has_moved.clear()
            first = self._top[0]
            shown = range(first, first + self._height)
            near = range(max(first - self._height, 0), shown.stop + self._height)
            for rows in (shown, near):
                if not self._has_moved.is_set() and (lines := self._uncoloured(rows)):
                    self._is_colouring = True
                    await asyncio.to_thread(_colour, lines)
                    self._is_colouring = False
                    self._drawn.clear()
                    if rows is shown or self._has_moved.is_set():
                        self.refresh()

    def _uncoloured(self, indexes: range) -> list[tuple[Colours, DiffLine]]:
        found = []
        for row in self.document.rows[indexes.start : indexes.stop]:
            if row.line():
                colours = self.document.sections[row.file].colours
                lines = filter(None, (row.old, row.new))
                found += [(colours, line) for line in lines if line not in colours.known]
        return found

    @property
    def _selection(self) -> range:
        """It stays within the file in which it has begun."""
        if (anchor := self.anchor_row) is None:
            return range(0)
        file = self.document.rows[anchor].file
        starts = self.document.starts
        if not 0 <= file < len(self.document.files):
            return range(0)
        end = max(min(self.cursor, starts[file + 1] - 1), starts[file])
        return range(min(anchor, end), max(anchor, end) + 1)

    @property
    def _half(self) -> int:
        return (self._text_width + 1) // 2

    @property
    def _height(self) -> int:
        return max(self.size.height, 1)

    @property
    def _text_width(self) -> int:
        return max(self.size.width - 1, 20)

    @property
    def _positions(self) -> list[_Position]:
        """What each line of the screen shows."""
        if self._on_screen is None or self._drawn_width != self._text_width:
            index, first = self._top
            first = min(first, len(self._strips(index)) - 1)
            found = list[_Position]()
            height = self._height
            while len(found) < height and index < len(self.document.rows):
                found += [(index, at) for at in range(first, len(self._strips(index)))]
                index += 1
                first = 0
            self._on_screen = found[:height]
        return self._on_screen

    def _strips(self, index: int) -> list[Strip]:
        width = self._text_width
        if self._drawn_width != width or len(self._drawn) > _MOST_ROWS_KEPT:
            self._drawn = {}
            self._drawn_width = width
            self._on_screen = None
        cursor = self.on_old_side if index == self.cursor and self.document.starts[-1] else None
        marks = Marks(cursor, index in self._selection, index in self._rows_in_comments)
        if (key := (index, marks)) not in self._drawn:
            drawer = RowDrawer(self._pen, self.document, width, self._footer, self._searched)
            comments = self._comments_by_row.get(index, ())
            self._drawn[key] = drawer.draw(self.document.rows[index], comments, marks)
        return self._drawn[key]

    def _moved(self, start: _Position, lines: int) -> _Position:
        index = start[0]
        within = start[1] + lines
        while within < 0 and index > 0:
            index -= 1
            within += len(self._strips(index))
        while within >= (height := len(self._strips(index))):
            if index == len(self.document.rows) - 1:
                return index, height - 1
            index += 1
            within -= height
        return index, max(within, 0)

    def _slide(self, lines: int) -> None:
        """The cursor moves too, so that a key never acts on a line that is out of sight."""
        self._set_top(self._moved(self._top, lines))
        self.cursor = max(min(self.cursor, self._positions[-1][0]), self._top[0])

    def _set_top(self, top: _Position, *, may_pass_end: bool = False) -> None:
        """A change that fits on the screen is always shown whole."""
        last = len(self.document.rows) - 1
        if top[0] + self._height > last:
            at_end = self._moved((last, len(self._strips(last)) - 1), 1 - self._height)
            if at_end == (0, 0) or not may_pass_end:
                top = min(top, at_end)
        self._top = top
        self._on_screen = None
        self.refresh()
        self._has_moved.set()
        self.post_message(self.Moved())


def _colour(lines: Iterable[tuple[Colours, DiffLine]]) -> None:
    for colours, line in lines:
        colours.find(line)
