"""The pane of an agent that could not start. It shows why, and can be restarted or removed."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from panepal.agents.agent import AgentListener, RunningAgent
from panepal.harness import Harness, Launch
from panepal.ipc.address import TeamAddress
from panepal.team.record import AgentRecord
from panepal.terminal import Terminal
from panepal.text import one_line

_EXIT_AT_ONCE = ("/bin/sh", "-c", "exit 1")


class FailedAgent(RunningAgent):
    def __init__(
        self,
        record: AgentRecord,
        reason: str,
        environ: Mapping[str, str],
        terminal: Terminal,
        address: TeamAddress,
        listener: AgentListener,
    ) -> None:
        terminal.feed(one_line(reason).encode(errors="replace"))
        # The agent's own folder or harness file may be what is missing.
        harness = Harness(record.harness, record.harness, _EXIT_AT_ONCE, Path(_EXIT_AT_ONCE[0]))
        launch = Launch(list(_EXIT_AT_ONCE), {})
        anywhere = replace(record, folder="/")
        super().__init__(anywhere, harness, launch, environ, terminal, address, listener)
        self.record = record
        self.start_error = reason

    @property
    def ending(self) -> str:
        return "could not start"
