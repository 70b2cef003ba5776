"""The real `Steering` between a pretend harness, store and person, driven as the host drives it.

The world knows the truth, and checks each keystroke and each effect against it.
"""

import math
import re
from functools import cache
from pathlib import Path

from panepal.agents.turns.handovers import MarkRead, PutBack
from panepal.agents.turns.steering import FailureLifted, MailWanted, Steering, TurnEnded
from panepal.agents.wake.tracker import (
    EraseNotice,
    Observation,
    PassOn,
    PasteNotice,
    PressEnter,
    PressKey,
)
from panepal.harness import Harness, PaneState, Reading
from panepal.harness.model import TurnSources
from panepal.harness.screen import InputBox
from panepal.harness.turn_events import EventKind, EventRule
from tests.agents.wake.clock import Clock, Lane
from tests.agents.wake.program import BACKSPACE, ENTER, ESC, FAILURES, Kind, Output, Program
from tests.agents.wake.store import Store

STARTED, STEP, DONE = EventKind.STARTED, EventKind.STEP, EventKind.DONE
FAILED, INTERRUPTED = EventKind.FAILED, EventKind.INTERRUPTED
ENDINGS = (DONE, FAILED, INTERRUPTED)
NO_HOOKS = Kind()
ALL_HOOKS = Kind((STARTED, STEP, DONE, FAILED), (FAILED, INTERRUPTED), returns_prompt=True)
NO_FAILURE_HOOK = Kind((STARTED, STEP, DONE), ENDINGS)
NO_START_HOOK = Kind((STEP,), ENDINGS)
TWO_ESCAPES = Kind((STARTED, STEP), ENDINGS, reports_errors=False, escapes=2)

# For each mode: the state that the rules read, and whether they find the box.
READINGS = {
    "starting": (PaneState.STARTING, True),
    "idle": (PaneState.READY, True),
    "busy": (PaneState.BUSY, True),
    "dialog": (PaneState.DIALOG, False),
    "shell mode": (PaneState.BUSY, False),
    "redesigned": (PaneState.UNKNOWN, False),
    "exited": (PaneState.UNKNOWN, False),
    # The program has ended, and its last screen still shows above a shell.
    "left a shell": (PaneState.READY, True),
}
NOTHING = MailWanted()


class Harm(AssertionError):
    pass


class Luck:
    """Decides when each fault strikes. `odds` gives the chance of each, by its name."""

    def __init__(self, rng=None, odds=()):
        self.odds, self._rng = dict(odds), rng

    def strikes(self, fault):
        return fault in self.odds and self._rng.random() < self.odds[fault]

    def delay(self, fault):
        return self._rng.choice((0.03, 0.3, 1.5, 4, 15)) if self.strikes(fault) else 0


@cache
def _harness(kind, **box):
    rules = tuple(
        EventRule(each, "", output="mail" if each in (STARTED, STEP) else None)
        for each in kind.hooks
    )
    sources = TurnSources(("Escape",) * kind.escapes, hooks=rules, transcript=rules)
    box = InputBox(re.compile(""), **box)
    return Harness("ada", "Ada", ("ada",), Path(), box=box, turns=sources)


