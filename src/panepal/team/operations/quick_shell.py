"""A throw-away shell beside the agents."""

from pathlib import Path

from panepal.calls.callers import Role
from panepal.team.operations.session import TeamSession, operation


@operation(Role.PERSON)
async def open_shell(session: TeamSession, folder: str, environ: dict[str, str]) -> str:
    """Open a shell that joins no channel and is gone when it exits. Returns its pane's name."""
    team = session.team
    name = team.shells.open(Path(folder), team.login.for_pane(environ))
    team.changed()
    return name


@operation(Role.PERSON)
async def close_shell(session: TeamSession, name: str) -> None:
    """End such a shell, and all that it has started."""
    session.team.shells.remove(name)
    session.team.changed()
