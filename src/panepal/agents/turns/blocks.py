"""Holds an agent's wakes after a failed turn, and says when to try again."""

from panepal.agents.turns.failures import Failure, clock_time
from panepal.agents.turns.model import Moment

# With no time given, held mail is tried after this long, and twice as late after each failure.
_FIRST_RETRY = 300.0
_LAST_RETRY = 3600.0
_LEAST_RETRY = 5.0
# The monotonic clock stands still while the machine sleeps, so long waits are taken in parts.
_LONGEST_WAIT = 30.0


class Block:
    def __init__(self) -> None:
        self.failure: Failure | None = None
        """The failure that holds the wakes."""
        self.retry_at: float | None = None
        self._last_turn_failed = False
        self._failures_before = 0

    def turn_ended(self, failure: Failure | None, now: Moment) -> None:
        self._failures_before = self._failures_before + 1 if self._last_turn_failed else 0
        self._hold_for(failure, now)

    def turn_corrected(self, failure: Failure | None, now: Moment) -> None:
        # New words about a failure must not hold mail that the person has since let go.
        if self.failure or not self._last_turn_failed:
            self._hold_for(failure, now)

    def lift(self) -> None:
        self.failure = self.retry_at = None

    def lift_if_due(self, now: Moment) -> bool:
        if is_due := self.retry_at is not None and now.wall >= self.retry_at:
            self.lift()
        return is_due

    def deadline(self, now: Moment) -> float | None:
        if self.retry_at is None:
            return None
        return now.steady + min(self.retry_at - now.wall + 0.001, _LONGEST_WAIT)

    def reason(self, name: str) -> str | None:
        if self.failure is None:
            return None
        retry = f"; its mail is tried again {clock_time(self.retry_at)}" if self.retry_at else ""
        return f"{name} has stopped on {self.failure.title}{retry}"

    def _hold_for(self, failure: Failure | None, now: Moment) -> None:
        self.lift()
        self._last_turn_failed = failure is not None
        if failure is None or failure.kind == "exit":
            return
        self.failure, back_off = failure, 2 ** min(self._failures_before, 10)
        if failure.lifts_at:
            self.retry_at = max(failure.lifts_at, now.wall + _LEAST_RETRY * back_off)
        elif failure.kind != "login":
            self.retry_at = now.wall + min(_FIRST_RETRY * back_off, _LAST_RETRY)
