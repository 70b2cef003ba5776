"""Whole tasks and diffs, for an interface that is not in the host's own process."""

import asyncio
import re

from panepal.calls.callers import Role
from panepal.errors import NotFound
from panepal.git.diffs import Diff, diff_between
from panepal.tasks.snapshot import TaskSnapshot
from panepal.team.operations.session import TeamSession, operation

_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")


@operation(Role.PERSON)
async def task_snapshots(session: TeamSession, refresh: bool) -> tuple[TaskSnapshot, ...]:
    """All tasks, oldest first, with the agents' own work. With `refresh`, git is asked first."""
    board = session.team.tasks
    if refresh:
        await board.read_requests()
        await board.watch.refresh()
    return board.snapshots()


@operation(Role.PERSON)
async def possible_targets(session: TeamSession) -> list[str]:
    """The user's own branches, with the one that was last committed to first."""
    board = session.team.tasks
    git = board.repository(board.environ).git
    options = ("--sort=-committerdate", "--format=%(refname:lstrip=2)", "refs/heads")
    branches = await asyncio.to_thread(git.lines, "for-each-ref", *options)
    return [name for name in branches if not name.startswith(("panepal/", "panepal-"))]


@operation(Role.PERSON)
async def read_diff_between(session: TeamSession, task: str, base: str, tree: str) -> Diff:
    """A task's change as it once was, so that it holds still while the person reads it."""
    board = session.team.tasks
    found = board.find(task)
    git = await found.reader(board.environ)
    for id in (base, tree):
        is_id = _OBJECT_ID.fullmatch(id) is not None
        if not (is_id and await asyncio.to_thread(git.succeeds, "cat-file", "-e", id)):
            raise NotFound("That version of the change is no longer kept. Open the task again.")
    only_named = found.change.only_named if found.change else ()
    return await asyncio.to_thread(diff_between, git, base, tree, only_named)
