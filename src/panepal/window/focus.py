"""Where keys go at the moment: to a pane, to scroll mode, to the menu or to a widget."""

import math
from collections.abc import Callable
from time import monotonic

from textual.widget import Widget
from textual.widgets import Input, TextArea

from panepal.team.operations import window_state
from panepal.terminal import Key, Paste
from panepal.window.painter import Painter
from panepal.window.panes.scroll_mode import ScrollMode
from panepal.window.panes.stage import Stage
from panepal.window.services import Services
from panepal.window.sidebar.sidebar import Sidebar

_PAUSE_SECONDS = 5.0
_KEYS_THAT_END_A_DRAFT = ("enter", "ctrl+c", "ctrl+d", "ctrl+u")
_ABSENT_AFTER = 5 * 60


class TypingWatch:
    """Whether the user is typing, so that their keys are not taken by something else."""

    def __init__(self) -> None:
        self._quiet_from = 0.0
        self._pane: str | None = None
        """The one that got the last key."""
        self._has_draft = False

    @property
    def is_recent(self) -> bool:
        return monotonic() < self._quiet_from

    def has_draft_in(self, pane: str) -> bool:
        """It goes by the keys alone, so a draft that was deleted letter by letter still counts."""
        return pane == self._pane and self._has_draft

    def is_typing_in(self, pane: str) -> bool:
        return pane == self._pane and (self._has_draft or self.is_recent)

    def note_key(self) -> None:
        self._quiet_from = monotonic() + _PAUSE_SECONDS

    def note_command(self) -> None:
        self._pane = None

    def note_sent(self, pane: str, event: Key | Paste) -> None:
        if pane != self._pane or (isinstance(event, Key) and event.name in _KEYS_THAT_END_A_DRAFT):
            self._has_draft = False
        if isinstance(event, Paste) or (event.text and event.text.isprintable()):
            self._has_draft = True
        self._pane = pane


class KeyFocus:
    def __init__(self, services: Services, stage: Stage, painter: Painter) -> None:
        self.after_prefix = False
        self.scroll_mode: ScrollMode | None = None
        self.terminal_has_focus = True
        self.typing = TypingWatch()
        self.is_leaving = False
        """While the terminal switches to another team, input is held for that team."""
        self.drop_held_input: Callable[[], bool] = lambda: False
        """Returns whether any keys were dropped."""
        self.terminal_reports_focus = False
        self._used_at = monotonic()
        self._services = services
        self._stage = stage
        self._painter = painter

    @property
    def widget(self) -> Widget | None:
        """The widget that has Textual's focus. No pane ever has it."""
        return self._stage.app.focused

    @property
    def is_in_pane(self) -> bool:
        covered = self._services.dialogs.is_open or self._stage.cover_view is not None
        return not covered and self._stage.screen.focused is None

    @property
    def is_window_watched(self) -> bool:
        """Of the terminals that never report their focus, only the one last used counts."""
        is_in_use = self.terminal_reports_focus or self._services.team.is_last_used
        return self.terminal_has_focus and is_in_use

    @property
    def seconds_of_attention_left(self) -> float:
        """Where the terminal does not report its focus, a long time without a key means absence."""
        if not self.is_window_watched:
            return 0
        if self.terminal_reports_focus:
            return math.inf
        return max(self._used_at + _ABSENT_AFTER - monotonic(), 0)

    @property
    def is_in_text_field(self) -> bool:
        return isinstance(self.widget, Input | TextArea)

    @property
    def is_in_sidebar(self) -> bool:
        widget = self._stage.screen.focused
        return widget is not None and any(isinstance(one, Sidebar) for one in widget.ancestors)

    def return_to_stage(self) -> None:
        """Give the keys to the stage's view if one is open, or else to the current pane."""
        self._stage.screen.set_focus(self._stage.cover_view)
        self._stage.show_stand_in(None)

    def cancel_switch(self, why: str) -> None:
        """Keys that were meant for another team's pane must not reach one here."""
        self.is_leaving = False
        if self.drop_held_input():
            why += " Your keys were discarded."
        self._services.note.show(why)

    def set_after_prefix(self, after_prefix: bool) -> None:
        self.after_prefix = after_prefix
        self.typing.note_command()
        self._services.updates.now()

    def set_scroll_mode(self, mode: ScrollMode | None) -> None:
        if self.scroll_mode:
            self.scroll_mode.viewport.reset()
        self.scroll_mode = mode
        for frame in self._stage.frames.values():
            self._painter.repaint(frame.view)
        self._services.updates.now()

    def set_terminal_focus(self, has_focus: bool) -> None:
        self.terminal_has_focus = has_focus
        self.terminal_reports_focus = True
        self._services.updates.now()

    def mark_window_used(self) -> None:
        """Of several windows, the one last used sets the panes' sizes and the login environment."""
        if not self.seconds_of_attention_left:
            self._services.updates.soon()
        self._used_at = monotonic()
        if self._services.team.mark_used():
            self._services.issue(window_state.note_login, self._services.environ)
            self._stage.resize_panes()
            self._services.updates.soon()
