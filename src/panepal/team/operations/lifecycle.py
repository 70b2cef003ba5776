"""Starting and ending agents, and the team as a whole."""

import os
from typing import TYPE_CHECKING

from panepal.agent_spec import AgentSpec
from panepal.calls.callers import Role
from panepal.errors import BadInput
from panepal.ipc.operation import operation
from panepal.ipc.protocol import is_size
from panepal.team.view_state import Destination

if TYPE_CHECKING:
    from panepal.team.team import TeamSession


@operation(Role.PERSON | Role.AGENT)
async def add(
    session: "TeamSession",
    agents: list[AgentSpec],
    environ: dict[str, str],
    task: str | None = None,
    play: str | None = None,
    lead: str | None = None,
) -> list[str]:
    """Start agents, and post the task as the caller. An agent needs `--yolo` to pass it on."""
    names = await session.agents.start(
        agents, environ, task=task, play=play, lead=lead, caller=session.caller
    )
    await session.supervisor.activity.note_action(session.caller, f"started {', '.join(names)}")
    return names


@operation(Role.PERSON | Role.AGENT)
async def resume(session: "TeamSession", environ: dict[str, str]) -> list[str]:
    """Start the saved team again."""
    was_running = bool(session.team.agents)
    if session.caller.role is Role.PERSON and not session.agents.records:
        session.agents.environ = environ
        await session.tasks.start_waiting()
    names = await session.agents.resume(environ, caller=session.caller)
    if not was_running:
        await session.supervisor.activity.note_action(session.caller, f"resumed {', '.join(names)}")
    return names


@operation(Role.PERSON | Role.AGENT)
async def remove(session: "TeamSession", name: str, may_return: bool = False) -> None:
    """End an agent and close its pane.

    Unless it may return, it gets no more of the mail to everyone.
    """
    name = session.agents.find(name).name
    # The note comes first, because an agent that removes itself could not post it afterwards.
    await session.supervisor.activity.note_action(session.caller, f"removed {name}")
    await session.agents.remove(name, may_return=may_return)


@operation(Role.PERSON | Role.AGENT)
async def restart(session: "TeamSession", name: str, fresh: bool = False) -> None:
    """Start an agent again, also a task's agent that has failed to start or was removed."""
    if not (session.caller.role is Role.PERSON and await session.tasks.start_missing(name.lower())):
        await session.agents.restart(name, fresh=fresh, caller=session.caller)
        await session.tasks.retry(name.lower())
    await session.supervisor.activity.note_action(session.caller, f"restarted {name.lower()}")


@operation(Role.PERSON | Role.AGENT)
async def stop(session: "TeamSession") -> int:
    """End the team and all its processes. Returns the host's pid."""
    await session.supervisor.activity.note_action(session.caller, "stopped the team")
    session.changes.stopping.set()
    return os.getpid()


@operation(Role.PERSON)
async def attach(
    session: "TeamSession",
    size: list[int],
    solo: str | None,
    environ: dict[str, str],
    destination: Destination | None = None,
) -> None:
    """Check that the caller may open a window, and note its login. The host then opens it."""
    if not is_size(size):
        raise BadInput(f"The size {size!r:.40} is not valid. Give columns and rows.")
    if solo:
        session.agents.find(solo)
    session.agents.login.note(environ)


@operation(Role.PERSON)
async def suit_terminal(session: "TeamSession", background: int) -> None:
    """Choose the dark or the light theme by the terminal's background."""
    session.team.themes.match_background(background)
