"""Joins one pane to its screen rules, its waker and its turns, on the host's event loop."""

import asyncio
import time
from base64 import b64decode
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol

from panepal.agents.hook_mail import SlashLines
from panepal.agents.kept import Kept
from panepal.agents.turns.model import Moment, Turn
from panepal.agents.turns.steering import Effect, MailWanted, Steering
from panepal.agents.wake.history import WaitingMail
from panepal.agents.wake.tracker import (
    EraseNotice,
    Keystroke,
    Observation,
    PassOn,
    PasteNotice,
    PressEnter,
    PressKey,
)
from panepal.harness import Harness, PaneState, ScreenView, read_screen
from panepal.harness.launch import is_own_command
from panepal.harness.turn_events import TurnEvent
from panepal.terminal import DIM, REVERSE, Key, Paste, Terminal, encode, parse_key

# Seconds between looks at a changing screen: without a wake to make, and with one.
_LOOK_EVERY = 0.1
_LOOK_EVERY_WHILE_WAKING = 0.005
# Reading the screen may take no more than this share of the loop's time.
_SHARE_OF_TIME = 0.05
_LOOK_AGAIN_IF_BEHIND = 0.1
_LOOK_AGAIN_IF_IN_BACKGROUND = 1.0
_LOOK_AGAIN_FOR_TOOLS = 2.0
_LOOK_AGAIN_IF_MAIL_AWAITS_TOOLS = 0.025


class WakeablePane(Protocol):
    @property
    def terminal(self) -> Terminal: ...
    def write(self, data: bytes, /) -> None: ...
    def is_foreground(self) -> bool: ...
    def caught_up(self) -> bool:
        """Whether all output so far is parsed, and none waits in the PTY."""


