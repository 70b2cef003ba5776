"""Joins one pane's waker to its turns. docs/turns.md gives the rules.

As with the waker, `step` must be called after any other method, on new output, and at `deadline`.
Keystrokes and effects come only from there.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from panepal.agents.kept import Kept
from panepal.agents.turns.failures import Failure, clock_time
from panepal.agents.turns.handovers import Handovers, Inbox, MarkRead, PutBack
from panepal.agents.turns.model import Moment, Turn, TurnState
from panepal.agents.turns.tracker import Activity, TurnTracker
from panepal.agents.wake.history import WaitingMail
from panepal.agents.wake.machine import Waker
from panepal.agents.wake.tracker import (
    Keystroke,
    Observation,
    PassOn,
    PressEnter,
    PressKey,
    ends_in_enter,
    may_interrupt,
)
from panepal.harness import Harness, PaneState
from panepal.harness.turn_events import EventKind, TurnEvent

# The screen may show a turn a moment after its hook has reported it.
_WAIT_FOR_SCREEN = 4.0
# Keys that come closer together are read as one escape sequence.
_BETWEEN_KEYS = 0.15
# Once the turn has stopped, the same key again opens a menu in most harnesses.
_NOT_AGAIN_WITHIN = 3.0
# With no time given, held mail is tried after this long, and twice as late after each failure.
_FIRST_RETRY = 300.0
_LAST_RETRY = 3600.0
_LEAST_RETRY = 5.0
# The monotonic clock stands still while the machine sleeps, so long waits are taken in parts.
_LONGEST_WAIT = 30.0


class Interrupter:
    """Presses a harness's own interrupt keys, and only while its screen shows a turn."""

    def __init__(self, keys: Sequence[str]) -> None:
        self.deadline: float | None = None
        self._keys = tuple(keys)
        self._left: list[str] = []
        self._asked_at = -math.inf
        self._next_key_at = -math.inf

    def ask(self, now: float) -> None:
        """Soon after another try, this one waits to see whether the turn still runs."""
        if not self._left:
            self._left = list(self._keys)
            self._asked_at = now

    def user_pressed(self, now: float) -> None:
        self._next_key_at = now + _NOT_AGAIN_WITHIN

    def turn_ended(self, *, by_key: bool) -> None:
        self._left = []
        if by_key:
            self._next_key_at = -math.inf

    def step(self, shows_turn: bool, now: float) -> str | None:
        """Returns the name of the key to press."""
        self.deadline = None
        if self._left and now >= max(self._asked_at, self._next_key_at) + _WAIT_FOR_SCREEN:
            self._left = []
        if not (self._left and shows_turn):
            return None
        key = None
        if now >= self._next_key_at:
            key = self._left.pop(0)
            self._next_key_at = now + (_BETWEEN_KEYS if self._left else _NOT_AGAIN_WITHIN)
        self.deadline = self._next_key_at if self._left else None
        return key


class Block:
    """Holds an agent's wakes after a failed turn, and says when to try again."""

    failure: Kept[Failure | None]
    retry_at: Kept[float | None]
    _last_turn_failed: Kept[bool]
    _failures_before: Kept[int]

    def __init__(self) -> None:
        self.failure = None
        """The failure that holds the wakes."""
        self.retry_at = None
        self._last_turn_failed = False
        self._failures_before = 0

    def turn_ended(self, failure: Failure | None, now: Moment) -> None:
        self._failures_before = self._failures_before + 1 if self._last_turn_failed else 0
        self._hold_for(failure, now)

    def turn_corrected(self, failure: Failure | None, now: Moment) -> None:
        # A later report of a failure must not hold mail that the user has since released.
        if self.failure or not self._last_turn_failed:
            self._hold_for(failure, now)

    def lift(self) -> None:
        self.failure = None
        self.retry_at = None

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
        retry = f"; its mail will be retried {clock_time(self.retry_at)}" if self.retry_at else ""
        return f"{name} has stopped on {self.failure.title}{retry}"

    def _hold_for(self, failure: Failure | None, now: Moment) -> None:
        self.lift()
        self._last_turn_failed = failure is not None
        if failure is None or failure.kind == "exit":
            return
        self.failure = failure
        back_off = 2 ** min(self._failures_before, 10)
        if failure.lifts_at:
            self.retry_at = max(failure.lifts_at, now.wall + _LEAST_RETRY * back_off)
        elif failure.kind != "login":
            self.retry_at = now.wall + min(_FIRST_RETRY * back_off, _LAST_RETRY)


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


