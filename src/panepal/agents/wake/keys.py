"""What the person's keys do, in the legacy, the kitty or the modifyOtherKeys encoding."""

import re

_ENTER = re.compile(rb"(?:(?<!\x1b)\r|\x1b\[13(?:;1)?u)\Z")
_CTRL_C_OR_U = re.compile(rb"(?:[\x03\x15]|\x1b\[(?:99|117);5u|\x1b\[27;5;(?:99|117)~)\Z")
_CTRL_C = re.compile(rb"\x03|\x1b\[99;5u|\x1b\[27;5;99~")
_ESC = re.compile(rb"\x1b|\x1b\[27(?:;1)?u")
_ESC_BACKSPACE_OR_MOUSE = re.compile(rb"\x1b|\x7f+|\x1b\[1?27u|(?:\x1b\[<[\d;]+[Mm])+")


def ends_in_enter(data: bytes) -> bool:
    return _ENTER.search(data[-16:]) is not None


def empties_box(data: bytes) -> bool:
    return ends_in_enter(data) or _CTRL_C_OR_U.search(data[-16:]) is not None


def is_escape(data: bytes) -> bool:
    return _ESC.fullmatch(data) is not None


def may_interrupt(data: bytes) -> bool:
    return is_escape(data) or _CTRL_C.fullmatch(data) is not None


def types_nothing(data: bytes) -> bool:
    return _ESC_BACKSPACE_OR_MOUSE.fullmatch(data) is not None
