"""A pretend harness: its box, its turns, its hooks and its transcript. It knows the truth."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from panepal.harness.turn_events import EventKind, TurnEvent
from tests.agents.wake.clock import Lane

ESC, ENTER, CTRL_U, BACKSPACE = "\x1b", "\r", "\x15", "\x7f"
LIMIT_LASTS = 60
# The words of each failure, and how long no wake may be spent after it.
FAILURES = {
    "timed limit": (f"Rate limit reached. Try again in {LIMIT_LASTS}s.", LIMIT_LASTS),
    "api": ("API Error: 500", 300),
    "login": ("Please run /login", math.inf),
}


class Kind(NamedTuple):
    """The ways in which harnesses differ."""

    hooks: tuple[EventKind, ...] = ()
    """With any hook there is a transcript too."""
    recorded_endings: tuple[EventKind, ...] = ()
    reports_errors: bool = True
    returns_prompt: bool = False
    """An early interrupt puts the prompt back into the box, and leaves no record."""
    escapes: int = 1


class Plan(NamedTuple):
    """How a turn goes, unless it is interrupted."""

    tools: int = 0
    request_takes: float = 1.0
    failure: str | None = None
    """The last request fails so."""


class Output(NamedTuple):
    """What panepal's hook prints."""

    receipt: str
    ids: list[str]
    asks_to_fetch: bool


@dataclass
class TrueTurn:
    prompt: str
    plan: Plan
    began_at: float
    state: str = "running"
    answer: str | None = None
    ended_at: float = math.inf
    escapes: int = 0
    has_replied: bool = False
    is_recorded: bool = True
    is_blurred: bool = False
    """Whether even the best observer could not tell how it went."""
    context: list[Output] = field(default_factory=list)


