"""The keys that scroll, search and select in a pane."""

import re
from typing import Literal

from panepal.terminal import Key, Position, find
from panepal.window.panes.viewport import Viewport

Outcome = Literal["stay", "leave", "copy", "quote"]

_STEPS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
_STEPS |= dict(zip("kjhl", _STEPS.values(), strict=True))
_PAGES = {"pageup": -1, "pagedown": 1, "ctrl+b": -1, "ctrl+f": 1, "ctrl+u": -0.5, "ctrl+d": 0.5}
_OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys(("q", "escape", "ctrl+c"), "leave"),
    **dict.fromkeys(("y", "enter"), "copy"),
    '"': "quote",
}
_HINT = 'q leave · arrows move · v select · y copy · " quote · / search · n N next'


class ScrollMode:
    def __init__(self, viewport: Viewport) -> None:
        self.viewport = viewport
        self._anchor: Position | None = None
        self._unit = "cell"
        self._typed: str | None = None
        self._query = ""
        self._missed = False
        terminal = viewport.terminal
        cursor = terminal.cursor_state
        viewport.pinned = viewport.top
        viewport.caret = Position(terminal.top + cursor.y, cursor.x)
        viewport.scroll(0)

    @property
    def hint(self) -> str:
        if self._typed is not None:
            return f"Search upwards: {self._typed}▏"
        return f"No more of {self._query!r} · {_HINT}" if self._missed else _HINT

    def begin_search(self) -> None:
        self._typed = ""

    def paste(self, text: str) -> None:
        if self._typed is not None:
            self._typed += text

    def press(self, key: Key) -> Outcome:
        self._missed = False
        if self._typed is not None:
            self._edit_query(key, self._typed)
        elif key.name in _OUTCOMES:
            if not self.viewport.selection and _OUTCOMES[key.name] == "copy":
                return "leave"
            return _OUTCOMES[key.name]
        elif key.name in ("/", "?"):
            self.begin_search()
        elif key.name in ("n", "N"):
            self._search(backwards=key.name == "n")
        elif key.name in ("v", "space", "V"):
            self._anchor = None if self._anchor else self._caret
            self._unit = "line" if key.name == "V" else "cell"
            self._move(self._caret)
        elif key.name in _PAGES:
            lines, caret = int(_PAGES[key.name] * self.viewport.terminal.rows), self._caret
            self.viewport.scroll(lines)
            self._move(Position(caret.line + lines, caret.col))
        elif target := self._target(key.name):
            self._move(target)
        return "stay"

    @property
    def _caret(self) -> Position:
        return self.viewport.clamp(self.viewport.caret or Position(0, 0))

    def _target(self, name: str) -> Position | None:
        terminal, (line, col) = self.viewport.terminal, self._caret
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
        lines = {"g": terminal.first_line, "G": terminal.top + terminal.rows - 1}
        return Position(lines[name], 0) if name in lines else None

    def _move(self, target: Position) -> None:
        viewport = self.viewport
        viewport.caret = viewport.clamp(target)
        viewport.reveal(viewport.caret.line)
        if self._anchor:
            viewport.select(self._anchor, viewport.caret, self._unit)
        else:
            viewport.selection = None

    def _edit_query(self, key: Key, typed: str) -> None:
        if key.name == "enter":
            self._query, self._typed = typed or self._query, None
            self._search(backwards=True)
        elif key.name in ("escape", "ctrl+c"):
            self._typed = None
        elif key.name == "backspace":
            self._typed = typed[:-1]
        elif key.text and key.text.isprintable():
            self._typed = typed + key.text

    def _search(self, *, backwards: bool) -> None:
        terminal, (line, col) = self.viewport.terminal, self._caret
        start = Position(line, col if backwards else col + 1)
        match = find(terminal, self._query, start, backwards=backwards)
        if not match and not self.viewport.selection:
            # A harness's cursor may be above the text, so a first search also looks below it.
            match = find(terminal, self._query, start, backwards=not backwards)
        self._missed = match is None
        if match:
            self._move(match[0])
            if not self._anchor:
                self.viewport.selection = match