class Delivery:
    ever_set_aside: Kept[set[str]]
    _steering: Kept[Steering]
    _slash_mail: Kept[set[str]]
    _command_mail: Kept[set[str]]

    def __init__(
        self,
        name: str,
        channel_name: str,
        harness: Harness,
        pane: WakeablePane,
        on_change: Callable[[], None],
        has_tools: Callable[[], bool],
        on_reminded: Callable[[Sequence[str]], None],
        on_effect: Callable[[Effect], None],
        command_files: Sequence[str] = (),
        on_look: Callable[[], None] = lambda: None,
    ) -> None:
        self._on_look = on_look
        self._late_wall: float | None = None
        self.is_catching_up = False
        """While this is set, the screen is not read and nothing is typed."""
        self._command_files = command_files
        self._slash_mail = set()
        self._command_mail = set()
        self._harness = harness
        self._pane = pane
        self._on_change = on_change
        self._has_tools = has_tools
        self._on_reminded = on_reminded
        self._on_effect = on_effect
        self.awaits_tools = bool(harness.box and harness.box.expects_tools)
        self._loop = asyncio.get_running_loop()
        self._steering = Steering(name, channel_name, harness, self._now())
        self._waker = self._steering.waker
        self._timer: asyncio.TimerHandle | None = None
        self._look_is_due = False
        self._next_look = 0.0
        self.last_key_at = 0.0
        """The loop's time when the user last typed here."""
        self._closed = self.knows_mail = False
        self.ever_set_aside = set()
        self._published = self._public()
        self.output_seen()

    @property
    def state(self) -> PaneState:
        return self._waker.pane.state

    @property
    def hold(self) -> str | None:
        return self._steering.hold

    @property
    def stuck(self) -> str | None:
        return self._waker.stuck

    @property
    def lacks_tools(self) -> bool:
        """Whether the harness has finished starting without fetching panepal's tools."""
        return self._waker.pane.lacks_tools

    @property
    def unanswered(self) -> frozenset[str]:
        return self._waker.history.unanswered

    @property
    def woken_for(self) -> frozenset[str]:
        return self._waker.history.woken | self._steering.handovers.ids

    @property
    def handed_over_ids(self) -> frozenset[str]:
        return self._steering.handovers.ids

    @property
    def at_next_step(self) -> frozenset[str]:
        return self._steering.at_next_step

    @property
    def set_aside(self) -> frozenset[str]:
        return self._steering.inbox.set_aside

    @property
    def kept_from_hooks(self) -> frozenset[str]:
        return self.set_aside.union(self._waker.commands)

    @property
    def turn(self) -> Turn | None:
        return self._steering.turns.turn

    @property
    def has_turn_running(self) -> bool:
        return self._steering.turns.is_running

    @property
    def is_at_work(self) -> bool:
        """Whether a turn is running, or its end is still being dealt with."""
        return self._steering.is_at_work

    @property
    def is_wake_due(self) -> bool:
        return self._waker.active and self._harness.wakeable

    @property
    def is_blocked(self) -> bool:
        return self._steering.is_blocked

    @property
    def only_mail_was_cut_off(self) -> bool:
        return self._steering.only_mail_was_cut_off and bool(self._steering.inbox.waiting)

    def output_seen(self) -> None:
        if not self._look_is_due:
            self._look_is_due = True
            self._look_at(self._next_look)

    def user_typed(self, data: bytes, *, counts: bool = True) -> None:
        if counts:
            self.last_key_at = self._loop.time()
        self._perform(self._steering.user_typed(data, self._now(), counts=counts))
        if self._waker.active:
            self.output_seen()

    def set_tasks(self, tasks: Mapping[str, str | None]) -> None:
        self._waker.first_tasks = {} if self.turn else tasks

    def set_mail(
        self,
        waiting: Sequence[WaitingMail],
        owed: Sequence[WaitingMail],
        paused: bool,
        slash_lines: SlashLines | None = None,
    ) -> None:
        self.knows_mail = True
        has_changed = self._steering.set_mail(waiting, owed, paused)
        self.ever_set_aside |= self.set_aside
        for mail in waiting:
            if slash_lines and (line := slash_lines.get(mail.id)):
                self._note_slash_line(mail.id, line)
        if has_changed:
            self._look()

    def _note_slash_line(self, id: str, line: str) -> None:
        """A command runs once, also if its message is put back, or was interrupted earlier."""
        if id in self._slash_mail or id in self.ever_set_aside:
            return
        self._slash_mail.add(id)
        if is_own_command(line, self._command_files):
            self._waker.commands[id] = line
            self._command_mail.add(id)

    @property
    def typed_commands(self) -> set[str]:
        """The messages whose command this launch has typed."""
        return self._command_mail.difference(self._waker.commands)

    def skip_commands(self, ids: Collection[str]) -> None:
        """For those that an earlier launch has typed. Their messages are now ordinary mail."""
        self._slash_mail.update(ids)
        for id in ids:
            self._waker.commands.pop(id, None)

    def has_caught_up(self) -> None:
        self.is_catching_up = False
        self._waker.host_was_replaced()
        self._look()

    @contextmanager
    def dating_back_to(self, wall: float) -> Iterator[None]:
        """A turn that is heard of late must still cover the mail that it has read since."""
        self._late_wall = wall
        try:
            yield
        finally:
            self._late_wall = None

    def hook_called(self, event: TurnEvent) -> None:
        self._steering.hook_called(event, self._now())
        if self._late_wall is not None:
            self._steering.hook_carried_nothing(event)
        self.output_seen()

    def transcript_grew(self, event: TurnEvent) -> None:
        self._steering.transcript_grew(event, self._now())
        self.output_seen()

    def receipt_recorded(self, receipt: str) -> None:
        self._steering.handovers.recorded(receipt)
        self.output_seen()

    def mail_wanted(self, event: TurnEvent) -> MailWanted:
        return self._steering.mail_wanted(event)

    def handed_over(self, receipt: str, ids: Collection[str], announced: Collection[str]) -> bool:
        is_in_time = self._steering.handed_over(receipt, ids, announced)
        self.pass_on_effects()
        self.output_seen()
        return is_in_time

    def await_finish(self) -> None:
        """For a turn whose end the last host had not finished with."""
        self._steering.hold_wakes()

    def turn_was_finished(self) -> None:
        self._steering.turn_was_finished()
        self._look()

    @contextmanager
    def holding_wakes(self) -> Iterator[None]:
        self._steering.hold_wakes()
        try:
            yield
        finally:
            self.turn_was_finished()

    def keep_aside(self, ids: Collection[str]) -> None:
        """For mail that an earlier launch had set aside."""
        self._steering.inbox.turn_was_interrupted(set(ids))

    def interrupt(self) -> str | None:
        """Returns why not."""
        self._look()
        refusal = self._steering.interrupt(self._now())
        self._look()
        return refusal

    def release_mail(self) -> None:
        self._steering.release_mail()
        self._look()

    def exited(self) -> None:
        self._waker.exited()
        self._look()

    def force(self) -> str | None:
        """Deliver to a pane that is unknown or stuck. Returns why not."""
        self._look()
        refusal = self._steering.force()
        self._look()
        return refusal

    def close(self) -> None:
        self._closed = True
        self._steering.stop(self._now())
        self.pass_on_effects()
        if self._timer:
            self._timer.cancel()

    def shows_dialog(self) -> bool:
        """Reads the screen again first, since a dialog may just have opened."""
        self._look()
        return self.state is PaneState.DIALOG

    def explain(self) -> dict[str, object]:
        self._look()
        seen = self._waker.pane.seen
        terminal = self._pane.terminal
        return {
            "state": self.state.value,
            "rule": "the program has ended"
            if self.state is PaneState.EXITED
            else seen.reading.rule,
            "hold": self.hold,
            "stuck": self.stuck,
            "tools": f"have not arrived. {self._harness.tools_hint}" if self.lacks_tools else None,
            "box": seen.reading.typed,
            "report": (terminal.report or {}).get("state"),
            "title": terminal.title.strip(),
            "foreground": seen.foreground,
            "waiting": len(self._waker.history.waiting),
            "tries": self._waker.history.tries,
            "harness_file": str(self._harness.path),
        }

    def _look_at(self, moment: float) -> None:
        if self._closed or (self._timer and self._timer.when() <= moment):
            return
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_at(moment, self._look)

    def _look(self) -> None:
        if self._closed:
            return
        if self._timer:
            self._timer.cancel()
        self._timer = None
        self._look_is_due = False
        if self.is_catching_up:
            return
        began = self._loop.time()
        seen = self._observe()
        now = self._loop.time()
        reminded = self._waker.history.reminded
        keys = self._steering.step(seen, Moment(now, time.time()))
        if keys:  # The next host would take a notice that it does not know of for a draft.
            self._on_look()
        self._perform(keys)
        self.pass_on_effects()
        if new := self._waker.history.reminded - reminded:
            self._on_reminded(sorted(new))
        pause = _LOOK_EVERY_WHILE_WAKING if self._waker.waking else _LOOK_EVERY
        self._next_look = now + max(pause, min((now - began) / _SHARE_OF_TIME, _LOOK_EVERY))
        if self._steering.deadline is not None:
            self._look_at(self._steering.deadline)
        # A frame's time-out, a change of foreground and the tools' arrival need print nothing.
        if self._harness.wakeable and self.state is not PaneState.EXITED:
            is_loading = seen.awaits_tools and self.state is PaneState.STARTING
            if is_loading and self._waker.active:
                self._look_at(now + _LOOK_AGAIN_IF_MAIL_AWAITS_TOOLS)
            elif is_loading or not seen.current:
                self._look_at(now + _LOOK_AGAIN_IF_BEHIND)
            elif self._waker.active and not seen.foreground:
                self._look_at(now + _LOOK_AGAIN_IF_IN_BACKGROUND)
            elif self.lacks_tools:
                self._look_at(now + _LOOK_AGAIN_FOR_TOOLS)
        if (public := self._public()) != self._published:
            self._published = public
            self._on_change()
        self._on_look()

    def _observe(self) -> Observation:
        harness = self._harness
        terminal = self._pane.terminal
        if self.state is PaneState.EXITED or terminal.synchronized:
            return replace(self._waker.pane.seen, current=False)
        view = view_of(terminal, with_screen=harness.wakeable or bool(harness.rules))
        reading = read_screen(view, harness.box, harness.rules)
        self.awaits_tools = self.awaits_tools and not self._has_tools()
        # Catching up is asked last, as close as can be to the keystroke that depends on it.
        foreground = self._pane.is_foreground()
        current = self._pane.caught_up()
        return Observation(
            reading,
            view.text,
            foreground,
            current,
            has_report=view.report is not None,
            awaits_tools=self.awaits_tools,
            error=reading.error or reported_error(terminal),
            columns=terminal.cols,
        )

    def _now(self) -> Moment:
        if self._late_wall is not None:
            self._late_wall += 1e-4  # A turn's start is also its id.
        return Moment(self._loop.time(), self._late_wall or time.time())

    def pass_on_effects(self) -> None:
        for effect in self._steering.take_effects():
            self._on_effect(effect)

    def _perform(self, actions: list[Keystroke]) -> None:
        for action in actions:
            match action:
                case PasteNotice(text):
                    self._pane.write(encode(Paste(text.encode()), self._pane.terminal))
                case PressEnter():
                    self._pane.write(encode(Key("enter"), self._pane.terminal))
                case PressKey(name) if key := parse_key(name):
                    self._pane.write(encode(key, self._pane.terminal))
                case EraseNotice(length):
                    self._pane.write(encode(Key("backspace"), self._pane.terminal) * length)
                case PassOn(data):
                    self._pane.write(data)

    def _public(self) -> tuple[object, ...]:
        tools = self.awaits_tools, self.lacks_tools
        turns = (
            self.turn,
            self.is_at_work,
            self.is_blocked,
            self.is_wake_due,
            self.at_next_step,
            self.set_aside,
        )
        return self.state, self.hold, self.stuck, self.unanswered, self.woken_for, tools, turns


