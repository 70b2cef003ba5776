"""Joins one pane's waker to its turns. docs/turns.md gives the rules.

As with the waker, `step` is to be called after any other method, on new output, and at `deadline`.
Keystrokes and effects come only from there.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from panepal.harness import Harness, PaneState
from panepal.harness.turn_events import EventKind, TurnEvent
from panepal.names import HUMAN
from panepal.turns.failures import clock_time
from panepal.turns.handovers import Handovers, MarkRead, PutBack
from panepal.turns.interrupts import Interrupter
from panepal.turns.model import Moment, Turn, TurnState
from panepal.turns.tracker import Activity, TurnTracker
from panepal.wake import Keystroke, Observation, WaitingMail, Waker

# With no time given, held mail is tried after this long, and twice as late after each failure.
_FIRST_RETRY, _LAST_RETRY = 300.0, 3600.0
_LEAST_RETRY = 5.0
# The monotonic clock stands still while the machine sleeps, so long waits are taken in parts.
_LONGEST_WAIT = 30.0
_ESCAPE = re.compile(rb"\x1b|\x03|\x1b\[27(?:;1)?u|\x1b\[99;5u|\x1b\[27;5;99~")


@dataclass(frozen=True)
class TurnEnded:
    turn: Turn
    is_correction: bool


@dataclass(frozen=True)
class FailureLifted:
    """The time has come at which the agent's failure should be over."""


@dataclass(frozen=True)
class MailWanted:
    """What a hook should carry."""

    everything: bool = False
    ids: tuple[str, ...] = ()
    by_tool: tuple[str, ...] = ()
    """The agent is only told to fetch these."""


Effect = MarkRead | PutBack | TurnEnded | FailureLifted


