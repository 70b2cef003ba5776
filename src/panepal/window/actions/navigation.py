"""Moving the focus, and arranging the list, the panes and the sidebar."""

from dataclasses import replace

from textual.geometry import Offset

from panepal.tasks.status import TaskView
from panepal.window.columns import allowed_sidebar_width, sidebar_width
from panepal.window.focus import KeyFocus
from panepal.window.panes.stage import Stage, StageView
from panepal.window.services import Services
from panepal.window.sidebar.sidebar import Sidebar
from panepal.window.task_list.view import TaskList


class Navigation:
    def __init__(
        self,
        services: Services,
        focus: KeyFocus,
        task_list: TaskList,
        stage: Stage,
        sidebar: Sidebar,
    ) -> None:
        self.services = services
        self.focus = focus
        self.task_list = task_list
        self.stage = stage
        self.sidebar = sidebar

    @property
    def is_list_wide(self) -> bool:
        """A list that has no column of its own takes the whole window while it has the keys."""
        task_list = self.task_list
        return task_list.has_keys and (task_list.shows_all_teams or not self.stage.columns.list)

    @property
    def chosen_task(self) -> TaskView | None:
        """That of the list's line, or else of the focused pane."""
        task_list = self.task_list
        line = task_list.chosen
        is_in_use = task_list.has_keys or self.stage.layout_name == "list"
        if line and is_in_use and not task_list.shows_all_teams:
            return line.task
        task = frame.agent.task if (frame := self.stage.current) else None
        return task if task and not task.is_gone else None

    def show_pane(self, name: str) -> None:
        current = self.stage.current
        if self.focus.scroll_mode and (not current or current.agent.name != name):
            self.focus.set_scroll_mode(None)
        self.stage.choose(name)

    def focus_pane(self, name: str) -> None:
        self.show_pane(name)
        self.focus.return_to_stage()
        self.services.updates.now()

    def focus_list(self) -> None:
        if self.focus.scroll_mode:
            self.focus.set_scroll_mode(None)
        self.stage.close_view()
        self.task_list.display = True
        self.stage.screen.set_focus(self.task_list)
        self.services.updates.now()

    def toggle_pin(self, name: str | None) -> None:
        if self.stage.pinned_name:
            self.stage.pin(None)
        elif name and len(self.stage.frames) > 1:
            self.stage.pin(name)
        else:
            self.services.note.show("Choose one of several panes to pin it.")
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
        elif self.task_list.has_keys:
            self.task_list.step(direction.y)
            if direction.x > 0:
                self.focus.return_to_stage()
        else:
            self._move_from_stage(direction)
        self.services.updates.now()

    def _move_from_stage(self, direction: Offset) -> None:
        stage = self.stage
        before = stage.current
        is_list = stage.layout_name == "list"
        if is_list and direction.y and not stage.cover_view:
            self._focus_next_line(direction.y)
            return
        if not stage.cover_view:
            stage.choose_neighbour(direction)
        if stage.current is before and direction.x > 0 and (is_list or self.sidebar.display):
            self.write()
        elif stage.current is before and direction.x < 0 and is_list:
            self.focus_list()

    def _focus_next_line(self, step: int) -> None:
        """Lines with no pane are passed over, as the keys must go somewhere."""
        chosen = self.task_list.chosen
        lines = [one for one in self.task_list.lines if one.pane in self.stage.frames]
        if lines:
            line = lines[(lines.index(chosen) + step) % len(lines) if chosen in lines else 0]
            self.task_list.choose(line)
            self.focus_pane(line.pane or "")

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
        """Beside the list or a view, a sidebar with no room shows only while it has the keys."""
        if self.sidebar.display:
            return
        self.sidebar.display = True
        if self.stage.layout_name == "list" or self.stage.cover_view or self.task_list.has_keys:
            self.sidebar.browse()
        else:
            self.stage.set_view_state(replace(self.stage.view_state, sidebar_shown=True))

    def toggle_sidebar(self) -> None:
        shown = not self.sidebar.display
        if not shown:
            self.focus.return_to_stage()
        self.stage.set_view_state(replace(self.stage.view_state, sidebar_shown=shown))
        self.services.updates.now()

    def toggle_story(self) -> None:
        view = self.stage.view_state
        self.stage.set_view_state(replace(view, follows_task=not view.follows_task))
        self.services.updates.now()

    def widen_sidebar(self, cells: int) -> None:
        self.set_sidebar_width(sidebar_width(self.stage.view_state, self._window_width) + cells)

    def set_sidebar_width(self, width: int) -> None:
        width = allowed_sidebar_width(width, self._window_width)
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
