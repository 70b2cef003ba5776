"""A message's state for each addressee, in plain words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from panepal.mail.model.types import Entry
from panepal.names import HUMAN
from panepal.views.team_view import WindowView

_SETTLED = {
    "read": ("✓", "quiet"),
    "answered": ("✓✓", "good"),
    "withheld": ("⊘", "bad"),
    "sealed": ("◆", "held"),
    "expired": ("✕", "quiet"),
    "cancelled": ("✕", "quiet"),
}
_WORST_FIRST = ("bad", "held", "good", "quiet")


@dataclass(frozen=True)
class Receipt:
    glyph: str
    name: str
    state: str
    look: str
    in_full: str | None = None
    """What follows the glyph, where there is more to say than the name and the state."""

    def __str__(self) -> str:
        return f"{self.glyph} {self.in_full or f'{self.name} {self.state}'}"


def receipts_of(entry: Entry, team: WindowView) -> list[Receipt]:
    return [_receipt(entry, name, team) for name in entry.states]


def counted(receipts: Sequence[Receipt]) -> list[Receipt]:
    """One for each state, with a count in place of several names. The worst comes first."""
    counts = Counter(one.state for one in receipts)
    each = {
        one.state: replace(one, name=str(counts[one.state]), in_full=None)
        if counts[one.state] > 1
        else replace(one, in_full=None if one.name != HUMAN else one.in_full)
        for one in receipts
    }
    return sorted(each.values(), key=lambda one: _WORST_FIRST.index(one.look))


def _receipt(entry: Entry, name: str, team: WindowView) -> Receipt:
    state = entry.states[name]
    agent = team.agents.get(name)
    id = entry.message.id
    if state == "read" and agent and id in agent.unanswered:
        return Receipt("▲", name, "unanswered", "bad", f"{name} read, unanswered")
    if state in _SETTLED:
        glyph, look = _SETTLED[state]
        return Receipt(glyph, "you" if name == HUMAN else name, state, look)
    if name == HUMAN:
        return Receipt("▲", name, "for you", "held", "for you")
    if team.mail.pause and entry.message.sender != HUMAN:
        return Receipt("‖", name, "waiting", "held", f"{name} waiting: the talk is paused")
    if agent and entry.message.wake:
        if id in agent.at_next_step:
            return Receipt("→", name, "at next step", "good", f"{name} gets it at its next step")
        if id in agent.woken_for and not agent.stuck:
            return Receipt("→", name, "woken", "good")
        if reason := agent.hold or agent.stuck:
            who = "" if name in reason else f"{name} "
            return Receipt("‖", name, "waiting", "held", f"{who}waiting: {reason}")
    return Receipt("○", name, "queued", "quiet")
