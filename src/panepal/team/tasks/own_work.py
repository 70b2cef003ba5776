"""Work that nobody has assigned: an agent's own worktree, and the change that a play reviews."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from panepal.errors import PanepalError, StorageError
from panepal.git.command import Git
from panepal.ipc.address import TeamAddress
from panepal.mail.model.types import MailFilter
from panepal.mail.operations import history
from panepal.names import HUMAN
from panepal.tasks import worktrees
from panepal.tasks.record import TaskRecord, Verdict
from panepal.team.tasks.starting import repository_root
from panepal.team.tasks.task import Task

if TYPE_CHECKING:
    from panepal.team.record import AgentRecord
    from panepal.team.tasks.board import Step, TaskBoard


def own_worktree(address: TeamAddress, name: str) -> Path:
    return address.home / "worktrees" / address.channel / name


def open_own_worktree(address: TeamAddress, name: str, folder: Path) -> Path:
    worktrees.check_repository(project := Git(folder))
    branch = worktrees.branch_name(project, address.channel, name)
    return worktrees.open_worktree(project, own_worktree(address, name), branch)


def restore_worktree(board: "TaskBoard", agent: "AgentRecord") -> None:
    """If the agent works in its own worktree or a task's, mend that. This blocks."""
    if tree := board.worktree_of(agent):
        project = Git(Path(board.team.record.project))
        records = (task.record for task in board.tasks if task.record.folder == str(tree))
        branch = next((record.branch for record in records if record.branch), None)
        branch = branch or worktrees.branch_name(project, board.team.address.channel, agent.name)
        worktrees.restore_worktree(project, tree, branch)


async def follow_agents(board: "TaskBoard", agents: Sequence["AgentRecord"]) -> None:
    """Keep one record for each of these agents that is in its own worktree."""
    names = {agent.name for agent in agents}
    before = list(board.tasks)
    board.tasks = [
        task
        for task in board.tasks
        if task.record.text or task.record.agent in names or task.record.branch
    ]
    for agent in agents:
        tree = own_worktree(board.team.address, agent.name)
        known = _own(board, agent.name)
        if not Path(agent.folder).is_relative_to(tree):
            if known and known.record.branch:
                board.tasks.remove(known)
        elif not (known and known.record.branch):
            board.tasks = [task for task in board.tasks if task is not known]
            with suppress(PanepalError):
                board.add(await asyncio.to_thread(_new_record, board, agent.name, tree))
    if board.tasks != before:
        with suppress(StorageError):  # A full disk must not stop the team, and this is made again.
            await board.save()


def _new_record(board: "TaskBoard", name: str, tree: Path) -> TaskRecord:
    project = Git(Path(board.team.record.project), board.environ)
    branch = worktrees.branch_name(project, board.team.address.channel, name)
    return TaskRecord(
        os.urandom(4).hex(),
        "",
        agent=name,
        folder=str(tree),
        branch=branch,
        target=project.branch(),
        base=project.find("merge-base", "HEAD", f"refs/heads/{branch}"),
    )


async def why_not_fresh(board: "TaskBoard", name: str) -> str | None:
    """For an agent that has just been started in its own worktree, which may be an old one."""
    if not ((task := _own(board, name)) and task.record.branch):
        return None
    with suppress(PanepalError):
        await board.watch.look_at(task)
        git = task.git(board.environ)
        record = task.record
        is_dirty = await asyncio.to_thread(git.run, "status", "--porcelain")
        behind = f"is {task.behind} commit{'s' * (task.behind != 1)} behind {record.target}"
        if facts := [behind] * bool(task.behind) + ["has uncommitted work from before"] * bool(
            is_dirty
        ):
            return f"The worktree of {name} {' and '.join(facts)}. See 'panepal diff {name}'."
    return None


async def begin_review(board: "TaskBoard", name: str, play_run: str) -> None:
    if not ((task := _own(board, name)) and task.record.branch):
        board.tasks = [one for one in board.tasks if one is not task]
        git = Git(Path(board.team.agent(name).record.folder), board.environ)
        if not (
            (root := repository_root(git))
            and (base := await asyncio.to_thread(git.commit_of, "HEAD"))
        ):
            return
        task = board.add(
            TaskRecord(os.urandom(4).hex(), "", agent=name, folder=str(root), base=base)
        )
    task.record.play_run = play_run
    task.record.approval = None
    await board.save()


def due_step(board: "TaskBoard", task: Task) -> "Step | None":
    is_due = task.record.play_run and task.reviewed_at != board.team.monitor.revision
    return _follow_review if is_due else None


def _own(board: "TaskBoard", name: str) -> Task | None:
    return next((t for t in board.tasks if t.record.agent == name and not t.record.text), None)


async def _follow_review(board: "TaskBoard", task: Task) -> None:
    """The reviewers are taken to have seen the content of the writer's last word to them."""
    record = task.record
    monitor = board.team.monitor
    task.reviewed_at = monitor.revision
    play = monitor.play_runner
    if play is None or play.progress.run != record.play_run or play.stopped:
        record.play_run = None
        await board.save()
        return
    is_finished = play.finished
    said = await asyncio.to_thread(
        history.page, board.team.mail, 1, only=MailFilter(sender=record.agent)
    )
    last_word = said[0].message.id if said else ""
    if is_finished and task.offered and said and said[0].seq > play.answered_at:
        last_word = task.offered[0]
    if task.offered is None or task.offered[0] != last_word:
        task.offered = last_word, (await board.watch.look_at(task)).change.tree
    if is_finished:
        steps = play.progress.steps
        reviewers = {name for step in steps for name in step.wait_for} - {record.agent, HUMAN}
        record.approval = Verdict(task.offered[1], True, " and ".join(sorted(reviewers)))
        record.play_run = record.seen_tree = task.offered = None
        await board.watch.look_at(task)
        await board.save()
        board.note_event(task, "approved")
