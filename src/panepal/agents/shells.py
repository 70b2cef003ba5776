"""The user's shells. Each has a pane, but is not an agent and joins no channel."""

import asyncio
import itertools
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from panepal.agents.agent import LaunchFacts, PaneContext, RunningAgent
from panepal.agents.planning import check_room
from panepal.agents.pty.keeper_link import KeptPane
from panepal.agents.record import AgentRecord, AgentsRecord
from panepal.errors import BadInput, PanepalError
from panepal.harness import Harness, Launch, locate
from panepal.harness.launch import pane_environment
from panepal.names import HUMAN

_SHELL = Harness("shell", "exit closes it", ("$SHELL",), Path("/bin/sh"), for_person=True)

log = logging.getLogger(__name__)


class Shell(RunningAgent):
    KIND = "shell"

    @staticmethod
    def mail_name(record: AgentRecord) -> str:
        return HUMAN


class Shells:
    def __init__(self, context: PaneContext, team: AgentsRecord, save: Callable[[], None]) -> None:
        self.panes: dict[str, Shell] = {}
        self._context = context
        self._address = context.address
        self._team = team
        self._save = save
        self._closing: set[asyncio.Task[list[str]]] = set()

    def open(
        self,
        folder: Path,
        environ: Mapping[str, str],
        label: str | None = None,
        command: Sequence[str] = (),
    ) -> str:
        """Returns the pane's name, which has a space so that no agent can have it.

        A `command` runs in place of the shell.
        """
        check_room(len(self._team.seats) + len(self.panes) + 1)
        if not folder.is_dir():
            raise BadInput(f"The folder {folder} does not exist. Choose another task or agent.")
        if not (program := command[0] if command else locate(_SHELL, environ, folder)):
            raise BadInput(f"The shell {environ.get('SHELL')!r} was not found. Correct $SHELL.")
        names = (f"shell {number}" for number in itertools.count(1))
        name = next(one for one in names if one not in self.panes)
        record = AgentRecord(name, "shell", str(folder), args=list(command), label=label or "shell")
        env = pane_environment(environ, ()) | {
            "PANEPAL_HOME": str(self._address.home),
            "PANEPAL_CHANNEL": self._address.channel,
            "PANEPAL_NAME": HUMAN,
            "PANEPAL_PROJECT": record.folder,
            "PWD": record.folder,
        }
        launch = Launch([program, *command[1:]], env)
        self.panes[name] = Shell.start(self._context, record, _SHELL, launch, environ)
        self.save()
        return name

    def resume(self, environ: Mapping[str, str]) -> None:
        """Open those that the team had when it stopped. A command is not run again."""
        running = {shell.record.mark for shell in self.panes.values()}
        for record in [one for one in self._team.shells if one.mark not in running]:
            if record.args:
                continue
            try:
                self.open(Path(record.folder), environ, record.label)
            except PanepalError as error:
                log.warning("A shell was not opened again: %s", error)
        self.save()

    def adopt(self, facts: LaunchFacts, kept: KeptPane) -> None:
        """It may have been renamed since its launch."""
        for record in self._team.shells:
            if record.mark == kept.mark:
                facts.record.label = record.label
        self.panes[facts.record.name] = Shell(self._context, facts, _SHELL, kept)

    def save(self) -> None:
        self._team.shells = [shell.record for shell in self.panes.values()]
        self._save()

    def remove(self, name: str) -> None:
        if name in self.panes:
            self._end(name)
            self.save()

    def remove_ended(self) -> None:
        for name in [name for name, shell in self.panes.items() if shell.ending]:
            self.remove(name)

    async def remove_those_in(self, folder: Path) -> None:
        """Returns once all that they have started has ended."""
        for name, shell in list(self.panes.items()):
            if Path(shell.record.folder).is_relative_to(folder):
                self.remove(name)
        await asyncio.gather(*self._closing)

    async def close(self) -> None:
        """They stay in the team's record, for `resume`."""
        for name in list(self.panes):
            self._end(name)
        await asyncio.gather(*self._closing)

    def _end(self, name: str) -> None:
        closing = asyncio.create_task(self.panes.pop(name).close())
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)
