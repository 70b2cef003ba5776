"""A pretend harness, person and store around the real waker, on a pretend clock.

The world knows the truth about the harness, and checks each of the waker's keystrokes against it.
"""

import math
import re
from pathlib import Path
from typing import NamedTuple

from panepal.harness import Harness, PaneState, Reading
from panepal.harness.screen import InputBox
from panepal.wake import Observation, PassOn, PasteNotice, Waker

READINGS = {
    "starting": (PaneState.STARTING, True),
    "idle": (PaneState.READY, True),
    "busy": (PaneState.BUSY, True),
    "dialog": (PaneState.DIALOG, False),
    "shell mode": (PaneState.BUSY, False),
    "redesigned": (PaneState.UNKNOWN, False),
    # The program has ended, and its last screen still shows above a shell.
    "left a shell": (PaneState.READY, True),
}


class Mail(NamedTuple):
    id: str
    sender: str = "bob"
    reminded: bool = False
    urgent: bool = False
    first_line: str | None = None


class Harm(AssertionError):
    pass


class World:
    def __init__(self, *, waker=Waker, **box):
        harness = Harness("ada", "Ada", ("ada",), Path(), box=InputBox(re.compile(""), **box))
        self.now = 0.0
        self.waker = waker("ada", "work", harness, self.now)
        self.mode, self.box, self.transcript = "idle", "", []
        self.unread, self.owed, self.paused = [], [], False
        self.lag = 0.01
        self.turn_length = 1.0
        self.swallows_enters = self.drops_pastes = self.ignores_notices = 0
        self.forced = self.has_report = False
        self.awaits_tools = harness.box.expects_tools
        self.pastes, self.enters, self.typed, self.passed = [], 0, b"", b""
        self.longest_kept = 0.0
        self._kept_since = None
        self._input, self._sent = [], 0
        self._reads_at = self._turn_ends_at = self._parsed_at = math.inf
        self._shown = self._truth()
        self.step()

    def send(self, count=1):
        self.unread += [Mail(f"m{self._sent + n}") for n in range(count)]
        self._sent += count
        self.tell()

    def tell(self):
        self.waker.set_mail(self.unread, self.owed, self.paused)
        self.step()

    def type(self, keys):
        self.typed += keys
        self._kept_since = self.now if self._kept_since is None else self._kept_since
        self._perform(self.waker.person_typed(keys, self.now))
        self.step()

    def become(self, mode, *, for_seconds=math.inf, parsed_after=0.0):
        self.mode, self._turn_ends_at = mode, self.now + for_seconds
        self._print(parsed_after)

    def exit(self):
        self.mode, self._turn_ends_at = "exited", math.inf
        self.waker.exited()
        self.step()

    def force(self):
        self.step()
        refusal = self.waker.force()
        self.forced |= refusal is None
        self.step()
        return refusal

    def run(self, seconds):
        """Nothing but the waker's own deadline or a change in the world makes it step."""
        end = self.now + seconds
        for _ in range(2000):
            deadline = math.inf if self.waker.deadline is None else self.waker.deadline
            due = min(deadline, self._reads_at, self._turn_ends_at, self._parsed_at)
            if due > end:
                self.now = end
                return
            self.now = max(self.now, due)
            if due == self._reads_at:
                self._read_input()
            elif due == self._turn_ends_at:
                self.become("idle")
            elif due == self._parsed_at:
                self._parsed_at = math.inf
                self._print()
            else:
                self.step()
        raise AssertionError("The waker spins")

    def step(self):
        mode, box, screen = self._shown
        state, has_box = READINGS.get(mode, (PaneState.UNKNOWN, False))
        reading = Reading(state, mode, " ".join(box.split()) if has_box else None)
        current = self._parsed_at == math.inf
        seen = Observation(
            reading,
            screen,
            self.mode != "left a shell",
            current,
            self.has_report,
            self.awaits_tools,
        )
        self._perform(self.waker.step(seen, self.now))

    def _truth(self):
        return self.mode, self.box, f"{len(self.transcript)} {self.mode}\n> {self.box}"

    def _print(self, parsed_after=0.0):
        if parsed_after or self._parsed_at != math.inf:
            self._parsed_at = min(
                self._parsed_at, self.now + parsed_after if parsed_after else math.inf
            )
        else:
            self._shown = self._truth()
        self.step()

    def _perform(self, actions):
        for action in actions:
            if isinstance(action, PassOn):
                self.passed += action.data
                self.longest_kept = max(self.longest_kept, self.now - self._kept_since)
                self._kept_since = None if self.passed == self.typed else self._kept_since
                self._input += [("key", chr(byte)) for byte in action.data]
            elif isinstance(action, PasteNotice):
                self._check("a notice", "")
                self.pastes.append(action.text)
                self._input.append(("paste", action.text))
            else:
                self._check("Enter", self.pastes[-1])
                self.enters += 1
                self._input.append(("enter", "\r"))
            self._reads_at = min(self._reads_at, self.now + self.lag)

    def _check(self, what, box_must_be):
        if self.mode != "idle" and not (self.forced and self.mode == "redesigned"):
            raise Harm(f"{what} was typed while the harness was {self.mode}")
        # What the box will hold once the harness has read what is on its way.
        box = self.box
        for kind, text in self._input:
            box = "" if text == "\x15" or (kind, text) == ("key", "\r") else box + text.strip("\r")
        if box.strip() != box_must_be:
            raise Harm(f"{what} was typed into a box that holds {box!r}")
        if self.paused and what != "Enter":
            raise Harm("a notice was typed while the talk was paused")

    def _read_input(self):
        pending, self._input, self._reads_at = self._input, [], math.inf
        for kind, text in pending:
            if self.mode in ("exited", "left a shell", "dialog"):
                continue
            if kind == "paste" and self.drops_pastes:
                self.drops_pastes -= 1
            elif kind == "enter" and self.swallows_enters:
                self.swallows_enters -= 1
                self.box += "\n"
            elif text == "\r":
                self._submit()
            else:
                self.box = "" if text == "\x15" else self.box + text
        self._print()

    def _submit(self):
        prompt, self.box = self.box.strip(), ""
        if not prompt:
            return
        self.transcript.append(prompt)
        if self.mode != "redesigned":
            self.mode, self._turn_ends_at = "busy", self.now + self.turn_length
        if "check_messages" in prompt and self.ignores_notices:
            self.ignores_notices -= 1
        elif "check_messages" in prompt:
            self.unread = []
            self.waker.set_mail(self.unread, self.owed, self.paused)
