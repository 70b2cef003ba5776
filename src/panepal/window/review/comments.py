"""Writing comments, and keeping each with its line as the agent continues to edit."""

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
from panepal.window.dialogs.base import TextBox
from panepal.window.review.document import Document, number_of
from panepal.window.review.drawing import shown_path
from panepal.window.services import Services

# A shorter line, such as a closing brace, could be any of many.
_SHORTEST_DISTINCT_LINE = 4


def blank_comment(path: str, line: DiffLine) -> Comment:
    return Comment(path, number_of(line), "", line.sign == "-", line.text)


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


def by_row(document: Document, comments: Iterable[Comment]) -> Mapping[int, Sequence[Comment]]:
    """A comment whose line is not shown goes under its file's heading, or else at the end."""
    rows = defaultdict(list)
    for comment in comments:
        file = document.file_named(comment.path) if comment.path else None
        found = _find(document, comment)
        rows[found[0] if found else document.starts[-1 if file is None else file]].append(comment)
    return dict(rows)


def edits_for(
    document: Document, stored: Sequence[Comment], wanted: Iterable[Comment]
) -> list[Comment]:
    """What to set so that the wanted comments are stored, under their lines' present numbers."""
    places: dict[Comment, Comment] = {}
    for comment in wanted:
        if not comment.is_on_removed_line and (found := _find(document, comment)):
            comment = replace(comment, line=number_of(found[1]))
        if other := places.get(_place(comment)):  # A line holds only one, and none may be lost.
            comment = replace(comment, text=f"{other.text}\n{comment.text}")
        places[_place(comment)] = comment
    removals = [_place(one) for one in stored if _place(one) not in places]
    return [one for one in places.values() if one not in stored] + removals


def _place(comment: Comment) -> Comment:
    return replace(comment, text="", code="", test=None)


def _find(document: Document, comment: Comment) -> tuple[int, DiffLine] | None:
    if (file := document.file_named(comment.path)) is None:
        return None
    lines = document.lines_of(file, removed=comment.is_on_removed_line)
    same = []
    for index, line in lines:
        if number_of(line) == comment.line and comment.code in (line.text, ""):
            return index, line
        if line.text == comment.code:
            same.append((index, line))
    is_certain = len(same) == 1 and len(comment.code.strip()) >= _SHORTEST_DISTINCT_LINE
    return same[0] if is_certain else None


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
            f"{shown_path(comment.path)}:{comment.line}{removed}" if comment.path else "the plan"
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
                wanted = [one for one in stored if replace(one, line=comment.line) != comment]
            if comment and text:
                wanted.append(replace(comment, text=text))
            for edit in edits_for(self._whole(), stored, wanted):
                await team.run(review.set_comment, self._task_id, edit)
