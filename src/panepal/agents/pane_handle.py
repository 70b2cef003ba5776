"""A window's direct access to one pane. Keys and painting cannot wait for an operation."""

from panepal.agents.agent import RunningAgent
from panepal.team.team import Team
from panepal.terminal import InputEvent, Key, Paste


class PaneHandle:
    """It belongs to one launch: after a restart the agent has a new handle and a new terminal."""

    def __init__(self, team: Team, agent: RunningAgent) -> None:
        self.terminal = agent.terminal
        self._team = team
        self._agent = agent

    def send(self, event: InputEvent) -> None:
        is_press = isinstance(event, Key) and not (event.released or event.is_modifier)
        if is_press or isinstance(event, Paste):
            self._team.person_typed_to(self._agent.name)
        self._agent.send_input(event)

    def resize(self, cols: int, rows: int) -> None:
        self._agent.resize(cols, rows)

    def caught_up(self) -> bool:
        """Whether all the program's output so far is on the terminal."""
        return self._agent.pane.caught_up()
