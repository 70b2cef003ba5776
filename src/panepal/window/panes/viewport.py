"""Which of a pane's lines one window shows, and what is selected in them."""

from panepal.terminal import Position, Terminal, text_between, word_at

Span = tuple[Position, Position]


class Viewport:
    def __init__(self, terminal: Terminal) -> None:
        self.terminal = terminal
        self.pinned: int | None = None
        """The line at the top while the view stays put; None while it follows the output."""
        self.selection: Span | None = None
        self.caret: Position | None = None
        """The cursor of scroll mode."""
        self._numbering = self._current_numbering()

    @property
    def top(self) -> int:
        terminal = self.terminal
        if self.pinned is None:
            return terminal.top
        return max(terminal.first_line, min(self.pinned, terminal.top))

    @property
    def lines_back(self) -> int:
        return self.terminal.top - self.top

    @property
    def is_live(self) -> bool:
        """Whether it shows the pane's screen as it is, with nothing selected."""
        return self.pinned is None and self.selection is None

    @property
    def selected_text(self) -> str:
        return text_between(self.terminal, *self.selection) if self.selection else ""

    def scroll(self, lines: int) -> None:
        top = max(self.terminal.first_line, min(self.top + lines, self.terminal.top))
        follows = top == self.terminal.top and self.caret is None
        self.pinned = None if follows else top
        if self.caret:
            self.caret = self.clamp(self.caret, top, top + self.terminal.rows - 1)

    def reveal(self, line: int) -> None:
        self.pinned = max(line - self.terminal.rows + 1, min(self.top, line))

    def reset(self) -> None:
        self.pinned = self.selection = self.caret = None

    def forget_if_renumbered(self) -> None:
        """Rewrapping, or a switch of screens, makes a selection point at other text."""
        if (numbering := self._current_numbering()) != self._numbering:
            self._numbering, self.selection = numbering, None
            if self.caret:
                self.caret = self.clamp(self.caret, self.top, self.top + self.terminal.rows - 1)

    def clamp(self, at: Position, first: int | None = None, last: int | None = None) -> Position:
        terminal = self.terminal
        first = terminal.first_line if first is None else first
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

    def _around(self, at: Position, unit: str) -> Span:
        if unit == "word":
            return word_at(self.terminal, at)
        if unit == "cell":
            return at, Position(at.line, at.col + 1)
        first = last = at.line
        while self.terminal.wrapped(first - 1):
            first -= 1
        while self.terminal.wrapped(last):
            last += 1
        return Position(first, 0), Position(last, self.terminal.cols)

    def _current_numbering(self) -> tuple[int, bool]:
        return self.terminal.cols, self.terminal.alternate
