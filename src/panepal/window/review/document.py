"""A diff as a list of rows, and how to find a line again when the diff has changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from typing import Literal, NamedTuple

from panepal.git.diffs import Diff, DiffLine, FileDiff
from panepal.views.comment_lines import number_of


class Row(NamedTuple):
    """It takes as many lines of the screen as its text and its comments need."""

    kind: Literal["file", "hunk", "remark", "line", "pair", "end"]
    file: int
    old: DiffLine | None = None
    new: DiffLine | None = None

    def line(self, *, prefer_old: bool = False) -> DiffLine | None:
        """The line of code on that side, or else the one on the other."""
        if self.kind not in ("line", "pair"):
            return None
        return (self.old or self.new) if prefer_old else (self.new or self.old)


@dataclass(frozen=True)
class Document:
    files: Sequence[FileDiff] = ()
    rows: Sequence[Row] = (Row("end", 0),)
    starts: Sequence[int] = (0,)
    """The first row of each file, and then the last row of all."""

    def file_named(self, path: str) -> int | None:
        paths = ((one.stat.path, one.stat.old_path) for one in self.files)
        return next((index for index, names in enumerate(paths) if path in names), None)

    def lines_of(self, file: int, *, removed: bool) -> Iterator[tuple[int, DiffLine]]:
        """The removed lines of a file, or the others, each with the index of its row."""
        for index in range(self.starts[file], self.starts[file + 1]):
            line = self.rows[index].line(prefer_old=removed)
            if line and (line.sign == "-") == removed:
                yield index, line

    def find_again(self, before: "Document", index: int, *, prefer_old: bool) -> int:
        """The row that is most like one of an earlier document."""
        row = before.rows[index]
        if row.kind == "end":
            return len(self.rows) - 1 if before.files else 0
        path = before.files[row.file].stat.path
        if (file := self.file_named(path)) is None:
            return self.starts[sum(one.stat.path < path for one in self.files)]
        if (line := row.line(prefer_old=prefer_old)) is None:
            if row.kind == "file":
                return self.starts[file]
            step = 1 if row.kind == "hunk" else -1
            return max(self.find_again(before, index + step, prefer_old=False) - step, 0)
        lines = list(self.lines_of(file, removed=line.sign == "-"))
        same = [one for one in lines if one[1].text == line.text]
        around = before.texts_around(index)

        def distance(found: tuple[int, DiffLine]) -> tuple[int, int]:
            shared = len(around & self.texts_around(found[0])) if same else 0
            return -shared, abs(number_of(found[1]) - number_of(line))

        return min(same or lines, key=distance)[0] if lines else self.starts[file]

    def texts_around(self, index: int) -> set[str]:
        near = self.rows[max(index - 2, 0) : index + 3]
        return {line.text for row in near if (line := row.line())}


def document_of(diff: Diff, *, side_by_side: bool) -> Document:
    rows: list[Row] = []
    starts = []
    for index, file in enumerate(diff.files):
        starts.append(len(rows))
        rows.append(Row("file", index))
        has_two_sides = side_by_side and file.stat.status not in "AD"
        rows += _paired(index, file) if has_two_sides else (_single(index, n) for n in file.lines)
    return Document(diff.files, [*rows, Row("end", len(starts))], [*starts, len(rows)])


def _single(file: int, line: DiffLine) -> Row:
    if line.sign in "@\\":
        return Row("hunk" if line.sign == "@" else "remark", file, None, line)
    return Row("line", file, line, None) if line.sign == "-" else Row("line", file, None, line)


def _paired(index: int, file: FileDiff) -> Iterator[Row]:
    for is_change, group in groupby(file.lines, lambda line: line.sign in "+-"):
        lines = list(group)
        if is_change:
            removed = [line for line in lines if line.sign == "-"]
            added = [line for line in lines if line.sign == "+"]
            yield from (Row("pair", index, *pair) for pair in zip_longest(removed, added))
        else:
            for line in lines:
                yield Row("pair", index, line, line) if line.sign == " " else _single(index, line)
