"""Encodes a key in the kitty keyboard protocol."""

from panepal.terminal.input import keys
from panepal.terminal.input.events import LOCKS, SHIFT, Key
from panepal.terminal.input.legacy import LETTERS, TILDES, encode_legacy
from panepal.terminal.modes import InputModes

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

    number, final = _code(key)
    if flags & ALTERNATE_KEYS and len(key.key) == 1:
        shifted = key.shifted if key.modifiers & SHIFT else None
        alternates = ":".join(str(ord(char)) if char else "" for char in (shifted, key.base))
        number = f"{number}:{alternates}".rstrip(":")
    event = ":3" if key.released else ":2" if key.repeated and flags & EVENT_TYPES else ""
    state = f"{key.modifiers + 1}{event}" if key.modifiers or event else ""
    with_text = flags & ALL_KEYS and flags & TEXT
    text = ":".join(str(ord(char)) for char in key.text) if key.text and with_text else ""
    parameters = f"{number};{state};{text}".rstrip(";")
    return f"\x1b[{'' if parameters == '1' else parameters}{final}"


def _code(key: Key) -> tuple[str, str]:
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
