"""Ends a task that is merged, discarded or cancelled, and clears its agent and worktree away."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from panepal.calls.callers import PERSON
from panepal.errors import BadInput, NotFound, PanepalError
from panepal.git.command import Git
from panepal.mail.model.message import SHORT_ID
from panepal.mail.model.types import Conflict
from panepal.mail.operations import mailbox
from panepal.tasks import snapshots, submodules, trash
from panepal.tasks.committing import path_list
from panepal.tasks.record import Ending, TaskRecord
from panepal.tasks.repository import Repository
from panepal.tasks.worktrees import Worktree
from panepal.team.tasks import old_mail
from panepal.team.tasks.board import TaskBoard
from panepal.team.tasks.task import Task

_MOST_IGNORED_NAMED = 10


async def finish_merge(board: TaskBoard, task: Task, environ: Mapping[str, str]) -> list[str]:
    """The merge has been made, so nothing that goes wrong here may read as its failure."""
    record = task.record
    repository = board.repository(environ)
    worktree = task.worktree(Git(Path(record.folder or ""), environ))
    commit = record.merging or ""
    try:
        if record.owns_worktree:
            await board.team.remove_those_in(worktree.git.folder, record.agent)
            said = await asyncio.to_thread(_put_away, repository, worktree, record, commit)
            board.empty_trash()
        else:
            said = await asyncio.to_thread(_go_on_from, repository, worktree, commit)
            record.base = commit
    except PanepalError as error:
        said = [f"Its worktree is left as it is: {error}"]
    record.merging = None
    record.commit = commit
    record.conflicts = []
    record.handed_over = []
    record.held = []
    record.needs_answer = False
    try:
        await _note_merged(board, task)
    except PanepalError as error:
        said.append(f"The task's record is behind: {error}")
    board.watch.mark_all()
    return said


def check_may_discard(task: Task) -> None:
    record = task.record
    if record.ending in ("merged", "discarded"):
        raise BadInput(f"{task.name} has been {record.ending}. See 'panepal tasks'.")
    if record.folder and not record.owns_worktree:
        raise BadInput(
            f"{task.name} has no worktree of its own, and panepal deletes nothing in "
            f"{record.folder}. To stop it, run 'panepal cancel {record.id}'."
        )


async def discard(board: TaskBoard, task: Task, environ: Mapping[str, str]) -> str:
    """Returns how to get the work back."""
    record = task.record
    check_may_discard(task)
    await board.stop_check(task)
    board.stop_job(task)
    async with task.lock:
        check_may_discard(task)  # A merge may have had the lock.
        with board.doing(task, "it is being discarded"):
            said = await _discard_worktree(board, task, environ) if record.folder else []
            try:
                await end(board, task, "discarded")
            except PanepalError as error:
                what = f"{task.name} is discarded, but that could not be recorded. {error}"
                raise PanepalError(" ".join([what, *said])) from error
    return " ".join([f"Discarded {record.id}.", *said])


async def cancel(board: TaskBoard, task: Task) -> tuple[str, ...]:
    """Its worktree stays, to be merged or discarded. Returns who was told."""
    record = task.record
    await board.stop_check(task)
    async with task.lock:
        if record.ending or record.final_tree or not record.text:
            raise Conflict(f"{task.name} is not an open task. Nothing was changed.")
        return await end(board, task, "cancelled")


async def end(board: TaskBoard, task: Task, ending: Ending) -> tuple[str, ...]:
    """Returns who was told that its requests are closed."""
    record = task.record
    record.ending = ending
    record.trouble = record.to_start = None
    record.comments = []
    record.told_of = []
    task.overlaps = ()
    if ending == "cancelled":
        task.freeze_shared_folder()
    else:
        if change := task.change:
            left_out = record.left_behind if ending == "merged" else ()
            files = tuple(file for file in change.files if file.path not in left_out)
            record.final_change = replace(change, files=files)
        task.look = None
    await board.save()
    board.note_event(task, ending)
    # Comments that were sent before the first answer leave two requests open.
    still_open = [
        one.message.id
        for one in board.team.monitor.overview.requests
        if record.id in (one.message.id[SHORT_ID], (one.message.thread or "")[SHORT_ID])
        if one.holder in (None, record.agent)
    ]
    newest = [record.request] if record.request and not task.is_answered else []
    told: list[str] = []
    for id in dict.fromkeys([*newest, *still_open]):
        with suppress(Conflict, NotFound):
            told += await asyncio.to_thread(mailbox.cancel, board.team.mail.acting_as(PERSON), id)
    if ending != "cancelled":
        with suppress(PanepalError):  # The task has ended, so this must not read as a failure.
            await old_mail.mark_answers_read(board, task)
            if record.owns_worktree:
                await old_mail.drop_notices(board, task)
    board.watch.mark_all()
    return tuple(dict.fromkeys(told))


async def _note_merged(board: TaskBoard, task: Task) -> None:
    record = task.record
    for other in board.tasks:
        if other is task or other.record.branch != record.branch or other.record.ending:
            continue
        # Earlier tasks on an agent's own branch have landed with this one.
        other.record.base = record.base
        if other.record.text and other.is_answered:
            other.record.commit = record.commit
            other.record.check_was_waived = record.check_was_waived
            await end(board, other, "merged")
    if record.text:
        await end(board, task, "merged")
    else:
        record.approval = record.check = record.pull_request = None
        board.note_event(task, "merged")
        await board.save()


async def _discard_worktree(board: TaskBoard, task: Task, environ: Mapping[str, str]) -> list[str]:
    repository = board.repository(environ)
    worktree = task.worktree(Git(Path(task.record.folder or ""), environ))
    folder = worktree.git.folder
    what_happened = "Nothing was discarded"
    try:
        if (folder / ".git").exists():
            await board.watch.look_at(task)
        # If its work cannot be kept, its agent stays too.
        await asyncio.to_thread(trash.keep_work, repository, worktree, "discarded")
        what_happened = f"{task.record.agent} may have ended, but {folder} is as it was"
        await board.team.remove_those_in(folder, task.record.agent)
        not_kept = await asyncio.to_thread(trash.keep_work, repository, worktree, "discarded")
        left = await asyncio.to_thread(
            trash.leftovers_of, repository, worktree.git, task.record.copied
        )
        place = await asyncio.to_thread(trash.move_to_trash, repository, worktree)
    except PanepalError as error:
        raise PanepalError(f"{what_happened}. {error}") from error
    board.empty_trash()
    said = [_place_in_trash(place)] if place else []
    if not_kept:
        said.append(f"Not kept in git, and so only there: {path_list(not_kept)}.")
    said += _note_of_ignored(left)
    if await asyncio.to_thread(repository.git.commit_of, worktree.ref("discarded")):
        said.append(f"To get its work back, {_recovery(task.record, worktree.ref('discarded'))}")
    return said


def _put_away(
    repository: Repository, worktree: Worktree, record: TaskRecord, commit: str
) -> list[str]:
    """This can be repeated after a crash."""
    left = trash.leftovers_of(repository, worktree.git, record.copied)
    ref = worktree.ref("merged")
    advice = []
    of_check = sorted(snapshots.foreign_files(worktree).intersection(left.uncommitted))
    unwanted = {*record.left_behind, *of_check}
    if set(left.uncommitted) - unwanted or trash.has_other_commits(worktree):
        trash.keep_work(repository, worktree, "merged", leave_out=unwanted)
        advice.append(f"Some of its work has not landed. To get it back, {_recovery(record, ref)}")
    elif not trash.has_landed_whole(repository, worktree, commit):
        trash.keep_work(repository, worktree, "merged", leave_out=unwanted)
        advice.append(f"For its single commits, {_recovery(record, ref)}")
    place = trash.move_to_trash(repository, worktree)
    said = [_place_in_trash(place)] if place else []
    if record.left_behind:
        said.append(f"Excluded, and so only there: {path_list(record.left_behind)}.")
    if of_check:
        said.append(f"Written by the check, and so only there: {path_list(of_check)}.")
    return [*said, *_note_of_ignored(left), *advice]


def _note_of_ignored(left: trash.Leftovers) -> list[str]:
    if left.ignored:
        return [f"Ignored, and so only there: {path_list(left.ignored, most=_MOST_IGNORED_NAMED)}."]
    return []


def _go_on_from(repository: Repository, worktree: Worktree, commit: str) -> list[str]:
    """An agent's own worktree stays, and its branch goes on from the merged commit."""
    git = worktree.git.without_hooks()
    said = []
    if not trash.has_landed_whole(repository, worktree, commit):
        kind = f"merged/{commit[:8]}"
        trash.keep_commits(worktree, kind)
        said.append(f"Its single commits are under {worktree.ref(kind)}.")
    before = submodules.gitlinks(git)
    git.run("checkout", "--quiet", "--no-overwrite-ignore", "-B", worktree.branch or "", commit)
    submodules.follow_merge(git, before, repository.git.folder)
    return said


def _place_in_trash(place: Path) -> str:
    return f"Its worktree is in the trash for {trash.DAYS_KEPT} days, at {place}."


def _recovery(record: TaskRecord, ref: str) -> str:
    return f"run: git branch {record.agent}-{record.id} {ref}"