class Program:
    def __init__(self, kind, clock, store, host, luck):
        self.kind, self.clock, self.store, self.host, self.luck = kind, clock, store, host, luck
        self.box, self.prompts, self.error = "", [], None
        self.cover = None
        """A mode that hides whether a turn runs, such as "dialog"."""
        self.turn = self.last_turn = None
        self.plan = Plan()
        self.seen_by_model = set()
        self.lag = 0.01
        self.swallows_enters = self.drops_pastes = self.ignores_notices = 0
        self.input = []
        self._queued, self._parked, self._transcript = [], None, Lane(clock)
        self._covered_at = -math.inf

    @property
    def mode(self):
        return self.cover or ("busy" if self.turn else "idle")

    @property
    def has_ended(self):
        return self.cover in ("exited", "left a shell")

    def become(self, mode):
        if last := self.last_turn:
            has_just_ended = not self.turn and self.clock.now < last.ended_at + 3
            hides_turn = not {mode, self.cover} <= {None, "idle", "dialog"}
            never_showed = not self.kind.hooks and self.clock.now < last.began_at + 0.15
            last.is_blurred |= has_just_ended or hides_turn or never_showed
        if self.cover:
            self._covered_at = self.clock.now
        self.cover = None if mode == "idle" else mode
        if self.has_ended:
            self.turn = None
        elif self._parked and mode != "dialog":
            self.clock.after(0, self._advance, *self._parked)
            self._parked = None

    def write(self, kind, text):
        if not self.input:
            self.clock.after(self.lag, self._read_input)
        self.input.append((kind, text))

    def box_to_be(self):
        """What the box will hold once the input that is on its way has been read."""
        box = self.box
        for kind, text in self.input:
            box = "" if (kind, text) == ("key", ENTER) else _edited(box, text.strip(ENTER))
        return box

    def _read_input(self):
        pending, self.input = self.input, []
        for kind, text in pending:
            if self.has_ended:
                return
            if text == ESC:
                self._escape()
            elif self.cover == "dialog":
                continue
            elif kind == "paste" and self.drops_pastes:
                self.drops_pastes -= 1
            elif kind == "enter" and self.swallows_enters:
                self.swallows_enters -= 1
                self.box += "\n"
            elif text == ENTER:
                self._submit()
            else:
                self.box = _edited(self.box, text)
        self.host.output_seen()

    def _escape(self):
        turn = self.turn
        if self.cover == "dialog":
            self.become("idle")
        elif turn:
            turn.escapes += 1
        if not turn or turn.escapes < self.kind.escapes:
            # Without a word from the harness, an Esc that stopped nothing looks like one that did.
            if self.last_turn and not self.kind.hooks:
                self.last_turn.is_blurred = True
        elif self.kind.returns_prompt and not turn.has_replied:
            self.box = turn.prompt + self.box
            self._end(turn, "interrupted", None)
        else:
            self._end(turn, "interrupted", TurnEvent(EventKind.INTERRUPTED))

    def _submit(self):
        prompt, self.box = self.box.strip(), ""
        if prompt:
            self.prompts.append(prompt)
            self._queued.append(prompt)
            self._begin_next()

    def _begin_next(self):
        if self.turn or not self._queued:
            return
        turn, last = TrueTurn(self._queued.pop(0), self.plan, self.clock.now), self.last_turn
        has_rested = self.clock.now > max(last.ended_at if last else -1, self._covered_at) + 0.4
        turn.is_blurred = bool(self.cover) or not (has_rested or self.kind.hooks)
        self.turn, self.last_turn, self.error = turn, turn, None
        self._advance(turn, self._work(turn))

    def _advance(self, turn, work):
        if turn is not self.turn:
            return
        if self.cover == "dialog":
            self._parked = turn, work
        elif (seconds := next(work, None)) is not None:
            self.clock.after(seconds, self._advance, turn, work)
        else:
            self.host.output_seen()

    def _work(self, turn):
        plan, is_notice = turn.plan, "check_messages" in turn.prompt
        outputs = yield from self._call_hook(TurnEvent(EventKind.STARTED, turn.prompt))
        # If this record is lost, the turn's others are too: else nothing could tell turns apart.
        turn.is_recorded = not self.luck.strikes("record lost")
        self._record(turn, TurnEvent(EventKind.STARTED), may_be_lost=False)
        if is_notice and not self.kind.hooks and not plan.failure:
            self._fetch_mail()
        for tools_left in range(plan.tools, -1, -1):
            for output in outputs:
                turn.context.append(output)
                self._record(turn, output.receipt)
            yield plan.request_takes
            if plan.failure and not tools_left:
                words = FAILURES[plan.failure][0]
                self.error = words if self.kind.reports_errors else None
                return self._end(turn, "failed", TurnEvent(EventKind.FAILED, error=words))
            lacks_mail = is_notice and self.kind.hooks and not (turn.has_replied or outputs)
            self._reply(turn, None if tools_left else f"answer {len(self.prompts)}")
            if lacks_mail or any(output.asks_to_fetch for output in outputs):
                self._fetch_mail()
            if tools_left:
                outputs = yield from self._call_hook(TurnEvent(EventKind.STEP))
        return self._end(turn, "done", TurnEvent(EventKind.DONE, answer=turn.answer))

    def _reply(self, turn, answer):
        turn.has_replied, turn.answer = True, answer
        self.seen_by_model.update(id for output in turn.context for id in output.ids)
        self._record(turn, TurnEvent(EventKind.REPLY, answer=answer))

    def _fetch_mail(self):
        if self.ignores_notices:
            self.ignores_notices -= 1
        elif not self.store.paused:
            ids = [one.id for one in self.store.waiting]
            self.seen_by_model.update(ids)
            self.store.mark_read(ids)

    def _end(self, turn, state, event):
        turn.state, turn.ended_at, self.turn = state, self.clock.now, None
        is_brief = self.clock.now < turn.began_at + 0.15
        turn.is_blurred |= bool(self.cover) or (is_brief and not self.kind.hooks)
        if event and event.kind in self.kind.recorded_endings:
            self._record(turn, event)
        if event:
            self._fire(event, [])
        self._begin_next()

    def _call_hook(self, event):
        """Returns what the hook has printed by the time that the harness stops waiting."""
        if event.kind not in self.kind.hooks:
            return []
        outputs = []
        self._fire(event, outputs)
        yield 0.05 + self.luck.delay("slow store")
        return [] if self.luck.strikes("output dropped") else outputs[:]

    def _fire(self, event, outputs):
        if event.kind in self.kind.hooks and not self.luck.strikes("hook lost"):
            for _ in range(1 + self.luck.strikes("hook doubled")):
                self.clock.after(self.luck.delay("hook late"), self.host.hook, event, outputs)

    def _record(self, turn, item, may_be_lost=True):
        if not (self.kind.hooks and turn.is_recorded):
            return
        if may_be_lost and self.luck.strikes("record lost"):
            return
        for _ in range(1 + self.luck.strikes("record doubled")):
            self._transcript.after(self.luck.delay("record late"), self.host.record, item)


def _edited(box, text):
    if text.startswith(BACKSPACE):
        return box[: -len(text)]
    return "" if text == CTRL_U else box + text.strip(ESC)
