"""Reading a task's change, and judging it."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from panepal.calls.callers import Role
from panepal.errors import NotFound, PanepalError
from panepal.git.command import Git
from panepal.git.diffs import Diff, diff_between
from panepal.ipc.operation import operation
from panepal.names import HUMAN
from panepal.tasks import machine
from panepal.tasks.model import Comment, SeenFile
from panepal.tasks.operations import TaskSession
from panepal.tasks.snapshots import with_store
from panepal.text import counted

if TYPE_CHECKING:
    from panepal.tasks.board import LiveTask, TaskBoard

_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")


@dataclass(frozen=True)
class Exchange:
    text: str
    """The task's."""
    answer: str
    """The last thing that its agent has said, if anything."""


@operation(Role.PERSON | Role.AGENT)
async def find_change(session: TaskSession, task: str) -> dict[str, Any]:
    """Ask git now. Returns the task, with the `base`, `tree` and `files` of its change."""
    board = session.tasks.board
    live = board.find(task)
    change = (await session.tasks.watch.look_at(live)).change
    return board.view(live).to_json() | {
        "base": change.base,
        "tree": change.tree,
        "files": [vars(file) for file in change.files],
    }


@operation(Role.PERSON)
async def read_diff(session: TaskSession, task: str, since_tree: str | None = None) -> Diff:
    """The whole change as it was last found, or only what has changed since an earlier content."""
    live = session.tasks.board.find(task)
    git = await _snapshot_reader(session.tasks.board, live)
    change = live.change or (await session.tasks.watch.look_at(live)).change
    base = since_tree if since_tree and await _is_kept(git, since_tree) else change.base
    return await asyncio.to_thread(diff_between, git, base, change.tree, change.only_named)


@operation(Role.PERSON)
async def read_diff_between(session: TaskSession, task: str, base: str, tree: str) -> Diff:
    """A task's change as it once was, so that it holds still while the user reads it."""
    live = session.tasks.board.find(task)
    git = await _snapshot_reader(session.tasks.board, live)
    if not (await _is_kept(git, base) and await _is_kept(git, tree)):
        raise NotFound("That version of the change is no longer kept. Open the task again.")
    only_named = live.change.only_named if live.change else ()
    return await asyncio.to_thread(diff_between, git, base, tree, only_named)


@operation(Role.PERSON)
async def read_exchange(session: TaskSession, task: str) -> Exchange:
    """What was asked, and what was last answered."""
    from panepal.tasks import history, letters  # A command that only asks must start quickly.

    board = session.tasks.board
    found = board.find(task).task
    said = await asyncio.to_thread(history.conversation, board.address, board.mail, found)
    answer = next((one.text for one in reversed(said) if not one.is_from_user), "")
    return Exchange(found.text, letters.without_commit_message(answer))


@operation(Role.PERSON)
async def drop_from_change(
    session: TaskSession, task: str, path: str, version: str, hunk: int | None = None
) -> str:
    """Undo a file's change in the task's folder, or one hunk of it, counted from 0.

    It is refused unless the file's `FileDiff` still has that version. Returns what was dropped.
    """
    from panepal.tasks import dropping

    work = session.tasks.work(session.tasks.board.find(task))
    return await dropping.drop(work, path, version, hunk)


@operation(Role.PERSON)
async def undo_drop(session: TaskSession, task: str) -> str:
    """Put back what was last dropped. Returns what that was."""
    from panepal.tasks import dropping

    return await dropping.undo(session.tasks.work(session.tasks.board.find(task)))


@operation(Role.PERSON)
async def mark_diff_seen(session: TaskSession, task: str, tree: str) -> None:
    """Note the content that the user has last looked at."""
    live = session.tasks.board.find(task)
    if live.attempt.review.seen_tree != tree:
        await _note_look(session.tasks.board, live, tree)


@operation(Role.PERSON)
async def mark_file_seen(
    session: TaskSession, task: str, path: str, version: str, is_seen: bool = True
) -> None:
    """Tick a file off, or take that back. The mark holds while its `FileDiff` has that version."""
    board = session.tasks.board
    live = board.find(task)
    machine.check_has_worktree(live.task)
    change = live.change or (await session.tasks.watch.look_at(live)).change
    if is_seen and path not in change.paths:
        raise NotFound(f"The change has no file {path[:200]!r}. Open the task again.")
    marks = [one for one in live.attempt.review.seen_files if one.path != path]
    if is_seen:
        marks.append(SeenFile(path, version))
    await board.update(live, live.task.with_review(seen_files=tuple(marks)))


