"""A team's running agents: starting and ending each one, and its presence on the channel."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from panepal.agents.agent import AgentListener, RunningAgent, launch_for, state_folder_of
from panepal.calls.callers import Caller
from panepal.errors import PanepalError
from panepal.harness import Harness, locate
from panepal.harness.account import save_account, with_saved_account
from panepal.ipc.address import TeamAddress
from panepal.mail.model.types import ProfileChanges
from panepal.mail.operations import directory
from panepal.mail.operations.connection import Connection
from panepal.tasks.environment import task_environment
from panepal.team.failed_agent import FailedAgent
from panepal.team.record import AgentRecord
from panepal.team.setup_agent import SetupAgent, setup_harness
from panepal.team.tasks.board import TaskBoard
from panepal.terminal import Terminal

log = logging.getLogger(__name__)


class Roster:
    def __init__(
        self,
        address: TeamAddress,
        mail: Connection,
        listener: AgentListener,
        new_terminal: Callable[[int, int], Terminal],
        tasks: TaskBoard,
    ) -> None:
        self.agents: dict[str, RunningAgent] = {}
        self.left_running: list[str] = []
        """The panes' processes that could not be ended."""
        self._address = address
        self._mail = mail
        self._listener = listener
        self._new_terminal = new_terminal
        self._tasks = tasks
        self._presence: dict[str, ExitStack] = {}

    def is_present(self, name: str) -> bool:
        return name in self._presence

    async def join(self, record: AgentRecord) -> None:
        """Join the channel under the agent's name, and count as running there."""

        def join() -> ExitStack:
            mail = self._mail.acting_as(Caller.named(record.name))
            with ExitStack() as held:
                held.enter_context(mail.present())
                directory.register(mail, ProfileChanges(harness=record.harness))
                return held.pop_all()

        if not self.is_present(record.name):
            self._presence[record.name] = await asyncio.to_thread(join)

    async def start(
        self,
        record: AgentRecord,
        harness: Harness,
        environ: Mapping[str, str],
        team: Sequence[str],
        *,
        resume: bool,
    ) -> None:
        """`team` has the names that the agent is told of. A setup that is due runs in its place."""
        state_folder = state_folder_of(self._address, record)
        if resume:
            environ = await asyncio.to_thread(with_saved_account, state_folder, environ)
        await asyncio.to_thread(save_account, state_folder, harness, environ)
        kind = RunningAgent
        worktree = self._tasks.worktree_of(record)
        if worktree and (setup := self._tasks.setup_for(record)):
            kind = SetupAgent
            harness = setup_harness(harness.name, setup, worktree)
        to_launch = harness
        launch_environ = environ
        if worktree:
            to_launch, launch_environ = await asyncio.to_thread(
                self._kept_from_project, record, harness, environ, worktree
            )
        others = [name for name in team if name != record.name]
        launch = await asyncio.to_thread(
            launch_for,
            self._address,
            record,
            to_launch,
            others,
            launch_environ,
            resume=resume,
            is_lead=record.name == self._tasks.record.lead,
        )
        terminal = self._new_terminal(*record.size)
        self.agents[record.name] = kind(
            record, harness, launch, environ, terminal, self._address, self._listener
        )

    def _kept_from_project(
        self, record: AgentRecord, harness: Harness, environ: Mapping[str, str], worktree: Path
    ) -> tuple[Harness, dict[str, str]]:
        """The harness itself, and its login, may be installed in the project, and stay there."""
        if program := locate(harness, environ, Path(record.folder)):
            harness = replace(harness, command=(program, *harness.command[1:]))
        project = self._tasks.repository(environ).git.folder
        home = self._address.home
        return harness, task_environment(
            environ, project, worktree, home, harness.account_variables
        )

    def show_failure(
        self, record: AgentRecord, error: PanepalError, environ: Mapping[str, str]
    ) -> None:
        # A restart takes its environment from this pane. An unreadable account may be the error.
        with suppress(PanepalError):
            environ = with_saved_account(state_folder_of(self._address, record), environ)
        terminal = self._new_terminal(*record.size)
        self.agents[record.name] = FailedAgent(
            record, str(error), environ, terminal, self._address, self._listener
        )

    async def end_program(self, agent: RunningAgent) -> None:
        self.left_running += await agent.close()

    async def remove(self, name: str) -> None:
        agent = self.agents.pop(name, None)
        self._listener.changed()
        try:
            if agent:
                await self.end_program(agent)
        finally:
            if held := self._presence.pop(name, None):
                await asyncio.to_thread(held.close)

    async def leave_channel(self, name: str) -> None:
        await asyncio.to_thread(directory.leave_channel, self._mail.acting_as(Caller.named(name)))

    async def leave_channel_if_possible(self, names: Sequence[str]) -> None:
        try:
            for name in names:
                await self.leave_channel(name)
        except PanepalError as error:
            log.warning("%s may still get mail to everyone: %s", ", ".join(names), error)
