"""Keeps the unread mail of a task from outliving it, since a later agent may get the same name."""

import asyncio
from typing import TYPE_CHECKING

from panepal.agents.turns.model import asks_something
from panepal.calls.callers import PERSON
from panepal.mail.model.message import SHORT_ID, Message
from panepal.mail.operations import directory, history, mailbox, task_mail
from panepal.team.tasks.task import Task

if TYPE_CHECKING:
    from panepal.team.tasks.board import TaskBoard


async def names_with_mail(board: "TaskBoard") -> list[str]:
    """The agents that were cleared away with their tasks, and that mail still waits for."""
    records = [task.record for task in board.tasks if not task.has_folder]
    mail = board.team.mail
    names = {one.agent for one in records if one.agent and one.owns_worktree}
    if not names:
        return []
    names -= set(await asyncio.to_thread(directory.members, mail))
    overview = await asyncio.to_thread(history.overview, mail, sorted(names))
    return [name for name, count in overview.unread.items() if count]


async def drop_notices(board: "TaskBoard", task: Task) -> None:
    """Its agent has gone, so panepal's own notices about the task have no reader."""
    if (name := task.record.agent) and name not in board.team.agents:
        await asyncio.to_thread(task_mail.drop_notices, board.team.mail, name)


async def mark_answers_read(board: "TaskBoard", task: Task) -> None:
    """The work has been seen or sent back, so the word that it is done needs nobody."""
    monitor = board.team.monitor
    if ids := [
        one.id for one in monitor.overview.for_human if is_plain_answer(one, task.record.id)
    ]:
        await monitor.run(mailbox.mark_read, PERSON, ids)


def is_plain_answer(message: Message, task_id: str) -> bool:
    return (message.thread or "")[SHORT_ID] == task_id and not asks_something(message)
