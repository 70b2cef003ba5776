"""Actions that take long, such as a merge. They belong to the console and not to a request.

So the page that started one shows it, and then its outcome, also after a reload or in another
browser. A form that arrives again gets the first one's outcome, and is not carried out twice.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from panepal.errors import PanepalError
from panepal.hub.server.limits import Refused

if TYPE_CHECKING:
    from panepal.hub.web.visit import Done

_MOST_KEPT = 100
# Nothing watches a stopped team, so its pages look this often while something is done to it.
_LOOK_SECONDS = 1

log = logging.getLogger(__name__)


def internal_error() -> Refused:
    """Logs the exception that is being handled."""
    log.exception("The console failed on a request.")
    return Refused(500, "panepal hit an internal error. See its terminal for details.")


class Tap(NamedTuple):
    """What a button has sent. A second tap on it sends the same."""

    path: str
    channel: str
    fields: str


@dataclass(eq=False)
class Action:
    tap: Tap
    page: str
    doing: str
    at: float = field(default_factory=time.time)
    """When it began, and later when it ended."""
    done: "Done | None" = None
    error: PanepalError | None = None
    is_dismissed: bool = False
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class Progress:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self.last_ended = 0.0
        """A form gives this back, to say which outcomes its page knew of."""
        self._on_change = on_change
        self._running: dict[Action, asyncio.Task[None]] = {}
        self._ended: deque[Action] = deque(maxlen=_MOST_KEPT)

    def start(
        self, action: Action, known_until: float, work: Callable[[], Awaitable["Done"]]
    ) -> Action:
        """Returns an earlier action in its place, if this only repeats that one."""
        unknown = (one for one in self._ended if one.done and one.at > known_until)
        for earlier in (*self._running, *unknown):
            if earlier.tap == action.tap:
                return earlier
        self.dismiss(action.page)
        self._running[action] = asyncio.create_task(self._run(action, work))
        self._on_change()
        return action

    def shown_on(self, page: str) -> list[Action]:
        """The last outcome there, and all that is under way. Pages call this from a thread."""
        ended = [one for one in list(self._ended) if one.page == page][-1:]
        running = [one for one in list(self._running) if one.page == page]
        return [one for one in dict.fromkeys([*ended, *running]) if not one.is_dismissed]

    def dismiss(self, page: str) -> None:
        for action in self._ended:
            if action.page == page:
                action.is_dismissed = True

    def is_busy(self, channel: str) -> bool:
        return any(one.tap.channel == channel for one in self._running)

    async def _run(self, action: Action, work: Callable[[], Awaitable["Done"]]) -> None:
        looking = asyncio.create_task(self._keep_pages_looking())
        try:
            action.done = await work()
        except PanepalError as error:
            action.error = error
        except Exception:
            action.error = internal_error()
        finally:
            looking.cancel()
        self.last_ended = action.at = time.time()
        self._ended.append(action)
        del self._running[action]
        action.ended.set()
        self._on_change()

    async def _keep_pages_looking(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            self._on_change()
