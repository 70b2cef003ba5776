"""Looking at panes, and typing into them."""

import os
from collections.abc import AsyncIterator
from pathlib import Path

from panepal.agents.operations import AgentSession
from panepal.calls.callers import Role
from panepal.errors import BadInput, NotAllowed
from panepal.ipc.operation import operation


@operation(Role.PERSON | Role.AGENT)
async def capture(
    session: AgentSession, name: str, ansi: bool, history: bool
) -> AsyncIterator[str]:
    """A pane's screen as text, which the socket sends in parts."""
    return session.agents.find(name).capture(ansi=ansi, history=history)


@operation(Role.PERSON | Role.AGENT)
async def keys(session: AgentSession, name: str, words: list[str], literal: bool) -> None:
    """Type into a pane. An agent may not while the pane shows a dialog."""
    from panepal.terminal import parse_key

    caller = session.caller
    agent = session.agents.find(name)
    if agent.ending:
        raise BadInput(f"{agent.name} {agent.ending}. Run 'panepal restart {agent.name}'.")
    if caller.role is Role.PERSON:
        session.supervisor.user_typed_to(agent)
    elif agent.delivery.shows_dialog():
        raise NotAllowed(
            f"{agent.name} shows a dialog, which only the user may answer. "
            "Nothing was typed; tell the user that it is waiting."
        )
    for word in words:
        if key := None if literal else parse_key(word):
            agent.send_input(key)
        else:
            agent.delivery.user_typed(os.fsencode(word))
    await session.supervisor.activity.note_action(caller, f"typed into {agent.name}")


@operation(Role.PERSON | Role.AGENT)
async def explain(session: AgentSession, name: str) -> dict[str, object]:
    """Why a pane has its state, and why a wake is held."""
    agent = session.agents.find(name)
    return {"name": agent.name, "harness": agent.harness.name, **agent.delivery.explain()}


@operation(Role.PERSON)
async def open_shell(session: AgentSession, folder: str, environ: dict[str, str]) -> str:
    """Open a shell that joins no channel and is gone when it exits. Returns its pane's name."""
    name = session.agents.shells.open(Path(folder), session.agents.login.for_pane(environ))
    session.supervisor.changed()
    return name


@operation(Role.PERSON)
async def close_shell(session: AgentSession, name: str) -> None:
    """End such a shell, and all that it has started."""
    session.agents.shells.remove(name)
    session.supervisor.changed()