class World:
    def __init__(self, kind=NO_HOOKS, *, luck=None, look_every=0, **box):
        self.clock, self.luck, harness = Clock(), luck or Luck(), _harness(kind, **box)
        self.store = Store(self.clock, self.tell)
        self.program = Program(kind, self.clock, self.store, self, self.luck)
        self.steering = Steering("ada", "work", harness, self.clock.moment())
        self.waker = self.steering.waker
        self.has_report, self.awaits_tools = False, harness.box.expects_tools
        self.pastes, self.enters, self.escapes, self.ended = [], 0, 0, []
        self.typed = self.passed = b""
        self.longest_kept = 0.0
        self.is_flawless = not self.luck.odds
        """Whether nothing has been lost or late."""
        self._effects, self._overviews = Lane(self.clock), Lane(self.clock)
        self._look_every, self._next_look, self._timer = look_every, 0.0, math.inf
        self._kept_since = self._let_go_of = self._frozen = None
        self._is_forced = self._knows_pause = self._knows_failure = False
        self._receipts = 0
        self.look()

    def run(self, seconds):
        """Nothing but the machine's own deadline or a change in the world makes it step."""
        self.clock.run(seconds)

    # What the user, the other agents and the harness do.

    def send(self, count=1, **fields):
        for _ in range(count):
            self.store.add(**fields)
        self.tell()

    def say(self):
        self.send(sender="human", urgent=True, first_line="stop, wrong file")

    def pause(self, paused=True):
        self.store.paused = paused
        self.tell()

    def type(self, keys):
        self.typed += keys
        self.is_flawless &= self.program.cover in (None, "dialog")
        self._kept_since = self.clock.now if self._kept_since is None else self._kept_since
        self._perform(self.steering.user_typed(keys, self.clock.moment()))
        if self.waker.active:
            self.output_seen()

    def interrupt(self):
        self.look()
        refusal = self.steering.interrupt(self.clock.moment())
        self.look()
        return refusal

    def release_mail(self):
        self._let_go_of, self._knows_failure = self.program.last_turn, False
        self.steering.release_mail()
        self.look()

    def force(self):
        self.look()
        self._let_go_of, self._knows_failure = self.program.last_turn, False
        refusal = self.steering.force()
        self._is_forced |= refusal is None
        self.look()
        return refusal

    def become(self, mode, *, for_seconds=None, parsed_after=0):
        if parsed_after and not self._frozen:
            self._frozen, self.is_flawless = self._screen(), False
            self.clock.after(parsed_after, self._catch_up)
        self.program.become(mode)
        if for_seconds:
            self.clock.after(for_seconds, self._uncover, mode)
        self.output_seen()

    def exit(self):
        self.program.become("exited")
        self.waker.exited()
        self.look()

    # What the host does.

    def tell(self):
        self._overviews.after(self.luck.delay("overview late"), self._show, *self._overview())

    def output_seen(self):
        self._look_at(max(self._next_look, self.clock.now))

    def look(self):
        mode, box, error, prompts = self._frozen or self._screen()
        state, has_box = READINGS[mode]
        hold = "{name} is in shell mode" if mode == "shell mode" else None
        seen = Observation(
            Reading(state, mode, " ".join(box.split()) if has_box else None, hold),
            f"{prompts} {mode}\n> {box}",
            self.program.cover != "left a shell",
            not self._frozen,
            self.has_report,
            self.awaits_tools,
            error,
        )
        keys = self.steering.step(seen, self.clock.moment())
        self._pass_on_effects()
        self._perform(keys)
        self._timer = math.inf
        self._next_look = self.clock.now + (0 if self.waker.waking else self._look_every)
        if self.steering.deadline is not None:
            self._look_at(self.steering.deadline)

    def hook(self, event, outputs):
        self.steering.hook_called(event, self.clock.moment())
        self.output_seen()
        if event.kind in (STARTED, STEP) and (wish := self.steering.mail_wanted(event)) != NOTHING:
            self.clock.after(self.luck.delay("slow store"), self._take, event, wish, outputs)

    def record(self, item):
        if isinstance(item, str):
            self.steering.handovers.recorded(item)
        else:
            self.steering.transcript_grew(item, self.clock.moment())
        self.output_seen()

    def _take(self, event, wanted, outputs):
        store, leave = self.store, self.steering.inbox.set_aside
        taken = store.take([one.id for one in store.waiting] if wanted.everything else wanted.ids)
        kept = [id for id in taken if id not in leave]
        ids = [id for id in kept if not store.mail[id].is_remote]
        store.put_back([id for id in taken if id not in ids])
        by_tool = [*wanted.by_tool, *(id for id in kept if id not in ids)]
        delay = 0.01 + self.luck.delay("slow store")
        self.clock.after(delay, self._hand_over, event, ids, by_tool, outputs)

    def _hand_over(self, event, ids, by_tool, outputs):
        self._receipts += 1
        receipt = f"receipt {self._receipts}"
        if self.steering.handed_over(receipt, ids, by_tool) and (ids or by_tool):
            if self._knows_pause:
                raise Harm("mail was handed over while the talk was paused")
            if event.kind is STEP and not all(self.store.mail[id].urgent for id in ids + by_tool):
                raise Harm("mail that is not urgent was handed over in mid-turn")
            outputs.append(Output(receipt, ids, bool(by_tool)))
        self._pass_on_effects()
        self.output_seen()

    def _overview(self):
        return self.store.waiting, list(self.store.owed), self.store.paused

    def _show(self, waiting, owed, paused):
        self._knows_pause = paused
        if self.steering.set_mail(waiting, owed, paused):
            self.look()

    def _screen(self):
        program = self.program
        return program.mode, program.box, program.error, len(program.prompts)

    def _uncover(self, mode):
        if self.program.cover == mode:
            self.become("idle")

    def _catch_up(self):
        self._frozen = None
        self.output_seen()

    def _look_at(self, moment):
        if moment < self._timer:
            self._timer = moment
            self.clock.at(moment, self._ring, moment)

    def _ring(self, moment):
        if moment == self._timer:
            self.look()

    def _pass_on_effects(self):
        for effect in self.steering.take_effects():
            match effect:
                case MarkRead(ids) if not self.program.seen_by_model.issuperset(ids):
                    raise Harm("mail that the model has not seen was marked as read")
                case FailureLifted():
                    self._knows_failure = False
                case TurnEnded(turn, is_correction=False):
                    self._knows_failure = turn.failure is not None
                    self.ended.append(turn)
                case TurnEnded(turn):
                    was_known = self.ended[-1].failure and not self._knows_failure
                    self._knows_failure, self.ended[-1] = turn.failure and not was_known, turn
            self._effects.after(self.luck.delay("slow store"), self._carry_out, effect)

    def _carry_out(self, effect):
        match effect:
            case MarkRead(ids):
                self.store.mark_read(ids)
            case PutBack(ids):
                self.store.put_back(ids)
            case TurnEnded(is_correction=False):
                self.tell()
                self._overviews.after(0, self._finish_turn)

    def _finish_turn(self):
        self.steering.turn_was_finished()
        self.look()

    def _perform(self, actions):
        for action in actions:
            match action:
                case PassOn(data):
                    self.passed += data
                    self.longest_kept = max(self.longest_kept, self.clock.now - self._kept_since)
                    self._kept_since = None if self.passed == self.typed else self._kept_since
                    self.program.write("key", data.decode())
                case PasteNotice(text):
                    self._check_box("a notice", "")
                    self._check_wake()
                    self.pastes.append(text)
                    self.program.write("paste", text)
                case PressEnter():
                    self._check_box("Enter", self.pastes[-1])
                    self.enters += 1
                    self.program.write("enter", ENTER)
                case EraseNotice(length):
                    self._check_box("Backspace", self.pastes[-1][:length].rjust(length))
                    self.program.write("erase", BACKSPACE * length)
                case PressKey():
                    self._check_interrupt()
                    self.escapes += 1
                    self.program.write("interrupt", ESC)

    # What must never happen.

    def _check_box(self, what, box_must_be):
        mode, box = self.program.mode, self.program.box_to_be()
        if mode != "idle" and not (self._is_forced and mode == "redesigned"):
            raise Harm(f"{what} was typed while the harness was {mode}")
        if box.strip() != box_must_be:
            raise Harm(f"{what} was typed into a box that holds {box!r}")

    def _check_wake(self):
        if self._knows_pause:
            raise Harm("a notice was typed while the talk was paused")
        turn, holds = self.program.last_turn, self._knows_failure
        if self._is_plain(turn) and turn.state == "failed" and turn is not self._let_go_of:
            holds = holds or self.clock.now < turn.ended_at + FAILURES[turn.plan.failure][1]
        if holds:
            raise Harm("a wake was spent while a failure held")

    def _check_interrupt(self):
        program = self.program
        if program.mode != "busy":
            raise Harm(f"an interrupt key was pressed while the harness was {program.mode}")
        if sum(text == ESC for _, text in program.input) >= program.kind.escapes:
            raise Harm("an interrupt key will reach a box that an earlier key has made idle")

    def check_last_turn(self):
        true, told = self.program.last_turn, self.steering.turns.turn
        if not self._is_plain(true) or self.clock.now < true.ended_at + 3:
            return
        answer = true.answer if self.program.kind.hooks else None
        if not told or (told.state, told.answer) != (true.state, answer):
            raise Harm(f"panepal tells of {told}, but the truth is {true}")

    def _is_plain(self, turn):
        return turn and self.is_flawless and not turn.is_blurred