@dataclass
class _ThisTurn:
    heard_start: bool = False
    began_with_wake: bool = False
    has_replied: bool = False
    subagents: int = 0


class Steering:
    waker: Kept[Waker]
    turns: Kept[TurnTracker]
    handovers: Kept[Handovers]
    inbox: Kept[Inbox]
    block: Kept[Block]
    only_mail_was_cut_off: Kept[bool]
    _this_turn: Kept[_ThisTurn]
    _start_brings_mail: Kept[bool]

    def __init__(self, name: str, channel: str, harness: Harness, now: Moment) -> None:
        self.waker = Waker(name, channel, harness, now.steady)
        self.turns = TurnTracker()
        self.handovers = Handovers()
        self.inbox = Inbox()
        self.block = Block()
        self.deadline: float | None = None
        self.only_mail_was_cut_off = False
        """Whether the last turn ended before the model had seen the mail of its wake."""
        self._name = name
        self._sources = harness.turns
        self._interrupter = Interrupter(harness.turns.interrupt)
        self._effects: list[Effect] = []
        self._this_turn = _ThisTurn()
        self._start_brings_mail = harness.turns.hands_over_at(EventKind.STARTED)
        self._unfinished = 0
        """The turns that have ended, and whose effects the host is still carrying out."""

    @property
    def is_at_work(self) -> bool:
        return self.turns.is_running or self._unfinished > 0

    @property
    def is_blocked(self) -> bool:
        return self.block.failure is not None and not self.turns.is_running

    @property
    def hold(self) -> str | None:
        """Why waiting mail gets no wake now."""
        hold = self.waker.hold
        if hold is None and self.inbox.waiting and self.is_blocked:
            return self.block.reason(self._name)
        if hold is None and self.inbox.set_aside:
            return f"you interrupted {self._name}, so this waits for your next message"
        return hold

    @property
    def at_next_step(self) -> frozenset[str]:
        """The mail that will reach the agent before its turn ends, if it calls another tool."""
        can = self._takes_mail and self._sources.hands_over_at(EventKind.STEP)
        return frozenset(self._urgent()) if can else frozenset()

    def set_mail(
        self, waiting: Sequence[WaitingMail], owed: Sequence[WaitingMail], paused: bool
    ) -> bool:
        """Returns whether anything changed."""
        return self.inbox.update(waiting, owed, paused)

    def user_typed(self, data: bytes, now: Moment, *, counts: bool = True) -> list[Keystroke]:
        return self._note_keys(self.waker.user_typed(data, now.steady, counts=counts), now)

    def hook_called(self, event: TurnEvent, now: Moment) -> None:
        if event.kind in (EventKind.SUBAGENT_STARTED, EventKind.SUBAGENT_ENDED):
            change = 1 if event.kind is EventKind.SUBAGENT_STARTED else -1
            self._this_turn.subagents = max(self._this_turn.subagents + change, 0)
            return
        self.turns.hook_called(event, now)
        self._finish_turns(now)
        if event.kind is EventKind.STARTED:
            self._start_brings_mail = self._sources.hands_over_at(EventKind.STARTED)
            self._this_turn.heard_start = True
            self._this_turn.began_with_wake |= self.waker.is_notice_for_mail(event.prompt)

    def hook_carried_nothing(self, event: TurnEvent) -> None:
        """If the prompt was the whole task, the agent works on it without fetching its mail."""
        if event.kind is EventKind.STARTED and (id := self.waker.task_typed_as(event.prompt)):
            self._effects.append(MarkRead((id,)))

    def mail_wanted(self, event: TurnEvent) -> MailWanted:
        """A wake brings all of the mail. Any other prompt, and a step, bring what is urgent."""
        if not self._takes_mail or self._this_turn.subagents:
            return MailWanted()
        if event.kind is EventKind.STARTED and self.waker.is_notice_for_mail(event.prompt):
            return MailWanted(everything=self.waker.promised_mail)
        urgent = self._urgent()
        return MailWanted(
            ids=tuple(id for id in urgent if self.handovers.can_carry(id)),
            by_tool=tuple(id for id in urgent if not self.handovers.can_carry(id)),
        )

    def handed_over(self, receipt: str, ids: Collection[str], announced: Collection[str]) -> bool:
        """Returns whether the hook may print this mail, which took the host a while to take."""
        # Tools that run side by side call their hooks at the same time.
        new = tuple(id for id in ids if id not in self.handovers.ids)
        is_repeat = bool(ids) and not (new or announced)
        if is_repeat or not self._takes_mail:
            if new:
                self._effects.append(PutBack(new))
            return False
        self.handovers.add(receipt, new, announced)
        return True

    def transcript_grew(self, event: TurnEvent, now: Moment) -> None:
        self.turns.transcript_grew(event, now)
        self._finish_turns(now)
        if event.kind is EventKind.STARTED:
            self._effects += self.handovers.prompt_recorded()
        elif event.kind is EventKind.REPLY:
            self._this_turn.has_replied = self.turns.is_running
            self._effects += self.handovers.model_replied()

    def interrupt(self, now: Moment) -> str | None:
        """Returns why not."""
        if not self.turns.is_running:
            return f"{self._name} has no turn running"
        if not self._sources.interrupt:
            return f"the harness file of {self._name} defines no interrupt key"
        if self.waker.pane.state is PaneState.DIALOG:
            return f"{self._name} has a dialog open, which the key would answer"
        self._interrupter.ask(now.steady)
        return None

    def release_mail(self) -> None:
        """The user wants the held mail tried now."""
        self.block.lift()
        self.inbox.release()

    def force(self) -> str | None:
        """As `release_mail`, and also into a pane that is unknown or stuck. Returns why not."""
        self.release_mail()
        self._instruct_waker()
        return self.waker.force()

    def turn_was_finished(self) -> None:
        """Call this once for each `TurnEnded` that is no correction, when the store knows of it."""
        self._unfinished -= 1

    def hold_wakes(self) -> None:
        """The agent counts as at work until one more `turn_was_finished`."""
        self._unfinished += 1

    def stop(self, now: Moment) -> None:
        """The user is ending or restarting the agent."""
        self.turns.stop(now)
        self._finish_turns(now)

    def take_effects(self) -> list[Effect]:
        effects = self._effects
        self._effects = []
        return effects

    def step(self, seen: Observation, now: Moment) -> list[Keystroke]:
        self.waker.observe(seen, now.steady)
        activity = self._activity(seen)
        if seen.current or activity is Activity.EXITED:
            self.turns.observe(activity, seen.error, now, may_end=not self.handovers.ids)
        self._finish_turns(now)
        is_running = self.turns.is_running
        if not is_running and self.block.lift_if_due(now):
            self._effects.append(FailureLifted())
        self._instruct_waker()
        # The user's kept keys go first, since one of them may interrupt the turn already.
        keys = self._note_keys(self.waker.step(), now)
        shows_turn = seen.current and seen.foreground and activity is Activity.WORKING
        if key := self._interrupter.step(shows_turn and not self.turns.is_ending, now.steady):
            self.turns.escape_pressed(now)
            keys.append(PressKey(key))
        due = (
            self.waker.deadline,
            self._interrupter.deadline,
            self.turns.deadline if seen.current else None,
            None if is_running else self.block.deadline(now),
        )
        self.deadline = min([each for each in due if each is not None], default=None)
        return keys

    @property
    def _takes_mail(self) -> bool:
        return self.turns.is_running and not (self.turns.is_ending or self.inbox.paused)

    def _urgent(self) -> list[str]:
        passed = self.handovers.ids.union(self.handovers.announced, self.waker.commands)
        return [one.id for one in self.inbox.deliverable(but=passed) if one.urgent]

    def _note_keys(self, keys: list[Keystroke], now: Moment) -> list[Keystroke]:
        """A key counts from when it is written, which for the user's may be after a wake."""
        shows_box = self.waker.pane.seen.reading.typed is not None
        for key in keys:
            match key:
                case PassOn(data) if may_interrupt(data):
                    self.turns.escape_pressed(now)
                    self._interrupter.user_pressed(now.steady)
                case PassOn(data) if ends_in_enter(data) and shows_box:
                    self.turns.prompt_sent(now)
                case PressEnter():
                    self.turns.prompt_sent(now)
        return keys

    def _activity(self, seen: Observation) -> Activity:
        if self.waker.pane.state is PaneState.EXITED:
            return Activity.EXITED
        match seen.reading.state:
            case PaneState.READY if self.turns.is_running or self.waker.pane.ready:
                return Activity.IDLE
            # A rule that says why it holds mail is for another mode, such as shell mode.
            case PaneState.BUSY if seen.reading.hold is None:
                return Activity.WORKING
            case PaneState.DIALOG:
                return Activity.DIALOG
        return Activity.UNKNOWN

    def _finish_turns(self, now: Moment) -> None:
        for turn, is_correction in self.turns.take_finished():
            if is_correction:
                self.block.turn_corrected(turn.failure, now)
                if self.is_blocked:
                    self.only_mail_was_cut_off |= bool(self.waker.history.woken)
                    self.waker.turn_was_cut_off()
            else:
                self._settle_mail(turn)
                self.block.turn_ended(turn.failure, now)
                self._this_turn = _ThisTurn()
                self._unfinished += 1
                # Only an idle screen shows that the key is no longer on its way.
                is_idle = self.waker.pane.ready
                self._interrupter.turn_ended(by_key=is_idle and turn.state is TurnState.INTERRUPTED)
            self._effects.append(TurnEnded(turn, is_correction))
        # A start hook that began no turn may have taken mail.
        if self.handovers.ids and not self.turns.is_running:
            self._effects += self.handovers.turn_done()

    def _settle_mail(self, turn: Turn) -> None:
        this = self._this_turn
        unfetched = self.waker.history.woken
        is_unseen = this.began_with_wake and not this.has_replied
        self.only_mail_was_cut_off = turn.was_cut_off and (is_unseen or bool(unfetched))
        if turn.state is TurnState.INTERRUPTED:
            self.inbox.turn_was_interrupted(self.handovers.ids | unfetched)
        if turn.was_cut_off:
            self._effects += self.handovers.turn_cut_off()
            self.waker.turn_was_cut_off()
        else:
            self._effects += self.handovers.turn_done()
            if self.waker.promised_mail and not this.heard_start:
                self._start_brings_mail = False
            # The next turn may have no notice, such as a command that runs no hook.
            self.waker.promised_mail &= self.waker.waking

    def _instruct_waker(self) -> None:
        turn = self.turns.turn
        waker = self.waker
        if not (self.inbox.has_mail or waker.history.has_mail or waker.active):
            return
        waiting = self.inbox.deliverable(but=self.handovers.ids)
        owed = () if turn and turn.was_cut_off else self.inbox.to_remind
        waker.set_mail(waiting, owed, self.inbox.paused)
        is_busy = self.is_at_work
        waker.other_hold = f"{self._name} is busy" if is_busy else self.block.reason(self._name)
        waker.attaches_mail = self._start_brings_mail and all(
            self.handovers.can_carry(one.id) for one in waiting
        )
