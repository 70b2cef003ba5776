"""The mouse over the panes, their borders and the text of the conversation."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from time import monotonic

from textual.geometry import Offset, Region
from textual.widget import Widget

from panepal.terminal import Mouse, Position
from panepal.window.actions.navigation import WindowPart
from panepal.window.actions.table import ActionTable
from panepal.window.painter import Painter
from panepal.window.panes.view import PaneFrame, PaneView
from panepal.window.sidebar.body import Selection

_LEFT = 0
_NO_BUTTON = 3
_WHEEL_LINES = {0: -3, 1: 3}
_CLICKS_WITHIN = 0.4
_UNITS = ("cell", "word", "line")
_EDGE_SCROLL_SECONDS = 0.05


class Pointer(WindowPart):
    def __init__(self, actions: ActionTable, painter: Painter, menu: Widget) -> None:
        super().__init__(actions.navigation)
        self._painter = painter
        self._menu = menu
        self._pane_text = actions.pane_text
        self._earlier_turns = actions.earlier_turns
        self._tasks = actions.tasks
        self._drag: Callable[[Mouse], None] | None = None
        self._edge_timer: asyncio.TimerHandle | None = None
        self._pressed_at = Offset()
        self._is_click = False
        """A press in the conversation that is released without moving is left to Textual."""
        self._last_click = (0.0, Offset(), 0)

    def handle(self, mouse: Mouse) -> bool:
        """Returns false if Textual should handle the event instead."""
        point = Offset(mouse.x, mouse.y)
        if mouse.action == "move" and mouse.button == _NO_BUTTON:
            self.release()  # The button was released outside the terminal.
        if self._drag and mouse.action in ("move", "release"):
            self._is_click = self._is_click and point == self._pressed_at
            is_click = self._is_click
            self._drag(mouse)
            if mouse.action == "release":
                self.release()
            return not (is_click and mouse.action == "release")
        if self._focus.after_prefix:
            if mouse.action == "press" and point.y < self._menu.region.y:
                self._focus.set_after_prefix(False)
                return True
            return False
        if mouse.action == "press":
            self._focus.mark_window_used()
            self._grab_border(point)
            if not self._drag and mouse.button == _LEFT:
                self._begin_message_selection(point)
        if frame := self._stage.frame_at(point):
            self._over_pane(frame, mouse)
        return bool(frame or self._drag)

    def release(self) -> None:
        self._drag = None
        self._is_click = False
        self._stop_edge_scroll()

    def _grab_border(self, point: Offset) -> None:
        stage = self._stage
        sidebar = self._sidebar
        edge = sidebar.region.x
        has_edge = sidebar.display and stage.display
        if has_edge and point.x in (edge - 1, edge) and point.y < sidebar.region.bottom:
            width = sidebar.region.width
            resize = self._navigation.set_sidebar_width
            self._drag = _when_moved(point, lambda moved: resize(width - moved.x))
        elif found := stage.display and stage.border_at(point):
            split, border = found
            at = split.borders[border]
            self._drag = _when_moved(
                point, lambda by: stage.move_border(split, border, at + by[not split.across])
            )

    def _over_pane(self, frame: PaneFrame, mouse: Mouse) -> None:
        view = frame.view
        inside = view.region.contains(mouse.x, mouse.y)
        modes = view.pane.terminal.modes
        for_window = mouse.shift or mouse.alt or view.viewport.pinned is not None
        if mouse.action == "press":
            self._navigation.focus_pane(frame.agent.name)
        if mouse.action == "wheel":
            if not for_window and (modes.wants_mouse or modes.wheel_as_arrows):
                _report(view, mouse)
            elif mouse.button in _WHEEL_LINES:
                self._earlier_turns.scroll(frame, _WHEEL_LINES[mouse.button])
                self._show(view)
        elif not inside:
            if mouse.action == "press" and mouse.y == frame.region.y and self._clicks(mouse) == 2:
                self._stage.toggle_zoom()
            elif mouse.action == "press" and frame.shows_change_at(mouse.x, mouse.y):
                self.release()
                self._tasks.toggle_change()
        elif modes.wants_mouse and not for_window and not frame.agent.ending:
            _report(view, mouse)
            if mouse.action == "press":
                self._drag = lambda later: _report(view, later)
        elif mouse.action == "press" and mouse.button == _LEFT:
            self._begin_selection(view, mouse)

    def _begin_selection(self, view: PaneView, press: Mouse) -> None:
        viewport = view.viewport
        unit = _UNITS[(self._clicks(press) - 1) % len(_UNITS)]
        anchor = _position(view, press)
        viewport.selection = None

        def extend(mouse: Mouse) -> None:
            self._scroll_at_edge(mouse, view.region, viewport.scroll, extend)
            here = _position(view, mouse)
            if here != anchor or unit != "cell" or viewport.selection:
                viewport.select(anchor, here, unit)
            self._show(view)
            if mouse.action == "release":
                self._pane_text.copy(viewport)

        self._drag = extend
        extend(press)

    def _begin_message_selection(self, point: Offset) -> None:
        conversation = self._sidebar.conversation
        conversation.select(None)
        if not (self._sidebar.display and conversation.region.contains_point(point)):
            return
        anchor = conversation.place_at(*point - conversation.region.offset)

        def extend(mouse: Mouse) -> None:
            self._scroll_at_edge(mouse, conversation.region, conversation.scroll_lines, extend)
            here = conversation.place_at(*Offset(mouse.x, mouse.y) - conversation.region.offset)
            if anchor and here and not self._is_click:
                conversation.select(Selection(anchor, here))
            if mouse.action == "release" and (text := conversation.selected_text):
                self._services.copy(text)
                self._note.show("Copied.")

        self._drag = extend
        self._pressed_at = point
        self._is_click = True

    def _scroll_at_edge(
        self,
        mouse: Mouse,
        region: Region,
        scroll: Callable[[int], None],
        again: Callable[[Mouse], None],
    ) -> None:
        def repeat() -> None:
            with self._services.error_boundary():
                again(mouse)

        self._stop_edge_scroll()
        beyond = min(mouse.y - region.y, 0) + max(mouse.y - region.bottom + 1, 0)
        if beyond and mouse.action == "move":
            scroll(beyond)
            self._edge_timer = asyncio.get_running_loop().call_later(_EDGE_SCROLL_SECONDS, repeat)

    def _clicks(self, press: Mouse) -> int:
        then, where, count = self._last_click
        point = Offset(press.x, press.y)
        count = count + 1 if where == point and monotonic() - then < _CLICKS_WITHIN else 1
        self._last_click = monotonic(), point, count
        return count

    def _show(self, view: PaneView) -> None:
        self._painter.repaint(view)
        self._services.updates.soon()

    def _stop_edge_scroll(self) -> None:
        if self._edge_timer:
            self._edge_timer.cancel()


def _when_moved(start: Offset, follow: Callable[[Offset], None]) -> Callable[[Mouse], None]:
    def drag(mouse: Mouse) -> None:
        if mouse.action == "move":
            follow(Offset(mouse.x, mouse.y) - start)

    return drag


def _within(view: PaneView, mouse: Mouse) -> Offset:
    terminal = view.pane.terminal
    return (Offset(mouse.x, mouse.y) - view.region.offset).clamp(terminal.cols, terminal.rows)


def _position(view: PaneView, mouse: Mouse) -> Position:
    x, y = _within(view, mouse)
    return Position(view.viewport.top + y, x)


def _report(view: PaneView, mouse: Mouse) -> None:
    x, y = _within(view, mouse)
    view.pane.send(replace(mouse, x=x, y=y))
