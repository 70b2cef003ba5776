"""Moving the focus, and arranging the panes and the sidebar."""

from dataclasses import replace

from textual.geometry import Offset

from panepal.window.focus import KeyFocus
from panepal.window.panes.stage import Stage, StageView
from panepal.window.services import Services
from panepal.window.sidebar.sidebar import Sidebar, allowed_width, sidebar_width


class Navigation:
    def __init__(self, services: Services, focus: KeyFocus, stage: Stage, sidebar: Sidebar) -> None:
        self.services = services
        self.focus = focus
        self.stage = stage
        self.sidebar = sidebar

    def focus_pane(self, name: str) -> None:
        current = self.stage.current
        if self.focus.scroll_mode and (not current or current.agent.name != name):
            self.focus.set_scroll_mode(None)
        self.stage.choose(name)
        self.focus.return_to_stage()
        self.services.updates.now()

    def focus_number(self, number: int) -> None:
        names = list(self.stage.frames)
        if number <= len(names):
            self.focus_pane(names[number - 1])
        else:
            self.services.note.show(f"There is no pane {number}.")

    def move_focus(self, direction: Offset) -> None:
        self.focus.set_scroll_mode(None)
        if self.focus.is_in_sidebar:
            if direction.x:
                self.focus.return_to_stage()
            elif direction.y < 0:
                self.browse()
            else:
                self.write()
        else:
            before = self.stage.current
            if not self.stage.cover_view:
                self.stage.choose_neighbour(direction)
            if self.stage.current is before and direction.x > 0 and self.sidebar.display:
                self.write()
        self.services.updates.now()

    def open_view(self, view: StageView) -> None:
        if self.focus.scroll_mode:
            self.focus.set_scroll_mode(None)
        self.stage.open_view(view)
        self.focus.return_to_stage()

    def write(self) -> None:
        self.show_sidebar()
        self.sidebar.focus_composer()

    def browse(self, message_id: str | None = None) -> None:
        self.show_sidebar()
        self.sidebar.browse(message_id)

    def toggle_reading(self) -> None:
        """The conversation takes the whole width, until the focus leaves it."""
        conversation = self.sidebar.conversation
        if not self.focus.is_in_sidebar:
            self.browse()
        conversation.set_reading(not conversation.is_reading)
        self.services.updates.now()

    def next_layout(self) -> None:
        layouts = self.stage.usable_layouts
        following = layouts[(layouts.index(self.stage.layout_name) + 1) % len(layouts)]
        self.stage.use_layout(following)
        self.services.note.show(f"Layout: {following}")

    def show_sidebar(self) -> None:
        if (view := self.stage.cover_view) and view.HIDES_SIDEBAR:
            self.stage.close_view()
            self.services.updates.now()
        if not self.sidebar.display:
            self.toggle_sidebar()

    def toggle_sidebar(self) -> None:
        if (view := self.stage.cover_view) and view.HIDES_SIDEBAR:
            self.show_sidebar()
            return
        shown = not self.sidebar.display
        if not shown:
            self.focus.return_to_stage()
        self.stage.set_view_state(replace(self.stage.view_state, sidebar_shown=shown))
        self.services.updates.now()

    def widen_sidebar(self, cells: int) -> None:
        self.set_sidebar_width(sidebar_width(self.stage.view_state, self._window_width) + cells)

    def set_sidebar_width(self, width: int) -> None:
        width = allowed_width(width, self._window_width)
        self.stage.set_view_state(replace(self.stage.view_state, sidebar_width=width))
        self.services.updates.now()

    @property
    def _window_width(self) -> int:
        return self.stage.app.size.width


class WindowPart:
    """The base of the parts that act on the whole window: its actions, input and updates."""

    def __init__(self, navigation: Navigation) -> None:
        self._navigation = navigation
        self._services = navigation.services
        self._team = navigation.services.team
        self._note = navigation.services.note
        self._focus = navigation.focus
        self._stage = navigation.stage
        self._sidebar = navigation.sidebar
