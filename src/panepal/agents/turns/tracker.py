"""Follows one agent's turns. The screen says when one ends; hooks and the transcript say how.

Any hook may come late, twice or never. So no hook ends a turn while the screen still shows work,
and what arrives after the end corrects the turn that has ended.

A turn begins at a start hook, at a start in the transcript, or when the screen shows work.

    The screen is    and                               so the turn ends after
    idle             a source has reported its end     SETTLE
    idle             none has, though hooks work       GRACE
    in a dialog      that reports a failure            SETTLE
    dialog, unknown  a source has reported its end     GRACE
    anything         the harness has stalled or exited no wait

Its state is the first that holds: failed, by either source or else by the screen; interrupted, by
either source or by an Esc with no finished answer; done. Hooks are believed before a transcript.
"""

import math
from dataclasses import dataclass, field
from enum import Enum, auto

from panepal.agents.kept import Kept
from panepal.agents.turns.failures import Failure, read_failure
from panepal.agents.turns.model import Moment, Turn, TurnState
from panepal.harness.turn_events import EventKind, TurnEvent

# A harness may pass through idle between two steps.
SETTLE = 0.25
# How long a hook or a record of the transcript may lag behind the screen.
GRACE = 2.0
# A turn that ends this soon after the user's Esc was ended by it.
_ESC_WORKS_WITHIN = 5.0
_FAILURES = (EventKind.FAILED, EventKind.STALLED)
_ENDINGS = (*_FAILURES, EventKind.INTERRUPTED, EventKind.DONE)


class Activity(Enum):
    WORKING = auto()
    DIALOG = auto()
    IDLE = auto()
    UNKNOWN = auto()
    EXITED = auto()


@dataclass
class _Report:
    """What one source, the hooks or the transcript, has said about a turn."""

    prompts: list[str] = field(default_factory=list)
    answer: str | None = None
    ending: TurnEvent | None = None
    lifts_at: float | None = None
    has_started: bool = False

    def add(self, event: TurnEvent) -> None:
        if event.prompt and event.prompt not in self.prompts:
            self.prompts.append(event.prompt)
        if event.kind is EventKind.STARTED:
            self.answer = None
            self.lifts_at = None
            self.has_started = True
        self.answer = event.answer or self.answer
        self.lifts_at = event.lifts_at or self.lifts_at
        if event.kind in _ENDINGS:
            # Some harnesses also report a failed or interrupted turn as finished.
            if not (self.ending and event.kind is EventKind.DONE):
                self.ending = event
        elif event.kind is not EventKind.DETAIL:
            self.ending = None


@dataclass
class _Progress:
    began: Moment
    heard_at: float
    hooks: _Report = field(default_factory=_Report)
    transcript: _Report = field(default_factory=_Report)
    showed_work: bool = False
    was_reported: bool = False
    """Whether a hook or the transcript has reported more than its start."""
    escaped_at: float = -math.inf
    screen_error: str | None = None
    exited: bool = False
    ended: Moment | None = None

    def ending(self, kind: EventKind) -> TurnEvent | None:
        endings = (self.transcript.ending, self.hooks.ending)
        return next((one for one in endings if one and one.kind is kind), None)

    @property
    def has_ending(self) -> bool:
        return bool(self.hooks.ending or self.transcript.ending)

    def ends_at_start(self, source: _Report, now: Moment) -> bool:
        """Whether a start that `source` reports begins the next turn, with no pause in between."""
        if source is self.hooks and source.ending:
            return True
        was_escaped = now.steady - self.escaped_at < _ESC_WORKS_WITHIN
        return source.has_started and (self.has_ending or was_escaped)


