"""Scrolling, searching, copying and quoting a pane's text and its recorded turns."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from panepal.agents.operations.turns import recorded_turns
from panepal.config.keys import Action
from panepal.errors import PanepalError
from panepal.terminal import Position
from panepal.window.actions.navigation import Navigation, WindowPart
from panepal.window.painter import Painter
from panepal.window.panes.recorded_turns import TurnRows
from panepal.window.panes.scroll_mode import ScrollMode, Search, Span, Viewport, find_from_turns
from panepal.window.panes.view import PaneFrame
from panepal.window.services import Services
from panepal.window.status_bar import keys_for

_FIRST_TURNS = 32
_GROWTH = 4
_SCREENS_AHEAD = 2


class EarlierTurns:
    def __init__(self, services: Services, painter: Painter) -> None:
        self._services = services
        self._painter = painter

    def scroll(self, frame: PaneFrame, lines: int) -> None:
        """Scrolling past the oldest line continues once more turns have loaded."""
        viewport = frame.view.viewport
        rest = min(viewport.top + lines - viewport.lines.first_line, 0)
        viewport.scroll(lines)
        if lines < 0:
            self.preload(frame, rest)

    def preload(self, frame: PaneFrame, then_scroll: int = 0) -> None:
        viewport = frame.view.viewport

        def needs_more() -> bool:
            ahead = viewport.top - viewport.lines.first_line
            return viewport.has_older_turns and ahead < _SCREENS_AHEAD * viewport.terminal.rows

        async def work() -> None:
            while needs_more():
                await self._load_more(frame)
            viewport.scroll(then_scroll)

        if needs_more() and not viewport.is_busy:
            self._start(frame, work)

    def go_to_oldest(self, frame: PaneFrame, mode: ScrollMode) -> None:
        async def work() -> None:
            while mode.viewport.has_older_turns:
                await self._load_more(frame)
            mode.go_to_oldest()

        self._start(frame, work)

    def search(self, frame: PaneFrame, mode: ScrollMode, search: Search) -> None:
        async def work() -> None:
            viewport = mode.viewport
            match = None
            try:
                match = await _find(viewport, search)
                while not match and search.backwards and viewport.has_older_turns:
                    searched_to = Position(viewport.lines.first_line, 0)
                    await self._load_more(frame)
                    match = await _find(viewport, replace(search, start=searched_to))
                if not match and search.either_way:
                    match = await _find(viewport, replace(search, backwards=not search.backwards))
            except PanepalError:
                mode.end_search(None)
                raise
            mode.end_search(match)

        self._start(frame, work)

    def follow_width(self, frame: PaneFrame) -> None:
        viewport = frame.view.viewport

        def is_stale() -> bool:
            return bool(viewport.turns.height) and viewport.turns.cols != viewport.terminal.cols

        async def work() -> None:
            while is_stale():
                cols = viewport.terminal.cols
                viewport.rewrap_turns(await viewport.turns.at_width(cols))

        if is_stale() and not viewport.is_busy:
            self._start(frame, work)

    async def _load_more(self, frame: PaneFrame) -> None:
        viewport = frame.view.viewport
        most = viewport.turns_read * _GROWTH or _FIRST_TURNS
        try:
            turns = await self._services.team.run(recorded_turns, frame.agent.name, most)
        except PanepalError:
            viewport.has_older_turns = False  # Otherwise each key would try again.
            raise
        known = viewport.turns if viewport.turns.height else TurnRows(viewport.terminal.cols)
        viewport.show_turns(await known.with_older(turns))
        viewport.turns_read = most
        viewport.has_older_turns = len(turns) == most and not viewport.turns.is_full

    def _start(self, frame: PaneFrame, work: Callable[[], Awaitable[None]]) -> None:
        async def work_and_show() -> None:
            await work()
            if self._services.team.is_live and frame.is_attached:
                self._painter.repaint(frame.view)
                self._services.updates.soon()

        frame.view.viewport.work_on(self._services.tasks.start(work_and_show()))


async def _find(viewport: Viewport, search: Search) -> Span | None:
    return await find_from_turns(viewport, search.query, search.start, backwards=search.backwards)


class PaneTextActions(WindowPart):
    def __init__(self, navigation: Navigation, earlier_turns: EarlierTurns) -> None:
        super().__init__(navigation)
        self._earlier_turns = earlier_turns
        self._last_copied = ("", "")
        """The pane's name and the text."""

    def scroll(self) -> None:
        if (frame := self._stage.current) and not self._focus.scroll_mode:
            self._navigation.focus_pane(frame.agent.name)
            self._focus.set_scroll_mode(ScrollMode(frame.view.viewport, self._note.text))
            self._earlier_turns.preload(frame)

    def search(self) -> None:
        """Search the pane if it has the focus, or else the messages."""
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
            keys = keys_for(self._team.snapshot, Action.QUOTE)
            self._note.show(f"Copied. {keys} quotes it in a message.")

    def quote(self) -> None:
        name, text = self._last_copied
        if (frame := self._stage.current) and frame.view.viewport.selection:
            name = frame.agent.name
            text = frame.view.viewport.selected_text
        if not text:
            keys = keys_for(self._team.snapshot, Action.SCROLL)
            self._note.show(f"Select text in a pane first: drag, Alt+drag, or {keys}.")
            return
        self._navigation.write()
        self._sidebar.composer.quote(name, text)
