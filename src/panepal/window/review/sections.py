"""One file's rows: its lines, unified or side by side, with as much context as was asked for."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby, zip_longest
from typing import Literal, NamedTuple

from panepal.git.diffs import DiffLine, FileDiff
from panepal.views.syntax import FileSyntax, Part
from panepal.window.review.notes import Note


class Row(NamedTuple):
    """It takes as many lines of the screen as its text and its comments need."""

    kind: Literal["note", "file", "hunk", "remark", "line", "pair", "end"]
    file: int
    """A note lies before the first file, and the end after the last."""
    old: DiffLine | None = None
    new: DiffLine | None = None
    hunk: int | None = None
    """The one that it is in, or is context for."""
    note: Note | None = None

    def line(self, *, prefer_old: bool = False) -> DiffLine | None:
        """The line of code on that side, or else the one on the other."""
        if self.kind not in ("line", "pair"):
            return None
        return (self.old or self.new) if prefer_old else (self.new or self.old)


class Colours:
    """The parts of those lines of a file that have been lexed, so that drawing never waits."""

    def __init__(self, file: FileDiff) -> None:
        self.known: dict[DiffLine, list[Part]] = {}
        self._syntax = FileSyntax(file)
        self._lock = threading.Lock()

    def find(self, line: DiffLine) -> None:
        """This blocks."""
        with self._lock:
            self.known[line] = self._syntax.parts(line)


class Section:
    def __init__(
        self, index: int, file: FileDiff, colours: Colours, context: Mapping[int, int] | None = None
    ) -> None:
        """`context` has how many more lines to show round a hunk, by its first old line."""
        self.index = index
        self.file = file
        self.colours = colours
        self.context = context or {}
        self.hunks = file.hunks()
        self._hidden = self._find_gaps()
        self._parts = self._with_context()
        self.shown = replace(file, lines=tuple(line for part in self._parts for line in part))

    @cached_property
    def unified(self) -> list[Row]:
        return [
            _single(self.index, hunk, line)
            for hunk, part in enumerate(self._parts)
            for line in part
        ]

    @cached_property
    def side_by_side(self) -> list[Row]:
        if self.file.stat.status in "AD":
            return self.unified
        return [
            row for hunk, part in enumerate(self._parts) for row in _paired(self.index, hunk, part)
        ]

    def hides_lines_round(self, hunk: int) -> bool:
        return any(self._hidden[hunk : hunk + 2])

    def _find_gaps(self) -> list[range]:
        """The new file's lines before each hunk, and then those after the last."""
        if not (text := self.file.new_text):
            return [range(0)] * (len(self.hunks) + 1)
        starts = [1, *(hunk.new.stop for hunk in self.hunks)]
        end = text.removesuffix("\n").count("\n") + 2
        return list(map(range, starts, [*(hunk.new.start for hunk in self.hunks), end]))

    def _with_context(self) -> list[list[DiffLine]]:
        """Each hunk keeps its heading, even where no line is hidden above it."""
        texts = self.file.new_lines() if self.context else []
        hidden = self._hidden
        parts = []
        for at, hunk in enumerate(self.hunks):
            more = self.context.get(hunk.old.start, 0)
            cut = max(len(hidden[at]) - more, 0)
            before = _context(texts, hidden[at][cut:], hunk.old.start - hunk.new.start)
            after = _context(texts, hidden[at + 1][:more], hunk.old.stop - hunk.new.stop)
            hidden[at] = hidden[at][:cut]
            hidden[at + 1] = hidden[at + 1][more:]
            parts.append([hunk.heading, *before, *hunk.lines, *after])
        return parts


def _context(texts: Sequence[str], numbers: Iterable[int], to_old: int) -> list[DiffLine]:
    return [DiffLine(" ", number + to_old, number, texts[number - 1]) for number in numbers]


def _single(file: int, hunk: int, line: DiffLine) -> Row:
    if line.sign in "@\\":
        return Row("hunk" if line.sign == "@" else "remark", file, None, line, hunk)
    if line.sign == "-":
        return Row("line", file, line, None, hunk)
    return Row("line", file, None, line, hunk)


def _paired(file: int, hunk: int, part: Sequence[DiffLine]) -> Iterator[Row]:
    for is_change, group in groupby(part, lambda line: line.sign in "+-"):
        lines = list(group)
        if is_change:
            removed = [line for line in lines if line.sign == "-"]
            added = [line for line in lines if line.sign == "+"]
            yield from (Row("pair", file, *pair, hunk) for pair in zip_longest(removed, added))
            continue
        for line in lines:
            is_code = line.sign == " "
            yield Row("pair", file, line, line, hunk) if is_code else _single(file, hunk, line)


def sections_of(files: Iterable[FileDiff], earlier: Iterable[Section] = ()) -> list[Section]:
    """In the order of the tree. A file that has not changed keeps its colours. This blocks."""
    colours = {(one.file.stat.path, one.file.version): one.colours for one in earlier}
    sections = []
    for index, file in enumerate(sorted(files, key=lambda one: one.stat.path)):
        known = colours.get((file.stat.path, file.version))
        sections.append(Section(index, file, known or Colours(file)))
        _ = sections[-1].unified, sections[-1].side_by_side  # These are slow for a long file.
    return sections
