"""The changed files, above the diff. The one with the cursor is marked and kept in sight."""

from collections.abc import Callable, Sequence

from rich.cells import cell_len
from textual import events
from textual.strip import Strip
from textual.widget import Widget

from panepal.git.diffs import FileDiff
from panepal.window.review.drawing import Pen, file_facts, file_name


class FileList(Widget):
    ALLOW_SELECT = False

    def __init__(self, pen: Pen, choose: Callable[[int], None]) -> None:
        super().__init__()
        self._pen = pen
        self._choose = choose
        self._files: Sequence[FileDiff] = ()
        self._current = self._first = self._rows = 0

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
