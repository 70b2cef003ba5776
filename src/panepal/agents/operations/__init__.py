"""The operations on a team's agents. Commands import them to `ask` a host, so they load little."""

from typing import TYPE_CHECKING, Protocol

from panepal.calls.callers import Caller

if TYPE_CHECKING:
    from panepal.agents.changes import Changes
    from panepal.agents.roster import Roster
    from panepal.agents.supervisor import Supervisor


class AgentSession(Protocol):
    @property
    def caller(self) -> Caller: ...
    @property
    def agents(self) -> "Roster": ...
    @property
    def supervisor(self) -> "Supervisor": ...
    @property
    def changes(self) -> "Changes": ...
