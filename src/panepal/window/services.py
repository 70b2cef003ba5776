"""What all parts of one window share. It holds no widget."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from panepal.ipc.operation import P, R, TeamOperation
from panepal.ipc.protocol import Control
from panepal.views.all_teams import TeamWatch
from panepal.views.connection import TeamConnection
from panepal.views.team_view import TeamNeed, queue_of
from panepal.window.background import BackgroundTasks, ErrorBoundary, StatusNote, Updates
from panepal.window.dialogs.base import DialogStack


@dataclass(frozen=True)
class Services:
    team: TeamConnection
    others: TeamWatch
    """The other running teams."""
    environ: dict[str, str]
    """The environment of the user's terminal, which differs from the host's."""
    updates: Updates
    note: StatusNote
    tasks: BackgroundTasks
    dialogs: DialogStack
    error_boundary: ErrorBoundary
    to_relay: Callable[[bytes | Control], None]
    copy: Callable[[str], None]
    exit: Callable[[Control], None]

    @property
    def needs(self) -> list[TeamNeed]:
        """What needs the user, in all teams."""
        team = self.team.snapshot
        return queue_of([*(TeamNeed(team.channel, one) for one in team.needs), *self.others.needs])

    def issue(
        self, operation: TeamOperation[Any, P, R], /, *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Start a team operation without waiting for it. Operations start in the order issued."""
        self.tasks.start(self.team.run(operation, *args, **kwargs))

    def close_window(self, message: str = "", status: int = 0, last_screen: str = "") -> None:
        """The relay prints the screen and the message, and exits with the status."""
        self.exit({"farewell": message, "status": status, "last_screen": last_screen})
