"""Decides who gets a new task, or says why nobody can."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from panepal.agent_spec import AgentSpec
from panepal.calls.callers import Caller, Role
from panepal.config import Settings
from panepal.errors import BadInput, NotAllowed
from panepal.git.command import Git
from panepal.mail.model.types import SendOptions
from panepal.mail.operations.local import LocalConnection
from panepal.mail.service import drafts
from panepal.names import ANY
from panepal.tasks.record import TaskRecord
from panepal.team.tasks import lead, starting
from panepal.team.tasks.board import TaskBoard
from panepal.team.tasks.task import Task


async def assign(
    board: TaskBoard,
    caller: Caller,
    to: str,
    text: str,
    worktree: bool,
    after: str | None,
    environ: Mapping[str, str],
    folder: str | None = None,
) -> Task:
    """If it is due and cannot start, nothing of it is left. `folder` is where the caller is."""
    team = board.team
    if not isinstance(team.mail, LocalConnection):
        raise BadInput("Tasks work only on the hub's own machine. Send a request instead.")
    drafts.draft(caller.name, text, SendOptions(), remote=False)
    if caller.role is Role.PERSON:
        board.environ = environ
    elif caller.name != board.record.lead or caller.channel != team.address.channel:
        raise NotAllowed(
            f"Only the person or the team's lead assigns tasks, and {caller.name!r} is not the "
            "lead. Send a request instead."
        )
    settings = team.consented_settings(board.environ)
    to = to.strip().removeprefix("@").lower()
    record = TaskRecord(os.urandom(4).hex(), text, caller.name)
    if after:
        if not (earlier := board.find(after).record).text:
            raise BadInput(f"{after} has no task to wait for. See 'panepal tasks'.")
        if earlier.ending in ("cancelled", "discarded"):
            raise BadInput(f"Task {earlier.id} was {earlier.ending}. Leave out --after.")
        record.after = earlier.id
        if earlier.owns_worktree and earlier.agent == to and not worktree and not earlier.ending:
            raise BadInput(f"Merging {earlier.id} ends {to}. Add --worktree for a fresh agent.")
    if to == ANY and worktree:
        raise BadInput("--worktree starts a fresh agent. Name a harness instead of 'any'.")
    if to == caller.name and not worktree:
        raise BadInput(f"{to!r} is your own name. Name a harness, or another agent.")
    await _start_team_if_needed(board, to, settings)
    if worktree:
        if folder and Path(folder).is_relative_to(team.record.project):
            record.subfolder = str(Path(folder).relative_to(team.record.project))
        record.target = await asyncio.to_thread(
            starting.target_branch, Git(Path(team.record.project), board.environ)
        )
    if worktree or not (to == ANY or to in team.agents):
        record.to_start = await _new_agent(board, caller, to, worktree, settings)
        record.is_worker = caller.role is not Role.PERSON
    record.agent = record.to_start.name if record.to_start else None if to == ANY else to
    task = board.add(record)
    async with task.lock:
        try:
            await board.save()
            if starting.may_start(board, task):
                await starting.start(board, task)
        except BaseException:
            if record.request is None and record.agent not in _started(board, record):
                board.tasks.remove(task)
                await starting.undo(board, task)
            raise
    board.note_event(task, "assigned")
    await board.save()
    return task


def _started(board: TaskBoard, record: TaskRecord) -> set[str]:
    """An agent that has started in the task's worktree may have changed something there."""
    return set(board.team.agents) if record.owns_worktree and not record.to_start else set()


async def _start_team_if_needed(board: TaskBoard, to: str, settings: Settings) -> None:
    """A stopped team goes on, so that a new task replaces none of its agents."""
    team = board.team
    if team.agents:
        return
    saved = [agent.name for agent in team.record.seats]
    has_work = any(task.record.agent in saved and not task.record.ending for task in board.tasks)
    if saved and (to == ANY or to in saved or has_work):
        await team.resume(board.environ)
    elif to == ANY and not settings.agents:
        raise BadInput("No agent is running to take it. Name a harness instead of 'any'.")
    elif to == ANY or to in (spec.name for spec in settings.agents):
        await team.add(settings.agents, board.environ)


async def _new_agent(
    board: TaskBoard, caller: Caller, to: str, worktree: bool, settings: Settings
) -> AgentSpec:
    """For a running agent's name, it is another agent like that one."""
    team = board.team
    name, _, harness = to.rpartition("=")
    spec = AgentSpec(harness, name if "=" in to else None, worktree=worktree)
    if like := team.agents.get(to):
        spec = replace(spec, harness=like.record.harness)
        if caller.role is Role.PERSON:
            spec = replace(spec, role=like.record.role, args=tuple(like.record.args))
    if caller.role is not Role.PERSON:
        lead.check_may_start_worker(board, spec, settings)
    promised = await board.names_to_avoid([spec])
    return replace(spec, name=team.plan_agent(spec, promised, board.environ))
