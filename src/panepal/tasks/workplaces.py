"""What tasks change about the start of an agent: its name, worktree, setup and rights."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from panepal.agent_spec import AgentSpec
from panepal.agents.interface import Workplace
from panepal.agents.record import AgentRecord
from panepal.calls.callers import Caller, Role
from panepal.config import Settings
from panepal.errors import NotAllowed, PanepalError, StorageError
from panepal.git.command import Git
from panepal.harness import Harness, locate
from panepal.mail.model.briefing import Duty
from panepal.mail.operations import directory, history
from panepal.tasks import model, worktrees
from panepal.tasks.board import LiveTask, TaskBoard
from panepal.tasks.environment import task_environment
from panepal.tasks.model import Attempt, Task, Worktree


class TaskWorkplaces:
    def __init__(self, board: TaskBoard) -> None:
        self._board = board
        self._address = board.address

    def check_may_start_agents(self, caller: Caller) -> None:
        """For a start that does not go through `assign`, and so has none of its limits."""
        if caller.role is Role.PERSON or caller.channel != self._address.channel:
            return
        if caller.name == self._board.lead:
            raise NotAllowed("A lead starts workers only with assign_task. Use that.")
        attempts = (live.attempt for live in self._board.tasks)
        if any(attempt.is_worker and attempt.agent == caller.name for attempt in attempts):
            raise NotAllowed("A worker starts no agents. Tell your lead what else is needed.")

    @asynccontextmanager
    async def choosing_lead(self, name: str | None, is_new_team: bool) -> AsyncIterator[None]:
        board = self._board
        before = board.lead
        board.lead = name or (None if is_new_team else before)
        try:
            yield
        except BaseException:
            board.lead = before
            raise
        if board.lead != before:
            await self._save()

    async def names_to_avoid(self, starting: Sequence[AgentSpec]) -> list[str]:
        """Those of other tasks' agents. A name that only has old mail may still be asked for."""
        folders = [Path(spec.folder) for spec in starting if spec.folder]
        returning = [self._task_in(folder) for folder in folders]
        promised = []
        for live in self._board.tasks:
            attempt = live.attempt
            is_starting = live in returning or any(attempt.spec is spec for spec in starting)
            if attempt.agent and attempt.holds_names and not is_starting:
                promised += [
                    attempt.agent,
                    *live.task.reviewer_names,
                    *live.task.past_reviewer_names,
                ]
        asked_for = {spec.name.lower() for spec in starting if spec.name}
        return promised + [name for name in await self._names_with_mail() if name not in asked_for]

    async def _names_with_mail(self) -> list[str]:
        """The agents that were cleared away with their tasks, and that mail still waits for."""
        attempts = [live.attempt for live in self._board.tasks if not live.attempt.kept_worktree]
        names = {one.agent for one in attempts if one.agent and one.owns_worktree}
        if not names:
            return []
        mail = self._board.mail
        names -= set(await asyncio.to_thread(directory.members, mail))
        overview = await asyncio.to_thread(history.overview, mail, sorted(names))
        return [name for name, count in overview.unread.items() if count]

    async def open_worktree(self, agent: AgentRecord, settings: Settings) -> Path:
        """One from an earlier start is used again, as it is."""
        board = self._board
        git = Git(Path(agent.folder), board.agents.environ)
        await asyncio.to_thread(worktrees.check_repository, git)
        planned = await asyncio.to_thread(self._own_worktree, git, agent.name)
        folder = Path(planned.folder)
        if planned.start or folder.exists() or not git.folder.is_relative_to(board.project):
            await asyncio.to_thread(worktrees.open_worktree, git, folder, planned.branch or "")
        else:
            project = board.repository().git
            try:
                worktree = await asyncio.to_thread(
                    worktrees.make_worktree, project, planned, settings.tasks.copy
                )
            except PanepalError:
                with suppress(PanepalError):
                    await asyncio.to_thread(
                        worktrees.remove_worktree, project, planned.folder, planned.branch
                    )
                raise
            setup = settings.tasks.setup
            self._set_own_work(agent.name, worktree, model.Setup(setup) if setup else model.Ready())
            await self._save()
        return await asyncio.to_thread(worktrees.counterpart, git, folder)

    async def restore_worktree(self, agent: AgentRecord) -> None:
        """A reviewer gets a new copy for each round instead."""
        if (folder := self._worktree_folder(agent)) and not self._board.reviewed_by(agent.name):
            project = self._board.repository().git
            known = (live.attempt.worktree for live in self._board.tasks)
            branch = next((one.branch for one in known if one and one.folder == str(folder)), None)
            branch = branch or await asyncio.to_thread(
                worktrees.branch_name, project, self._address.channel, agent.name
            )
            await asyncio.to_thread(worktrees.restore_worktree, project, folder, branch)

    async def workplace_of(
        self, agent: AgentRecord, harness: Harness, environ: Mapping[str, str]
    ) -> Workplace:
        board = self._board
        duty: Duty | None = "lead" if agent.name == board.lead else None
        live = board.of_agent(agent.name, or_reviewer=True)
        if live and live.attempt.spec and (live.attempt.is_open or live.attempt.holds_names):
            environ = {**environ, **live.task.variables}
            if agent.name in live.task.reviewer_names:
                duty = "reviewer"
            elif live.attempt.owns_worktree:
                duty = duty or "writer"
        if (folder := self._worktree_folder(agent)) is None:
            return Workplace(harness, environ, duty=duty)
        setup = None
        for attempt in (live.attempt for live in board.tasks if live.attempt.agent == agent.name):
            is_there = attempt.worktree and attempt.worktree.folder == str(folder)
            if is_there and isinstance(stage := attempt.main_stage, model.Setup):
                setup = stage.command
        # The harness itself, and its login, may be installed in the project, and stay there.
        if program := await asyncio.to_thread(locate, harness, environ, Path(agent.folder)):
            harness = replace(harness, command=(program, *harness.command[1:]))
        home = self._address.home
        environ = await asyncio.to_thread(
            task_environment, environ, board.project, folder, home, harness.account_variables
        )
        rivals = board.names_in_race(live) if live else ()
        return Workplace(harness, environ, folder, setup, duty, rivals)

    async def follow_agents(self, agents: Sequence[AgentRecord]) -> None:
        """Keep one attempt for each of these agents that is in its own worktree."""
        board = self._board
        before = list(board.tasks)
        names = {agent.name for agent in agents}
        for live in before:
            if not (live.task.is_assigned or live.attempt.agent in names or _has_branch(live)):
                board.tasks.remove(live)
        for agent in agents:
            known = board.own_work_of(agent.name)
            folder = worktrees.folder_for(self._address.home, self._address.channel, agent.name)
            if not Path(agent.folder).is_relative_to(folder):
                if known and _has_branch(known):
                    board.tasks.remove(known)
            elif not (known and _has_branch(known)):
                with suppress(PanepalError):
                    project = board.repository().git
                    worktree = await asyncio.to_thread(self._own_worktree, project, agent.name)
                    self._set_own_work(agent.name, worktree, model.Ready())
        if board.tasks != before:
            await self._save()

    def _own_worktree(self, project: Git, name: str) -> Worktree:
        """Its `start` is None if its branch does not exist. This blocks."""
        branch = worktrees.branch_name(project, self._address.channel, name)
        folder = worktrees.folder_for(self._address.home, self._address.channel, name)
        start = None
        if tip := project.commit_of(f"refs/heads/{branch}"):
            start = project.find("merge-base", "HEAD", tip) or tip
        return Worktree(str(folder), branch, project.branch(), start)

    def _set_own_work(self, name: str, worktree: Worktree, stage: model.Stage) -> LiveTask:
        board = self._board
        if known := board.own_work_of(name):
            board.tasks.remove(known)
        return board.add(Task(os.urandom(4).hex(), "", (Attempt(stage, name, worktree=worktree),)))

    def _worktree_folder(self, agent: AgentRecord) -> Path | None:
        """The root of the worktree of ours that the agent works in."""
        all_worktrees = worktrees.folder_for(self._address.home, self._address.channel, "")
        folder = Path(agent.folder)
        return next((one for one in (folder, *folder.parents) if one.parent == all_worktrees), None)

    def _task_in(self, folder: Path) -> LiveTask | None:
        for live in self._board.tasks:
            worktree = live.attempt.kept_worktree
            if worktree and worktree.ends_with_task and folder.is_relative_to(worktree.folder):
                return live
            for name in live.task.reviewer_names:
                if folder == self._board.reviewers_folder(live.task, name):
                    return live
        return None

    async def _save(self) -> None:
        with suppress(StorageError):  # A full disk must not stop the team.
            await self._board.save()


def _has_branch(live: LiveTask) -> bool:
    return live.attempt.worktree is not None and live.attempt.worktree.branch is not None
