"""Writing comments, and placing them among the rows of a diff."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from textual.content import Content

from panepal.git.diffs import DiffLine
from panepal.names import HUMAN
from panepal.tasks.model import Comment
from panepal.tasks.operations import review
from panepal.tasks.status import TaskView
from panepal.text import counted, visible
from panepal.views import words
from panepal.views.comment_lines import edits_for, find_end, find_line, number_of
from panepal.window.dialogs.base import TextBox
from panepal.window.review.document import Document
from panepal.window.review.drawing import shown_path
from panepal.window.services import Services


def blank_comment(path: str, lines: Sequence[DiffLine]) -> Comment:
    first = lines[0]
    comment = Comment(path, number_of(first), "", first.sign == "-", first.text)
    if len(lines) == 1:
        return comment
    return replace(comment, code=f"{first.text}\n{lines[-1].text}", end_line=number_of(lines[-1]))


def all_remarks(task: TaskView) -> list[Comment]:
    """What is drawn among the lines: the plan, the findings, and the comments still to send.

    Only the last are by `HUMAN`, and so can be edited.
    """
    remarks = []
    if task.plan and task.stage == "planning":
        remarks.append(Comment("", 0, f"{task.agent}'s plan:\n\n{task.plan}", by=task.agent or ""))
    for finding in task.findings:
        comment = finding.comment
        if comment.by == HUMAN and not (finding.is_open or comment.test):
            continue
        by = "you" if comment.by == HUMAN else comment.by
        mark = words.proof_label(finding).text
        lines = [f"{by}: {comment.text}", f"({mark}; {'open' if finding.is_open else 'settled'})"]
        if finding.answer:
            lines.append(f"{task.agent}: {finding.answer}")
        remarks.append(replace(comment, text="\n".join(lines), by=by))
    return [*remarks, *task.comments]


def rows_of(document: Document, comment: Comment) -> list[int]:
    """Those of its lines. If they are not shown, that of its file's heading, or else the end."""
    if found := find_line(document.files, comment):
        file, first = found
        numbers = range(number_of(first), find_end(document.files[file], comment, first) + 1)
        lines = document.lines_of(file, removed=comment.is_on_removed_line)
        if rows := [index for index, line in lines if number_of(line) in numbers]:
            return rows
    named = document.file_named(comment.path) if comment.path else None
    return [document.starts[-1 if named is None else named]]


def by_row(document: Document, comments: Iterable[Comment]) -> Mapping[int, Sequence[Comment]]:
    """Each stands under the last of its rows."""
    rows = defaultdict(list)
    for comment in comments:
        rows[rows_of(document, comment)[-1]].append(comment)
    return dict(rows)


class CommentBox(TextBox):
    def __init__(self, services: Services, task: str, whole: Callable[[], Document]) -> None:
        """`whole` gives the whole change, in which a line that has moved is looked for."""
        super().__init__()
        self.editing: Comment | None = None
        self._services = services
        self._task_id = task
        self._whole = whole
        self._one_change = asyncio.Lock()
        self.display = False

    def begin(self, comment: Comment) -> None:
        if comment == self.editing:
            return
        self.save()
        self.editing = comment
        self.display = True
        removed = ", removed" if comment.is_on_removed_line else ""
        place = (
            f"{shown_path(comment.path)}:{comment.numbers}{removed}" if comment.path else "the plan"
        )
        self.border_title = Content(f"Comment on {place}")
        self.load_text(visible(comment.text))
        self.move_cursor(self.document.end)
        self.screen.set_focus(self)

    def save(self) -> None:
        if (comment := self.editing) and self.text.strip() != comment.text:
            self.change(comment, self.text.strip())
        self.editing = None

    def change(self, comment: Comment, text: str) -> None:
        """An empty text removes it."""
        self._services.tasks.start(self._store(comment, text))

    def send_all(self, agent: str | None) -> None:
        async def send() -> None:
            await self._store(None, "")
            count = await self._services.team.run(review.send_comments, self._task_id)
            self._services.note.show(f"Sent {counted(count, 'comment')} to {agent}.")

        self._services.tasks.start(send())

    async def _store(self, comment: Comment | None, text: str) -> None:
        team = self._services.team
        async with self._one_change:
            tasks = (task for task in team.snapshot.tasks if task.id == self._task_id)
            stored = [one for task in tasks for one in task.comments]
            wanted = [one for one in stored if one != comment]
            if comment and comment.text and comment not in stored:  # It has been renumbered.
                wanted = [one for one in stored if _renumbered(one, comment) != comment]
            if comment and text:
                wanted.append(replace(comment, text=text))
            for edit in edits_for(self._whole().files, stored, wanted):
                await team.run(review.set_comment, self._task_id, edit)


def _renumbered(comment: Comment, like: Comment) -> Comment:
    return replace(comment, line=like.line, end_line=like.end_line)
