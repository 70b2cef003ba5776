"""A message's time and its state for each addressee, in plain words."""

from datetime import datetime

from panepal.host.team.team import Team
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
_AGES = ((86400, "d"), (3600, "h"), (60, "m"))


def now() -> datetime:
    return datetime.now().astimezone()


def time_of(moment: datetime) -> str:
    try:
        local = moment.astimezone()
    except (OverflowError, ValueError):  # Another program can write any date.
        local = moment
    return f"{local:%H:%M}" if local.date() == now().date() else f"{local:%b %d %H:%M}"


def age_of(moment: datetime) -> str:
    seconds = int((now() - moment).total_seconds())
    return next((f"{seconds // size}{unit}" for size, unit in _AGES if seconds >= size), "now")


def states_of(entry: Entry, team: Team) -> list[tuple[str, str]]:
    """Each addressee's state as text, with the name of its look."""
    return [_state(entry, name, team) for name in entry.states]


def _state(entry: Entry, name: str, team: Team) -> tuple[str, str]:
    state, agent, id = entry.states[name], team.agents.get(name), entry.message.id
    if state == "read" and agent and id in agent.delivery.unanswered:
        return f"▲ {name} read, unanswered", "bad"
    if state in _SETTLED:
        glyph, look = _SETTLED[state]
        return f"{glyph} {'you' if name == HUMAN else name} {state}", look
    if name == HUMAN:
        return "▲ for you", "held"
    if team.monitor.overview.pause and entry.message.sender != HUMAN:
        return f"‖ {name} waiting: the talk is paused", "held"
    if agent and entry.message.wake:
        delivery = agent.delivery
        if delivery.was_woken(id) and not delivery.stuck:
            return f"→ {name} woken", "good"
        if reason := delivery.hold or delivery.stuck:
            return f"‖ {'' if name in reason else name + ' '}waiting: {reason}", "held"
    return f"○ {name} queued", "quiet"
