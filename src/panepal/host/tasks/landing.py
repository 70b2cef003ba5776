"""Merges or discards a task, and clears its agent and worktree away."""

import asyncio
import json
import shutil
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from pathlib import Path

from panepal.api.callers import PERSON
from panepal.api.mail import mailbox
from panepal.errors import BadInput, NotFound, PanepalError
from panepal.git import changes, merging, worktrees
from panepal.git.changes import Change
from panepal.git.command import Git
from panepal.host.tasks import leftovers, old_mail
from panepal.host.tasks.board import TaskBoard
from panepal.host.tasks.record import Ending, TaskRecord
from panepal.host.tasks.task import Task
from panepal.mail.model.message import SHORT_ID
from panepal.mail.model.types import Conflict
from panepal.names import HUMAN


async def merge(
    board: TaskBoard,
    task: Task,
    environ: Mapping[str, str],
    *,
    squash: bool,
    message: str | None,
    seen_tree: str | None,
) -> str:
    """Returns what has happened, in words."""
    record = task.record
    async with _alone_with(board, task, "it is being merged"):
        work, branch, target = _branch_of(board, task, environ)
        work = work.with_variables(**{leftovers.MERGE_MARK: record.id})
        _check_no_other_task(board, task)
        await _commit_rest(board, task, work, message, seen_tree)
        record.merging = ""
        try:
            await board.save()
            squashed = (message or _message(task)) if squash else None
            record.merging = await asyncio.to_thread(
                merging.make_merge, work, branch, target, squashed, _interrupted_ref(task)
            )
            await board.save()
            await asyncio.to_thread(merging.fast_forward, work, target, record.merging)
        except merging.MergeConflict as conflict:
            record.merging = None
            raise await _conflict(board, task, conflict) from conflict
        except PanepalError:
            record.merging = None
            await board.save()
            raise
        said = f"Merged {branch} into {target}, at {record.merging[:10]}."
        said += " Its comments were never sent." * bool(record.comments)
        said += await _finish_merge(board, task, work)
    await _start_those_that_waited(board)
    return said


async def propose(
    board: TaskBoard, task: Task, environ: Mapping[str, str], message: str | None
) -> str:
    """The task stays open, so that its agent can answer the review. Returns the address."""
    if not shutil.which("gh", path=environ.get("PATH")):
        raise BadInput(
            "--pr needs gh, which was not found. Install it from https://cli.github.com."
        )
    record = task.record
    async with _alone_with(board, task, "it is being pushed"):
        work, branch, target = _branch_of(board, task, environ)
        await _commit_rest(board, task, work, message, None)
        # A remote may be named by a path that is relative to the project.
        project = work.at(Path(board.team.record.project))
        await asyncio.to_thread(merging.push, project, branch, target)
        if record.pull_request is None:
            title, _, body = (message or _message(task)).partition("\n")
            record.pull_request = await asyncio.to_thread(
                merging.open_pull_request, work, branch, target, title, body.strip()
            )
            await board.save()
    return record.pull_request


async def hand_over_conflict(board: TaskBoard, task: Task, environ: Mapping[str, str]) -> str:
    """The merge is begun here, since a sandbox may keep the agent from the repository."""
    record = task.record
    async with _alone_with(board, task, "its conflict is being prepared"):
        work, branch, target = _branch_of(board, task, environ)
        await _check_content(board, task, work)
        try:
            await asyncio.to_thread(
                merging.commit_rest, work, branch, _message(task), record.handed_over
            )
            paths = await asyncio.to_thread(merging.begin_merge, work, target)
        except merging.MergeConflict as unresolved:
            paths = unresolved.paths
        marked = await asyncio.to_thread(merging.with_markers, work, paths)
        unmarked = [path for path in paths if path not in marked]
        record.conflicts, record.handed_over = [], list({*record.handed_over, *paths})
        record.needs_answer |= bool(unmarked)
        decide = (
            f" These have no markers, as they are binary or one side has deleted them, so decide "
            f"what each is to hold: {json.dumps(unmarked[:50])}."
        )
        await board.watch.measure(task)
        if not paths:
            await board.save()
            return f"{target} was merged into {branch} with no conflict. Merge the task again."
        await board.send_request(
            task,
            HUMAN,
            f"Your change conflicts with {target}, which has now been merged into your folder. "
            f"Resolve the conflicts in {json.dumps(paths[:50])}, keeping what both sides meant, "
            f"and remove every conflict marker.{decide * bool(unmarked)} You need not commit. "
            "Then answer this request.",
        )
    return f"{record.agent} has been asked to resolve it. Merge again when it is done."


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
    async with task.lock:
        check_may_discard(task)  # A merge may have had the lock.
        if task.has_folder and Path(record.folder or "", ".git").exists():
            await board.watch.measure(task)  # If its work cannot be kept, its agent stays too.
        with _doing(board, task, "it is being discarded"):
            said = f"Discarded {record.id}." + await _clear_away(board, task, environ, "discarded")
            await _end(board, task, "discarded")
    return said


