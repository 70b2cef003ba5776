"""Reading an agent's turn log, for a window that scrolls past what its pane has kept."""

import asyncio
from typing import TYPE_CHECKING

from panepal.calls.callers import Role
from panepal.team.operations.session import TeamSession, operation

if TYPE_CHECKING:
    from panepal.agents.turn_log import LoggedTurn


@operation(Role.PERSON)
async def recorded_turns(session: TeamSession, name: str, most: int) -> "list[LoggedTurn]":
    """An agent's newest turns, oldest first, with the one that is running."""
    from panepal.agents.turn_log import log_path, read_turns

    if name in session.team.shells.panes:
        return []
    agent = session.team.agent(name)
    running = agent.delivery.turn if agent.delivery.has_turn_running else None
    path = log_path(session.team.address, agent.name)
    return await asyncio.to_thread(read_turns, path, max(most, 0), running)
