"""
Cuts a program's output into text and sequences, and runs them on the screen.

It replaces pyte's stream, which steps through a generator for each character and knows neither
private prefixes nor strings. Here one regular expression cuts up a whole read, and what a sequence
means is worked out once.
"""

import codecs
import re

from panepal.terminal.osc import run_osc
from panepal.terminal.queries import device_control
from panepal.terminal.screen import Screen
from panepal.terminal.sequences import Action, action_for

LONGEST_SEQUENCE = 256
LONGEST_STRING = 4 << 20
_MOST_ACTIONS = 16_384

# A control character inside a sequence acts without ending it, but for ESC, CAN and SUB.
_INNER = r"\x00-\x17\x19\x1c-\x1f\x7f"
_split = re.compile(
    rf"""( [\x00-\x1f\x7f-\x9f] (?:
        (?<=\x1b) \[ [ -?]*+ [@-~]  # The next choice covers this one, but more slowly.
      | (?<=\x1b) [{_INNER}]* (?:
            \[ [ -?{_INNER}]* [^\x1b]?
          | \] [^\a\x18\x1a\x1b]* [^\x1b]?
          | [PX^_] [^\x18\x1a\x1b]* [^\x1b]?
          | [ -/{_INNER}]* [^\x1b]? )
      | (?<=\r) \n (?: [ -~]*+ \r\n )*
      | ) )""",
    re.VERBOSE,
).split
_is_unfinished = re.compile(
    rf"\x1b[{_INNER}]*+(?:\[[ -?{_INNER}]*+|\][^\a\x18\x1a]*+|[PX^_][^\x18\x1a]*+|[ -/{_INNER}]*+)"
).fullmatch
_match_string = re.compile(rf"\x1b([{_INNER}]*)([]PX^_])").match
_inner_controls = re.compile(f"[{_INNER}]")
_find_osc_end = re.compile(r"[\a\x18\x1a\x1b]").search
_find_string_end = re.compile(r"[\x18\x1a\x1b]").search

# Shared by all terminals: what a sequence means does not depend on the screen.
learned: dict[str, Action] = {}


class Parser:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._unfinished = ""
        # An open string is collected in parts, so that each read of it is scanned only once.
        self._string: list[str] = []
        self._string_length = 0

    def feed(self, data: bytes) -> None:
        text = self._decode(data)
        if self._string:
            text = self._continue_string(text)
        parts = _split(self._unfinished + text)
        self._unfinished = ""
        unfinished = ""
        if len(parts) > 1 and not parts[-1] and _is_unfinished(parts[-2]):
            unfinished = parts[-2]
            del parts[-2:]

        screen = self._screen
        known = learned.get
        draw = screen.draw
        last_text = parts.pop()
        pairs = iter(parts)
        for text, sequence in zip(pairs, pairs, strict=True):
            if text:
                draw(text)
            action = known(sequence) or self._learn(sequence)
            if action:
                function, arguments = action
                if function is None:
                    screen.pen = screen.pen & arguments[0] | arguments[1]
                elif not arguments:  # A call with `*` is slower.
                    function(screen)
                elif len(arguments) == 1:
                    function(screen, arguments[0])
                else:
                    function(screen, *arguments)
        if last_text:
            draw(last_text)
        if unfinished:
            self._hold(unfinished)

    def _learn(self, sequence: str) -> Action | None:
        """Return the action of a new sequence, or run it here if it is not worth remembering."""
        if sequence[0] != "\x1b":
            if len(sequence) > 2:
                self._screen.next_line()
                self._screen.draw_lines(sequence[2:-2].split("\r\n"))
                return None
        elif sequence[1:2] != "[" and (string := _match_string(sequence)):
            self._run_inner_controls(string[1])
            self._run_string(string[2], sequence[string.end() :])
            return None
        elif not sequence[1:].isprintable():
            sequence = self._run_inner_controls(sequence)
        if len(sequence) > LONGEST_SEQUENCE:
            return None
        if len(learned) >= _MOST_ACTIONS:
            learned.clear()
        learned[sequence] = action_for(sequence)
        return learned[sequence]

    def _run_inner_controls(self, sequence: str) -> str:
        for control in _inner_controls.findall(sequence):
            function, arguments = action_for(control)
            assert function
            function(self._screen, *arguments)
        return _inner_controls.sub("", sequence)

    def _hold(self, unfinished: str) -> None:
        if string := _match_string(unfinished):
            self._run_inner_controls(string[1])
            self._string = [string[2]]
            self._string_length = 0
            self._collect(unfinished[string.end() :])
        else:
            self._unfinished = self._run_inner_controls(unfinished)[: LONGEST_SEQUENCE + 1]

    def _collect(self, part: str) -> None:
        self._string_length += len(part)
        if self._string_length > LONGEST_STRING:
            del self._string[1:]
        elif len(self._string) > 1 and len(self._string[-1]) < 1024:
            self._string[-1] += part
        else:
            self._string.append(part)

    def _continue_string(self, text: str) -> str:
        """Take the part of `text` that belongs to the open string, and return the rest."""
        end = (_find_osc_end if self._string[0] == "]" else _find_string_end)(text)
        if not end:
            self._collect(text)
            return ""
        cut = end.start() if end[0] == "\x1b" else end.end()
        self._collect(text[:cut])
        kind, *parts = self._string
        self._string = []
        self._run_string(kind, "".join(parts))
        return text[cut:]

    def _run_string(self, kind: str, body: str) -> None:
        if len(body) > LONGEST_STRING or body.endswith(("\x18", "\x1a")):
            return
        if kind == "P":
            device_control(self._screen, body)
        elif kind == "]":
            terminator = "\a" if body.endswith("\a") else "\x1b\\"
            run_osc(self._screen, body.removesuffix("\a"), terminator)