class TurnTracker:
    turn: Kept[Turn | None]
    is_running: Kept[bool]
    _current: Kept[_Progress | None]
    _previous: Kept[_Progress | None]
    _has_started: Kept[bool]
    _hooks_work: Kept[bool]
    _is_stalled: Kept[bool]
    _ended_in_dialog: Kept[bool]
    _entered_at: Kept[float]
    _escaped_at: Kept[float]

    def __init__(self) -> None:
        self.turn = None
        self.is_running = False
        self.deadline: float | None = None
        self._current = None
        self._previous = None
        self._activity = Activity.UNKNOWN
        self._activity_since = -math.inf
        self._has_started = False
        self._hooks_work = False
        self._is_stalled = False
        self._ended_in_dialog = False
        self._entered_at = -math.inf
        self._escaped_at = -math.inf
        self._finished: list[tuple[Turn, bool]] = []

    @property
    def is_ending(self) -> bool:
        return self._current is not None and self._current.has_ending

    def take_finished(self) -> list[tuple[Turn, bool]]:
        """The turns that have ended since the last call, each with whether it is a correction."""
        finished = self._finished
        self._finished = []
        return finished

    def hook_called(self, event: TurnEvent, now: Moment) -> None:
        self._hooks_work = True
        self._is_stalled &= event.kind is not EventKind.STARTED
        if event.kind is EventKind.STARTED:
            turn = self._current
            if self.is_running and turn and turn.ends_at_start(turn.hooks, now):
                self._end(now)
            if not self.is_running:
                self._begin(now)
        if self._current:
            self._add(self._current, self._current.hooks, event, now)

    def transcript_grew(self, event: TurnEvent, now: Moment) -> None:
        if event.kind is EventKind.STARTED:
            turn = self._current
            if self.is_running and turn and turn.ends_at_start(turn.transcript, now):
                self._end(now)
                self._begin(now)
            # Otherwise a start that is read late belongs to the turn that has just ended.
            elif not self.is_running and (turn is None or turn.transcript.ending):
                self._begin(now)
        if self._current:
            self._add(self._current, self._current.transcript, event, now)

    def prompt_sent(self, now: Moment) -> None:
        self._has_started = True
        self._entered_at = now.steady
        self._escaped_at = -math.inf

    def escape_pressed(self, now: Moment) -> None:
        self._escaped_at = now.steady
        if self.is_running and self._current:
            self._current.escaped_at = now.steady

    def stop(self, now: Moment) -> None:
        if self.is_running and self._current:
            self._current.escaped_at = now.steady
            self._activity_since = now.steady
            self._end(now)

    def observe(self, activity: Activity, error: str | None, now: Moment, *, may_end: bool) -> None:
        """`error` is from the status report. Unless `may_end`, the end waits for `GRACE`."""
        self.deadline = None
        if activity is not self._activity:
            self._activity = activity
            self._activity_since = now.steady
        self._has_started |= activity is Activity.IDLE
        if activity is Activity.IDLE:
            self._is_stalled = False
            self._ended_in_dialog = False
        is_new_work = activity is Activity.WORKING and not (self.is_running or self._is_stalled)
        # Some harnesses look busy while they start.
        if is_new_work and self._has_started:
            # Closing the dialog that reported a failure shows the rest of that turn for a moment.
            starts_at = self._activity_since + (GRACE if self._ended_in_dialog else 0)
            if now.steady >= starts_at:
                self._begin(now)
            else:
                self.deadline = starts_at
        if not (self.is_running and (turn := self._current)):
            return
        turn.showed_work |= activity in (Activity.WORKING, Activity.DIALOG)
        turn.screen_error = error
        turn.exited = activity is Activity.EXITED
        if (wait := self._wait_before_end(turn, may_end)) is not None:
            due = max(self._activity_since, turn.heard_at) + wait
            if now.steady >= due:
                self._end(now)
            else:
                self.deadline = due

    def _wait_before_end(self, turn: _Progress, may_end: bool) -> float | None:
        if turn.ending(EventKind.STALLED):
            return 0
        match self._activity:
            case Activity.EXITED:
                return 0
            case Activity.IDLE:
                is_known = turn.has_ending or not self._hooks_work
                return SETTLE if is_known and may_end else GRACE
            case Activity.DIALOG if turn.screen_error:
                return SETTLE
            case Activity.UNKNOWN if turn.has_ending:
                return GRACE
            # A dialog that opens much later belongs to work that a hook of the user's has added.
            case Activity.DIALOG if (
                turn.has_ending and self._activity_since < turn.heard_at + GRACE
            ):
                return GRACE
        return None

    def _add(self, turn: _Progress, report: _Report, event: TurnEvent, now: Moment) -> None:
        if turn.ended and event.kind in (EventKind.STEP, EventKind.STARTED):
            return
        if turn.ended and event.kind is EventKind.DONE and self.turn and self.turn.failure:
            return
        ending = report.ending
        report.add(event)
        if turn.ended:
            report.ending = report.ending or ending
        if event.kind is not EventKind.DETAIL:
            turn.heard_at = now.steady
            turn.was_reported |= event.kind is not EventKind.STARTED
        before = self.turn
        self.turn = _summary(turn)
        if turn.ended and self.turn != before:
            self._finished.append((self.turn, True))

    def _begin(self, now: Moment) -> None:
        self._previous = self._current
        self._current = _Progress(now, -math.inf)
        self.turn = _summary(self._current)
        self.is_running = True
        # An Esc that follows the prompt's Enter closely may be pressed before the turn shows.
        if now.steady - self._entered_at < _ESC_WORKS_WITHIN:
            self._current.escaped_at = self._escaped_at
        self._entered_at = -math.inf

    def _end(self, now: Moment) -> None:
        if not (turn := self._current):
            return
        self.is_running = False
        if self._is_phantom(turn):
            self._current = self._previous
            self._previous = None
            self.turn = _summary(self._current) if self._current else None
            return
        if self._activity_since - turn.escaped_at > _ESC_WORKS_WITHIN:
            turn.escaped_at = -math.inf
        turn.ended = now
        self._is_stalled = turn.ending(EventKind.STALLED) is not None
        self.turn = _summary(turn)
        self._ended_in_dialog = self._activity is Activity.DIALOG and bool(turn.screen_error)
        self._finished.append((self.turn, False))

    def _is_phantom(self, turn: _Progress) -> bool:
        """A start hook that came late, or a spinner that flickered, is no turn."""
        if turn.was_reported or turn.screen_error or turn.escaped_at > -math.inf:
            return False
        is_brief = self._activity_since - turn.began.steady < SETTLE
        is_unannounced = self._hooks_work and turn.heard_at == -math.inf
        return not turn.showed_work or (is_unannounced and is_brief)


