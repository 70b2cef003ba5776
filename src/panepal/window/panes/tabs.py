"""The row of tabs above a pane that is shown alone."""

from collections.abc import Sequence

from textual.content import Content

from panepal.views.team_view import AgentView
from panepal.window.commands import FocusPane, link
from panepal.window.panes.captions import bare_tab, fitting, titles


def tab_row(agents: Sequence[AgentView], current: str | None, width: int) -> Content:
    """The longest titles that all fit. At worst, only the current tab has its name."""
    choices = []
    for number, agent in enumerate(agents, 1):
        _, *named = titles(number, agent)
        last = named[-1] if agent.name == current else bare_tab(number, agent)
        choices.append([_tab(agent.name, title, current) for title in (*named, last)])
    return fitting([Content().join(tabs) for tabs in zip(*choices, strict=True)], width)


def _tab(name: str, title: Content, current: str | None) -> Content:
    if name == current:
        return link(Content.assemble("[", title, "]"), "on $panel", FocusPane(name))
    return link(Content.assemble(" ", title, " "), "", FocusPane(name))
