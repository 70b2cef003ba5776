"""Lets occasional work start at once, and spaces it out when it comes in a long burst."""

from time import monotonic


class Throttle:
    """A token bucket."""

    def __init__(self, burst: int, per_second: float) -> None:
        self._gap = 1 / per_second
        self._credit = (burst - 1) / per_second
        self._paid_until = 0.0

    def next_delay(self) -> float:
        """Count one run, and return the seconds that it should wait."""
        now = monotonic()
        start = max(self._paid_until, now)
        self._paid_until = start + self._gap
        return max(start - self._credit - now, 0.0)
