"""What a pane's frame and tab say. Each caption comes in several lengths, the longest first."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content

from panepal.agents.turns.failures import FailureKind
from panepal.agents.turns.model import Turn, TurnState
from panepal.config.keys import Action
from panepal.harness import PaneState
from panepal.text import one_line
from panepal.times import time_at
from panepal.views.team_view import AgentView, WindowView
from panepal.views.words import Tone, state_label, usage_labels
from panepal.window.status_bar import keys_for
from panepal.window.task_labels import LOOKS

_FAILURES: dict[FailureKind, str] = {
    "limit": "usage limit",
    "login": "lapsed login",
    "api": "API error",
    "exit": "program ended",
}


class _TurnLabel(NamedTuple):
    glyph: str
    look: str
    long: str
    medium: str
    short: str


def fitting(captions: Sequence[Content], width: int) -> Content:
    return next((one for one in captions if one.cell_length <= width), captions[-1])


def titles(number: int, agent: AgentView) -> list[Content]:
    """Every agent has the same number of them, so that tabs can shorten together."""
    name = Content.assemble(
        (f"{number} ", "$muted"),
        (agent.label or agent.name, "bold"),
        (f" ({agent.name})" if agent.label and not agent.is_shell else "", "$muted"),
        (" YOLO" if agent.skips_permissions else "", "bold $error"),
    )
    mail = f" ✉ {agent.unread}" if agent.unread else ""
    mails = [mail and f"{mail} unread", mail, mail, mail, mail]
    return [
        Content.assemble(name, status, (unread, "$warning"))
        for status, unread in zip(_statuses(agent), mails, strict=True)
    ]


def bare_tab(number: int, agent: AgentView) -> Content:
    """A tab with no room for its name still shows that it wants a look."""
    if agent.state in (PaneState.DIALOG, PaneState.EXITED):
        return Content.assemble(str(number), _glyph_and_look(agent.state))
    turn = agent.turn
    if turn and (turn.failure or (turn.state is TurnState.DONE and not agent.turn_is_seen)):
        label = _turn_label(agent, turn)
        return Content.assemble(str(number), (label.glyph, label.look))
    return Content(str(number))


def footnotes(
    agent: AgentView,
    team: WindowView,
    *,
    place: str | None,
    zoomed: bool,
    is_next_to_continue: bool,
) -> list[Content]:
    """`place` says where the pane is scrolled to, if it is."""
    used = [Content.styled(one, "$muted") for one in usage_labels(agent.usage)]
    notes = warnings(agent, team, is_next_to_continue)
    if place:
        notes = [Content.styled(place, "bold $warning")]
    plain = Content.styled("zoomed" if zoomed else one_line(agent.harness_title), "$muted")
    both = [Content.assemble(notes[0] if notes else plain, (" · ", "$muted"), one) for one in used]
    if notes:
        return [*both, *notes]
    return [*both, plain] if zoomed or not used else [both[0], *used]


def warnings(agent: AgentView, team: WindowView, is_next_to_continue: bool) -> list[Content]:
    """Only the frame that the key would act on names the key that continues."""
    continues = f"{keys_for(team, Action.CONTINUE)} continues"
    if agent.ending:
        text = f"{agent.ending} · {keys_for(team, Action.RESTART)} restarts"
        return [Content.styled(text, "bold $error")]
    if agent.cut_off:
        text = "last turn was cut off"
        texts = [f"{text} · {continues}", text] if is_next_to_continue else [text]
        return [Content.styled(text, "bold $warning") for text in texts]
    texts = [f"waiting: {agent.hold}"] if agent.hold else []
    was_cut_off = agent.turn is not None and agent.turn.was_cut_off
    if is_next_to_continue and was_cut_off and (agent.is_blocked or not agent.hold):
        texts = [continues]
    return [Content.styled(text, "$warning") for text in texts]


def _glyph_and_look(state: str) -> tuple[str, str]:
    label = state_label(state)
    return label.glyph, LOOKS[label.tone]


def _statuses(agent: AgentView) -> list[Content]:
    state = agent.state
    turn = agent.turn
    glyph, look = _glyph_and_look(state)
    is_known = agent.is_wakeable or agent.ending
    mark = Content.styled(f" {glyph}" if is_known else "", look)
    word = Content.styled(f" {glyph} {state}" if is_known else "", look)
    is_pressing = state in (PaneState.DIALOG, PaneState.STARTING, PaneState.EXITED)
    if turn is None or state in (PaneState.STARTING, PaneState.EXITED):
        return [word, word, word, word if is_pressing else mark, mark]
    label = _turn_label(agent, turn)
    long, medium, short = (
        Content.styled(f" {label.glyph} {text}", label.look)
        for text in (label.long, label.medium, label.short)
    )
    sign = Content.styled(f" {label.glyph}", label.look)
    if is_known and state not in (PaneState.READY, PaneState.BUSY):
        return [word + long, word + medium, word + short, word, mark]
    if turn.state is TurnState.RUNNING and state is PaneState.BUSY and is_known:
        since = Content.styled(f" since {time_at(turn.since)}", look)
        return [word + since, word + since, word, word, mark]
    if turn.failure and state is PaneState.READY:  # It only looks ready.
        word = Content.styled(f" {label.glyph} {label.short.split()[-1]}", label.look)
        return [long, medium, short, word, sign]
    # How the turn ended says more than "ready" does, but "busy" is news.
    kept = mark if state is PaneState.BUSY else Content()
    return [word + long, kept + long, kept + medium, kept + short, kept + sign]


def _turn_label(agent: AgentView, turn: Turn) -> _TurnLabel:
    time = time_at(turn.since)
    if failure := turn.failure:
        failed = _glyph_and_look("failed")
        what = _FAILURES[failure.kind]
        if failure.lifts_at and agent.is_blocked:
            until = f"{what} until {time_at(failure.lifts_at)}"
            return _TurnLabel(*failed, f"{until}, since {time}", until, what)
        return _TurnLabel(*failed, f"{what} at {time}", f"{what} {time}", what)
    if turn.state is TurnState.RUNNING:
        busy = _glyph_and_look(PaneState.BUSY)
        return _TurnLabel(*busy, f"running since {time}", f"running {time}", "running")
    if turn.state is TurnState.DONE and not agent.turn_is_seen:
        return _TurnLabel("★", "bold $success", f"done at {time}, unseen", f"done {time}", "done")
    glyph, look = _glyph_and_look(turn.state)
    if turn.state is TurnState.DONE:  # It has been seen.
        look = LOOKS[Tone.QUIET]
    return _TurnLabel(glyph, look, f"{turn.state} at {time}", f"{turn.state} {time}", turn.state)
