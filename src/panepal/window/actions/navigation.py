"""Moving the focus, and arranging the panes and the sidebar."""

from dataclasses import replace

from textual.geometry import Offset

from panepal.config import LAYOUTS
from panepal.window.focus import KeyFocus
from panepal.window.panes.stage import Stage, StageView
from panepal.window.services import Services
from panepal.window.sidebar.sidebar import Sidebar, allowed_width, sidebar_width


class Navigation:
    def __init__(self, services: Services, focus: KeyFocus, stage: Stage, sidebar: Sidebar) -> None:
        self._services = services
        self._focus = focus
        self._stage = stage
        self._sidebar = sidebar

    def focus_pane(self, name: str) -> None:
        current = self._stage.current
        if self._focus.scroll_mode and (not current or current.agent.name != name):
            self._focus.set_scroll_mode(None)
        self._stage.choose(name)
        self._focus.return_to_stage()
        self._services.updates.now()

    def focus_number(self, number: int) -> None:
        names = list(self._stage.frames)
        if number <= len(names):
            self.focus_pane(names[number - 1])
        else:
            self._services.note.show(f"There is no pane {number}.")

    def move_focus(self, direction: Offset) -> None:
        self._focus.set_scroll_mode(None)
        if self._focus.is_in_sidebar:
            if direction.x:
                self._focus.return_to_stage()
            elif direction.y < 0:
                self.browse()
            else:
                self.write()
        else:
            before = self._stage.current
            if not self._stage.cover_view:
                self._stage.choose_neighbour(direction)
            if self._stage.current is before and direction.x > 0 and self._sidebar.display:
                self.write()
        self._services.updates.now()

    def open_view(self, view: StageView) -> None:
        if self._focus.scroll_mode:
            self._focus.set_scroll_mode(None)
        self._stage.open_view(view)
        self._focus.return_to_stage()

    def write(self) -> None:
        self.show_sidebar()
        self._sidebar.focus_composer()

    def browse(self, message_id: str | None = None) -> None:
        self.show_sidebar()
        self._sidebar.browse(message_id)

    def toggle_reading(self) -> None:
        """The conversation takes the whole width, until the focus leaves it."""
        conversation = self._sidebar.conversation
        if not self._focus.is_in_sidebar:
            self.browse()
        conversation.set_reading(not conversation.is_reading)
        self._services.updates.now()

    def next_layout(self) -> None:
        following = LAYOUTS[(LAYOUTS.index(self._stage.layout_name) + 1) % len(LAYOUTS)]
        self._stage.use_layout(following)
        self._services.note.show(f"Layout: {following}")

    def show_sidebar(self) -> None:
        if (view := self._stage.cover_view) and view.HIDES_SIDEBAR:
            self._stage.close_view()
            self._services.updates.now()
        if not self._sidebar.display:
            self.toggle_sidebar()

    def toggle_sidebar(self) -> None:
        if (view := self._stage.cover_view) and view.HIDES_SIDEBAR:
            self.show_sidebar()
            return
        shown = not self._sidebar.display
        if not shown:
            self._focus.return_to_stage()
        self._stage.set_view_state(replace(self._stage.view_state, sidebar_shown=shown))
        self._services.updates.now()

    def widen_sidebar(self, cells: int) -> None:
        self.set_sidebar_width(sidebar_width(self._stage.view_state, self._window_width) + cells)

    def set_sidebar_width(self, width: int) -> None:
        width = allowed_width(width, self._window_width)
        self._stage.set_view_state(replace(self._stage.view_state, sidebar_width=width))
        self._services.updates.now()

    @property
    def _window_width(self) -> int:
        return self._stage.app.size.width