async def cancel(board: TaskBoard, task: Task) -> tuple[str, ...]:
    """Its worktree stays, to be merged or discarded. Returns who was told."""
    record = task.record
    await board.stop_check(task)
    async with task.lock:
        if record.ending or record.final_tree or not record.text:
            raise Conflict(f"{task.name} is not an open task. Nothing was changed.")
        return await _end(board, task, "cancelled")


async def recover(board: TaskBoard) -> None:
    """Finish or undo each merge that the end of a host cut short, and end its checks."""
    for task in [task for task in board.tasks if task.record.check_mark]:
        await asyncio.to_thread(leftovers.end_check, task.record, board.team.address.home)
    for task in [task for task in board.tasks if task.record.merging is not None]:
        record = task.record
        project = Git(Path(board.team.record.project), board.environ)
        await asyncio.to_thread(leftovers.wait_for_git, record)
        with suppress(PanepalError):
            target, commit = record.target or "", record.merging or ""
            if await asyncio.to_thread(merging.contains, project, target, commit):
                await _finish_merge(board, task, project.at(Path(record.folder or "")))
                continue
            work, branch, _ = _branch_of(board, task, board.environ)
            if await asyncio.to_thread(work.branch) is None:
                ref = _interrupted_ref(task)
                await asyncio.to_thread(merging.keep_under, work, ref, "An interrupted merge")
                await asyncio.to_thread(merging.return_to, work, branch)
        record.merging = None
        await board.save()


@asynccontextmanager
async def _alone_with(board: TaskBoard, task: Task, doing: str) -> AsyncIterator[None]:
    """The agent gets no wake meanwhile, since its files are not its own for that time."""
    if task.doing:
        raise Conflict(f"{task.name} is busy: {task.doing}. Try again when that has ended.")
    async with task.lock:
        name = task.record.agent or ""
        if (agent := board.team.agents.get(name)) and agent.delivery.has_turn_running:
            raise Conflict(
                f"{name} is still at work. Wait for it, or run 'panepal interrupt {name}'."
            )
        holding_wakes = agent.delivery.holding_wakes() if agent else nullcontext()
        with _doing(board, task, doing), holding_wakes:
            yield


@contextmanager
def _doing(board: TaskBoard, task: Task, doing: str) -> Iterator[None]:
    task.doing = doing
    try:
        yield
    finally:
        task.doing = None
        board.team.changed()


def _branch_of(board: TaskBoard, task: Task, environ: Mapping[str, str]) -> tuple[Git, str, str]:
    record, work = task.record, task.git(environ)
    if record.branch is None:
        raise BadInput(
            f"{task.name} has no branch: its changes are in {record.folder}. Commit them there."
        )
    if record.target is None or not work.commit_of(f"refs/heads/{record.target}"):
        gone = (
            f"The branch {record.target} is gone"
            if record.target
            else "The project had a detached HEAD"
        )
        raise BadInput(
            f"{gone}, so there is nothing to merge into. Merge {record.branch} with git."
        )
    return work.with_hooks_of(Path(board.team.record.project)), record.branch, record.target


def _message(task: Task) -> str:
    title, text = task.record.title, task.record.text.strip()
    return (
        title
        if text in (title, "")
        else f"{title}\n\n{text.removeprefix(title).strip()}".replace("\0", "")
    )


async def _commit_rest(
    board: TaskBoard, task: Task, work: Git, message: str | None, seen_tree: str | None
) -> None:
    change = await _check_content(board, task, work)
    if task.record.needs_answer and not (task.is_answered or task.record.ending):
        raise Conflict(
            f"{task.record.agent} has not said that the conflict is resolved. Wait for that."
        )
    if seen_tree and seen_tree != change.tree:
        raise Conflict(f"{task.name} has changed since you looked. Look again, then merge.")
    if not change.files:
        raise BadInput(
            f"{task.name} has no changes to merge. Discard it, or ask its agent for some."
        )
    try:
        await asyncio.to_thread(
            merging.commit_rest,
            work,
            task.record.branch or "",
            message or _message(task),
            task.record.handed_over,
        )
    except merging.MergeConflict as conflict:
        raise await _conflict(board, task, conflict) from conflict


async def _check_content(board: TaskBoard, task: Task, work: Git) -> Change:
    change = await board.watch.measure(task)
    for path in change.paths.intersection(task.record.copied):
        raise BadInput(
            f"{path} was copied in as an ignored file, and would be committed. Ignore it again."
        )
    for path in await asyncio.to_thread(
        changes.unlisted_repositories, work, change.base, change.tree
    ):
        raise BadInput(
            f"{path} is a repository of its own, so its files would be left out. Remove its .git."
        )
    return change


def _check_no_other_task(board: TaskBoard, task: Task) -> None:
    for other in board.tasks if task.record.owns_worktree else ():
        record = other.record
        is_open = record.text and not (record.ending or other.is_answered)
        if other is not task and is_open and record.agent == task.record.agent:
            raise Conflict(
                f"Merging ends {record.agent}, which still has {record.id}. Finish or cancel that."
            )


