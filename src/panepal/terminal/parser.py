"""
Splits a program's output into text and sequences, and runs them on the screen.

It replaces pyte's stream, which steps through a generator for each character and knows neither
private prefixes nor strings. Here one regular expression cuts up a whole read, and what a sequence
means is worked out once.
"""

import codecs
import re
from collections.abc import Callable
from typing import Any

from panepal.terminal import queries
from panepal.terminal.modes import Mode
from panepal.terminal.queries import device_control, run_osc
from panepal.terminal.screen import Screen
from panepal.terminal.style import read_sgr

# A function to call with the screen and some arguments. For SGR, the commonest sequence by far,
# it is None and the arguments are the two masks of `read_sgr`.
Action = tuple[Callable[..., None] | None, tuple[Any, ...]]

_LARGEST_NUMBER = 65_535
_match_move = re.compile(r"\x1b\[(?:([0-9]{1,4});)?([0-9]{1,4})([A-H])").fullmatch
_CSI = re.compile(r"\x1b\[([<=>?]?)([0-9;:]*)([ -/]*[@-~])")
_FIXED: dict[str, Action] = {
    "\a": (Screen.bell, ()),
    "\b": (Screen.backspace, ()),
    "\t": (Screen.tab, ()),
    **dict.fromkeys("\n\v\f", (Screen.linefeed, ())),
    "\r": (Screen.carriage_return, ()),
    "\r\n": (Screen.next_line, ()),
    "\x0e": (Screen.shift_out, ()),
    "\x0f": (Screen.shift_in, ()),
    "\x1b7": (Screen.save_cursor, ()),
    "\x1b8": (Screen.restore_cursor, ()),
    "\x1b=": (Screen.switch_private_modes, (True, 66)),
    "\x1b>": (Screen.switch_private_modes, (False, 66)),
    "\x1bD": (Screen.index, ()),
    "\x1bE": (Screen.next_line, ()),
    "\x1bH": (Screen.set_tab_stop, ()),
    "\x1bM": (Screen.reverse_index, ()),
    "\x1bZ": (queries.primary_attributes, ()),
    "\x1bc": (Screen.reset, ()),
    "\x1b#8": (Screen.alignment_display, ()),
    "\x1b[>4n": (Screen.set_modify_keys, ()),
    "\x1b[>4;?m": (queries.modify_keys, (4,)),  # Not xterm's spelling, but programs send it.
    # These come with every frame, and need nothing done but the switch.
    **{
        f"\x1b[?{mode >> 5}{final}": (Screen.switch, (int(mode), final == "h"))
        for mode in (Mode.CURSOR_VISIBLE, Mode.SYNCHRONIZED)
        for final in "hl"
    },
}
# Each function, with the most parameters that it takes.
_CSI_FUNCTIONS: dict[str, tuple[Callable[..., None], int]] = {
    "@": (Screen.insert_characters, 1),
    "A": (Screen.cursor_up, 1),
    "B": (Screen.cursor_down, 1),
    "C": (Screen.cursor_forward, 1),
    "D": (Screen.cursor_back, 1),
    "E": (Screen.cursor_down1, 1),
    "F": (Screen.cursor_up1, 1),
    "G": (Screen.cursor_to_column, 1),
    "H": (Screen.cursor_position, 2),
    "I": (Screen.tab, 1),
    "J": (Screen.erase_in_display, 1),
    "?J": (Screen.erase_in_display, 1),
    "K": (Screen.erase_in_line, 1),
    "?K": (Screen.erase_in_line, 1),
    "L": (Screen.insert_lines, 1),
    "M": (Screen.delete_lines, 1),
    "P": (Screen.delete_characters, 1),
    "S": (Screen.scroll_up, 1),
    "T": (Screen.scroll_down, 1),
    "X": (Screen.erase_characters, 1),
    "Z": (Screen.back_tab, 1),
    "`": (Screen.cursor_to_column, 1),
    "a": (Screen.cursor_forward, 1),
    "b": (Screen.repeat, 1),
    "c": (queries.primary_attributes, 1),
    ">c": (queries.secondary_attributes, 1),
    "=c": (queries.tertiary_attributes, 0),
    "d": (Screen.cursor_to_line, 1),
    "e": (Screen.cursor_down, 1),
    "f": (Screen.cursor_position, 2),
    "g": (Screen.clear_tab_stop, 1),
    ">m": (Screen.set_modify_keys, 2),
    "?m": (queries.modify_keys, 1),
    "n": (queries.status, 1),
    "?n": (queries.private_status, 1),
    "!p": (Screen.soft_reset, 0),
    "$p": (queries.ansi_mode, 1),
    "?$p": (queries.private_mode, 1),
    " q": (Screen.set_cursor_shape, 1),
    ">q": (queries.version, 0),
    "r": (Screen.set_margins, 2),
    "s": (Screen.save_cursor, 0),
    "t": (queries.window, 2),
    "u": (Screen.restore_cursor, 0),
    "<u": (Screen.pop_kitty_flags, 1),
    "=u": (Screen.set_kitty_flags, 2),
    ">u": (Screen.push_kitty_flags, 1),
    "?u": (queries.kitty_flags, 0),
}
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


def _ignore(screen: Screen) -> None:
    pass


NOTHING: Action = (_ignore, ())


def action_for(sequence: str) -> Action:
    if sequence in _FIXED:
        return _FIXED[sequence]
    if len(sequence) == 3 and sequence[1] in "()":
        return Screen.define_charset, (sequence[2], sequence[1])
    # Full-screen programs use thousands of different moves, so these are learned a quicker way.
    if move := _match_move(sequence):
        line, number, final = move.groups()
        if not line or final == "H":
            arguments = (int(line), int(number)) if line else (int(number),)
            return _CSI_FUNCTIONS[final][0], arguments
    csi = _CSI.fullmatch(sequence)
    if not csi:
        return NOTHING
    prefix, parameters, final = csi.groups()
    name = prefix + final
    if name == "m":
        return None, read_sgr(parameters)
    if ":" in parameters:
        return NOTHING
    fields = parameters.split(";") if parameters else ()
    numbers = [min(int(field or 0), _LARGEST_NUMBER) for field in fields]
    if name in _CSI_FUNCTIONS:
        function, most = _CSI_FUNCTIONS[name]
        return function, tuple(numbers[:most])
    if name in ("h", "l", "?h", "?l"):
        switch = Screen.switch_private_modes if prefix else Screen.switch_ansi_modes
        return switch, (final == "h", *numbers)
    return NOTHING


class Parser:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._decode = self._decoder.decode
        self._unfinished = ""
        # An open string is collected in parts, so that each read of it is scanned only once.
        self._string: list[str] = []
        self._string_length = 0

    def save(self) -> tuple[Any, ...]:
        """The part of a character or a sequence that is waiting for its rest."""
        return self._decoder.getstate(), self._unfinished, self._string, self._string_length

    def restore(self, saved: tuple[Any, ...]) -> None:
        self._decoder.setstate(saved[0])
        self._unfinished, self._string, self._string_length = saved[1:]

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
