"""From a queued task to its request: the worktree, the setup and the agent."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from panepal.config.consent import ConsentNeeded
from panepal.errors import BadInput, PanepalError
from panepal.git.command import Git
from panepal.paths import project_root
from panepal.tasks import snapshots, worktrees
from panepal.tasks.record import TaskRecord
from panepal.team.tasks.task import Task

if TYPE_CHECKING:
    from panepal.team.tasks.board import Step, TaskBoard


def due_step(board: "TaskBoard", task: Task) -> "Step | None":
    record = task.record
    if record.request:
        is_claimed = task.request and task.request.holder not in (None, record.agent)
        return _follow_claim if is_claimed and not record.trouble else None
    if not record.text:
        return None
    if record.setup and not record.to_start:
        return _follow_setup if _has_news_of_setup(board, record) else None
    if record.trouble:
        return None
    return (
        _start_when_due
        if may_start(board, task)
        else _give_up
        if _waits_in_vain(board, task)
        else None
    )


def may_start(board: "TaskBoard", task: Task) -> bool:
    """Work on a branch has to be merged first, or the next task would not have its code."""
    earlier = _earlier(board, task)
    if earlier is None or earlier.record.ending == "merged":
        return True
    record = earlier.record
    is_settled = record.request is not None and record.request == record.answered
    awaits_merge = record.branch and (earlier.change is None or earlier.change.files)
    return is_settled and not (
        awaits_merge or record.ending or record.trouble or earlier.lock.locked()
    )


def target_branch(project: Git) -> str:
    worktrees.check_repository(project)
    if (branch := project.branch()) is None:
        raise BadInput(
            f"{project.folder} has a detached HEAD, so a task would have no branch to merge into. "
            "Switch to a branch."
        )
    return branch


async def start(board: "TaskBoard", task: Task) -> None:
    record = task.record
    team = board.team
    if spec := record.to_start:
        if spec.worktree:
            spec = replace(spec, folder=str(await _make_worktree(board, record)), worktree=False)
            record.started_as = spec
        if record.agent not in team.agents:
            await team.add([spec], board.environ)
        record.to_start = None
    if record.setup:
        await board.save()
        return
    if not record.owns_worktree:
        await _find_folder(board, task)
    await board.send_request(task, record.owner, record.text)


async def _start_when_due(board: "TaskBoard", task: Task) -> None:
    """Nobody waits for this start, so a failure keeps the task, to be tried again."""
    try:
        await start(board, task)
    except PanepalError as error:
        if isinstance(error, ConsentNeeded) or not task.record.to_start:
            raise
        raise PanepalError(f"{error} Then run 'panepal restart {task.record.agent}'.") from error


async def start_missing_agent(board: "TaskBoard", name: str) -> bool:
    """Returns whether a task's agent of that name had failed to start, or had been removed."""
    name = name.lower()
    if name in board.team.agents or not (task := board.of_agent(name)):
        return False
    record = task.record
    has_failed = task.record.trouble is not None
    if record.to_start and has_failed and may_start(board, task):
        board.team.consented_settings(board.environ)
        record.trouble = None
        await board.take_step(task)
        if record.trouble:
            raise PanepalError(record.trouble)
        return True
    if record.started_as and task.has_folder and not record.to_start:
        await board.team.add([record.started_as], board.environ)
        return True
    return False


def note_restart(board: "TaskBoard", name: str) -> None:
    """If the agent had failed to start after its setup, its task can now be sent."""
    for record in (task.record for task in board.tasks if task.record.agent == name):
        if record.owns_worktree and not (record.request or record.setup or record.to_start):
            record.trouble = None
            board.team.changed()


async def undo(board: "TaskBoard", task: Task) -> None:
    """Remove what a start that has failed has made. Nobody has worked there."""
    record = task.record
    with suppress(PanepalError):
        if record.owns_worktree and record.folder and record.branch:
            project = Git(Path(board.team.record.project), board.environ)
            with suppress(OSError):
                Path(record.folder).rmdir()
            await asyncio.to_thread(
                worktrees.remove_worktree, project, Path(record.folder), record.branch
            )
    with suppress(PanepalError):
        await board.save()