def _summary(turn: _Progress) -> Turn:
    prompts = turn.hooks.prompts or turn.transcript.prompts
    started_at = turn.began.wall
    prompt = "\n".join(prompts) or None
    if not turn.ended:
        return Turn(TurnState.RUNNING, started_at, prompt=prompt)
    failure = _failure(turn, turn.ended)
    answer = turn.hooks.answer or turn.transcript.answer
    # An Esc may only have closed a menu, or have come just as the turn was finishing.
    done = turn.ending(EventKind.DONE) and answer
    if failure:
        state = TurnState.FAILED
    elif turn.ending(EventKind.INTERRUPTED) or (turn.escaped_at > -math.inf and not done):
        state = TurnState.INTERRUPTED
    else:
        state = TurnState.DONE
    return Turn(state, started_at, turn.ended.wall, prompt, answer, failure, len(prompts) > 1)


def _failure(turn: _Progress, ended: Moment) -> Failure | None:
    errors = [
        one.ending.error or ""
        for one in (turn.hooks, turn.transcript)
        if one.ending and one.ending.kind in _FAILURES
    ]
    # A status report may still be that of an earlier turn, so hooks and transcript go first.
    if not errors and not turn.has_ending and turn.screen_error is not None:
        errors = [turn.screen_error]
    if errors:
        lifts_at = turn.hooks.lifts_at or turn.transcript.lifts_at
        return read_failure(max(errors, key=len), lifts_at, ended.wall)
    return Failure("exit") if turn.exited and not turn.has_ending else None
