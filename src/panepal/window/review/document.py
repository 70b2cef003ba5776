"""A diff as a list of rows, what of it is folded, and how to find a line again after a change."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from panepal.git.diffs import DiffLine, FileDiff
from panepal.views.comment_lines import number_of
from panepal.window.review.notes import Note
from panepal.window.review.sections import Row, Section

_MORE_CONTEXT = 20


@dataclass(frozen=True, eq=False)
class Document:
    sections: Sequence[Section] = ()
    files: Sequence[FileDiff] = ()
    """With the context that has been asked for."""
    rows: Sequence[Row] = (Row("end", 0),)
    starts: Sequence[int] = (0,)
    """The first row of each file, and then the last row of all."""
    folded: Collection[int] = ()
    seen: Collection[int] | None = None
    """None for a part of the change, whose files cannot be marked."""

    def file_named(self, path: str) -> int | None:
        paths = ((one.stat.path, one.stat.old_path) for one in self.files)
        return next((index for index, names in enumerate(paths) if path in names), None)

    def lines_of(self, file: int, *, removed: bool) -> Iterator[tuple[int, DiffLine]]:
        """The removed lines of a file, or the others, each with the index of its row."""
        for index in range(self.starts[file], self.starts[file + 1]):
            line = self.rows[index].line(prefer_old=removed)
            if line and (line.sign == "-") == removed:
                yield index, line

    def row_of(self, file: int, line: DiffLine) -> int:
        """That of the file's heading, if the line is not shown."""
        lines = self.lines_of(file, removed=line.sign == "-")
        return next((index for index, one in lines if one == line), self.starts[file])

    def find_again(self, before: "Document", index: int, *, prefer_old: bool) -> int:
        """The row that is most like one of an earlier document."""
        row = before.rows[index]
        if row.kind == "note":
            return min(index, max(self.starts[0] - 1, 0))
        if row.kind == "end":
            return len(self.rows) - 1 if before.files else 0
        path = before.files[row.file].stat.path
        if (file := self.file_named(path)) is None:
            return self.starts[sum(one.stat.path < path for one in self.files)]
        if row.kind == "file" or file in self.folded:
            return self.starts[file]
        if (line := row.line(prefer_old=prefer_old)) is None:
            own = range(self.starts[file], self.starts[file + 1])
            if row.kind == "hunk" and (same := [at for at in own if self.rows[at].new == row.new]):
                return same[0]
            step = 1 if row.kind == "hunk" else -1
            return max(self.find_again(before, index + step, prefer_old=False) - step, own.start)
        if self.files[file].version == before.files[row.file].version:
            return self.row_of(file, line)
        lines = list(self.lines_of(file, removed=line.sign == "-"))
        alike = [one for one in lines if one[1].text == line.text]
        around = before.texts_around(index)

        def distance(found: tuple[int, DiffLine]) -> tuple[int, int]:
            shared = len(around & self.texts_around(found[0])) if alike else 0
            return -shared, abs(number_of(found[1]) - number_of(line))

        return min(alike or lines, key=distance)[0] if lines else self.starts[file]

    def texts_around(self, index: int) -> set[str]:
        near = self.rows[max(index - 2, 0) : index + 3]
        return {line.text for row in near if (line := row.line())}


@dataclass
class Outline:
    """What the user has folded and unfolded, from which the document follows."""

    folds: dict[str, bool] = field(default_factory=dict)
    """By path, where the user has overruled what is folded by default."""
    open_notes: set[str] = field(default_factory=set)
    """Their labels."""
    _context: dict[str, dict[int, int]] = field(default_factory=dict)
    _widened: dict[str, Section] = field(default_factory=dict)
    _made_from: tuple[object, ...] = ()
    _document: Document = field(default_factory=Document)

    def widen(self, section: Section, hunk: int) -> None:
        start = section.hunks[hunk].old.start
        more = section.context.get(start, 0) + _MORE_CONTEXT
        self._context[section.file.stat.path] = {**section.context, start: more}

    def document(
        self,
        sections: Sequence[Section],
        notes: Sequence[Note] = (),
        *,
        side_by_side: bool = False,
        seen: Collection[int] | None = None,
        with_remarks: Collection[str] = (),
    ) -> Document:
        """The same one, for as long as nothing changes. `with_remarks` has paths."""
        sections = [self._with_context(one) for one in sections]
        notes = [replace(one, is_open=one.label in self.open_notes) for one in notes]
        folded = set()
        for section in sections:
            file = section.file
            is_dull = file.is_generated and file.stat.path not in with_remarks
            if self.folds.get(file.stat.path, is_dull or section.index in (seen or ())):
                folded.add(section.index)
        if self._made_from != (made_from := (sections, notes, side_by_side, folded, seen)):
            self._made_from = made_from
            rows = [Row("note", -1, note=one) for one in notes]
            starts = []
            for section in sections:
                starts.append(len(rows))
                rows.append(Row("file", section.index))
                if section.index not in folded:
                    rows += section.side_by_side if side_by_side else section.unified
            starts.append(len(rows))
            rows.append(Row("end", len(sections)))
            files = [one.shown for one in sections]
            self._document = Document(sections, files, rows, starts, folded, seen)
        return self._document

    def _with_context(self, section: Section) -> Section:
        path = section.file.stat.path
        if not (context := self._context.get(path)):
            return section
        known = self._widened.get(path)
        if not (known and known.file is section.file and known.context == context):
            self._widened[path] = Section(section.index, section.file, section.colours, context)
        return self._widened[path]