@operation(Role.PERSON | Role.AGENT)
async def set_comment(
    session: TaskSession, task: str, comment: Comment, test: str | None = None
) -> None:
    """Keep a comment until it is sent. It replaces that line's, which an empty one removes.

    `test` is a file that shows the fault: in the reviewer's folder, or else in the task's.
    """
    await session.tasks.set_comment(_judged_task(session, task), session.caller.name, comment, test)


@operation(Role.PERSON | Role.AGENT)
async def send_comments(session: TaskSession, task: str) -> int:
    """Send all of the caller's comments to the task's agent, as one request. Returns how many."""
    live = _judged_task(session, task)
    by = session.caller.name
    review = live.attempt.review
    count = len(review.comments_by(by))
    if by == HUMAN:
        await session.tasks.send_comments(live)
    else:
        await session.tasks.submit_review(live, by, approves=False)
    return count or sum(finding.comment.by == by for finding in review.open_findings)


@operation(Role.PERSON | Role.AGENT)
async def approve(session: TaskSession, task: str, tree: str | None = None) -> int:
    """Approve that content or the present one, or else the plan.

    A reviewer that has comments sends those instead. Returns how many they were.
    """
    live = _judged_task(session, task)
    by = session.caller.name
    if by != HUMAN:
        count = len(live.attempt.review.comments_by(by))
        await session.tasks.submit_review(live, by, approves=True)
        return count
    await session.tasks.approve(live, tree)
    if approval := live.attempt.review.approval:
        await _note_look(session.tasks.board, live, approval.tree)
    return 0


@operation(Role.PERSON)
async def check(session: TaskSession, task: str) -> dict[str, Any]:
    """Run the project's check on a task now. A failure does not go to the agent."""
    live = session.tasks.board.find(task)
    await session.tasks.check(live, session.report)
    return session.tasks.board.view(live).to_json()


@operation(Role.PERSON)
async def possible_targets(session: TaskSession) -> list[str]:
    """The user's own branches, with the one that was last committed to first."""
    git = session.tasks.board.repository().git
    options = ("--sort=-committerdate", "--format=%(refname:lstrip=2)", "refs/heads")
    branches = await asyncio.to_thread(git.lines, "for-each-ref", *options)
    return [name for name in branches if not name.startswith(("panepal/", "panepal-"))]


@operation(Role.PERSON | Role.AGENT)
async def worktree_notes(session: TaskSession, names: list[str]) -> list[str]:
    """For those agents' own worktrees: whether the branch is behind, or work is uncommitted."""
    board = session.tasks.board
    notes = []
    for name in names:
        live = board.own_work_of(name)
        if not (live and live.attempt.worktree and live.attempt.worktree.branch):
            continue
        facts = []
        with suppress(PanepalError):
            await session.tasks.watch.look_at(live)
            worktree = live.open_worktree(board.agents.environ)
            if live.behind:
                facts.append(f"is {counted(live.behind, 'commit')} behind {worktree.target}")
            is_set_up = live.attempt.has_begun
            if is_set_up and await asyncio.to_thread(_is_dirty, worktree.git):
                facts.append("has uncommitted work from before")
        if facts:
            notes.append(
                f"The worktree of {name} {' and '.join(facts)}. See 'panepal diff {name}'."
            )
    return notes


def _judged_task(session: TaskSession, task: str) -> "LiveTask":
    """Beside the user, only the agent that is reviewing a task may judge it."""
    board = session.tasks.board
    caller = session.caller
    live = board.find(task)
    if caller.role is not Role.PERSON:
        is_of_team = caller.channel == board.address.channel
        machine.check_is_reviewing(live.task, caller.name if is_of_team else "")
    return live


async def _note_look(board: "TaskBoard", live: "LiveTask", tree: str) -> None:
    if board.view(live).awaits_review:
        await board.mark_answers_read(live.task)
    await board.update(live, live.task.with_review(seen_tree=tree))


async def _snapshot_reader(board: "TaskBoard", live: "LiveTask") -> Git:
    git = live.open_worktree(board.agents.environ).git
    return await asyncio.to_thread(with_store, git, live.store)


async def _is_kept(git: Git, id: str) -> bool:
    """Old snapshots are dropped to make room."""
    is_id = _OBJECT_ID.fullmatch(id) is not None
    return is_id and await asyncio.to_thread(git.succeeds, "cat-file", "-e", id)


def _is_dirty(git: Git) -> bool:
    return bool(git.run("status", "--porcelain"))
