"""A pretend clock, which runs what was planned in order."""

import heapq
import itertools

from panepal.agents.turns.model import Moment

EPOCH = 1_800_000_000


class Clock:
    def __init__(self):
        self.now = 0.0
        self._planned, self._order = [], itertools.count()

    def moment(self):
        # No two things happen in the same instant, and a turn's start serves as its id.
        return Moment(self.now, EPOCH + self.now + next(self._order) * 1e-6)

    def at(self, when, action, *args):
        heapq.heappush(self._planned, (when, next(self._order), action, args))

    def after(self, seconds, action, *args):
        self.at(self.now + seconds, action, *args)

    def run(self, seconds):
        end, planned = self.now + seconds, self._planned
        for _ in range(5000):
            if not planned or planned[0][0] > end:
                self.now = end
                return
            when, _, action, args = heapq.heappop(planned)
            self.now = max(self.now, when)
            action(*args)
        raise AssertionError("the machine never comes to rest")


class Lane:
    """What is put in comes out later, and in order."""

    def __init__(self, clock):
        self._clock, self._free_at = clock, 0.0

    def after(self, seconds, action, *args):
        self._free_at = max(self._free_at, self._clock.now + seconds)
        self._clock.at(self._free_at, action, *args)
