"""The part of a channel's history that a sidebar holds, which is bounded in size."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from panepal.mail.model.types import ALL_MAIL, Entry, MailFilter
from panepal.mail.operations import history
from panepal.mail.operations.connection import Connection
from panepal.tasks.status import TaskView

_PAGE = 40
_MOST_KEPT = 5 * _PAGE


def story_of(task: TaskView | None) -> MailFilter:
    """An agent with no worktree of its own also talks about other things."""
    if task is None:
        return ALL_MAIL
    writers = (task.agent, *task.past_agents) if task.owns_worktree else ()
    return MailFilter(task=task.id, task_agents=tuple(filter(None, (*writers, *task.reviewers))))


class Feed:
    """`prepare` runs off the event loop, on entries that are about to be shown."""

    def __init__(self, mail: Connection, prepare: Callable[[Sequence[Entry]], None]) -> None:
        self.entries: list[Entry] = []
        self.only = ALL_MAIL
        self.story = ALL_MAIL
        """It narrows `only` to a task, and is not cleared with that."""
        self.has_older = False
        self.has_newer = False
        self.unseen = 0
        self._mail = mail
        self._prepare = prepare
        self._seen_to = 0

    @property
    def is_filtered(self) -> bool:
        return self.only != ALL_MAIL

    async def show_latest(self) -> None:
        await self._show_before(None)
        self._seen_to = self.entries[-1].seq if self.entries else 0
        self.unseen = 0

    async def show_up_to(self, message_id: str) -> None:
        following = await asyncio.to_thread(history.page, self._mail, 1, after=message_id)
        await self._show_before(following[0].seq if following else None)

    async def show_after(self, seq: int) -> None:
        self.entries = await self._page(after=seq)
        self.has_older = seq > 0
        self.has_newer = len(self.entries) == _PAGE

    async def add_older(self) -> None:
        older = await self._page(before=self.entries[0].seq)
        entries = older + self.entries
        self.has_older = len(older) == _PAGE
        self.has_newer |= len(entries) > _MOST_KEPT
        self.entries = entries[:_MOST_KEPT]

    async def add_newer(self) -> None:
        newer = await self._page(after=self.entries[-1].seq)
        entries = self.entries + newer
        self.has_newer = len(newer) == _PAGE
        self.has_older |= len(entries) > _MOST_KEPT
        self.entries = entries[-_MOST_KEPT:]

    async def notice_changes(self) -> None:
        """While scrolled up: count what is new, and look for it when the end comes near."""
        self.unseen = await asyncio.to_thread(history.count_after, self._mail, self._seen_to)
        self.has_newer = True

    async def reload_states(self, seqs: Sequence[int]) -> None:
        fresh = {one.seq: one for one in await asyncio.to_thread(history.entries, self._mail, seqs)}
        gone = set(seqs) - fresh.keys()
        self.entries = [fresh.get(one.seq, one) for one in self.entries if one.seq not in gone]

    async def _show_before(self, seq: int | None) -> None:
        self.entries = await self._page(before=seq)
        self.has_older = len(self.entries) == _PAGE
        self.has_newer = seq is not None

    async def _page(self, *, before: int | None = None, after: int | None = None) -> list[Entry]:
        only = replace(self.only, task=self.story.task, task_agents=self.story.task_agents)

        def fetch() -> list[Entry]:
            page = history.page(self._mail, _PAGE, before, after, only=only)
            self._prepare(page)
            return page

        return await asyncio.to_thread(fetch)
