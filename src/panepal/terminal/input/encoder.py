"""Encodes an event as a program has asked: as xterm does, or in the kitty protocol."""

import re

from panepal.terminal.input import keys
from panepal.terminal.input.decoder import PASTE_END, PASTE_START
from panepal.terminal.input.events import (
    ALT,
    CTRL,
    LOCKS,
    META,
    NUM_LOCK,
    SHIFT,
    UNKNOWN,
    Focus,
    InputEvent,
    Key,
    Mouse,
    Paste,
)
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
        code |= mouse.modifier_bits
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


LETTERS = {key: letter for letter, key in keys.LETTER_KEYS.items()}
TILDES = {key: number for number, key in keys.TILDE_KEYS.items()}
_KEYPAD = {key: letter for letter, key in keys.KEYPAD_LETTERS.items()}
_CONTROLS = {key: chr(code) for code, key in keys.CONTROL_KEYS.items()}
# xterm's terminfo entry spells F13 as Shift+F1, and F25 as Ctrl+F1.
_HIGH_FUNCTION_KEYS = {
    f"f{n + 1}": (f"f{n % 12 + 1}", SHIFT if n < 24 else CTRL) for n in range(12, 35)
}
_WITH_CTRL = {
    **{chr(code): chr(code & 0x1F) for code in range(0x40, 0x7F)},
    **dict(zip(" 2345678/?-", "\0\0\x1b\x1c\x1d\x1e\x1f\x7f\x1f\x7f\x1f", strict=True)),
}


def encode_legacy(key: Key, modes: InputModes) -> str:
    if key.released:
        return ""
    held = key.modifiers & ~LOCKS
    if held & META:
        held = held & ~META | ALT
    name = key.shortcut_key
    if name in _HIGH_FUNCTION_KEYS:
        name, modifier = _HIGH_FUNCTION_KEYS[name]
        held |= modifier
    application_keypad = modes.application_keypad and not key.modifiers & NUM_LOCK
    if key.keypad and application_keypad and name in _KEYPAD and not held:
        return f"\x1bO{_KEYPAD[name]}"
    if name in LETTERS:
        if held:
            return f"\x1b[1;{held + 1}{LETTERS[name]}"
        ss3 = modes.application_cursor or LETTERS[name] >= "P"
        return f"\x1b{'O' if ss3 else '['}{LETTERS[name]}"
    if number := TILDES.get("f16" if name == "menu" else name):
        return f"\x1b[{number};{held + 1}~" if held else f"\x1b[{number}~"
    if key.text:
        spelled_out = modes.modify_other_keys == 2 and key.text == " " and held
        if not spelled_out:
            return key.text
    char = _CONTROLS.get(name, name)
    if len(char) != 1:
        return ""
    if held & SHIFT and name == key.key:
        char = key.shifted or char
    if _needs_modify_other_keys(name, char, held, modes.modify_other_keys):
        return f"\x1b[27;{held + 1};{ord(char)}~"
    if held & ~(SHIFT | ALT | CTRL):
        return ""  # Without its Super or Hyper, a shortcut would type a letter.
    plain = _without_alt(name, char, held, modes)
    return f"\x1b{plain}" if held & ALT else plain


def _needs_modify_other_keys(name: str, char: str, held: int, level: int) -> bool:
    if not level or not held or (name, held) == ("tab", SHIFT):
        return False
    if level == 2:
        return True
    # Level 1 leaves alone the keys that have an encoding of their own.
    if name in ("enter", "tab"):
        return bool(held & ~ALT)
    return bool(held & CTRL) and name not in _CONTROLS and char not in _WITH_CTRL


def _without_alt(name: str, char: str, held: int, modes: InputModes) -> str:
    if name == "tab" and held & SHIFT:
        return "\x1b[Z"
    if name == "enter" and modes.newline:
        return "\r\n"
    if held & CTRL:
        return "\b" if name == "backspace" else _WITH_CTRL.get(char, char)
    return char


DISAMBIGUATE = 1
EVENT_TYPES = 2
ALTERNATE_KEYS = 4
ALL_KEYS = 8
TEXT = 16

_CODES = {key: code for code, key in keys.KITTY_KEYS.items()}
_KEYPAD_CODES = {key: code for code, key in keys.KITTY_KEYPAD.items()}


def encode_kitty(key: Key, modes: InputModes) -> str:
    flags = modes.kitty_flags
    if key.released and not flags & EVENT_TYPES:
        return ""
    if not flags & ALL_KEYS:
        if key.is_modifier:
            return ""
        if key.text:
            return key.text
        # These keep their old bytes, so that `reset` can be typed after a program has crashed.
        plain = not key.modifiers & ~LOCKS and not key.keypad
        if plain and key.key in ("enter", "tab", "backspace"):
            return encode_legacy(key, modes)
        if not flags & DISAMBIGUATE and not (
            flags & EVENT_TYPES and (key.repeated or key.released)
        ):
            return encode_legacy(key, modes)

    number, final = _kitty_code(key)
    if flags & ALTERNATE_KEYS and len(key.key) == 1:
        shifted = key.shifted if key.modifiers & SHIFT else None
        alternates = ":".join(str(ord(char)) if char else "" for char in (shifted, key.base))
        number = f"{number}:{alternates}".rstrip(":")
    event = ""
    if key.released:
        event = ":3"
    elif key.repeated and flags & EVENT_TYPES:
        event = ":2"
    state = f"{key.modifiers + 1}{event}" if key.modifiers or event else ""
    with_text = flags & ALL_KEYS and flags & TEXT
    text = ":".join(str(ord(char)) for char in key.text) if key.text and with_text else ""
    parameters = f"{number};{state};{text}".rstrip(";")
    return f"\x1b[{'' if parameters == '1' else parameters}{final}"


def _kitty_code(key: Key) -> tuple[str, str]:
    name = key.key
    if key.keypad and name != "begin":
        return str(_KEYPAD_CODES[name]), "u"
    if name in _CODES:
        return str(_CODES[name]), "u"
    if name in LETTERS and name != "f3":  # `CSI R` would read as a cursor position.
        return "1", LETTERS[name]
    if name in TILDES:
        return str(TILDES[name]), "~"
    return str(ord(name)), "u"
