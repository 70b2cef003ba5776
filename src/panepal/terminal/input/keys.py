"""The codes of keys in each protocol, and their names: tmux's (`C-b`) and `Ctrl+B`."""

import re

from panepal.terminal.input.events import (
    ALT,
    CAPS_LOCK,
    CTRL,
    LOCK_KEYS,
    LOCKS,
    MODIFIER_KEYS,
    MODIFIER_NAMES,
    SHIFT,
    SUPER,
    Key,
)

# Sent as CSI or SS3 and this letter.
LETTER_KEYS = {
    "A": "up",
    "B": "down",
    "C": "right",
    "D": "left",
    "E": "begin",
    "F": "end",
    "H": "home",
    "P": "f1",
    "Q": "f2",
    "R": "f3",
    "S": "f4",
}
# Sent as CSI, this number and a tilde.
TILDE_KEYS = {
    1: "home",
    2: "insert",
    3: "delete",
    4: "end",
    5: "pageup",
    6: "pagedown",
    7: "home",
    8: "end",
    57427: "begin",
    **{
        number: f"f{n}"
        for n, number in enumerate(
            (11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24, 25, 26, 28, 29, 31, 32, 33, 34), 1
        )
    },
}
CONTROL_KEYS = {9: "tab", 13: "enter", 27: "escape", 127: "backspace"}
# Sent as SS3 and this letter in application keypad mode.
KEYPAD_LETTERS = {"M": "enter", **dict(zip("Xjklmnopqrstuvwxy", "=*+,-./0123456789", strict=True))}

_MEDIA = "play pause play_pause reverse stop fast_forward rewind track_next track_previous record"
KITTY_KEYS = {
    **CONTROL_KEYS,
    **dict(enumerate((*LOCK_KEYS, "print_screen", "pause", "menu"), 57358)),
    **{57363 + n: f"f{n}" for n in range(13, 36)},
    **dict(enumerate((f"media_{name}" for name in _MEDIA.split()), 57428)),
    **dict(enumerate(("lower_volume", "raise_volume", "mute_volume", *MODIFIER_KEYS), 57438)),
}
KITTY_KEYPAD = dict(
    enumerate(
        (
            *"0123456789./*-+",
            *("enter", "=", ",", "left", "right", "up", "down", "pageup", "pagedown"),
            *("home", "end", "insert", "delete", "begin"),
        ),
        57399,
    )
)

# Older protocols send only the shifted character. A US layout is the best guess at its key.
_US_SHIFTED = dict(zip("`1234567890-=[]\\;',./", '~!@#$%^&*()_+{}|:"<>?', strict=True))
_US_UNSHIFTED = {shifted: plain for plain, shifted in _US_SHIFTED.items()}
_MODIFIERS = {
    **MODIFIER_NAMES,
    "c": CTRL,
    "control": CTRL,
    "m": ALT,
    "option": ALT,
    "meta": ALT,
    "s": SHIFT,
    "cmd": SUPER,
    "command": SUPER,
}
_match_modifier = re.compile(rf"({'|'.join(_MODIFIERS)})[-+](?=.)", re.IGNORECASE | re.ASCII).match
_WORDS = {
    **{name: name for name in (*TILDE_KEYS.values(), *LETTER_KEYS.values())},
    **{name: name for name in KITTY_KEYS.values()},
    "space": " ",
    "bspace": "backspace",
    "esc": "escape",
    "return": "enter",
    "ic": "insert",
    "ins": "insert",
    "dc": "delete",
    "del": "delete",
    **dict.fromkeys(("ppage", "pgup", "page_up"), "pageup"),
    **dict.fromkeys(("npage", "pgdn", "page_down"), "pagedown"),
}


def shifted_of(char: str) -> str | None:
    upper = char.upper()
    return upper if upper != char and len(upper) == 1 else _US_SHIFTED.get(char)


def typed_text(key: str, shifted: str | None, modifiers: int) -> str | None:
    if len(key) != 1 or modifiers & ~(SHIFT | LOCKS):
        return None
    capitals = bool(modifiers & CAPS_LOCK) and key.isalpha()
    if bool(modifiers & SHIFT) != capitals:
        return shifted or shifted_of(key) or key
    return key


def key_for_character(char: str, modifiers: int = 0, raw: bytes = b"") -> Key:
    """The key press that gives `char`, which may be a capital or a control character."""
    code = ord(char)
    if code in CONTROL_KEYS:
        return Key(CONTROL_KEYS[code], modifiers, raw=raw)
    if code < 0x20:
        char = chr(code + 0x40).lower() if code else " "
        modifiers |= CTRL
    key = _US_UNSHIFTED.get(char) or char.lower()
    if key == char or shifted_of(key) != char:
        return Key(char, modifiers, typed_text(char, char, modifiers), raw=raw)
    modifiers |= SHIFT
    return Key(key, modifiers, typed_text(key, char, modifiers), char, raw=raw)


def parse_key(name: str) -> Key | None:
    modifiers = 0
    if len(name) == 2 and name[0] == "^":
        name = name[1]
        modifiers = CTRL
    usual_spelling = False
    while match := _match_modifier(name):
        modifiers |= _MODIFIERS[match[1].lower()]
        usual_spelling = len(match[1]) > 1
        name = name[match.end() :]
    word = name.lower()
    if word == "btab":
        return Key("tab", modifiers | SHIFT)
    if word.startswith("kp") and (key := word[2:]) in KEYPAD_LETTERS.values():
        return Key(key, modifiers, typed_text(key, key, modifiers), keypad=True)
    name = _WORDS.get(word, name)
    if len(name) != 1:
        return Key(name, modifiers) if word in _WORDS else None
    if not name.isprintable():
        return None
    if modifiers & SHIFT:
        name = shifted_of(name) or name
    elif (modifiers & CTRL or usual_spelling) and len(word) == 1:
        name = word  # `Ctrl+B` and `C-B` mean the key with B on it; tmux's `M-B` means a capital.
    return key_for_character(name, modifiers)


def key_name(text: str) -> str | None:
    """The `Key.name` of the key that `text` spells, or None if it spells none."""
    key = parse_key(text.strip() or text)
    return key.name if key else None
