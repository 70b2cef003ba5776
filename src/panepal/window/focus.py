"""Where the person's keys go just now: to a pane, to scroll mode, to the menu or to a widget."""

import math
from collections.abc import Callable
from time import monotonic

from textual.widget import Widget
from textual.widgets import Input, TextArea

from panepal.team.operations import window_state
from panepal.window.painter import Painter
from panepal.window.panes.scroll_mode import ScrollMode
from panepal.window.panes.stage import Stage
from panepal.window.services import Services
from panepal.window.typing_watch import TypingWatch

_ABSENT_AFTER = 5 * 60


class KeyFocus:
    def __init__(self, services: Services, stage: Stage, painter: Painter) -> None:
        self.after_prefix = False
        self.scroll_mode: ScrollMode | None = None
        self.terminal_has_focus = True
        self.typing = TypingWatch()
        self.is_leaving = False
        """While the terminal is on its way to another team, input is held for that one."""
        self.on_stay: Callable[[], bool] = lambda: False
        """Drops the input that was held, and returns whether that had any keys."""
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
        """Where the terminal does not report its focus, a while with no key means absence."""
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
        return widget is not None and self._stage not in widget.ancestors

    def return_to_stage(self) -> None:
        """Give the keys to the stage's view if one is open, or else to the current pane."""
        self._stage.screen.set_focus(self._stage.cover_view)

    def stay(self, why: str) -> None:
        """Keys that were meant for another team's pane must not reach one here."""
        self.is_leaving = False
        self._services.note.show(why + " What you typed meanwhile was dropped." * self.on_stay())

    def set_after_prefix(self, after_prefix: bool) -> None:
        self.after_prefix = after_prefix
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
        """Of several windows, the one last used gives the panes their sizes and their login."""
        if not self.seconds_of_attention_left:
            self._services.updates.soon()
        self._used_at = monotonic()
        if self._services.team.mark_used():
            self._services.issue(window_state.note_login, self._services.environ)
            self._stage.resize_panes()
            self._services.updates.soon()
