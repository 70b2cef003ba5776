"""What each action does, and the command palette that lists them all."""

from collections.abc import Callable
from functools import partial
from typing import assert_never

from textual.geometry import Offset

from panepal.config import LAYOUTS
from panepal.config.keys import ACTIONS, Action
from panepal.window.actions.messages import MessageActions
from panepal.window.actions.navigation import Navigation
from panepal.window.actions.overview import OverviewActions
from panepal.window.actions.recap import RecapActions
from panepal.window.actions.scrollback import EarlierTurns, PaneTextActions
from panepal.window.actions.tasks import TaskActions
from panepal.window.actions.team import TeamActions
from panepal.window.commands import (
    FocusPane,
    LinkTarget,
    OverviewCommand,
    ReviewCommand,
    ShowChange,
    ToggleMenu,
)
from panepal.window.dialogs.help import Help
from panepal.window.dialogs.picker import Choice, Picker
from panepal.window.focus import KeyFocus
from panepal.window.panes.stage import Stage
from panepal.window.services import Services
from panepal.window.sidebar.sidebar import Sidebar

_LEFT = Offset(-1, 0)
_RIGHT = Offset(1, 0)
_UP = Offset(0, -1)
_DOWN = Offset(0, 1)
_CELLS_PER_STEP = 2


class ActionTable:
    def __init__(
        self,
        services: Services,
        focus: KeyFocus,
        stage: Stage,
        sidebar: Sidebar,
        earlier_turns: EarlierTurns,
    ) -> None:
        self._services = services
        self._focus = focus
        self._stage = stage
        self._sidebar = sidebar
        self.navigation = Navigation(services, focus, stage, sidebar)
        self.earlier_turns = earlier_turns
        self.pane_text = PaneTextActions(
            services, focus, stage, sidebar, self.navigation, earlier_turns
        )
        self.tasks = TaskActions(services, focus, stage, self.navigation)
        self.overview = OverviewActions(
            services, focus, stage, self.navigation, self.tasks.show_change
        )
        self.recap = RecapActions(services, focus)
        self._messages = MessageActions(services, stage, sidebar, self.navigation, self.overview)
        self._team = TeamActions(services, stage, self.navigation, lambda: self.tasks.farewell)

    def run(self, action: Action) -> None:
        match action:
            case Action.WRITE:
                self.navigation.write()
            case Action.PAUSE:
                self._messages.toggle_pause()
            case Action.NEXT:
                self.overview.go_to_next_need()
            case Action.DISMISS:
                self.overview.dismiss_next_need()
            case Action.OVERVIEW:
                self.overview.toggle_overview()
            case Action.RECAP:
                self.recap.show_recap()
            case Action.READ:
                self.navigation.toggle_reading()
            case Action.SHELL:
                self._team.open_shell()
            case Action.CONVERSATION:
                self.navigation.browse()
            case Action.AGENTS:
                self._messages.find_agent()
            case Action.QUOTE:
                self.pane_text.quote()
            case Action.DELIVER:
                self._messages.deliver_anyway()
            case Action.CANCEL:
                self._messages.cancel_request()
            case Action.INTERRUPT:
                self._team.interrupt()
            case Action.INTERRUPT_ALL:
                self._team.interrupt_all()
            case Action.CONTINUE:
                self._team.continue_work()
            case Action.ZOOM:
                self._stage.toggle_zoom()
            case Action.LAYOUT:
                self.navigation.next_layout()
            case Action.SIDEBAR:
                self.navigation.toggle_sidebar()
            case Action.SCROLL:
                self.pane_text.scroll()
            case Action.SEARCH:
                self.pane_text.search()
            case Action.THEME:
                self._team.choose_theme()
            case Action.ADD:
                self._team.add()
            case Action.REMOVE:
                self._team.remove()
            case Action.RESTART:
                self._team.restart()
            case Action.ASSIGN:
                self.tasks.assign()
            case Action.CHANGES:
                self.tasks.toggle_change()
            case Action.TASKS:
                self.tasks.list_tasks()
            case Action.PALETTE:
                self._services.dialogs.open(Picker("Command palette", self.palette_choices()))
            case Action.HELP:
                self._services.dialogs.open(Help(self._services.team.snapshot.settings))
            case Action.DETACH:
                self._team.detach()
            case Action.STOP:
                self._team.stop()
            case Action.FOCUS_LEFT:
                self.navigation.move_focus(_LEFT)
            case Action.FOCUS_RIGHT:
                self.navigation.move_focus(_RIGHT)
            case Action.FOCUS_UP:
                self.navigation.move_focus(_UP)
            case Action.FOCUS_DOWN:
                self.navigation.move_focus(_DOWN)
            case Action.BORDER_LEFT:
                self._stage.nudge_border(_LEFT * _CELLS_PER_STEP)
            case Action.BORDER_RIGHT:
                self._stage.nudge_border(_RIGHT * _CELLS_PER_STEP)
            case Action.BORDER_UP:
                self._stage.nudge_border(_UP * _CELLS_PER_STEP)
            case Action.BORDER_DOWN:
                self._stage.nudge_border(_DOWN * _CELLS_PER_STEP)
            case Action.SIDEBAR_WIDER:
                self.navigation.widen_sidebar(_CELLS_PER_STEP)
            case Action.SIDEBAR_NARROWER:
                self.navigation.widen_sidebar(-_CELLS_PER_STEP)
            case _:
                assert_never(action)

    def follow_link(self, target: LinkTarget) -> None:
        if isinstance(target, ToggleMenu):
            self._focus.set_after_prefix(not self._focus.after_prefix)
            return
        self._focus.set_after_prefix(False)
        if isinstance(target, Action):
            self.run(target)
        elif isinstance(target, FocusPane):
            self.navigation.focus_pane(target.name)
        elif isinstance(target, ShowChange):
            self.tasks.show_change(target.task)
        elif isinstance(target, ReviewCommand):
            if view := self.tasks.view:
                view.run(target)
        elif isinstance(target, OverviewCommand):
            if overview := self.overview.view:
                overview.run(target)
        else:
            self._sidebar.run(target)

    def palette_choices(self) -> list[Choice]:
        keys = self._services.team.snapshot.settings.keys
        focus_pane = self.navigation.focus_pane
        choices = [
            Choice(info.label, partial(self.run, action), keys.get(action, ""))
            for action, info in ACTIONS.items()
            if action is not Action.PALETTE
        ]
        choices += [Choice(f"Focus {n}", partial(focus_pane, n)) for n in self._stage.frames]
        choices += [Choice(f"Layout: {n}", partial(self._stage.use_layout, n)) for n in LAYOUTS]
        choices += [
            Choice(label, partial(self._with_sidebar_shown, do))
            for label, do in self._sidebar.palette_entries().items()
        ]
        choices.append(Choice("Show who talks to whom", self._messages.show_traffic))
        return choices

    def _with_sidebar_shown(self, do: Callable[[], object]) -> None:
        self.navigation.show_sidebar()
        do()
