"""A message's state for each addressee, in plain words."""

from panepal.host.team.snapshot import TeamSnapshot
from panepal.mail.model.types import Entry
from panepal.names import HUMAN

_SETTLED = {
    "read": ("✓", "quiet"),
    "answered": ("✓✓", "good"),
    "withheld": ("⊘", "bad"),
    "sealed": ("◆", "held"),
    "expired": ("✕", "quiet"),
    "cancelled": ("✕", "quiet"),
}


def states_of(entry: Entry, team: TeamSnapshot) -> list[tuple[str, str]]:
    """Each addressee's state as text, with the name of its look."""
    return [_state(entry, name, team) for name in entry.states]


def _state(entry: Entry, name: str, team: TeamSnapshot) -> tuple[str, str]:
    state, agent, id = entry.states[name], team.agents.get(name), entry.message.id
    if state == "read" and agent and id in agent.unanswered:
        return f"▲ {name} read, unanswered", "bad"
    if state in _SETTLED:
        glyph, look = _SETTLED[state]
        return f"{glyph} {'you' if name == HUMAN else name} {state}", look
    if name == HUMAN:
        return "▲ for you", "held"
    if team.mail.pause and entry.message.sender != HUMAN:
        return f"‖ {name} waiting: the talk is paused", "held"
    if agent and entry.message.wake:
        if id in agent.at_next_step:
            return f"→ {name} gets it at its next step", "good"
        if id in agent.woken_for and not agent.stuck:
            return f"→ {name} woken", "good"
        if reason := agent.hold or agent.stuck:
            return f"‖ {'' if name in reason else name + ' '}waiting: {reason}", "held"
    return f"○ {name} queued", "quiet"
