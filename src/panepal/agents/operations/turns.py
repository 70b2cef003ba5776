"""Steering the agents' turns, and looking at them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Literal

from panepal.agents.operations import AgentSession
from panepal.calls.callers import Caller, Role
from panepal.errors import BadInput, NotAllowed
from panepal.ipc.operation import operation

if TYPE_CHECKING:
    from panepal.agents.turns.model import Turn

Until = Literal["done", "dialog"]
_INTERRUPT_WORKS_WITHIN = 5.0


@operation(Role.AGENT)
async def hook(session: AgentSession, payload: bytes) -> AsyncIterator[str]:
    """Tell of a hook of the caller's harness. The text that is sent back is the hook's output."""
    caller = session.caller
    if caller.channel != session.agents.address.channel:
        raise NotAllowed(f"{caller.name} is not in this team, so its hook does not belong here.")
    mail = session.supervisor.monitor.mail.acting_as(Caller.named(caller.name))
    output = await session.agents.find(caller.name).hooks.answer(
        payload, mail, session.supervisor.monitor.overview.reservations
    )

    async def in_one_part() -> AsyncIterator[str]:
        yield output

    return in_one_part()


@operation(Role.PERSON)
async def interrupt(session: AgentSession, names: list[str]) -> dict[str, str | None]:
    """End these agents' running turns, each by its harness's own key.

    Returns, for each agent that had a turn running, None or else why it still has.
    """
    agents = [agent for agent in map(session.agents.find, names) if agent.delivery.has_turn_running]
    refusals = {agent.name: agent.delivery.interrupt() for agent in agents}
    asked = {agent: agent.delivery.turn for agent in agents if refusals[agent.name] is None}

    def still_running() -> list[str]:
        return [
            agent.name
            for agent, first in asked.items()
            if agent.delivery.has_turn_running and (turn := agent.delivery.turn) and first
            if turn.started_at == first.started_at
        ]

    with ExitStack() as holds:
        for agent in asked:
            holds.enter_context(agent.delivery.holding_wakes())
        await session.changes.wait_for(lambda: not still_running(), _INTERRUPT_WORKS_WITHIN)
        await session.supervisor.turns.finish(agent.name for agent in asked)
        session.supervisor.stop_all.release_at_next_message(holds.pop_all())
    for agent in asked:
        session.supervisor.mark_seen(agent)
    return refusals | {
        name: f"{name} has not stopped; look at its pane" for name in still_running()
    }


@operation(Role.PERSON)
async def interrupt_all(session: AgentSession) -> dict[str, str | None]:
    """Interrupt every agent, and pause the talk until the user's next message."""
    try:
        await session.supervisor.stop_all.pause()
    finally:
        outcomes = await interrupt(session, list(session.agents))
    return outcomes


@operation(Role.PERSON)
async def continue_work(session: AgentSession, name: str) -> None:
    """Have an agent go on with the work that a failure, an interrupt or a stop cut off."""
    agent = session.agents.find(name)
    turn = agent.delivery.turn
    if agent.ending:
        raise BadInput(f"{agent.name} {agent.ending}. Run 'panepal restart {agent.name}'.")
    if not (agent.name in session.supervisor.turns.cut_off or (turn and turn.was_cut_off)):
        raise BadInput(f"{agent.name} has no interrupted work. Send it a message instead.")
    await session.supervisor.turns.continue_work(agent, session.caller)
    await session.supervisor.stop_all.lift()


@operation(Role.PERSON)
async def mark_seen(session: AgentSession, name: str) -> None:
    """Note that the user has seen how an agent's last turn ended."""
    session.supervisor.mark_seen(session.agents.get(name))


@operation(Role.PERSON | Role.AGENT)
async def running_turn(session: AgentSession, name: str) -> "Turn | None":
    """The turn that an agent is in. Those that have ended are in its turn log."""
    agent = session.agents.get(name)
    return agent.delivery.turn if agent and agent.delivery.has_turn_running else None


@operation(Role.PERSON | Role.AGENT)
async def wait_for_agent(
    session: AgentSession, name: str, until: Until, seconds: float
) -> dict[str, Any] | None:
    """Wait until an agent has no more to do, or shows a dialog. None if the time runs out first.

    It also ends when the agent has failed or exited, since neither passes by itself.
    """
    from panepal.harness import PaneState

    session.agents.find(name)
    await session.supervisor.monitor.refresh_if_quick()

    def outcome() -> str | None:
        agent = session.agents.find(name)
        delivery = agent.delivery
        if agent.ending:
            return "exited"
        if until == "dialog":
            return "dialog" if agent.state is PaneState.DIALOG else None
        if delivery.is_at_work:
            return None
        if delivery.is_blocked:
            return "failed"
        if delivery.is_wake_due or agent.state is PaneState.STARTING:
            return None
        return delivery.turn.state.value if delivery.turn else "done"

    if not await session.changes.wait_for(lambda: outcome() is not None, seconds):
        return None
    agent = session.agents.find(name)
    turn = agent.delivery.turn
    return {
        "name": agent.name,
        "outcome": outcome(),
        "ending": agent.ending,
        "turn": turn and turn.to_json(),
    }


if TYPE_CHECKING:
    from panepal.agents.turn_log import LoggedTurn


@operation(Role.PERSON)
async def recorded_turns(session: AgentSession, name: str, most: int) -> "list[LoggedTurn]":
    """An agent's newest turns, oldest first, with the one that is running."""
    from panepal.agents.turn_log import log_path, read_turns

    if name in session.agents.shells.panes:
        return []
    agent = session.agents.find(name)
    running = agent.delivery.turn if agent.delivery.has_turn_running else None
    path = log_path(session.agents.address, agent.name)
    return await asyncio.to_thread(read_turns, path, max(most, 0), running)


@operation(Role.PERSON | Role.AGENT)
async def pause(session: AgentSession) -> None:
    """Hold all wakes."""
    from panepal.mail.operations import moderation

    who = "The user" if session.caller.role is Role.PERSON else session.caller.name
    await session.supervisor.monitor.run(
        moderation.pause, session.caller, f"{who} paused message delivery."
    )


@operation(Role.PERSON)
async def unpause(session: AgentSession) -> None:
    """Resume message delivery."""
    from panepal.mail.operations import moderation

    await session.supervisor.monitor.run(moderation.unpause, session.caller)


@operation(Role.PERSON)
async def cancel_request(session: AgentSession, id: str) -> None:
    """Cancel a request, and with it any reminder that is due."""
    from panepal.mail.operations import mailbox

    await session.supervisor.monitor.run(mailbox.cancel, session.caller, id)


@operation(Role.PERSON)
async def deliver_anyway(session: AgentSession, name: str) -> str | None:
    """Wake an agent whose screen is unknown or whose mail is stuck. Returns why not, if unsafe."""
    return session.agents.find(name).delivery.force()
