"""Encodes a key as xterm does, with or without modifyOtherKeys."""

from panepal.terminal.input import keys
from panepal.terminal.input.events import ALT, CTRL, LOCKS, META, NUM_LOCK, SHIFT, Key
from panepal.terminal.modes import InputModes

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
    return "\x1b" * bool(held & ALT) + _without_alt(name, char, held, modes)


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