def _interrupted_ref(task: Task) -> str:
    return f"refs/panepal/interrupted/{task.record.id}"


async def _conflict(board: TaskBoard, task: Task, conflict: merging.MergeConflict) -> Conflict:
    record = task.record
    record.conflicts = conflict.paths
    record.conflict_tree = task.change.tree if task.change else None
    await board.save()
    board.note_event(task, "conflict")
    return Conflict(
        f"{conflict} Your checkout is as it was. To have {record.agent} resolve that, run "
        f"'panepal merge {record.id} --ask-agent'."
    )


async def _finish_merge(board: TaskBoard, task: Task, work: Git) -> str:
    """An agent's own worktree stays, and goes on from the merged commit."""
    record, said = task.record, ""
    commit, record.conflicts = record.merging or "", []
    record.handed_over, record.needs_answer = [], False
    try:
        if record.owns_worktree:
            said = await _clear_away(board, task, work.environ, "merged")
        else:
            if not await asyncio.to_thread(merging.contains, work, record.target or "", "HEAD"):
                ref = f"refs/panepal/merged/{record.id}-{commit[:8]}"
                await asyncio.to_thread(work.run, "update-ref", ref, "HEAD")
                said = f" Its single commits are under {ref}."
            await asyncio.to_thread(work.run, "reset", "--quiet", "--keep", commit)
    except PanepalError as error:  # The merge has been made, so this must not read as its failure.
        said = f" Its worktree is left as it is: {error}"
    record.merging = None
    for other in board.tasks:  # Earlier tasks on an agent's own branch have landed with this one.
        is_with_it = other is not task and other.record.branch == record.branch
        if is_with_it and other.record.text and other.is_answered and not other.record.ending:
            await _end(board, other, "merged")
    if record.text:
        await _end(board, task, "merged")
    else:
        record.approval = record.check = record.pull_request = None
        board.note_event(task, "merged")
        await board.save()
    board.watch.mark_all()
    return said


async def _clear_away(board: TaskBoard, task: Task, environ: Mapping[str, str], why: Ending) -> str:
    record = task.record
    if not (record.owns_worktree and record.folder and record.branch):
        return ""
    await board.team.remove_those_in(Path(record.folder))
    project = Git(Path(board.team.record.project), environ)

    return await asyncio.to_thread(_keep_and_remove, project, record, why)


def _keep_and_remove(project: Git, record: TaskRecord, why: Ending) -> str:
    """Remove the worktree and its branch, unless they hold what a ref cannot keep."""
    tree, branch = Path(record.folder or ""), record.branch or ""
    work, ref, has_more = project.at(tree), f"refs/panepal/{why}/{record.id}", False
    if (tree / ".git").exists():
        merging.keep_under(work, ref, record.title)
        has_more = not work.succeeds("diff", "--quiet", f"refs/heads/{branch}", ref)
        if changes.has_inner_work(work, record.base or "HEAD", ref):
            return f" {tree} is kept, since a repository inside it has changes."
        if not project.succeeds("merge-base", "--is-ancestor", f"refs/heads/{branch}", ref):
            return f" {tree} is kept, since it has left its branch."
    else:
        project.attempt("update-ref", ref, f"refs/heads/{branch}")
    worktrees.remove_worktree(project, tree, branch)
    recover = f"run: git branch {record.agent}-{record.id} {ref}"
    if why == "discarded" or has_more:
        return f" To get its work back, {recover}"
    if not merging.contains(project, record.target or "", f"{ref}^"):
        return f" For its single commits, {recover}"
    project.attempt("update-ref", "-d", ref)
    return ""


async def _end(board: TaskBoard, task: Task, ending: Ending) -> tuple[str, ...]:
    record, told = task.record, tuple[str, ...]()
    record.ending, record.trouble, record.to_start, task.overlaps = ending, None, None, ()
    record.comments, record.told_of = [], []
    if ending == "cancelled":
        task.freeze_shared_folder()
    record.final_change = None if ending == "cancelled" else task.change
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
    for id in dict.fromkeys([*newest, *still_open]):
        with suppress(Conflict, NotFound):
            names = await asyncio.to_thread(mailbox.cancel, board.team.mail.acting_as(PERSON), id)
            told = tuple(dict.fromkeys([*told, *names]))
    if ending != "cancelled":
        with suppress(PanepalError):  # The task has ended, so this must not read as a failure.
            await old_mail.mark_answers_read(board, task)
            if record.owns_worktree:
                await old_mail.drop_notices(board, task)
    board.watch.mark_all()
    return told


async def _start_those_that_waited(board: TaskBoard) -> None:
    """The team may have lost its last agent, and its host would then end before it got to them."""
    if board.team.has_run:
        for task in [task for task in board.tasks if task.record.after and not task.record.request]:
            await board.take_step(task)
