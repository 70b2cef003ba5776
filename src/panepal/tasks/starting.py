"""From an order to a task's request: who gets it, its worktree and its agent."""

import asyncio
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from panepal.agent_spec import AgentSpec
from panepal.calls.callers import Caller, Role
from panepal.config import Settings
from panepal.errors import BadInput, NotAllowed, PanepalError
from panepal.git.command import Git
from panepal.mail.model.types import SendOptions
from panepal.mail.operations import task_mail
from panepal.mail.operations.local import LocalConnection
from panepal.mail.service import drafts
from panepal.names import ANY
from panepal.tasks import events, machine, model, snapshots, worktrees
from panepal.tasks.board import TaskBoard
from panepal.tasks.model import Attempt, Order, Task, Worktree
from panepal.tasks.work import Work
from panepal.text import counted


async def new_task(board: TaskBoard, caller: Caller, order: Order) -> Task:
    """Refuses an order that cannot be carried out. It starts the team if that is needed."""
    agents = board.agents
    if not isinstance(board.mail, LocalConnection):
        raise BadInput("Tasks work only on the hub's own machine. Send a request instead.")
    drafts.draft(caller.name, order.text, SendOptions(), remote=False)
    if caller.role is Role.PERSON:
        agents.environ = order.environ
    elif caller.name != board.lead or caller.channel != board.address.channel:
        raise NotAllowed(
            f"Only the user or the team's lead can assign tasks, and {caller.name!r} is not the "
            "lead. Send a request instead."
        )
    settings = board.consented_settings(agents.environ)
    to = order.agent.strip().removeprefix("@").lower()
    after = _earlier_task(board, order, to)
    if to == ANY and order.worktree:
        raise BadInput("--worktree starts a fresh agent. Name a harness instead of 'any'.")
    if to == caller.name and not order.worktree:
        raise BadInput(f"{to!r} is your own name. Name a harness, or another agent.")
    await _start_team_if_needed(board, to, settings)
    queued = await _queued_for_worktree(board, order) if order.worktree else model.Queued()
    if order.worktree or not (to == ANY or to in agents.running_names):
        spec = await _new_agent(board, caller, to, order.worktree, settings)
        attempt = Attempt(queued, spec.name, spec, is_worker=caller.role is not Role.PERSON)
    else:
        attempt = Attempt(queued, None if to == ANY else to)
    return Task(os.urandom(4).hex(), order.text, (attempt,), caller.name, after)


def _earlier_task(board: TaskBoard, order: Order, to: str) -> str | None:
    if not order.after:
        return None
    task = board.find(order.after).task
    attempt = task.attempt
    if not task.is_assigned:
        raise BadInput(f"{order.after} has no task to wait for. See 'panepal tasks'.")
    if machine.as_earlier_task(attempt, None) == "dropped":
        raise BadInput(f"{task.name} was cancelled or discarded. Leave out --after.")
    if attempt.owns_worktree and attempt.agent == to and not (order.worktree or attempt.has_ended):
        raise BadInput(f"Merging {task.id} ends {to}. Add --worktree for a fresh agent.")
    return task.id


async def _start_team_if_needed(board: TaskBoard, to: str, settings: Settings) -> None:
    """A stopped team goes on, so that a new task replaces none of its agents."""
    agents = board.agents
    if agents.running_names:
        return
    saved = [record.name for record in agents.records]
    has_work = any(one.attempt.agent in saved and not one.attempt.has_ended for one in board.tasks)
    if saved and (to == ANY or to in saved or has_work):
        await agents.resume(agents.environ)
    elif to == ANY and not settings.agents:
        raise BadInput("No agent is running to take it. Name a harness instead of 'any'.")
    elif to == ANY or to in (spec.name for spec in settings.agents):
        await agents.start(settings.agents, agents.environ)


async def _queued_for_worktree(board: TaskBoard, order: Order) -> model.Queued:
    project = board.repository().git
    await asyncio.to_thread(worktrees.check_repository, project)
    if (target := await asyncio.to_thread(project.branch)) is None:
        raise BadInput(
            f"{project.folder} has a detached HEAD, so a task would have no branch to merge into. "
            "Switch to a branch."
        )
    if order.folder and Path(order.folder).is_relative_to(project.folder):
        return model.Queued(target, str(Path(order.folder).relative_to(project.folder)))
    return model.Queued(target)


async def _new_agent(
    board: TaskBoard, caller: Caller, to: str, worktree: bool, settings: Settings
) -> AgentSpec:
    """For a running agent's name, it is another agent like that one."""
    agents = board.agents
    name, _, harness = to.rpartition("=")
    spec = AgentSpec(harness, name if "=" in to else None, worktree=worktree)
    for like in agents.records:
        if like.name == to and to in agents.running_names:
            spec = replace(spec, harness=like.harness)
            if caller.role is Role.PERSON:
                spec = replace(spec, role=like.role, args=tuple(like.args))
    if caller.role is not Role.PERSON:
        _check_may_start_worker(board, spec, settings)
    (name,) = await agents.names_for([spec], agents.environ)
    return replace(spec, name=name)