class Steering:
    def __init__(self, name: str, channel: str, harness: Harness, now: Moment) -> None:
        self.waker = Waker(name, channel, harness, now.steady)
        self.turns, self.handovers = TurnTracker(), Handovers()
        self.deadline: float | None = None
        self.set_aside: set[str] = set()
        """The person's mail whose turn they interrupted. It waits for their next word."""
        self.is_blocked = False
        """Whether a failure holds the wakes."""
        self.retry_at: float | None = None
        self.only_mail_was_cut_off = False
        """Whether the last turn ended before the model had seen the mail of its wake."""
        self._name, self._sources = name, harness.turns
        self._interrupter = Interrupter(harness.turns.interrupt)
        self._effects: list[Effect] = []
        self.waiting: Sequence[WaitingMail] = ()
        self._owed: Sequence[WaitingMail] = ()
        self._paused = False
        self._from_person: set[str] = set()
        self._not_to_remind: set[str] = set()
        self._told_of: set[str] = set()
        self._last_ended: Turn | None = None
        self._failures_in_a_row = 0
        self._start_hook_works = True
        self._heard_start = self._began_with_wake = self._has_replied = False
        self._unfinished = self._subagents = 0

    @property
    def is_at_work(self) -> bool:
        return self.turns.is_running or self._unfinished > 0

    @property
    def hold(self) -> str | None:
        """Why waiting mail gets no wake now."""
        if self.waker.hold is None and any(one.id in self.set_aside for one in self.waiting):
            return f"you interrupted {self._name}, so this goes with your next message"
        return self.waker.hold

    @property
    def at_next_step(self) -> frozenset[str]:
        """The mail that will reach the agent before its turn ends, if it calls another tool."""
        can = self.turns.is_running and self._sources.hands_over_at(EventKind.STEP)
        return frozenset(self._urgent()) if can else frozenset()

    def set_mail(
        self, waiting: Sequence[WaitingMail], owed: Sequence[WaitingMail], paused: bool
    ) -> bool:
        """Returns whether anything changed."""
        from_person = {one.id for one in waiting if one.sender.rpartition("/")[2] == HUMAN}
        if from_person - self._from_person:
            self.set_aside.clear()
        self._from_person |= from_person
        changed = (waiting, owed, paused) != (self.waiting, self._owed, self._paused)
        self.waiting, self._owed, self._paused = waiting, owed, paused
        return changed

    def person_typed(self, data: bytes, now: Moment, *, counts: bool = True) -> list[Keystroke]:
        if _ESCAPE.fullmatch(data):
            self.turns.escape_pressed(now)
        return self.waker.person_typed(data, now.steady, counts=counts)

    def hook_called(self, event: TurnEvent, now: Moment) -> None:
        if event.kind in (EventKind.SUBAGENT_STARTED, EventKind.SUBAGENT_ENDED):
            change = 1 if event.kind is EventKind.SUBAGENT_STARTED else -1
            self._subagents = max(self._subagents + change, 0)
            return
        self.turns.hook_called(event, now)
        self._finish_turns(now)
        if event.kind is EventKind.STARTED:
            self._start_hook_works = self._heard_start = True
            self._began_with_wake |= self.waker.is_notice_for_mail(event.prompt)

    def mail_wanted(self, event: TurnEvent) -> MailWanted:
        """A wake brings all of the mail. Any other prompt, and a step, bring what is urgent."""
        if self._paused or not self.turns.is_running or self.turns.is_ending or self._subagents:
            return MailWanted()
        if event.kind is EventKind.STARTED and self.waker.is_notice_for_mail(event.prompt):
            return MailWanted(everything=self.waker.promised_mail)
        urgent, dropped = self._urgent(), self.handovers.dropped
        by_tool = [id for id in urgent if id in dropped or not self.handovers.are_working]
        return MailWanted(
            ids=tuple(id for id in urgent if id not in by_tool), by_tool=tuple(by_tool)
        )

    def handed_over(self, receipt: str, ids: Collection[str], told_of: Collection[str]) -> bool:
        """Returns False if the turn has ended meanwhile. The hook must then print nothing."""
        if not self.turns.is_running:
            self._effects += [PutBack(tuple(ids))] if ids else []
            return False
        if ids:
            self.handovers.add(receipt, ids)
        self._told_of.update(told_of)
        return True

    def transcript_grew(self, event: TurnEvent, now: Moment) -> None:
        self.turns.transcript_grew(event, now)
        self._finish_turns(now)
        if event.kind is EventKind.REPLY:
            self._has_replied = self.turns.is_running
            self._effects += self.handovers.model_replied()

    def interrupt(self, now: Moment) -> str | None:
        """Returns why not."""
        if not self.turns.is_running:
            return f"{self._name} has no turn running"
        if not self._sources.interrupt:
            return f"the harness file of {self._name} names no key that interrupts"
        if self.waker.pane.state is PaneState.DIALOG:
            return f"{self._name} has a dialog open, which the key would answer"
        self._interrupter.ask(now.steady)
        return None

    def go_on(self) -> None:
        """The person wants the held mail tried now."""
        self.is_blocked, self.retry_at = False, None
        self.set_aside.clear()
        self._instruct_waker()

    def turn_was_finished(self) -> None:
        """Call this once for each `TurnEnded` that is no correction, when the store knows of it."""
        self._unfinished -= 1

    def stop(self, now: Moment) -> None:
        """The person is ending or restarting the agent."""
        self.turns.stop(now)
        self._finish_turns(now)

    def take_effects(self) -> list[Effect]:
        effects, self._effects = self._effects, []
        return effects

    def step(self, seen: Observation, now: Moment) -> list[Keystroke]:
        self.waker.pane.observe(seen, now.steady)
        activity, keys = self._activity(seen), list[Keystroke]()
        if seen.current or activity is Activity.EXITED:
            self.turns.observe(activity, seen.error, now, may_end=self.handovers.all_recorded)
        self._finish_turns(now)
        shows_turn = seen.current and seen.foreground and activity is Activity.WORKING
        keys += self._interrupter.step(shows_turn and not self.turns.is_ending, now.steady)
        if keys:
            self.turns.escape_pressed(now)
        retry_at = self._lift_failure_if_due(now)
        self._instruct_waker()
        keys += self.waker.step(seen, now.steady)
        turn_due = self.turns.deadline if seen.current else None
        due = (self.waker.deadline, turn_due, self._interrupter.deadline, retry_at)
        self.deadline = min((each for each in due if each is not None), default=None)
        return keys

    def _activity(self, seen: Observation) -> Activity:
        if self.waker.pane.state is PaneState.EXITED:
            return Activity.EXITED
        match seen.reading.state:
            # A rule that says why it holds mail is for another mode, such as shell mode.
            case PaneState.BUSY if seen.reading.hold is None:
                return Activity.WORKING
            case PaneState.DIALOG:
                return Activity.DIALOG
            case PaneState.READY if self.turns.is_running or self.waker.pane.ready:
                return Activity.IDLE
        return Activity.UNKNOWN

    def _urgent(self) -> list[str]:
        passed = self.handovers.ids | self.set_aside | self._told_of
        waiting = () if self._paused else self.waiting
        return [one.id for one in waiting if one.urgent and one.id not in passed]

    def _finish_turns(self, now: Moment) -> None:
        for turn in self.turns.take_finished():
            last, self._last_ended = self._last_ended, turn
            is_correction = last is not None and last.started_at == turn.started_at
            if not is_correction:
                self._release_mail(turn)
            # New words about a failure must not hold mail that the person has since let go.
            if not (
                is_correction and last and last.failure and turn.failure and not self.is_blocked
            ):
                self._block_on_failure(turn, now, is_correction)
            self._effects.append(TurnEnded(turn, is_correction))
        if not self.turns.is_running:  # A start hook that began no turn may have taken mail.
            self._effects += self.handovers.turn_done()

    def _release_mail(self, turn: Turn) -> None:
        self._interrupter.turn_ended()
        self.only_mail_was_cut_off = False
        if turn.state is TurnState.DONE:
            self._effects += self.handovers.turn_done()
            if self.waker.promised_mail and not self._heard_start:
                self._start_hook_works = False
        else:
            if turn.state is TurnState.INTERRUPTED:
                cut_off = self.handovers.ids | self.waker.history.woken
                has_new_word = any(one.id in self._from_person - cut_off for one in self.waiting)
                self.set_aside = set() if has_new_word else self._from_person & cut_off
                self._not_to_remind = {one.id for one in self._owed if one.sender == HUMAN}
            is_unfetched = bool(self.waker.history.woken)
            self.only_mail_was_cut_off = is_unfetched or (
                self._began_with_wake and not self._has_replied
            )
            self._effects += self.handovers.turn_cut_off()
            self.waker.turn_was_cut_off()
        self._heard_start = self._began_with_wake = self._has_replied = False
        self._unfinished, self._subagents = self._unfinished + 1, 0

    def _block_on_failure(self, turn: Turn, now: Moment, is_correction: bool) -> None:
        failure, self.retry_at = turn.failure, None
        self.is_blocked = failure is not None and failure.kind != "exit"
        if failure is None:
            self._failures_in_a_row = 0
            return
        self._failures_in_a_row = max(self._failures_in_a_row + (not is_correction), 1)
        back_off = 2 ** min(self._failures_in_a_row - 1, 10)
        if failure.lifts_at:
            self.retry_at = max(failure.lifts_at, now.wall + _LEAST_RETRY * back_off)
        elif failure.kind in ("limit", "api"):
            self.retry_at = now.wall + min(_FIRST_RETRY * back_off, _LAST_RETRY)

    def _lift_failure_if_due(self, now: Moment) -> float | None:
        """Returns when to look again."""
        if self.retry_at is None or self.turns.is_running:
            return None
        if now.wall < self.retry_at:
            return now.steady + min(self.retry_at - now.wall + 0.001, _LONGEST_WAIT)
        self.is_blocked, self.retry_at = False, None
        self._effects.append(FailureLifted())
        return None

    def _instruct_waker(self) -> None:
        turn, passed = self.turns.turn, self.set_aside | self.handovers.ids
        waiting = [one for one in self.waiting if one.id not in passed]
        was_cut_off = turn is not None and turn.was_cut_off
        owed = [one for one in self._owed if not (was_cut_off or one.id in self._not_to_remind)]
        self.waker.set_mail(waiting, owed, self._paused)
        self.waker.other_hold = self._hold()
        self.waker.attaches_mail = (
            self._sources.hands_over_at(EventKind.STARTED)
            and self._start_hook_works
            and self.handovers.are_working
            and self.handovers.dropped.isdisjoint(one.id for one in waiting)
        )

    def _hold(self) -> str | None:
        turn = self.turns.turn
        if self.is_at_work:
            return f"{self._name} is busy"
        if not (self.is_blocked and turn and turn.failure):
            return None
        retry = f"; its mail is tried again {clock_time(self.retry_at)}" if self.retry_at else ""
        return f"{self._name} has stopped on {turn.failure.title}{retry}"
