"""Steering the agents' turns, and looking at them."""

from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Literal

from panepal.calls.callers import Caller, Role
from panepal.errors import BadInput, NotAllowed, NotFound
from panepal.team.operations.session import TeamSession, operation
from panepal.team.operations.waiting import wait_for

if TYPE_CHECKING:
    from panepal.agents.turns.model import Turn

Until = Literal["done", "dialog"]
_INTERRUPT_WORKS_WITHIN = 5.0


@operation(Role.AGENT)
async def hook(session: TeamSession, payload: bytes) -> AsyncIterator[str]:
    """Tell of a hook of the caller's harness. The text that is sent back is the hook's output."""
    team = session.team
    caller = session.caller
    if caller.channel != team.address.channel:
        raise NotAllowed(f"{caller.name} is not in this team, so its hook does not belong here.")
    mail = team.mail.acting_as(Caller.named(caller.name))
    output = await team.agent(caller.name).hooks.answer(
        payload, mail, team.monitor.overview.reservations
    )

    async def in_one_part() -> AsyncIterator[str]:
        yield output

    return in_one_part()


@operation(Role.PERSON)
async def interrupt(session: TeamSession, names: list[str]) -> dict[str, str | None]:
    """End these agents' running turns, each by its harness's own key.

    Returns, for each agent that had a turn running, None or else why it still has.
    """
    team = session.team
    agents = [agent for agent in map(team.agent, names) if agent.delivery.has_turn_running]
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
        await wait_for(team, lambda: not still_running(), _INTERRUPT_WORKS_WITHIN)
        await team.turns.finish(agent.name for agent in asked)
        team.stop_all.release_at_next_word(holds.pop_all())
    for agent in asked:
        team.mark_seen(agent.name)
    return refusals | {
        name: f"{name} has not stopped; look at its pane" for name in still_running()
    }


@operation(Role.PERSON)
async def interrupt_all(session: TeamSession) -> dict[str, str | None]:
    """Interrupt every agent, and pause the talk until the person's next message."""
    try:
        await session.team.stop_all.pause()
    finally:
        outcomes = await interrupt(session, list(session.team.agents))
    return outcomes


@operation(Role.PERSON)
async def continue_work(session: TeamSession, name: str) -> None:
    """Have an agent go on with the work that a failure, an interrupt or a stop cut off."""
    team = session.team
    agent = session.team.agent(name)
    turn = agent.delivery.turn
    if agent.ending:
        raise BadInput(f"{agent.name} {agent.ending}. Run 'panepal restart {agent.name}'.")
    if not (agent.name in team.turns.cut_off or (turn and turn.was_cut_off)):
        raise BadInput(f"No work of {agent.name} was cut off. Send it a message instead.")
    await team.turns.continue_work(agent, session.caller)
    await team.stop_all.lift()


@operation(Role.PERSON)
async def mark_seen(session: TeamSession, name: str) -> None:
    """Note that the person has seen how an agent's last turn ended."""
    session.team.mark_seen(name)


@operation(Role.PERSON | Role.AGENT)
async def running_turn(session: TeamSession, name: str) -> "Turn | None":
    """The turn that an agent is in. Those that have ended are in its turn log."""
    agent = session.team.agents.get(name)
    return agent.delivery.turn if agent and agent.delivery.has_turn_running else None


@operation(Role.PERSON | Role.AGENT)
async def wait_for_agent(
    session: TeamSession, name: str, until: Until, seconds: float
) -> dict[str, Any] | None:
    """Wait until an agent has no more to do, or shows a dialog. None if the time runs out first.

    It also ends when the agent has failed or exited, since neither passes by itself.
    """
    from panepal.harness import PaneState

    team = session.team
    team.agent(name)
    await team.monitor.refresh_if_quick()

    def outcome() -> str | None:
        agent = team.agent(name)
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

    if not await wait_for(team, lambda: outcome() is not None, seconds):
        return None
    agent = team.agent(name)
    turn = agent.delivery.turn
    return {
        "name": agent.name,
        "outcome": outcome(),
        "ending": agent.ending,
        "turn": turn and turn.to_json(),
    }


@operation(Role.PERSON | Role.AGENT)
async def wait_for_play(session: TeamSession, seconds: float) -> dict[str, Any] | None:
    """Wait until the play has ended. None if the time runs out first."""
    if not (play := session.team.monitor.play_runner):
        raise NotFound("This team has no play. Start one with --play.")
    monitor = session.team.monitor
    if not await wait_for(
        session.team, lambda: not play.is_under_way or monitor.play_runner is not play, seconds
    ):
        return None
    return {
        "play": play.status if monitor.play_runner is play else f"{play.progress.name}: replaced",
        "finished": play.finished,
    }
