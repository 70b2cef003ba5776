"""Reads the names that people give keys: tmux's (`C-b`) and the usual ones (`Ctrl+B`)."""

import re

from panepal.terminal.input import keys
from panepal.terminal.input.events import ALT, CTRL, MODIFIER_NAMES, SHIFT, SUPER, Key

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
    **{name: name for name in (*keys.TILDE_KEYS.values(), *keys.LETTER_KEYS.values())},
    **{name: name for name in keys.KITTY_KEYS.values()},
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
    if word.startswith("kp") and (key := word[2:]) in keys.KEYPAD_LETTERS.values():
        return Key(key, modifiers, keys.typed_text(key, key, modifiers), keypad=True)
    name = _WORDS.get(word, name)
    if len(name) != 1:
        return Key(name, modifiers) if word in _WORDS else None
    if not name.isprintable():
        return None
    if modifiers & SHIFT:
        name = keys.shifted_of(name) or name
    elif (modifiers & CTRL or usual_spelling) and len(word) == 1:
        name = word  # `Ctrl+B` and `C-B` mean the key with B on it; tmux's `M-B` means a capital.
    return keys.key_for_character(name, modifiers)


def key_name(text: str) -> str | None:
    """The `Key.name` of the key that `text` spells, or None if it spells none."""
    key = parse_key(text.strip() or text)
    return key.name if key else None
