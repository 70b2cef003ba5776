"""Whether the user is looking at one of a team's windows, and when they last did."""

import time
from collections.abc import Callable

from panepal.team.record import TeamRecord


class LastLook:
    def __init__(
        self, record: TeamRecord, newest_message: Callable[[], int], on_change: Callable[[], None]
    ) -> None:
        self._record = record
        self._newest_message = newest_message
        self._on_change = on_change
        self._windows: set[object] = set()
        self._newest_at_return = 0

    @property
    def is_looking(self) -> bool:
        return bool(self._windows)

    @property
    def new_after(self) -> int | None:
        """The seq after which the messages are new. Those that come during a look are not."""
        seen = self._record.seen_message
        newest = self._newest_at_return if self.is_looking else self._newest_message()
        return seen if seen is not None and newest > seen else None

    def note(self, window: object, is_looking: bool) -> None:
        was_looking = self.is_looking
        if is_looking:
            self._windows.add(window)
        else:
            self._windows.discard(window)
        if was_looking == self.is_looking:
            return
        if is_looking:
            self._newest_at_return = self._newest_message()
        else:
            self._record.looked_at = time.time()
            self._record.seen_message = self._newest_message()
        self._on_change()
