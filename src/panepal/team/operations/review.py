"""Reading a task's change, and judging it."""

import asyncio
import os
from typing import TYPE_CHECKING, Any

from panepal.calls.callers import Role
from panepal.errors import BadInput
from panepal.names import HUMAN
from panepal.tasks.record import Comment, Verdict
from panepal.team.operations.session import TeamSession, operation

if TYPE_CHECKING:
    from panepal.git.diffs import Diff
    from panepal.team.tasks.board import TaskBoard
    from panepal.team.tasks.task import Task


@operation(Role.PERSON | Role.AGENT)
async def find_change(session: TeamSession, task: str) -> dict[str, Any]:
    """Ask git now. Returns the task, with the `base`, `tree` and `files` of its change."""
    board = session.team.tasks
    found = board.find(task)
    change = (await board.watch.look_at(found)).change
    return board.snapshot(found).to_json() | {
        "base": change.base,
        "tree": change.tree,
        "files": [vars(file) for file in change.files],
    }


@operation(Role.PERSON)
async def read_diff(session: TeamSession, task: str, since_tree: str | None = None) -> "Diff":
    """The whole change as it was last found, or only what has changed since an earlier content."""
    from panepal.git.diffs import diff_between

    board = session.team.tasks
    found = board.find(task)
    git = await found.reader(board.environ)
    change = found.change or (await board.watch.look_at(found)).change
    # Old snapshots are dropped to make room.
    is_kept = await asyncio.to_thread(git.succeeds, "cat-file", "-e", "--", since_tree or "")
    base = since_tree if since_tree and is_kept else change.base
    return await asyncio.to_thread(diff_between, git, base, change.tree, change.only_named)


@operation(Role.PERSON)
async def mark_diff_seen(session: TeamSession, task: str, tree: str) -> None:
    """Note the content that the person has last looked at."""
    board = session.team.tasks
    if (found := board.find(task)).record.seen_tree != tree:
        await _note_look(board, found, tree)


@operation(Role.PERSON)
async def set_comment(session: TeamSession, task: str, comment: Comment) -> None:
    """Keep a comment until it is sent. It replaces that line's, which an empty one removes."""
    board = session.team.tasks
    found = board.find(task)
    folder = found.git(board.environ).folder
    is_known = (found.change and comment.path in found.change.paths) or os.path.lexists(
        folder / comment.path
    )
    if comment.text.strip() and not (is_known and comment.line > 0):
        raise BadInput(
            f"{comment.path}:{comment.line} is no line in {folder}. Give the path from there."
        )
    place = (comment.path, comment.line, comment.is_on_removed_line)
    kept = [
        one
        for one in found.record.comments
        if (one.path, one.line, one.is_on_removed_line) != place
    ]
    found.record.comments = kept + [comment] * bool(comment.text.strip())
    await board.save()


@operation(Role.PERSON)
async def send_comments(session: TeamSession, task: str) -> int:
    """Send all of a task's comments to its agent, as one request. Returns how many they were."""
    from panepal.team.tasks import old_mail
    from panepal.team.tasks.comments import as_message

    board = session.team.tasks
    found = board.find(task)
    await board.stop_check(found)
    async with found.lock:
        record = found.record
        if not (comments := list(record.comments)):
            raise BadInput(f"{found.name} has no comments to send. Write one first.")
        await old_mail.mark_answers_read(board, found)
        await board.send_request(found, HUMAN, as_message(comments))
        record.comments = [one for one in record.comments if one not in comments]
        record.failed_checks = 0
        record.ending = None
        await board.save()
    return len(comments)


@operation(Role.PERSON)
async def approve(session: TeamSession, task: str, tree: str | None = None) -> None:
    """Approve that content, or else the present one."""
    board = session.team.tasks
    found = board.find(task)
    tree = tree or (await board.watch.look_at(found)).change.tree
    found.record.approval = Verdict(tree, True, HUMAN)
    await _note_look(board, found, tree)
    board.note_event(found, "approved")


@operation(Role.PERSON)
async def check(session: TeamSession, task: str) -> dict[str, Any]:
    """Run the project's check on a task now. A failure does not go to the agent."""
    from panepal.team.tasks import finishing

    board = session.team.tasks
    found = board.find(task)
    async with found.lock:
        await finishing.check(board, found, session.report)
    return board.snapshot(found).to_json()


async def _note_look(board: "TaskBoard", task: "Task", tree: str) -> None:
    from panepal.team.tasks import old_mail

    if board.snapshot(task).awaits_review:
        await old_mail.mark_answers_read(board, task)
    task.record.seen_tree = tree
    await board.save()
