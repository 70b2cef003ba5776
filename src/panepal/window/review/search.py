"""Finds a text in the lines of a diff, also in those of its folded files."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType
from textual.widgets import Input

from panepal.git.diffs import DiffLine, FileDiff
from panepal.text import counted
from panepal.window.dialogs.base import LineField
from panepal.window.review.diff_lines import DiffLines


class _Match(NamedTuple):
    file: int
    place: int
    """Among the file's lines."""
    line: DiffLine


def _matches_in(files: Sequence[FileDiff], wanted: str) -> list[_Match]:
    """Case counts only if the text has a capital."""
    is_exact = wanted != wanted.lower()
    return [
        _Match(index, place, line)
        for index, file in enumerate(files if wanted else ())
        for place, line in enumerate(file.lines)
        if wanted in (line.text if is_exact else line.text.lower()) and line.sign in "+- "
    ]


def _next_match(matches: Sequence[_Match], file: int, place: int, step: int) -> int:
    """The index of the match after that place, before it, or with no step at it. It wraps."""
    find = bisect_right if step > 0 else bisect_left
    index = find(matches, (file, place), key=lambda match: (match.file, match.place))
    return (index - (step < 0)) % len(matches)


class SearchField(LineField):
    """It goes to the nearest match as the user types."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("up", "step(-1)"), Binding("down", "step(1)")]

    def __init__(self, lines: DiffLines, show: Callable[[int, DiffLine], None]) -> None:
        """`show` unfolds a file, and goes to that line of it."""
        super().__init__("Search the change")
        self.result = ""
        self.display = False
        self._lines = lines
        self._show = show
        self._began_at = (0, 0)

    def begin(self) -> None:
        self._began_at = self._place
        self.result = ""
        self.display = True
        self._lines.mark_matches(self.value)
        self.screen.set_focus(self)

    def end(self) -> None:
        self.display = False
        self._lines.mark_matches("")

    def on_input_changed(self, event: Input.Changed) -> None:
        if self.display and event.value == self.value:
            self._go(self._began_at, 0)

    def on_input_submitted(self) -> None:
        self.action_step(1)

    def action_step(self, step: int) -> None:
        self._go(self._place, step)

    @property
    def _place(self) -> tuple[int, int]:
        row = self._lines.row
        line = self._lines.line or row.new
        return row.file, self._lines.document.files[row.file].lines.index(line) if line else -1

    def _go(self, start: tuple[int, int], step: int) -> None:
        matches = _matches_in(self._lines.document.files, self.value)
        self.result = "Not found" if self.value else ""
        self._lines.mark_matches(self.value)
        if matches:
            index = _next_match(matches, *start, step)
            self.result = f"{index + 1:,} of {counted(len(matches), 'line')}"
            self._show(matches[index].file, matches[index].line)