def _check_may_start_worker(board: TaskBoard, spec: AgentSpec, settings: Settings) -> None:
    harness = board.agents.harness(spec.harness, settings)
    skips_permissions = harness.skips_permissions((*harness.command, *harness.args))
    if not harness.wakeable or harness.for_person or skips_permissions:
        raise NotAllowed(
            f"A lead cannot start {harness.name!r}. Name a harness with permission prompts."
        )
    unfinished = 0
    for live in board.tasks:
        attempt = live.attempt
        facts = board.facts(live)
        stage = attempt.main_stage
        if isinstance(stage, model.Cancelled):
            # It counts while its worker runs, or cancelling would be a way round the limit.
            is_unfinished = facts.agent is not None and not stage.answered
        else:
            is_unfinished = not (attempt.has_ended or machine.is_answered(attempt, facts))
        if attempt.is_worker and is_unfinished:
            unfinished += 1
    if unfinished >= settings.tasks.workers:
        raise NotAllowed(
            f"Your workers have {counted(unfinished, 'unfinished task')}, which is the limit. "
            "End your turn, and assign this when one is done."
        )


async def prepare(work: Work, stage: model.Preparing) -> events.Prepared:
    board = work.board
    address = board.address
    task = work.task
    name = work.attempt.agent
    settings = board.consented_settings(work.environ).tasks
    project = work.repository.git
    # No agent's name has a dot, so this is never the folder of an agent's own worktree.
    folder = worktrees.folder_for(address.home, address.channel, f"{name}.{task.id}")
    branch = await asyncio.to_thread(
        worktrees.branch_name, project, address.channel, f"{name}-{task.id}"
    )
    planned = Worktree(str(folder), branch, stage.target, ends_with_task=True)
    # It is stored first, so that one that is left half made can be discarded.
    await work.update(work.task.with_attempt(worktree=planned))
    worktree = await asyncio.to_thread(worktrees.make_worktree, project, planned, settings.copy)
    start_in = await asyncio.to_thread(worktrees.counterpart, project, folder, stage.subfolder)
    spec = replace(work.attempt.spec or AgentSpec(""), folder=str(start_in), worktree=False)
    return events.Prepared(worktree, spec, settings.setup)


async def launch(work: Work) -> None:
    """In the stage `Setup`, the pane runs that in the agent's place."""
    agents = work.board.agents
    attempt = work.attempt
    state = work.facts.agent
    if state is None and attempt.spec:
        await agents.start([attempt.spec], work.environ)
    elif state and state.setup and isinstance(attempt.stage, model.Launching):
        await agents.restart(attempt.agent or "", fresh=True)


async def send_request(work: Work, stage: model.Asking) -> events.Sent:
    """The first request has the task's id. Later ones continue its thread."""
    task = work.task
    if stage.text is None and not work.attempt.worktree:
        await find_worktree(work)
    request = await asyncio.to_thread(
        task_mail.send_task,
        work.board.mail,
        stage.sender or task.owner,
        task.attempt.agent or ANY,
        stage.text or task.text,
        task.id,
        stage.key,
    )
    return events.Sent(request)


async def find_worktree(work: Work) -> None:
    """In an agent's own worktree the task has that branch, and elsewhere what changes from now."""
    board = work.board
    name = work.attempt.agent
    own = board.own_work_of(name)
    if own and (worktree := own.attempt.worktree) and worktree.branch:
        await work.update(work.task.with_attempt(worktree=worktree))
        return
    folders = (Path(record.folder) for record in board.agents.records if record.name == name)
    root = worktrees.repository_root(next(folders, board.project))
    known = work.attempt.worktree
    if root is None or (known and known.folder == str(root) and not known.branch):
        return
    with suppress(PanepalError):  # Without git, a task is still a request.
        git = await asyncio.to_thread(
            snapshots.with_store, Git(root, work.environ), work.live.store
        )
        start, unread = await asyncio.to_thread(snapshots.write_tree, git)
        shared = Worktree(str(root), start=start, not_its_own=snapshots.times_of(root, unread))
        await work.update(work.task.with_attempt(worktree=shared))


async def undo(work: Work) -> None:
    """Forget a task whose start has failed, and remove its worktree. Nobody has worked there."""
    work.board.tasks.remove(work.live)
    worktree = work.attempt.worktree
    with suppress(PanepalError):
        if worktree and worktree.ends_with_task:
            await asyncio.to_thread(
                worktrees.remove_worktree, work.repository.git, worktree.folder, worktree.branch
            )
    with suppress(PanepalError):
        await work.board.save()
