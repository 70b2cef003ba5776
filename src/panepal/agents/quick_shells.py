"""The user's throw-away shells. Each has a pane, but is not an agent and joins no channel."""

import asyncio
import itertools
from collections.abc import Mapping
from pathlib import Path

from panepal.agents.agent import LaunchFacts, PaneContext, RunningAgent
from panepal.agents.pty.keeper_link import KeptPane
from panepal.agents.record import AgentRecord
from panepal.errors import BadInput
from panepal.harness import Harness, Launch, locate
from panepal.harness.launch import pane_environment
from panepal.names import HUMAN

_SHELL = Harness("shell", "exit closes it", ("$SHELL",), Path("/bin/sh"), for_person=True)


class QuickShell(RunningAgent):
    KIND = "shell"

    @staticmethod
    def mail_name(record: AgentRecord) -> str:
        return HUMAN


class QuickShells:
    def __init__(self, context: PaneContext) -> None:
        self.panes: dict[str, QuickShell] = {}
        self._context = context
        self._address = context.address
        self._closing: set[asyncio.Task[list[str]]] = set()

    def open(self, folder: Path, environ: Mapping[str, str]) -> str:
        """Returns the pane's name, which has a space so that no agent can have it."""
        if not folder.is_dir():
            raise BadInput(f"The folder {folder} does not exist. Focus another agent.")
        if not (program := locate(_SHELL, environ, folder)):
            raise BadInput(f"The shell {environ.get('SHELL')!r} was not found. Correct $SHELL.")
        names = itertools.chain(["quick shell"], (f"quick shell {n}" for n in itertools.count(2)))
        record = AgentRecord(next(n for n in names if n not in self.panes), "shell", str(folder))
        env = pane_environment(environ, ()) | {
            "PANEPAL_HOME": str(self._address.home),
            "PANEPAL_CHANNEL": self._address.channel,
            "PANEPAL_NAME": HUMAN,
            "PANEPAL_PROJECT": record.folder,
            "PWD": record.folder,
        }
        launch = Launch([program], env)
        self.panes[record.name] = QuickShell.start(self._context, record, _SHELL, launch, environ)
        return record.name

    def adopt(self, facts: LaunchFacts, kept: KeptPane) -> None:
        self.panes[facts.record.name] = QuickShell(self._context, facts, _SHELL, kept)

    def remove(self, name: str) -> None:
        if shell := self.panes.pop(name, None):
            closing = asyncio.create_task(shell.close())
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)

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
        for name in list(self.panes):
            self.remove(name)
        await asyncio.gather(*self._closing)
