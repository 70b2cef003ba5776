"""What part of a pane a window shows, and the keys that scroll, search and select in it."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from panepal.terminal import Key, Position, Terminal, find, text_between, word_at
from panepal.window.panes.recorded_turns import Pace, PaneLines, TurnRows

Span = tuple[Position, Position]
Outcome = Literal["stay", "leave", "copy", "quote", "oldest"]
_STEPS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
_STEPS |= dict(zip("kjhl", _STEPS.values(), strict=True))
_PAGES = {"pageup": -1, "pagedown": 1, "ctrl+b": -1, "ctrl+f": 1, "ctrl+u": -0.5, "ctrl+d": 0.5}
_OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys(("q", "escape", "ctrl+c"), "leave"),
    **dict.fromkeys(("y", "enter"), "copy"),
    '"': "quote",
    "g": "oldest",
}
_HINT = 'q leave · arrows move · v select · y copy · " quote · / search · n N next'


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


@dataclass(frozen=True)
class Search:
    """A search that reaches into the recorded turns, and so may take a while."""

    query: str
    start: Position
    backwards: bool
    either_way: bool


class ScrollMode:
    def __init__(self, viewport: Viewport, earlier_note: str | None) -> None:
        self.viewport = viewport
        self._earlier_note = earlier_note
        self._anchor: Position | None = None
        self._unit = "cell"
        self._typed: str | None = None
        self._query = ""
        self._missed = False
        self._is_searching = False
        terminal = viewport.terminal
        cursor = terminal.cursor_state
        viewport.pinned = viewport.top
        viewport.caret = Position(terminal.top + cursor.y, cursor.x)
        viewport.scroll(0)

    def hint_or(self, note: str | None) -> str:
        """A note that arrives in scroll mode is shown before the list of keys."""
        if self._typed is not None:
            return f"Search upwards: {self._typed}▏"
        if self._is_searching and self.viewport.is_busy:
            return f"Searching the recorded turns for {self._query!r}… · q leave"
        if self._missed:
            return f"No more matches for {self._query!r} · {_HINT}"
        return f"{note} · {_HINT}" if note and note != self._earlier_note else _HINT

    def needs_lines_for(self, key: Key) -> bool:
        """Leaving and typing a query do not depend on what is being read or searched."""
        if self._typed is not None:
            return key.name == "enter"
        return key.name not in ("/", "?") and _OUTCOMES.get(key.name) != "leave"

    def go_to_oldest(self) -> None:
        self._move(Position(self.viewport.lines.first_line, 0))

    def end_search(self, match: Span | None) -> None:
        self._missed = match is None
        self._is_searching = False
        if match:
            self._move(match[0])
            if not self._anchor:
                self.viewport.selection = match

    def begin_search(self) -> None:
        self._typed = ""

    def paste(self, text: str) -> None:
        if self._typed is not None:
            self._typed += text

    def press(self, key: Key) -> Outcome | Search:
        self._missed = False
        if self._typed is not None:
            return self._edit_query(key, self._typed) or "stay"
        if key.name in _OUTCOMES:
            if not self.viewport.selection and _OUTCOMES[key.name] == "copy":
                return "leave"
            return _OUTCOMES[key.name]
        if key.name in ("/", "?"):
            self.begin_search()
        elif key.name in ("n", "N"):
            return self._search(backwards=key.name == "n") or "stay"
        elif key.name in ("v", "space", "V"):
            self._anchor = None if self._anchor else self._caret
            self._unit = "line" if key.name == "V" else "cell"
            self._move(self._caret)
        elif key.name in _PAGES:
            lines = int(_PAGES[key.name] * self.viewport.terminal.rows)
            caret = self._caret
            self.viewport.scroll(lines)
            self._move(Position(caret.line + lines, caret.col))
        elif target := self._target(key.name):
            self._move(target)
        return "stay"

    @property
    def _caret(self) -> Position:
        return self.viewport.clamp(self.viewport.caret or Position(0, 0))

    def _target(self, name: str) -> Position | None:
        terminal = self.viewport.lines
        line, col = self._caret
        if name in _STEPS:
            return Position(line + _STEPS[name][0], col + _STEPS[name][1])
        filled = "".join(" " if cell == " " else "x" for cell in terminal.cells(line))
        starts = [word.start() for word in re.finditer("x+", filled)]
        ends = [word.end() - 1 for word in re.finditer("x+", filled)]
        columns = {
            **dict.fromkeys(("0", "home"), 0),
            **dict.fromkeys(("$", "end"), max(ends, default=0)),
            "w": min((at for at in starts if at > col), default=col),
            "e": min((at for at in ends if at > col), default=col),
            "b": max((at for at in starts if at < col), default=0),
        }
        if name in columns:
            return Position(line, columns[name])
        return Position(terminal.top + terminal.rows - 1, 0) if name == "G" else None

    def _move(self, target: Position) -> None:
        viewport = self.viewport
        viewport.caret = viewport.clamp(target)
        viewport.reveal(viewport.caret.line)
        if self._anchor:
            viewport.select(self._anchor, viewport.caret, self._unit)
        else:
            viewport.selection = None

    def _edit_query(self, key: Key, typed: str) -> Search | None:
        if key.name == "enter":
            self._query = typed or self._query
            self._typed = None
            return self._search(backwards=True)
        if key.name in ("escape", "ctrl+c"):
            self._typed = None
        elif key.name == "backspace":
            self._typed = typed[:-1]
        elif key.text and key.text.isprintable():
            self._typed = typed + key.text
        return None

    def _search(self, *, backwards: bool) -> Search | None:
        terminal = self.viewport.terminal
        line, col = self._caret
        start = Position(line, col if backwards else col + 1)
        # A harness's cursor may be above the text, so a first search also looks below it.
        either_way = not self.viewport.selection
        if line >= terminal.first_line:
            match = find(terminal, self._query, start, backwards=backwards)
            if not match and either_way:
                match = find(terminal, self._query, start, backwards=not backwards)
            if match or not self._query or not (backwards or either_way):
                self.end_search(match)
                return None
            start = Position(terminal.first_line, 0)
            backwards = True
            either_way = False
        self._is_searching = True
        return Search(self._query, start, backwards, either_way)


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
        await pace.yield_if_due()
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
