"""Clears away the agent, the worktree and the mail of a task that has ended."""

import asyncio
from contextlib import suppress
from pathlib import Path

from panepal.calls.callers import PERSON
from panepal.errors import NotFound, PanepalError
from panepal.mail.model.message import SHORT_ID
from panepal.mail.model.types import Conflict
from panepal.mail.operations import mailbox, task_mail
from panepal.tasks import machine, model, snapshots, submodules, trash
from panepal.tasks.model import Move, Task
from panepal.tasks.work import Work
from panepal.tasks.worktrees import OpenWorktree, Repository
from panepal.text import path_list

_MOST_IGNORED_NAMED = 10


async def put_away(work: Work, move: Move) -> None:
    """The merge has been made, so nothing that goes wrong here may read as its failure."""
    repository = work.repository
    worktree = work.live.open_worktree(work.environ, may_be_gone=True)
    try:
        if work.attempt.owns_worktree:
            await work.board.agents.end_those_in(worktree.git.folder, work.attempt.agent)
            place, said = await asyncio.to_thread(_to_trash, repository, worktree, work.task, move)
            work.live.task = work.task.with_attempt(trash=place and str(place))
            work.said += said
        else:
            work.said += await asyncio.to_thread(_go_on_from, repository, worktree, move.commit)
            for live in (work.live, *work.board.others_on_the_branch(work.live)):
                live.task = live.task.with_worktree(start=move.commit)
    except PanepalError as error:
        work.said.append(f"Its worktree is left as it is: {error}")
    work.watch.mark_all()


async def discard(work: Work) -> None:
    if (stored := work.attempt.worktree) is None:
        return
    repository = work.repository
    worktree = work.live.open_worktree(work.environ, may_be_gone=True)
    folder = worktree.git.folder
    name = work.attempt.agent
    what_happened = "Nothing was discarded"
    try:
        if (folder / ".git").exists():
            await work.look()
        # If its work cannot be kept, its agent stays too.
        await asyncio.to_thread(trash.keep_work, repository, worktree, "discarded")
        what_happened = f"{name} may have ended, but {folder} is unchanged"
        await work.board.agents.end_those_in(folder, name)
        not_kept = await asyncio.to_thread(trash.keep_work, repository, worktree, "discarded")
        left = await asyncio.to_thread(trash.leftovers_of, repository, worktree.git, stored.copied)
        place = await asyncio.to_thread(trash.move_to_trash, repository, worktree)
    except PanepalError as error:
        raise PanepalError(f"{what_happened}. {error}") from error
    work.live.task = work.task.with_attempt(trash=place and str(place))
    work.said += _note_of_trash(place)
    if not_kept:
        work.said.append(f"Only in the trash, as git cannot keep them: {path_list(not_kept)}.")
    work.said += _note_of_ignored(left)
    ref = worktree.ref("discarded")
    if await asyncio.to_thread(repository.git.commit_of, ref):
        work.said.append(f"To get its work back, {_recovery(work.task, ref)}")


def fate_of_rival(task: Task) -> str:
    attempt = task.attempt
    if not isinstance(attempt.main_stage, model.Discarded):
        return f"Its rival {task.id} could not be discarded. See 'panepal tasks'."
    kept = f", and its work is under refs/panepal/discarded/{task.id}" if attempt.worktree else ""
    return f"Its rival {task.id} is discarded{kept}."


async def close(work: Work, stage: model.Closing) -> None:
    """A later agent may get the same name, so the task's unread mail must not outlive it."""
    board = work.board
    name = work.attempt.agent
    is_cancelled = isinstance(stage.then, model.Cancelled)
    work.live.overlaps = ()
    if not is_cancelled:
        work.live.look = None
    work.watch.mark_all()
    try:
        await _cancel_requests(work, stage.open_request)
        if not is_cancelled:
            await board.mark_answers_read(work.task)
            if name and work.attempt.owns_worktree and not work.facts.agent:
                await asyncio.to_thread(task_mail.drop_notices, board.mail, name)
    except PanepalError as error:
        if is_cancelled:
            raise
        work.said.append(f"Its requests may still be open: {error}")


async def _cancel_requests(work: Work, newest: str | None) -> None:
    """Comments that were sent before the first answer leave two requests open."""
    board = work.board
    ids = [newest] if newest else []
    for request in board.monitor.overview.requests:
        message = request.message
        is_of_task = work.task.id in (message.id[SHORT_ID], (message.thread or "")[SHORT_ID])
        if is_of_task and request.holder in (None, work.attempt.agent) and message.id != newest:
            ids.append(message.id)
    for id in ids:
        with suppress(Conflict, NotFound):
            work.told += await asyncio.to_thread(mailbox.cancel, board.mail.acting_as(PERSON), id)


def _to_trash(
    repository: Repository, worktree: OpenWorktree, task: Task, move: Move
) -> tuple[Path | None, list[str]]:
    left = trash.leftovers_of(repository, worktree.git, machine.check_has_worktree(task).copied)
    recovery = _recovery(task, worktree.ref("merged"))
    advice = []
    of_check = sorted(snapshots.foreign_files(worktree).intersection(left.uncommitted))
    unwanted = {*move.left_behind, *of_check}
    pushed = task.attempt.pushed if move.is_on_remote else None
    is_unpushed = pushed and not trash.has_landed_whole(repository, worktree, pushed.commit)
    if set(left.uncommitted) - unwanted or is_unpushed or trash.has_other_commits(worktree):
        trash.keep_work(repository, worktree, "merged", leave_out=unwanted)
        advice.append(f"Some of its work has not landed. To get it back, {recovery}")
    elif not trash.has_landed_whole(repository, worktree, move.commit):
        trash.keep_work(repository, worktree, "merged", leave_out=unwanted)
        advice.append(f"For its original commits, {recovery}")
    place = trash.move_to_trash(repository, worktree)
    said = _note_of_trash(place)
    if move.left_behind:
        said.append(f"Only in the trash, as you excluded them: {path_list(move.left_behind)}.")
    if of_check:
        said.append(f"Only in the trash, as they are no part of the change: {path_list(of_check)}.")
    return place, [*said, *_note_of_ignored(left), *advice]


def _go_on_from(repository: Repository, worktree: OpenWorktree, commit: str) -> list[str]:
    """An agent's own worktree stays, and its branch goes on from the merged commit."""
    git = worktree.git.without_hooks()
    said = []
    if not trash.has_landed_whole(repository, worktree, commit):
        kind = f"merged/{commit[:8]}"
        trash.keep_commits(worktree, kind)
        said.append(f"Its original commits are under {worktree.ref(kind)}.")
    before = submodules.gitlinks(git)
    git.run("checkout", "--quiet", "--no-overwrite-ignore", "-B", worktree.branch or "", commit)
    submodules.follow_merge(git, before, repository.git.folder)
    return said


def _note_of_trash(place: Path | None) -> list[str]:
    return (
        [f"Its worktree is in the trash for {trash.DAYS_KEPT} days, at {place}."] if place else []
    )


def _note_of_ignored(left: trash.Leftovers) -> list[str]:
    if paths := path_list(left.ignored, most=_MOST_IGNORED_NAMED):
        return [f"Only in the trash, as git ignores them: {paths}."]
    return []


def _recovery(task: Task, ref: str) -> str:
    return f"run: git branch {task.attempt.agent}-{task.id} {ref}"
