"""The pane of a task's agent while the project's setup command runs in its place."""

from pathlib import Path

from panepal.agents.agent import RunningAgent
from panepal.harness import Harness

_SHOW_AND_RUN = 'printf "setup: %s\\n" "$1"; cd "$2" && exec /bin/sh -c "$1"'


def setup_harness(name: str, command: str, folder: Path) -> Harness:
    """`folder` is the worktree's root, since the agent may be started below that."""
    words = ("/bin/sh", "-c", _SHOW_AND_RUN, "sh", command, str(folder))
    return Harness(name, "Setup", words, Path("/bin/sh"))


class SetupAgent(RunningAgent):
    is_setup = True

    @property
    def ending(self) -> str | None:
        """A setup that succeeds gives way to the agent, and needs nobody."""
        ending = super().ending
        return f"has a setup that {ending}" if ending and self.setup_status else None
