"""Where a comment is written, and the way of all comments to the host."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from textual.content import Content

from panepal.tasks.model import Comment
from panepal.tasks.operations import review
from panepal.text import counted, visible
from panepal.window.dialogs.text_box import TextBox
from panepal.window.review.comments import edits_for
from panepal.window.review.document import Document
from panepal.window.review.drawing import shown_path
from panepal.window.services import Services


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
        self.keep()
        self.editing = comment
        self.display = True
        removed = ", removed" * comment.is_on_removed_line
        self.border_title = Content(
            f"Comment on {shown_path(comment.path)}:{comment.line}{removed}"
        )
        self.load_text(visible(comment.text))
        self.move_cursor(self.document.end)
        self.screen.set_focus(self)

    def keep(self) -> None:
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
