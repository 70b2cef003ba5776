"""Looking at panes, and typing into them."""

import os
from collections.abc import AsyncIterator

from panepal.calls.callers import Role
from panepal.errors import BadInput, NotAllowed
from panepal.team.operations.session import TeamSession, operation


@operation(Role.PERSON | Role.AGENT)
async def capture(session: TeamSession, name: str, ansi: bool, history: bool) -> AsyncIterator[str]:
    """A pane's screen as text, which the socket sends in parts."""
    return session.team.agent(name).capture(ansi=ansi, history=history)


@operation(Role.PERSON | Role.AGENT)
async def keys(session: TeamSession, name: str, words: list[str], literal: bool) -> None:
    """Type into a pane. An agent may not while the pane shows a dialog."""
    from panepal.terminal import parse_key

    team = session.team
    caller = session.caller
    agent = team.agent(name)
    if agent.ending:
        raise BadInput(f"{agent.name} {agent.ending}. Run 'panepal restart {agent.name}'.")
    if caller.role is Role.PERSON:
        team.person_typed_to(agent.name)
    elif agent.delivery.shows_dialog():
        raise NotAllowed(
            f"{agent.name} shows a dialog, which only the person may answer. "
            "Nothing was typed; tell the person that it is waiting."
        )
    for word in words:
        if key := None if literal else parse_key(word):
            agent.send_input(key)
        else:
            agent.delivery.person_typed(os.fsencode(word))
    await team.activity.note_action(caller, f"typed into {agent.name}")


@operation(Role.PERSON | Role.AGENT)
async def explain(session: TeamSession, name: str) -> dict[str, object]:
    """Why a pane has its state, and why a wake is held."""
    agent = session.team.agent(name)
    return {"name": agent.name, "harness": agent.harness.name, **agent.delivery.explain()}
