"""A change's files as a tree: beside the diff, and in a dialog that filters it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import groupby
from os.path import commonpath, dirname
from typing import ClassVar, NamedTuple

from rich.cells import cell_len
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Input

from panepal.window.dialogs.base import Dialog, LineField
from panepal.window.review.document import Document
from panepal.window.review.drawing import Parts, Pen, end_of, file_name, shown_path

_WHEEL_LINES = 3
_NARROWEST_NAME = 12
_STATUS_COLOURS = {"A": "success", "D": "error"}


class Entry(NamedTuple):
    depth: int
    name: str
    """That of a folder ends in a slash. Folders that hold nothing but each other are one."""
    path: str
    files: Sequence[int]

    @property
    def is_folder(self) -> bool:
        return self.name.endswith("/")


def entries_of(
    paths: Sequence[tuple[int, str]], closed: Collection[str] = (), folder: str = "", depth: int = 0
) -> Iterator[Entry]:
    """The paths are sorted, and each comes with the index of its file."""

    def first_step(file: tuple[int, str]) -> str:
        return "".join(file[1][len(folder) :].partition("/")[:2])

    for name, group in groupby(paths, first_step):
        inside = list(group)
        files = [index for index, _ in inside]
        if not name.endswith("/"):
            yield Entry(depth, name, folder + name, files)
            continue
        shared = commonpath([dirname(path) for _, path in inside]) + "/"
        yield Entry(depth, shared[len(folder) :], shared, files)
        if shared not in closed:
            yield from entries_of(inside, closed, shared, depth + 1)


class FileTree(Widget):
    """A click goes to a file, or closes a folder. Only visible rows are drawn."""

    ALLOW_SELECT = False

    def __init__(self, pen: Pen, choose: Callable[[int], object]) -> None:
        super().__init__()
        self.current = -1
        self._pen = pen
        self._choose = choose
        self._document = Document()
        self._paths: list[tuple[int, str]] = []
        self._with_remarks: Collection[str] = ()
        self._entries: list[Entry] = []
        self._closed_folders: set[str] = set()
        self._first = 0

    @property
    def files(self) -> list[int]:
        """Those that have a row."""
        return [entry.files[0] for entry in self._entries if not entry.is_folder]

    def show(
        self, document: Document, pen: Pen, with_remarks: Collection[str], typed: str = ""
    ) -> None:
        """With `typed`, it has only the files whose paths have all of those words."""
        words = typed.lower().split()
        paths = [
            (index, file.stat.path)
            for index, file in enumerate(document.files)
            if not words or all(word in file_name(file).lower() for word in words)
        ]
        self._document = document
        self._pen = pen
        self._with_remarks = with_remarks
        if paths != self._paths:
            self._paths = paths
            self._list_entries()
            self._scroll_to_current()
        self.refresh()

    def point_at(self, file: int) -> None:
        if file != self.current:
            self.current = file
            self._scroll_to_current()

    def render_line(self, y: int) -> Strip:
        pen = self._pen
        width = self.size.width - 1
        index = self._first + y
        count = len(self._entries)
        height = self.size.height
        has_thumb = count > height and 0 <= y - self._first * height // count <= height**2 // count
        edge = pen.strip([("▐" if has_thumb else " ", "border")], "surface")
        if index >= count:
            return pen.strip([], "surface", width) + edge
        entry = self._entries[index]
        is_current = self._is_current(entry)
        ground = "panel" if is_current else "surface"
        facts = pen.strip(self._facts(entry), ground)
        if width - facts.cell_length < _NARROWEST_NAME:
            facts = Strip([])
        room = width - facts.cell_length
        return pen.strip(self._label(entry, room, is_current), ground, room) + facts + edge

    def on_resize(self) -> None:
        self._scroll_to_current()

    def on_click(self, event: events.Click) -> None:
        if (index := self._first + event.y) >= len(self._entries):
            return
        entry = self._entries[index]
        if entry.is_folder:
            self._closed_folders ^= {entry.path}
            self._list_entries()
        else:
            self._choose(entry.files[0])

    def on_mouse_scroll_down(self) -> None:
        self._start_at(self._first + _WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self._start_at(self._first - _WHEEL_LINES)

    def _is_current(self, entry: Entry) -> bool:
        is_leaf = not entry.is_folder or entry.path in self._closed_folders
        return is_leaf and self.current in entry.files

    def _label(self, entry: Entry, room: int, is_current: bool) -> Parts:
        seen = self._document.seen or ()
        is_seen = all(index in seen for index in entry.files)
        file = self._document.files[entry.files[0]]
        indent = " " * min(2 * entry.depth, max(room - _NARROWEST_NAME - 3, 0))
        if entry.is_folder:
            sign = "▸ " if entry.path in self._closed_folders else "▾ ", "muted"
        else:
            sign = f"{file.stat.status} ", _STATUS_COLOURS.get(file.stat.status, "muted")
        is_dull = is_seen or entry.is_folder or file.is_generated
        colour = "primary" if is_current else "muted" if is_dull else "foreground"
        start = [("✓" if is_seen else " ", "success"), (f" {indent}", "muted"), sign]
        name = end_of(shown_path(entry.name), room - sum(cell_len(text) for text, _ in start))
        return [*start, (name, colour)]

    def _facts(self, entry: Entry) -> Parts:
        if entry.is_folder and entry.path not in self._closed_folders:
            return []
        stats = [self._document.files[index].stat for index in entry.files]
        added = sum(stat.added or 0 for stat in stats)
        removed = sum(stat.removed or 0 for stat in stats)
        return [
            (" ●" if any(stat.path in self._with_remarks for stat in stats) else "", "warning"),
            (f" +{added:,}" if added else "", "success"),
            (f" −{removed:,}" if removed else "", "error"),
        ]

    def _list_entries(self) -> None:
        self._entries = list(entries_of(self._paths, self._closed_folders))
        self._start_at(self._first)

    def _scroll_to_current(self) -> None:
        rows = (row for row, entry in enumerate(self._entries) if self._is_current(entry))
        row = next(rows, self._first)
        is_shown = self._first <= row < self._first + self.size.height
        self._start_at(self._first if is_shown or not self.size else row - self.size.height // 2)

    def _start_at(self, first: int) -> None:
        self._first = max(min(first, len(self._entries) - self.size.height), 0)
        self.refresh()


class FileFinder(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("pageup", "move(-10)"),
        Binding("pagedown", "move(10)"),
    ]

    def __init__(
        self,
        document: Document,
        current: int,
        pen: Pen,
        with_remarks: Collection[str],
        go_to: Callable[[str], object],
    ) -> None:
        """`go_to` gets a path, since the change may have other files by then."""
        super().__init__()
        self._files = document.files
        self._go_to = go_to
        self._tree = FileTree(pen, self._choose)
        self._filter = partial(self._tree.show, document, pen, with_remarks)
        self._filter()
        self._tree.point_at(max(min(current, len(document.files) - 1), 0))

    def compose(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_title = "Go to a file"
            box.border_subtitle = "✓ seen · ● has a comment · enter go · esc close"
            yield LineField("Type to filter")
            yield self._tree

    def on_input_changed(self, event: Input.Changed) -> None:
        """A file with exactly that name comes before the others that match."""
        typed = event.value.strip()
        self._filter(typed)
        files = self._tree.files
        named = (one for one in files if f"/{self._files[one].stat.path}".endswith(f"/{typed}"))
        if typed and files:
            self._tree.point_at(next(named, files[0]))

    def on_input_submitted(self) -> None:
        if self._tree.current in self._tree.files:
            self._choose(self._tree.current)

    def action_move(self, step: int) -> None:
        if files := self._tree.files:
            at = files.index(self._tree.current) if self._tree.current in files else 0
            self._tree.point_at(files[max(min(at + step, len(files) - 1), 0)])

    def _choose(self, index: int) -> None:
        self.close_and(partial(self._go_to, self._files[index].stat.path))
