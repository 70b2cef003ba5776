"""What each control character and escape sequence does. Whatever is not here does nothing."""

import re
from collections.abc import Callable
from typing import Any

from panepal.terminal import queries
from panepal.terminal.modes import Mode
from panepal.terminal.screen import Screen
from panepal.terminal.style import read_sgr

# A function to call with the screen and some arguments. For SGR, the commonest sequence by far,
# it is None and the arguments are the two masks of `read_sgr`.
Action = tuple[Callable[..., None] | None, tuple[Any, ...]]

_LARGEST_NUMBER = 65_535
_match_move = re.compile(r"\x1b\[(?:([0-9]{1,4});)?([0-9]{1,4})([A-H])").fullmatch
_CSI = re.compile(r"\x1b\[([<=>?]?)([0-9;:]*)([ -/]*[@-~])")


def _ignore(screen: Screen) -> None:
    pass


NOTHING: Action = (_ignore, ())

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
