"""Brings an agent's recorded turns into its pane as the person scrolls or searches upwards."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from panepal.agents.operations.turns import recorded_turns
from panepal.errors import PanepalError
from panepal.terminal import Position
from panepal.window.painter import Painter
from panepal.window.panes.scroll_mode import ScrollMode, Search
from panepal.window.panes.turn_rows import TurnRows
from panepal.window.panes.turn_search import find_from_turns
from panepal.window.panes.view import PaneFrame
from panepal.window.panes.viewport import Span, Viewport
from panepal.window.services import Services

_FIRST_TURNS = 32
_GROWTH = 4
_SCREENS_AHEAD = 2


class EarlierTurns:
    def __init__(self, services: Services, painter: Painter) -> None:
        self._services = services
        self._painter = painter

    def scroll(self, frame: PaneFrame, lines: int) -> None:
        """What goes beyond the oldest line is scrolled once more turns have come."""
        viewport = frame.view.viewport
        rest = min(viewport.top + lines - viewport.lines.first_line, 0)
        viewport.scroll(lines)
        if lines < 0:
            self.keep_ahead(frame, rest)

    def keep_ahead(self, frame: PaneFrame, then_scroll: int = 0) -> None:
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
