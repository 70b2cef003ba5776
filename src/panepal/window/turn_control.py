"""Which turns the user can interrupt or continue, and how the result is reported."""

from collections.abc import Mapping

from panepal.agents.turns.model import TurnState
from panepal.views.team_view import AgentView, WindowView


def has_turn_running(agent: AgentView) -> bool:
    return agent.turn is not None and agent.turn.state is TurnState.RUNNING


def agent_to_continue(team: WindowView, focused: str | None) -> str | None:
    """The focused agent, unless only another one's work is cut off and needs the user."""
    agent = team.agents.get(focused or "")
    if agent and (agent.cut_off or (agent.turn and agent.turn.was_cut_off)):
        return focused
    return next((need.pane for need in team.needs if need.kind in ("failed", "cut_off")), focused)


def interrupt_report(outcomes: Mapping[str, str | None]) -> str:
    """The refusals come first, since a long note is cut at its end."""
    refusals = "; ".join(filter(None, outcomes.values()))
    stopped = ", ".join(name for name, refusal in outcomes.items() if not refusal)
    parts = (refusals and f"Not interrupted: {refusals}.", stopped and f"Interrupted {stopped}.")
    return " ".join(filter(None, parts))
