"""Gives a program an event in the encoding that it asked for."""

import re

from panepal.terminal.input.decoder import PASTE_END, PASTE_START
from panepal.terminal.input.events import UNKNOWN, Focus, InputEvent, Key, Mouse, Paste
from panepal.terminal.input.kitty import encode_kitty
from panepal.terminal.input.legacy import encode_legacy
from panepal.terminal.modes import CELL_HEIGHT, CELL_WIDTH, InputModes, Mode
from panepal.terminal.terminal import Terminal

_ARROWS_A_NOTCH = 3
_NO_BUTTON = 3
_PASTE_MARKER = re.compile(rb"(?:\x1b\[|\xc2\x9b)(?=0*20[01]~)")


def encode(event: InputEvent, terminal: Terminal) -> bytes:
    """Return the bytes for the program, which are none if it did not ask for such events."""
    modes = terminal.modes
    match event:
        case Key():
            return _key(event, modes)
        case Paste(data) if modes.bracketed_paste:
            # Replaced rather than removed: what is left on either side could form a new marker.
            return PASTE_START + _PASTE_MARKER.sub("␛[".encode(), data) + PASTE_END
        case Paste(data):
            return data.replace(b"\r\n", b"\r").replace(b"\n", b"\r")
        case Focus(gained) if modes.focus_events:
            return b"\x1b[I" if gained else b"\x1b[O"
        case Mouse() if modes.wants_mouse:
            x = max(0, min(event.x, terminal.cols - 1))
            y = max(0, min(event.y, terminal.rows - 1))
            return _mouse(event, x, y, modes) if _is_tracked(event, modes) else b""
        case Mouse(action="wheel", button=0 | 1) if modes.wheel_as_arrows:
            return _key(Key("down" if event.button else "up"), modes) * _ARROWS_A_NOTCH
    return b""


def _key(key: Key, modes: InputModes) -> bytes:
    if key.key == UNKNOWN:
        return key.raw
    return (encode_kitty if modes.kitty_flags else encode_legacy)(key, modes).encode()


def _is_tracked(mouse: Mouse, modes: InputModes) -> bool:
    if modes.mouse_tracking is Mode.MOUSE_PRESSES:
        return mouse.action == "press"
    if mouse.action != "move" or modes.wants_motion:
        return True
    return modes.mouse_tracking is Mode.MOUSE_DRAGS and mouse.button != _NO_BUTTON


def _mouse(mouse: Mouse, x: int, y: int, modes: InputModes) -> bytes:
    encoding = modes.mouse_encoding
    released = mouse.action == "release"
    sgr = encoding in (Mode.MOUSE_SGR, Mode.MOUSE_PIXELS)
    code = mouse.button & 3 | (128 if mouse.button & 8 else 0)
    if released and not sgr:
        code = _NO_BUTTON
    code |= {"move": 32, "wheel": 64}.get(mouse.action, 0)
    if modes.mouse_tracking is not Mode.MOUSE_PRESSES:
        code |= 4 * mouse.shift | 8 * mouse.alt | 16 * mouse.ctrl
    if encoding is Mode.MOUSE_PIXELS:
        x = x * CELL_WIDTH + CELL_WIDTH // 2
        y = y * CELL_HEIGHT + CELL_HEIGHT // 2
    if sgr:
        return f"\x1b[<{code};{x + 1};{y + 1}{'m' if released else 'M'}".encode()
    if encoding is Mode.MOUSE_URXVT:
        return f"\x1b[{code + 32};{x + 1};{y + 1}M".encode()
    values = (code + 32, x + 33, y + 33)
    if encoding is Mode.MOUSE_UTF8:
        return b"\x1b[M" + "".join(chr(min(value, 0x7FF)) for value in values).encode()
    return b"\x1b[M" + bytes(min(value, 0xFF) for value in values)
