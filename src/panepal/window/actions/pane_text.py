"""Scrolling and searching a pane's text, and copying or quoting what is selected in it."""

from panepal.config.keys import Action
from panepal.window.actions.earlier_turns import EarlierTurns
from panepal.window.actions.navigation import Navigation
from panepal.window.focus import KeyFocus
from panepal.window.panes.scroll_mode import ScrollMode
from panepal.window.panes.stage import Stage
from panepal.window.panes.viewport import Viewport
from panepal.window.services import Services
from panepal.window.sidebar.sidebar import Sidebar
from panepal.window.status_bar import keys_for


class PaneTextActions:
    def __init__(
        self,
        services: Services,
        focus: KeyFocus,
        stage: Stage,
        sidebar: Sidebar,
        navigation: Navigation,
        earlier_turns: EarlierTurns,
    ) -> None:
        self._services = services
        self._focus = focus
        self._stage = stage
        self._sidebar = sidebar
        self._navigation = navigation
        self._earlier_turns = earlier_turns
        self._last_copied = ("", "")
        """The pane's name and the text."""

    def scroll(self) -> None:
        if (frame := self._stage.current) and not self._focus.scroll_mode:
            self._navigation.focus_pane(frame.agent.name)
            self._focus.set_scroll_mode(ScrollMode(frame.view.viewport, self._services.note.text))
            self._earlier_turns.keep_ahead(frame)

    def search(self) -> None:
        """Search the pane if it has the keys, or else the messages."""
        if not self._focus.is_in_pane:
            self._navigation.show_sidebar()
            self._sidebar.begin_search()
            return
        self.scroll()
        if mode := self._focus.scroll_mode:
            mode.begin_search()
            self._services.updates.now()

    def copy(self, viewport: Viewport) -> None:
        if (text := viewport.selected_text) and (frame := self._stage.current):
            self._last_copied = frame.agent.name, text
            self._services.copy(text)
            keys = keys_for(self._services.team.snapshot, Action.QUOTE)
            self._services.note.show(f"Copied. {keys} quotes it in a message.")

    def quote(self) -> None:
        name, text = self._last_copied
        if (frame := self._stage.current) and frame.view.viewport.selection:
            name = frame.agent.name
            text = frame.view.viewport.selected_text
        if not text:
            keys = keys_for(self._services.team.snapshot, Action.SCROLL)
            self._services.note.show(f"Select text in a pane first: drag, Alt+drag, or {keys}.")
            return
        self._navigation.write()
        self._sidebar.composer.quote(name, text)
