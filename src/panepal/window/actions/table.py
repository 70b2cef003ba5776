"""What each action does, and the command palette that lists them all."""

from collections.abc import Callable
from functools import partial

from textual.geometry import Offset

from panepal.config.keys import ACTIONS, Action
from panepal.window import commands
from panepal.window.actions.messages import MessageActions
from panepal.window.actions.navigation import Navigation, WindowPart
from panepal.window.actions.needs import NeedActions
from panepal.window.actions.recap import RecapActions
from panepal.window.actions.scrollback import EarlierTurns, PaneTextActions
from panepal.window.actions.task_list import ListActions
from panepal.window.actions.tasks import TaskActions
from panepal.window.actions.team import TeamActions
from panepal.window.dialogs.help import Help
from panepal.window.dialogs.picker import Choice, Picker

_LEFT = Offset(-1, 0)
_RIGHT = Offset(1, 0)
_UP = Offset(0, -1)
_DOWN = Offset(0, 1)
_CELLS_PER_STEP = 2


class ActionTable(WindowPart):
    def __init__(self, navigation: Navigation, earlier_turns: EarlierTurns) -> None:
        super().__init__(navigation)
        self.navigation = navigation
        self.earlier_turns = earlier_turns
        self.pane_text = PaneTextActions(navigation, earlier_turns)
        self.tasks = TaskActions(navigation)
        self.needs = NeedActions(navigation, self.tasks.show_change, self.tasks.hand_over)
        self.task_list = ListActions(navigation, self.tasks, self.needs)
        self.recap = RecapActions(navigation)
        messages = MessageActions(navigation, self.needs)
        self.team = team = TeamActions(navigation, self.tasks)
        self.handlers: dict[Action, Callable[[], None]] = {
            Action.WRITE: navigation.write,
            Action.PAUSE: messages.toggle_pause,
            Action.NEXT: self.needs.go_to_next_need,
            Action.DISMISS: self.needs.dismiss_next_need,
            Action.OVERVIEW: self.task_list.toggle_overview,
            Action.RECAP: self.recap.show_recap,
            Action.READ: navigation.toggle_reading,
            Action.SHELL: team.open_shell,
            Action.PIN: team.toggle_pin,
            Action.RENAME: team.rename,
            Action.CONVERSATION: navigation.browse,
            Action.AGENTS: messages.find_agent,
            Action.QUOTE: self.pane_text.quote,
            Action.DELIVER: messages.deliver_anyway,
            Action.CANCEL: messages.cancel_request,
            Action.INTERRUPT: team.interrupt,
            Action.INTERRUPT_ALL: team.interrupt_all,
            Action.CONTINUE: team.continue_work,
            Action.ZOOM: self._stage.toggle_zoom,
            Action.LAYOUT: navigation.next_layout,
            Action.SIDEBAR: navigation.toggle_sidebar,
            Action.SCROLL: self.pane_text.scroll,
            Action.SEARCH: self.pane_text.search,
            Action.THEME: team.choose_theme,
            Action.ADD: team.add,
            Action.REMOVE: team.remove,
            Action.RESTART: team.restart,
            Action.ASSIGN: self.tasks.assign,
            Action.CHANGES: self.tasks.toggle_change,
            Action.HAND_OVER: self.tasks.hand_over,
            Action.TASKS: self.task_list.toggle_list,
            Action.PALETTE: self._open_palette,
            Action.HELP: self._open_help,
            Action.DETACH: team.detach,
            Action.STOP: team.stop,
            Action.FOCUS_LEFT: partial(navigation.move_focus, _LEFT),
            Action.FOCUS_RIGHT: partial(navigation.move_focus, _RIGHT),
            Action.FOCUS_UP: partial(navigation.move_focus, _UP),
            Action.FOCUS_DOWN: partial(navigation.move_focus, _DOWN),
            Action.BORDER_LEFT: partial(self._stage.nudge_border, _LEFT * _CELLS_PER_STEP),
            Action.BORDER_RIGHT: partial(self._stage.nudge_border, _RIGHT * _CELLS_PER_STEP),
            Action.BORDER_UP: partial(self._stage.nudge_border, _UP * _CELLS_PER_STEP),
            Action.BORDER_DOWN: partial(self._stage.nudge_border, _DOWN * _CELLS_PER_STEP),
            Action.SIDEBAR_WIDER: partial(navigation.widen_sidebar, _CELLS_PER_STEP),
            Action.SIDEBAR_NARROWER: partial(navigation.widen_sidebar, -_CELLS_PER_STEP),
        }
        self._show_traffic = messages.show_traffic

    def run(self, action: Action) -> None:
        self.handlers[action]()

    def follow_link(self, target: commands.LinkTarget) -> None:
        if isinstance(target, commands.ToggleMenu):
            self._focus.set_after_prefix(not self._focus.after_prefix)
            return
        self._focus.set_after_prefix(False)
        if isinstance(target, Action):
            self.run(target)
        elif isinstance(target, commands.ToggleStory):
            self.navigation.toggle_story()
        elif isinstance(target, commands.FocusPane):
            self.navigation.focus_pane(target.name)
        elif isinstance(target, commands.ReviewCommand):
            if view := self.tasks.view:
                view.run(target)
        elif isinstance(target, commands.ListCommand):
            self.task_list.run(target)
        else:
            self._sidebar.run(target)

    def _open_help(self) -> None:
        self._services.dialogs.open(Help(self._team.snapshot.settings))

    def _open_palette(self) -> None:
        self._services.dialogs.open(Picker("All commands", self.palette_choices()))

    def palette_choices(self) -> list[Choice]:
        keys = self._team.snapshot.settings.keys
        focus_pane = self.navigation.focus_pane
        choices = [
            Choice(info.label, partial(self.run, action), keys.get(action, ""))
            for action, info in ACTIONS.items()
            if action is not Action.PALETTE
        ]
        choices += [
            Choice(f"Focus {name}", partial(focus_pane, name), keywords=frame.agent.label or "")
            for name, frame in self._stage.frames.items()
        ]
        layouts = self._stage.usable_layouts
        choices += [Choice(f"Layout: {n}", partial(self._stage.use_layout, n)) for n in layouts]
        choices += [
            Choice(label, partial(self._with_sidebar_shown, do))
            for label, do in self._sidebar.palette_entries().items()
        ]
        follow = partial(self._with_sidebar_shown, self.navigation.toggle_story)
        choices.append(Choice("Show only this task's messages, or all", follow))
        choices.append(Choice("Show who talks to whom", self._show_traffic))
        return choices

    def _with_sidebar_shown(self, do: Callable[[], object]) -> None:
        self.navigation.show_sidebar()
        do()
