"""Searches the recorded turns above a pane, one turn at a time."""

import re

from panepal.terminal import Position, Terminal, find
from panepal.window.panes.pace import Pace
from panepal.window.panes.pane_lines import PaneLines
from panepal.window.panes.viewport import Span, Viewport


async def find_from_turns(
    viewport: Viewport, query: str, start: Position, *, backwards: bool
) -> Span | None:
    """As `terminal.find`, from a place in the turns. Forwards it goes on into the pane's lines."""
    terminal = viewport.terminal
    pace = Pace()
    pattern = re.compile(re.escape(query), re.IGNORECASE)
    blank = Terminal(viewport.turns.cols, 1)
    start = _moved(start, -terminal.first_line)
    for offset, part in viewport.turns.parts_from(start.line, backwards=backwards):
        await pace.give_way()
        if not part.contains(pattern):
            continue
        if match := find(
            PaneLines(blank, part), query, _moved(start, -offset), backwards=backwards
        ):
            # The turns have moved if the pane has dropped old lines meanwhile.
            viewport.forget_if_renumbered()
            offset += terminal.first_line
            return _moved(match[0], offset), _moved(match[1], offset)
    return None if backwards else find(terminal, query, Position(terminal.first_line, 0))


def _moved(at: Position, lines: int) -> Position:
    return Position(at.line + lines, at.col)