def view_of(terminal: Terminal, *, with_screen: bool = True) -> ScreenView:
    rows: list[str] = []
    looks: list[str] = []
    for line in range(terminal.top, terminal.top + terminal.rows) if with_screen else ():
        runs = terminal.runs(line)
        row = "".join(run.text for run in runs).replace("\xa0", " ").rstrip(" ")
        rows.append(row)
        looks.append("".join(_look(run.style.flags) * len(run.text) for run in runs)[: len(row)])
    while rows and not rows[-1]:
        del rows[-1], looks[-1]
    cursor = terminal.cursor_state
    return ScreenView(
        text="\n".join(rows),
        looks="\n".join(looks),
        title=terminal.title,
        report=(terminal.report or {}).get("state"),
        cursor_row=cursor.y if cursor.visible else None,
        report_message=_report_message(terminal),
    )


def reported_error(terminal: Terminal) -> str | None:
    """The message of a status report that says that the turn has failed, which may be empty."""
    if (terminal.report or {}).get("state") != "error":
        return None
    return _report_message(terminal)


def _report_message(terminal: Terminal) -> str:
    report = terminal.report or {}
    try:
        return b64decode(report.get("msg", "") + "==").decode(errors="replace")
    except ValueError:
        return ""


def _look(flags: int) -> str:
    return "r" if flags & REVERSE else "d" if flags & DIM else " "
