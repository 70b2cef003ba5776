"""The widget of the list: its cursor, its filter and its keys. It draws only the rows in view."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual import events
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.visual import Visual
from textual.widget import Widget

from panepal import times
from panepal.text import one_line
from panepal.times import AGE_SECONDS
from panepal.views.task_list import Line
from panepal.window.commands import LinkClicked, ListCommand, link
from panepal.window.task_list import drawing
from panepal.window.task_list.sections import Section, filtered

_HINT_ROWS = 2
_WHEEL_ROWS = 3
_LONGEST_FILTER = 100
_MARGINS = 2
_COMMANDS = {
    "enter": ListCommand.GO,
    "g": ListCommand.SHOW_CHANGE,
    "x": ListCommand.DISMISS,
    "delete": ListCommand.DISMISS,
    "h": ListCommand.HAND_OVER,
    "p": ListCommand.PIN,
    "T": ListCommand.ASSIGN,
    "M": ListCommand.MERGE_ALL,
    "a": ListCommand.START,
    "slash": ListCommand.FILTER,
    "escape": ListCommand.BACK,
    "q": ListCommand.BACK,
}
_STEPS = {"up": -1, "k": -1, "down": 1, "j": 1, "home": -10_000, "end": 10_000}
_PAGES = {"pageup": -1, "pagedown": 1}


class _Row(NamedTuple):
    text: Content
    line: Line | None = None


class TaskList(Widget, can_focus=True):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[Line] = []
        """Those that the filter leaves."""
        self.chosen: Line | None = None
        self.shows_all_teams = False
        self.typed = ""
        self.is_typing = False
        self.when_moved: Callable[[], None] = lambda: None
        self.when_clicked: Callable[[Line], None] = lambda line: None
        self.hints_for: Callable[[], Sequence[drawing.Hint]] = list
        self._sections: Sequence[Section] = ()
        self._pinned: str | None = None
        self._rows: list[_Row] = []
        self._rows_are_of: Sequence[Section] = ()
        self._rows_are_for: object = None
        self._top = 0
        self._view: list[_Row] = []
        self._drawn: dict[tuple[object, ...], list[Content]] = {}
        self._strips: dict[int, Strip] = {}

    @property
    def has_keys(self) -> bool:
        return self.is_attached and self.screen.focused is self

    def show(self, sections: Sequence[Section], pinned: str | None) -> None:
        """The cursor stays on its line, or moves to the next one if that is gone."""
        self._sections = sections
        self._pinned = pinned
        old = self.lines
        self.lines = [line for one in filtered(sections, self.typed) for line in one.lines]
        now = {line.id: line for line in self.lines}
        at = old.index(self.chosen) if self.chosen in old else 0
        kept = (now[line.id] for line in (*old[at:], *old[:at][::-1]) if line.id in now)
        self.chosen = next(kept, self.lines[0] if self.lines else None)
        has_moved = self.chosen is not None and self.lines.index(self.chosen) != at
        self.redraw(keeps_cursor_in_view=has_moved)

    def choose(self, line: Line | None) -> None:
        has_moved = line != self.chosen
        self.chosen = line
        self.redraw(keeps_cursor_in_view=has_moved)

    def set_filter(self, typed: str) -> None:
        self.typed = typed[:_LONGEST_FILTER]
        self.show(self._sections, self._pinned)
        self.redraw(keeps_cursor_in_view=True)
        self.when_moved()

    def step(self, by: int) -> None:
        if self.lines:
            at = self.lines.index(self.chosen) + by if self.chosen else 0
            self.choose(self.lines[max(0, min(at, len(self.lines) - 1))])
            self.when_moved()

    def redraw(self, *, keeps_cursor_in_view: bool = False) -> None:
        if not self.size:
            return
        self._lay_out()
        room = max(self.size.height - _HINT_ROWS - self._has_filter_row, 1)
        if keeps_cursor_in_view and self.chosen:
            own = [at for at, row in enumerate(self._rows) if row.line == self.chosen]
            # The row above may be its heading, and the one below may be hidden by a count.
            self._top = max(min(self._top, own[0] - 2), own[-1] + 2 - room)
        self._top = max(0, min(self._top, len(self._rows) - room))
        view = [*self._filter_row(), *self._rows_in_view(room), *self._hint_rows()]
        old = self._view
        self._view = view
        for y, row in enumerate(view):
            if y >= len(old) or not row.text.is_same(old[y].text):
                self._strips.pop(y, None)
                self.refresh(Region(0, y, self.size.width, 1))

    def on_resize(self) -> None:
        self._view = []
        self.redraw(keeps_cursor_in_view=True)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def watch_has_focus(self, _has_focus: bool) -> None:
        """No style depends on it."""

    def focus_on_click(self) -> bool:
        """A click on a line gives the keys to its pane."""
        return False

    def on_key(self, event: events.Key) -> None:
        event.stop()
        if self.is_typing and self._edit_filter(event):
            return
        if event.key in _STEPS:
            self.step(_STEPS[event.key])
        elif event.key in _PAGES:
            in_view = {row.line.id for row in self._view if row.line}
            self.step(_PAGES[event.key] * max(len(in_view) - 1, 1))
        elif command := _COMMANDS.get(event.key):
            self.post_message(LinkClicked(command))

    def on_paste(self, event: events.Paste) -> None:
        if self.is_typing:
            self.set_filter(self.typed + one_line(event.text, _LONGEST_FILTER))

    def on_click(self, event: events.Click) -> None:
        if target := event.style.meta.get("target"):
            self.post_message(LinkClicked(target))
        elif event.y < len(self._view) and (line := self._view[event.y].line):
            self.when_clicked(line)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_rows(-_WHEEL_ROWS)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_rows(_WHEEL_ROWS)

    def scroll_rows(self, rows: int) -> None:
        self._top += rows
        self.redraw()

    def render_line(self, y: int) -> Strip:
        if y not in self._strips:
            text = self._view[y].text if y < len(self._view) else Content()
            width = self.size.width
            padded = text.truncate(width, pad=True)
            self._strips[y] = Visual.to_strips(self, padded, width, 1, self.visual_style)[0]
        return self._strips[y]

    def _edit_filter(self, event: events.Key) -> bool:
        """Returns whether the key was for the filter."""
        if event.is_printable:
            self.set_filter(self.typed + (event.character or ""))
        elif event.key in ("backspace", "ctrl+u"):
            self.set_filter(self.typed[:-1] if event.key == "backspace" else "")
        else:
            return False
        return True

    def _lay_out(self) -> None:
        """Most updates of the window change no line, and few change more than one."""
        width = self.size.width - _MARGINS
        facts = self.typed, self._pinned, width, times.now().timestamp() // AGE_SECONDS
        if self._sections is self._rows_are_of and facts == self._rows_are_for:
            return
        self._rows_are_of = self._sections
        self._rows_are_for = facts
        earlier = self._drawn
        self._drawn = {}
        self._rows = []
        for section in filtered(self._sections, self.typed):
            if self._rows:
                self._rows.append(_Row(Content()))
            self._rows.append(_Row(section.heading.truncate(width, ellipsis=True)))
            self._rows += [_Row(note.truncate(width, ellipsis=True)) for note in section.notes]
            for line in section.lines:
                is_pinned = not self.shows_all_teams and self._pinned == (line.pane or "")
                key = drawing.appearance(line), width, is_pinned
                rows = earlier.get(key) or drawing.rows_of(line, width, is_pinned=is_pinned)
                self._drawn[key] = rows
                self._rows += [_Row(text, line) for text in rows]

    @property
    def _has_filter_row(self) -> bool:
        return self.is_typing or bool(self.typed)

    def _filter_row(self) -> list[_Row]:
        if not self._has_filter_row:
            return []
        clear = link(" clear ", "$primary", ListCommand.CLEAR_FILTER)
        caret = Content.styled(" " if self.is_typing else "", "reverse")
        field = Content.assemble((" / ", "$muted"), self.typed, caret)
        field = field.truncate(self.size.width - clear.cell_length, ellipsis=True, pad=True)
        return [_Row((field + clear).stylize_before("on $panel"))]

    def _rows_in_view(self, room: int) -> list[_Row]:
        rows = [self._marked(row) for row in self._rows[self._top : self._top + room]]
        if not rows:
            text = " Nothing matches." if self.typed else " No tasks yet."
            rows = [_Row(Content.styled(text, "$muted"))]
        if self._top:
            rows[0] = self._count_of(self._rows[: self._top + 1], "↑", ListCommand.PAGE_UP)
        if self._rows[self._top + room :]:
            hidden = self._rows[self._top + room - 1 :]
            rows[-1] = self._count_of(hidden, "↓", ListCommand.PAGE_DOWN)
        return rows + [_Row(Content())] * (room - len(rows))

    def _count_of(self, hidden: Sequence[_Row], arrow: str, command: ListCommand) -> _Row:
        count = len({row.line.id for row in hidden if row.line})
        text = f" {arrow} {count} more" if count else f" {arrow} more"
        return _Row(link(text, "$primary", command))

    def _marked(self, row: _Row) -> _Row:
        if row.line is None or self.chosen is None or row.line.id != self.chosen.id:
            return _Row(Content.assemble(" ", row.text), row.line)
        bar, ground = ("█", "on $primary 25%") if self.has_keys else ("▌", "on $panel")
        text = Content.assemble((bar, "$primary"), row.text).truncate(self.size.width, pad=True)
        return _Row(text.stylize_before(ground), row.line)

    def _hint_rows(self) -> list[_Row]:
        width = self.size.width - _MARGINS
        rows = drawing.hint_rows(self.hints_for(), width, _HINT_ROWS, with_keys=self.has_keys)
        return [_Row(Content.assemble(" ", row)) for row in rows]
