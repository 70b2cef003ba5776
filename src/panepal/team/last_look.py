"""Whether the person is looking at one of a team's windows, and when they last did."""

import time
from collections.abc import Callable

from panepal.team.resume_notes import ResumeNotes


class LastLook:
    def __init__(
        self, notes: ResumeNotes, newest_message: Callable[[], int], on_change: Callable[[], None]
    ) -> None:
        self._notes = notes
        self._newest_message = newest_message
        self._on_change = on_change
        self._windows: set[object] = set()
        self._newest_at_return = 0

    @property
    def is_looking(self) -> bool:
        return bool(self._windows)

    @property
    def ended_at(self) -> float | None:
        """During a look, this is the end of the one before."""
        return self._notes.looked_at

    @property
    def new_after(self) -> int | None:
        """The seq after which the messages are new. Those that come during a look are not."""
        seen = self._notes.seen_message
        newest = self._newest_at_return if self.is_looking else self._newest_message()
        return seen if seen is not None and newest > seen else None

    def note(self, window: object, is_looking: bool) -> None:
        was_looking = self.is_looking
        (self._windows.add if is_looking else self._windows.discard)(window)
        if was_looking == self.is_looking:
            return
        if is_looking:
            self._newest_at_return = self._newest_message()
        else:
            self._notes.looked_at = time.time()
            self._notes.seen_message = self._newest_message()
        self._on_change()