def _earlier(board: "TaskBoard", task: Task) -> Task | None:
    return next((one for one in board.tasks if one.record.id == task.record.after), None)


def _waits_in_vain(board: "TaskBoard", task: Task) -> bool:
    earlier = _earlier(board, task)
    return earlier is not None and earlier.record.ending in ("cancelled", "discarded")


async def _give_up(board: "TaskBoard", task: Task) -> None:
    await board.block(task, f"it waits for {task.record.after}, which was dropped")


async def _make_worktree(board: "TaskBoard", record: TaskRecord) -> Path:
    team = board.team
    settings = team.consented_settings(board.environ).tasks
    address = team.address
    project = Git(Path(team.record.project), board.environ)
    record.target = record.target or await asyncio.to_thread(target_branch, project)
    # No agent's name has a dot, so this is never the folder of an agent's own worktree.
    tree = address.home / "worktrees" / address.channel / f"{record.agent}.{record.id}"
    record.folder = str(tree)
    record.branch = record.branch or await asyncio.to_thread(
        worktrees.branch_name, project, address.channel, f"{record.agent}-{record.id}"
    )
    record.owns_worktree = True
    record.setup = settings.setup
    await board.save()
    inside = await asyncio.to_thread(
        worktrees.open_worktree, project, tree, record.branch, f"refs/heads/{record.target}"
    )
    record.base = await asyncio.to_thread(project.at(tree).run, "rev-parse", "HEAD")
    record.copied = await asyncio.to_thread(worktrees.files_to_copy, project, settings.copy)
    await asyncio.to_thread(worktrees.check_ignored_in, project.at(tree), record.copied)
    await asyncio.to_thread(worktrees.copy_files, project.folder, tree, record.copied)
    return inside / record.subfolder if (inside / record.subfolder).is_dir() else inside


def _has_news_of_setup(board: "TaskBoard", record: TaskRecord) -> bool:
    agent = board.team.agents.get(record.agent or "")
    if agent is None or not agent.is_setup:
        return False
    if agent.setup_status is None:  # After a failure, a restart of the pane runs it again.
        return record.trouble is not None
    return agent.setup_status == 0 or record.trouble is None


async def _follow_setup(board: "TaskBoard", task: Task) -> None:
    record = task.record
    agent = board.team.agent(record.agent or "")
    if agent.setup_status:
        await board.block(
            task, f"its setup failed; mend that and run 'panepal restart {agent.name}'"
        )
        return
    record.trouble = None
    if agent.setup_status == 0:
        board.team.consented_settings(board.environ)  # Without it, this step is taken again later.
        record.setup = None
        await board.team.restart(agent.name, fresh=True)
    await board.save()


async def _follow_claim(board: "TaskBoard", task: Task) -> None:
    """A task for `any` goes to whoever reads it, and to another if that one ends."""
    record = task.record
    record.agent = task.request.holder if task.request else None
    await _find_folder(board, task)
    await board.save()


async def _find_folder(board: "TaskBoard", task: Task) -> None:
    """In an agent's own worktree the task has that branch, and elsewhere what changes from now."""
    record = task.record
    agent = board.team.agents.get(record.agent or "")
    own = next(
        (
            t.record
            for t in board.tasks
            if t.record.agent == record.agent and t.record.branch and not t.record.text
        ),
        None,
    )
    if own:
        record.folder = own.folder
        record.branch = own.branch
        record.target = own.target
        record.base = own.base
        return
    git = Git(Path(agent.record.folder if agent else board.team.record.project), board.environ)
    with suppress(PanepalError):  # Without git, a task is still a request.
        root = await asyncio.to_thread(repository_root, git)
        if root and (str(root) != record.folder or record.branch):
            writer = await asyncio.to_thread(snapshots.with_store, git.at(root), task.store)
            record.base, unread = await asyncio.to_thread(snapshots.write_tree, writer)
            record.not_its_own = snapshots.times_of(root, unread)
            record.folder = str(root)
            record.branch = None
            record.target = None


def repository_root(git: Git) -> Path | None:
    """The dotfiles in a home folder do not count as a project's repository."""
    root = project_root(git.folder)
    return root if (root / ".git").exists() else None
