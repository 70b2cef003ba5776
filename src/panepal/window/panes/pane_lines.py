"""A pane's terminal with its recorded turns above its oldest line, to be read as one."""

from panepal.terminal import Terminal
from panepal.terminal.row import Row
from panepal.window.panes.turn_rows import TurnRows


class PaneLines(Terminal):
    """It has only what painting, selecting and searching read. Its own screen stays empty."""

    def __init__(self, terminal: Terminal, turns: TurnRows) -> None:
        super().__init__(1, 1, scrollback=0)
        self._terminal = terminal
        self._turns = turns

    @property
    def cols(self) -> int:
        return self._terminal.cols

    @property
    def rows(self) -> int:
        return self._terminal.rows

    @property
    def top(self) -> int:
        return self._terminal.top

    @property
    def first_line(self) -> int:
        return self._terminal.first_line - self._turns.height

    def row(self, line: int) -> Row:
        back = self._terminal.first_line - line
        if not 0 < back <= self._turns.height:
            return self._terminal.row(line)
        row = self._turns.row(back)
        # The pane may have narrowed since the turns were laid out.
        return row if len(row.text) <= self.cols else row.slice(0, self.cols)

    def link(self, pen: int) -> str | None:
        return self._terminal.link(pen)
