"""Decides which ready tasks of one target to check next, and what the results prove.

It does no I/O. The plan is made afresh from the results so far, so tasks can come and go between
any two checks.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from panepal.tasks.job import Outcome

_RECHECKED_AFTER_A_MOVE = 3
_SEARCHES_AFTER_A_MOVE = 20
_SEARCHES_FOR_NEW_CONTENT = 2
# A check may be flaky, so one failure proves nothing.
_FAILURES_TO_BELIEVE = 2
_FAILURES_TO_BLAME_A_PAIR = 3


class Content(NamedTuple):
    task: str
    tree: str


Group = tuple[Content, ...]
"""In the order of the tasks."""


class Trial(NamedTuple):
    """A check of the target with these contents merged into it."""

    group: Group
    is_control: bool = False
    """If so, the group has passed before. It runs again, to show that the check can still pass."""


class Alone(NamedTuple):
    outcome: Outcome
    fails_on_target: bool


class _Unknown(Exception):
    """The plan needs the result of this trial."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial


class Trials:
    def __init__(self) -> None:
        self._runs: dict[Trial, list[Outcome]] = {}
        self._unbuildable: set[Trial] = set()
        self._searches_left = _SEARCHES_AFTER_A_MOVE
        self._search: Trial | None = None
        self._checked_alone: set[Content] = set()
        self._suspects: set[Group] = set()

    def start_again(self) -> None:
        """The target has moved, or the check has changed, so no result holds any more."""
        self._suspects.update(self.broken_pairs())
        self._runs.clear()
        self._unbuildable.clear()
        self._searches_left = _SEARCHES_AFTER_A_MOVE

    def next(self, ready: Sequence[Content], conflicts: Collection[Group] = ()) -> Trial | None:
        """`conflicts` are the pairs that can never land together."""
        usable = [one for one in ready if not self._has_only_failed((one,))]
        apart = {*conflicts, *self.broken_pairs()}
        suspects = sorted(pair for pair in self._suspects if set(pair).issubset(usable))
        most = _without_pairs(usable, apart)
        rest = [_without_pairs(usable, apart, first=one) for one in usable if one not in most]
        rechecked = usable[:_RECHECKED_AFTER_A_MOVE]
        singles = [one for one in usable if one in rechecked or one not in self._checked_alone]
        # Each step says whether it is a search, of which there could otherwise be no end.
        steps: list[tuple[Callable[[], object], bool]] = [
            (lambda: [self._judge_alone(one) for one in ready if one not in usable], False),
            (lambda: [self._is_broken(pair) for pair in suspects], True),
            (lambda: len(most) > 1 and self._passes(most), False),
            (partial(self._look_for_a_pair, most), True),
            (lambda: [self._judge_alone(one) for one in singles], False),
            *((partial(self._look_for_a_pair, group), True) for group in rest),
        ]
        for step, is_search in steps:
            try:
                if self._searches_left > 0 or not is_search:
                    step()
            except _Unknown as unknown:
                self._search = unknown.trial if is_search else None
                return unknown.trial
        return None

    def record(self, trial: Trial, outcome: Outcome | None) -> None:
        """`outcome` is None if the group could not be merged."""
        if outcome is None:
            self._unbuildable.add(trial)
        else:
            self._runs.setdefault(trial, []).append(outcome)
        if trial == self._search:
            self._searches_left -= 1
        if len(trial.group) == 1 and trial.group[0] not in self._checked_alone:
            self._checked_alone.add(trial.group[0])
            self._searches_left += _SEARCHES_FOR_NEW_CONTENT

    def alone(self, content: Content) -> Alone | None:
        """None until that is certain."""
        with suppress(_Unknown):
            return self._judge_alone(content)
        return None

    def broken_pairs(self) -> list[Group]:
        """Those that pass alone and fail together."""
        pairs: list[Group] = []
        for trial in self._runs:
            with suppress(_Unknown):
                if len(trial.group) == 2 and self._is_broken(trial.group):
                    pairs.append(trial.group)
        return pairs

    def _passes(self, group: Group, tries: int = 1, *, is_control: bool = False) -> bool:
        trial = Trial(group, is_control)
        runs = self._runs.get(trial, [])
        if any(run.passed for run in runs):
            return True
        if len(runs) < tries and trial not in self._unbuildable:
            raise _Unknown(trial)
        return False

    def _has_only_failed(self, group: Group) -> bool:
        with suppress(_Unknown):
            return not self._passes(group)
        return False

    def _judge_alone(self, content: Content) -> Alone | None:
        has_passed = self._passes((content,), _FAILURES_TO_BELIEVE)
        if (trial := Trial((content,))) in self._unbuildable:
            return None
        return Alone(self._runs[trial][-1], not has_passed and not self._passes(()))

    def _is_broken(self, pair: Group) -> bool:
        return (
            not self._passes(pair, _FAILURES_TO_BELIEVE)
            and Trial(pair) not in self._unbuildable
            and all(self._passes((one,)) for one in pair)
            and not self._passes(pair, _FAILURES_TO_BLAME_A_PAIR)
            and self._passes(pair[:1], is_control=True)
        )

    def _look_for_a_pair(self, group: Group) -> None:
        """Find the task with which the group begins to fail, and then the one that it needs."""
        if len(group) < 2 or self._passes(group, _FAILURES_TO_BELIEVE):
            return
        if len(group) > 2 and not self._passes(()):
            return
        place = self._first_to_fail(group, ())
        last = group[place]
        if place and self._passes((last,)):
            self._is_broken((group[self._first_to_fail(group[:place], (last,))], last))

    def _first_to_fail(self, group: Group, beside: Group) -> int:
        """The whole group fails with those `beside` it."""
        places = range(len(group) - 1)
        return bisect_left(places, True, key=lambda at: not self._passes(group[: at + 1] + beside))


def _without_pairs(
    contents: Sequence[Content], pairs: Collection[Group], first: Content | None = None
) -> Group:
    """As many as can be taken, beginning with `first`, without both halves of any pair."""
    taken = [first] if first else []
    for one in contents:
        if not any((one, other) in pairs or (other, one) in pairs for other in taken):
            taken.append(one)
    return tuple(one for one in contents if one in taken)
