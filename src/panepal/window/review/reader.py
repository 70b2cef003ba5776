"""The user's way through a change: going to its parts, folding them, and marking files as seen."""

from collections.abc import Callable

from panepal.git.diffs import LARGEST_WHOLE_FILE, DiffLine, FileDiff
from panepal.tasks.model import Comment
from panepal.tasks.operations import review
from panepal.window.review.comments import all_remarks, rows_of
from panepal.window.review.diff_lines import DiffLines, Place
from panepal.window.review.document import Document, Outline
from panepal.window.review.follower import Follower
from panepal.window.review.notes import notes_of, notes_of_turn
from panepal.window.review.sections import Section
from panepal.window.services import Services


class Reader:
    def __init__(
        self, services: Services, follower: Follower, lines: DiffLines, redraw: Callable[[], None]
    ) -> None:
        """`redraw` has the lines show the present `document`."""
        self.outline = Outline()
        self.wants_two_sides: bool | None = None
        self.follower = follower
        self.lines = lines
        self._services = services
        self._note = services.note.show
        self._redraw = redraw
        self._before_notes: Place | None = None

    def go_on_from(self, earlier: "Reader") -> None:
        """Show what a view that has closed was showing."""
        self.outline = earlier.outline
        self.wants_two_sides = earlier.wants_two_sides
        self.follower.go_on_from(earlier.follower)
        self.lines.return_to(earlier.lines.place)

    @property
    def remarks(self) -> list[Comment]:
        reading = self.follower.reading
        return [] if reading and reading.part else all_remarks(self.follower.task)

    @property
    def paths_with_remarks(self) -> set[str]:
        task = self.follower.task
        findings = (one.comment for one in task.findings if one.is_open)
        return {comment.path for comment in (*task.comments, *findings)}

    def document(self, *, side_by_side: bool) -> Document:
        follower = self.follower
        task = follower.task
        if (reading := follower.reading) is None:
            notes = notes_of(task, follower.exchange) if follower.trouble else []
            return self.outline.document((), notes)
        seen = None
        if reading.is_whole:
            seen = {one.index for one in reading.sections if task.has_seen(one.file)}
        return self.outline.document(
            reading.sections,
            notes_of_turn(task, reading.span)
            if reading.span
            else notes_of(task, follower.exchange),
            side_by_side=side_by_side,
            seen=seen,
            with_remarks=self.paths_with_remarks,
        )

    def go_to_path(self, path: str) -> None:
        if (index := self.lines.document.file_named(path)) is not None:
            self.go_to_file(index)

    def go_to_file(self, index: int) -> None:
        self._unfold(index)
        self.lines.go_to(self.lines.document.starts[index], at_top=True)

    def go_to_line(self, file: int, line: DiffLine) -> None:
        self._unfold(file)
        self.lines.go_to_line(self.lines.document.row_of(file, line), is_removed=line.sign == "-")

    def go_to_comment(self, comment: Comment) -> None:
        if comment.path and (index := self.lines.document.file_named(comment.path)) is not None:
            self._unfold(index)
        row = rows_of(self.lines.document, comment)[-1]
        self.lines.go_to_line(row, is_removed=comment.is_on_removed_line)

    def open_note(self) -> None:
        if (note := self.lines.row.note) and note.leads_to:
            self.go_to_comment(note.leads_to)
        elif note:
            self.outline.open_notes ^= {note.label}

    def toggle_notes(self) -> None:
        """Show them in full, or else go back to where the user was."""
        lines = self.lines
        notes = [row.note for row in lines.document.rows[: lines.document.starts[0]] if row.note]
        if self._before_notes and lines.row.note:
            self.outline.open_notes.clear()
            lines.return_to(self._before_notes)
            self._before_notes = None
        elif notes:
            self._before_notes = lines.place
            self.outline.open_notes |= {note.label for note in notes}
            self._redraw()
            lines.go_to(0, at_top=True)
        else:
            self._note("The title is all of the task, and the agent has not answered yet.")

    def toggle_fold(self) -> None:
        if section := self._section():
            is_folded = section.index in self.lines.document.folded
            self.outline.folds[section.file.stat.path] = not is_folded

    def toggle_seen(self) -> None:
        """Marking a file folds it, and goes to the next one that is still to be read."""
        if not (section := self._section()):
            return
        document = self.lines.document
        file = section.file
        seen = document.seen or ()
        is_seen = section.index not in seen
        task = self.follower.task.id
        self._services.issue(review.mark_file_seen, task, file.stat.path, file.version, is_seen)
        self.outline.folds.pop(file.stat.path, None)
        if not is_seen:
            return
        others = (*range(section.index + 1, len(document.files)), *range(section.index))
        following = next((index for index in others if index not in seen), None)
        if following is None:
            self._note("You have seen every file.")
        else:
            self.lines.go_to(document.starts[following], at_top=True)

    def show_more_lines(self) -> None:
        if not (section := self._section()):
            return
        hunk = self.lines.row.hunk
        file = section.file
        if hunk is None:
            self._note("Move to a hunk first.")
        elif section.hides_lines_round(hunk):
            self.outline.widen(section, hunk)
        elif file.new_text is None and file.stat.status in "MR" and section.hunks[hunk].new:
            limit = f"{LARGEST_WHOLE_FILE // 1000} kB"
            self._note(f"No more lines were read, as for a file over {limit}. Press e to open it.")
        else:
            self._note("No lines are hidden round this hunk.")

    def toggle_selection(self) -> None:
        lines = self.lines
        if lines.anchor_row is not None:
            lines.select_from(None)
        elif lines.line:
            lines.select_from(lines.cursor)
        else:
            self._note("Move to a line of code first.")

    def to_drop(self, *, whole_file: bool) -> tuple[FileDiff, int | None] | None:
        """The file at the cursor, and its hunk."""
        if not (section := self._section()):
            return None
        row = self.lines.row
        if whole_file:
            return section.file, None
        if row.hunk is None:
            self._note("Move to a hunk first, or press X to drop the whole file.")
            return None
        if (line := row.line()) and line not in section.hunks[row.hunk].lines:
            self._note("This line is in no hunk. Move to a changed line first.")
            return None
        return section.file, row.hunk

    def to_edit(self) -> tuple[str, int] | None:
        """A path and a line. For a line that is gone, it is the one that follows."""
        if not (section := self._section()):
            return None
        row = self.lines.row
        lines = section.shown.lines
        here = row.new or row.old
        at = lines.index(here) if here else 0
        number = next((one.new for one in (*lines[at:], *reversed(lines)) if one.new), 1)
        return section.file.stat.path, number

    def _section(self) -> Section | None:
        row = self.lines.row
        if row.kind in ("note", "end"):
            self._note("Move to a file first.")
            return None
        return self.lines.document.sections[row.file]

    def _unfold(self, index: int) -> None:
        document = self.lines.document
        if index in document.folded:
            self.outline.folds[document.files[index].stat.path] = False
            self._redraw()
