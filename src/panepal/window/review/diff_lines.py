"""The scrolling text of a diff and its list of files. Only visible rows are ever drawn."""

from collections.abc import Callable, Mapping, Sequence

from rich.cells import cell_len
from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from panepal.git.diffs import DiffLine, FileDiff
from panepal.names import HUMAN
from panepal.tasks.model import Comment
from panepal.window.review.comments import by_row
from panepal.window.review.document import Document, Row
from panepal.window.review.drawing import COMMENT_BAR, Pen, RowDrawer, file_facts, file_name

_WHEEL_LINES = 3
_MOST_ROWS_KEPT = 1000

_Position = tuple[int, int]
"""A row, and one of the lines that it takes on the screen."""


class DiffLines(Widget):
    ALLOW_SELECT = False

    class Moved(Message):
        pass

    class Chosen(Message):
        """The user has clicked on a line's number or its comment, or twice on the line."""

    def __init__(self, pen: Pen) -> None:
        super().__init__()
        self.document = Document()
        self.cursor = 0
        self.on_old_side = False
        self._pen = pen
        self._footer = ""
        self._comments: Sequence[Comment] = ()
        self._comments_by_row: Mapping[int, Sequence[Comment]] = {}
        self._top: _Position = (0, 0)
        self._drawn: dict[tuple[int, bool | None], list[Strip]] = {}
        self._on_screen: list[_Position] | None = None
        self._drawn_width = 0

    @property
    def row(self) -> Row:
        return self.document.rows[self.cursor]

    @property
    def line(self) -> DiffLine | None:
        return self.row.line(prefer_old=self.on_old_side)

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
            self.on_old_side = self.line is not None and self.line.sign == "-"
            self.cursor = document.find_again(
                self.document, self.cursor, prefer_old=self.on_old_side
            )
        self.document = document
        self._comments = comments
        self._pen = pen
        self._comments_by_row = by_row(document, comments)
        self._footer = footer
        self._drawn.clear()
        self._set_top(self._moved((self.cursor, 0), into_row - above), may_pass_end=True)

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

    def go_to_comment(self, comment: Comment) -> None:
        self.on_old_side = comment.is_on_removed_line
        rows = self._comments_by_row.items()
        self.go_to(next((index for index, here in rows if comment in here), self.cursor))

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

    def on_resize(self) -> None:
        self._set_top(self._moved((self._top[0], 0), self._top[1]), may_pass_end=True)
        self.go_to(self.cursor)

    def on_mouse_scroll_down(self) -> None:
        self._slide(_WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self._slide(-_WHEEL_LINES)

    def on_click(self, event: events.Click) -> None:
        if event.x >= self._text_width:
            self.go_to(event.y * len(self.document.rows) // max(self._height - 1, 1), at_top=True)
        elif event.y < len(self._positions):
            self.cursor, within = self._positions[event.y]
            text = self._strips(self.cursor)[within].text
            half = (self._text_width + 1) // 2
            is_pair = self.row.kind == "pair"
            is_comment = text.lstrip().startswith(COMMENT_BAR.lstrip())
            self.on_old_side = is_pair and event.x < half
            if is_comment and not self.comments_here:
                self.on_old_side = not self.on_old_side
            self._set_top(self._top, may_pass_end=True)
            is_on_number = self.line and (event.x % half if is_pair else event.x) < 6
            if is_comment or is_on_number or (event.chain == 2 and self.line):
                self.post_message(self.Chosen())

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
        cursor = self.on_old_side if index == self.cursor and self.document.files else None
        if (key := (index, cursor)) not in self._drawn:
            drawer = RowDrawer(self._pen, self.document, width, self._footer)
            comments = self._comments_by_row.get(index, ())
            self._drawn[key] = drawer.draw(self.document.rows[index], comments, cursor)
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
        self.post_message(self.Moved())


class FileList(Widget):
    ALLOW_SELECT = False

    def __init__(self, pen: Pen, choose: Callable[[int], None]) -> None:
        super().__init__()
        self._pen = pen
        self._choose = choose
        self._files: Sequence[FileDiff] = ()
        self._current = 0
        self._first = 0
        self._rows = 0

    def show(self, files: Sequence[FileDiff], current: int, pen: Pen, most_rows: int) -> None:
        rows = min(len(files), most_rows)
        current = min(current, len(files) - 1)
        is_same = files is self._files and pen is self._pen
        if not is_same or (current, rows) != (self._current, self._rows):
            self._files = files
            self._current = current
            self._pen = pen
            self._rows = rows
            self.styles.height = rows
            self._start_at(current - rows // 2)

    def render_line(self, y: int) -> Strip:
        pen = self._pen
        index = self._first + y
        width = self.size.width
        if index >= len(self._files):
            return pen.strip([], "surface", width)
        file = self._files[index]
        is_current = index == self._current
        hidden = {0: self._first, self._rows - 1: len(self._files) - index - 1}.get(y)
        more = f"{'↓' if y == self._rows - 1 else '↑'} {hidden:,} more " if hidden else ""
        facts = pen.strip([*file_facts(file), (" ", "muted")], "surface")
        name = file_name(file)
        room = max(width - facts.cell_length - len(more) - 3, 2)
        if cell_len(name) > room:
            name = name[-room:]
            while cell_len(name) >= room:
                name = name[1:]
            name = f"…{name}"
        colour = "primary" if is_current else "foreground"
        start = pen.strip([("▸ " if is_current else "  ", colour), (f"{name} ", colour)], "surface")
        line = (start + facts).adjust_cell_length(width - len(more), pen.style(colour, "surface"))
        return line + pen.strip([(more, "muted")], "surface")

    def on_click(self, event: events.Click) -> None:
        if (index := self._first + event.y) < len(self._files):
            self._choose(index)

    def on_mouse_scroll_down(self) -> None:
        self._start_at(self._first + 1)

    def on_mouse_scroll_up(self) -> None:
        self._start_at(self._first - 1)

    def _start_at(self, first: int) -> None:
        self._first = max(min(first, len(self._files) - self._rows), 0)
        self.refresh()
