"""Which of a pane's lines one window shows, and what is selected in them."""

import asyncio
from collections.abc import Callable

from panepal.terminal import Position, Terminal, text_between, word_at
from panepal.window.panes.recorded_turns import PaneLines, TurnRows

Span = tuple[Position, Position]


class Viewport:
    def __init__(self, terminal: Terminal) -> None:
        self.terminal = terminal
        self.pinned: int | None = None
        """The line at the top while the view stays put; None while it follows the output."""
        self.selection: Span | None = None
        self.caret: Position | None = None
        """The cursor of scroll mode."""
        self.lines = terminal
        """All that can be scrolled to: the terminal, and the turns that are shown above it."""
        self.turns = TurnRows(terminal.cols)
        self.turns_read = 0
        self.has_older_turns = True
        self.job: asyncio.Task[object] | None = None
        """The reading or searching of the recorded turns."""
        self._numbering = self._current_numbering()
        self._turns_end = terminal.first_line

    @property
    def top(self) -> int:
        terminal = self.terminal
        if self.pinned is None:
            return terminal.top
        return max(self.lines.first_line, min(self.pinned, terminal.top))

    @property
    def lines_back(self) -> int:
        return self.terminal.top - self.top

    @property
    def is_live(self) -> bool:
        """Whether it shows the pane's screen as it is, with nothing selected."""
        return self.pinned is None and self.selection is None and not self.is_busy

    @property
    def is_busy(self) -> bool:
        return self.job is not None and not self.job.done()

    @property
    def selected_text(self) -> str:
        return text_between(self.lines, *self.selection) if self.selection else ""

    def scroll(self, lines: int) -> None:
        top = max(self.lines.first_line, min(self.top + lines, self.terminal.top))
        follows = top == self.terminal.top and self.caret is None
        self.pinned = None if follows else top
        if self.caret:
            self.caret = self.clamp(self.caret, top, top + self.terminal.rows - 1)
        elif follows and lines > 0 and not self.selection:
            self.forget_turns()

    def reveal(self, line: int) -> None:
        self.pinned = max(line - self.terminal.rows + 1, min(self.top, line))

    def reset(self) -> None:
        self.pinned = None
        self.selection = None
        self.caret = None
        self.forget_turns()

    def work_on(self, job: asyncio.Task[object] | None) -> None:
        if self.job:
            self.job.cancel()
        self.job = job

    def show_turns(self, turns: TurnRows) -> None:
        self.forget_if_renumbered()
        self.turns = turns
        self.lines = PaneLines(self.terminal, turns) if turns.height else self.terminal

    def rewrap_turns(self, turns: TurnRows) -> None:
        self.forget_if_renumbered()
        old = self.turns
        end = self._turns_end
        self.selection = None
        self._move_in_turns(lambda line: end - old.same_place(min(end - line, old.height), turns))
        self.show_turns(turns)
        self.scroll(0)

    def forget_turns(self) -> None:
        """They are read again when next needed, with those that have ended since."""
        self.work_on(None)
        self.lines = self.terminal
        self.turns = TurnRows(self.terminal.cols)
        self.turns_read = 0
        self.has_older_turns = True

    def forget_if_renumbered(self) -> None:
        """Rewrapping, or a switch of screens, makes a selection point at other text."""
        if shift := self.terminal.first_line - self._turns_end:
            if self.turns.height:  # The turns stay just above the oldest line that is kept.
                self._move_in_turns(lambda line: line + shift)
            self._turns_end += shift
        if (numbering := self._current_numbering()) != self._numbering:
            self._numbering = numbering
            self.selection = None
            if self.caret:
                self.caret = self.clamp(self.caret, self.top, self.top + self.terminal.rows - 1)

    def clamp(self, at: Position, first: int | None = None, last: int | None = None) -> Position:
        terminal = self.terminal
        first = self.lines.first_line if first is None else first
        last = terminal.top + terminal.rows - 1 if last is None else last
        return Position(max(first, min(at.line, last)), max(0, min(at.col, terminal.cols - 1)))

    def select(self, one: Position, other: Position, unit: str = "cell") -> None:
        """Select both places and all between, in whole cells, words or lines."""
        start, end = sorted((one, other))
        self.selection = self._around(start, unit)[0], self._around(end, unit)[1]

    def highlight(self, line: int) -> tuple[int, int] | None:
        if not self.selection:
            return None
        start, end = self.selection
        if not start.line <= line <= end.line:
            return None
        left = start.col if line == start.line else 0
        return left, end.col if line == end.line else self.terminal.cols

    def _move_in_turns(self, move: Callable[[int], int]) -> None:
        def moved(at: Position) -> Position:
            return Position(move(at.line), at.col) if at.line < self._turns_end else at

        if self.pinned is not None:
            self.pinned = moved(Position(self.pinned, 0)).line
        if self.caret:
            self.caret = moved(self.caret)
        if self.selection:
            self.selection = moved(self.selection[0]), moved(self.selection[1])

    def _around(self, at: Position, unit: str) -> Span:
        if unit == "word":
            return word_at(self.lines, at)
        if unit == "cell":
            return at, Position(at.line, at.col + 1)
        first = last = at.line
        while self.lines.wrapped(first - 1):
            first -= 1
        while self.lines.wrapped(last):
            last += 1
        return Position(first, 0), Position(last, self.terminal.cols)

    def _current_numbering(self) -> tuple[int, bool]:
        return self.terminal.cols, self.terminal.alternate
