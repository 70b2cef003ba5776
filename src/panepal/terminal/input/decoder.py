"""Decodes the outer terminal's bytes into events, wherever the reads happen to end."""

import re
from dataclasses import replace

from panepal.terminal.input import keys
from panepal.terminal.input.events import (
    ALT,
    CTRL,
    SHIFT,
    UNKNOWN,
    Focus,
    InputEvent,
    Key,
    Mouse,
    Paste,
    Reply,
)
from panepal.terminal.input.keys import key_for_character

PASTE_START = b"\x1b[200~"
PASTE_END = b"\x1b[201~"
_ESC = 0x1B

# The start of a reply is told from Alt with `]`, `P` or `_` by what follows it.
_STRING = rb"(?:\][0-9]|P[0-9>!]|_G)[^\a\x1b\r\x03]*+"
_CHARACTER = rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
_HALF_CHARACTER = rb"[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2}"

_match_unfinished = re.compile(
    rb"""\x1b? (?: %b )
       | \x1b \x1b? (?: \[M.{0,2} | \[\[ | \[[0-?]{0,256}[ -/]? | O[0-9;]{0,8} )
       | \x1b (?: []P_] | %b\x1b? )"""
    % (_HALF_CHARACTER, _STRING),
    re.DOTALL | re.VERBOSE,
).fullmatch
_match_sequence = re.compile(
    rb"""\x1b(?:
        (?P<x10> \[M... )
      | (?P<csi> \[\[[A-E] | \[<[-0-9;]{5,20}[Mm] | \[[0-?]{0,256}[ -/]?[@-~] | \[[0-9]{1,2}\$ )
      | (?P<ss3> O[0-9;]{0,8}[A-Za-z] )
      | (?P<string> %b(?:\a|\x1b\\) )
      | (?P<alt> \x1b(?:\[[A-DFH]|\[[0-9]{1,2}~|O[A-DFHP-S]) )
    )"""
    % _STRING,
    re.DOTALL | re.VERBOSE,
).match
_match_character = re.compile(_CHARACTER).match
_SGR_MOUSE = re.compile(r"<([0-9]{1,5});(-?[0-9]{1,5});(-?[0-9]{1,5})([Mm])")
_URXVT_MOUSE = re.compile(r"([0-9]{2,5});([0-9]{1,5});([0-9]{1,5})M")
# `CSI 1;2 R` is either Shift+F3 or a cursor position. Keys win, as the window never asks.
_REPLY = re.compile(r"[?>=].*|.*(\$y|[nt])|(?!1;([2-9]|1[0-6])R)[0-9]+;[0-9]+R")
_KEY = re.compile(r"((?:[0-9]{0,7}[;:])*[0-9]{0,7})([A-Za-z~$^@])")
_RXVT_MODIFIERS = {"~": 0, "$": SHIFT, "^": CTRL, "@": CTRL | SHIFT}
_LINUX_CONSOLE = {f"[{letter}": f"f{n}" for n, letter in enumerate("ABCDE", 1)}


class InputDecoder:
    def __init__(self) -> None:
        self._unfinished = b""
        self._paste: bytearray | None = None

    @property
    def pending(self) -> bool:
        """Whether bytes are held back because more may belong to them."""
        return bool(self._unfinished) or self._paste is not None

    def feed(self, data: bytes) -> list[InputEvent]:
        return self._decode(data, wait=True)

    def flush(self, *, force: bool = False) -> list[InputEvent]:
        """Stop waiting for the rest of a sequence. Only `force` ends an open paste."""
        if self._paste is None:
            return self._decode(b"", wait=False)
        if not force:
            return []
        data = bytes(self._paste)
        self._paste = None
        return [Paste(data, PASTE_START + data + PASTE_END)]

    def _decode(self, data: bytes, *, wait: bool) -> list[InputEvent]:
        data = self._unfinished + data
        self._unfinished = b""
        events: list[InputEvent] = []
        at = 0
        while at < len(data):
            if self._paste is not None:
                data = self._continue_paste(self._paste, data[at:], events)
                at = 0
            elif data.startswith(PASTE_START, at):
                self._paste = bytearray()
                at += len(PASTE_START)
            elif wait and (_match_unfinished(data, at) or _is_cut_report(events, data, at)):
                self._unfinished = data[at:]
                break
            else:
                events.append(_next_event(data, at))
                at += len(events[-1].raw)
        return events

    def _continue_paste(self, paste: bytearray, data: bytes, events: list[InputEvent]) -> bytes:
        searched = max(0, len(paste) - len(PASTE_END))
        paste += data
        end = paste.find(PASTE_END, searched)
        if end < 0:
            return b""
        rest = bytes(paste[end + len(PASTE_END) :])
        del paste[end:]
        events += self.flush(force=True)
        return rest


def _is_cut_report(events: list[InputEvent], data: bytes, at: int) -> bool:
    """Reports come in bursts that a read can cut. Taken as Escape, a cut would stop an agent."""
    ends_in_escape = at == len(data) - 1 and data[at] == _ESC
    return ends_in_escape and bool(events) and isinstance(events[-1], Mouse | Reply)


def _next_event(data: bytes, at: int) -> InputEvent:
    if data[at] != _ESC:
        return _character_key(data, at)
    if sequence := _match_sequence(data, at):
        raw = sequence[0]
        match sequence.lastgroup:
            case "x10":
                return read_mouse(max(raw[3] - 32, 0), raw[4] - 32, raw[5] - 32, raw)
            case "csi":
                return read_csi(raw)
            case "ss3":
                return read_ss3(raw)
            case "string":
                return Reply(raw)
    elif data[at + 1 : at + 2] in (b"", b"\x1b"):
        return Key("escape", raw=b"\x1b")
    key = _next_event(data, at + 1)
    assert isinstance(key, Key)
    return replace(key, modifiers=key.modifiers | ALT, text=None, raw=b"\x1b" + key.raw)


def _character_key(data: bytes, at: int) -> Key:
    match = _match_character(data, at)
    raw = match[0] if match else data[at : at + 1]
    try:
        return key_for_character(raw.decode(), raw=raw)
    except UnicodeDecodeError:
        return Key(UNKNOWN, raw=raw)


def read_csi(raw: bytes) -> InputEvent:
    body = raw[2:].decode("latin-1")
    if mouse := _SGR_MOUSE.fullmatch(body):
        code, x, y = map(int, mouse.groups()[:3])
        return read_mouse(code, x, y, raw, released=mouse[4] == "m")
    if mouse := _URXVT_MOUSE.fullmatch(body):
        return read_mouse(int(mouse[1]) - 32, int(mouse[2]), int(mouse[3]), raw)
    if body in ("I", "O"):
        return Focus(body == "I", raw)
    if _REPLY.fullmatch(body):
        return Reply(raw)
    if body in _LINUX_CONSOLE:
        return Key(_LINUX_CONSOLE[body], raw=raw)
    match = _KEY.fullmatch(body)
    key = match and _read_key(match[1], match[2])
    return replace(key or Key(UNKNOWN), raw=raw)


def read_ss3(raw: bytes) -> Key:
    digits = raw[2:-1].rpartition(b";")[2]
    final = chr(raw[-1])
    modifiers = max(int(digits or 1) - 1, 0)
    if final in keys.LETTER_KEYS:
        return Key(keys.LETTER_KEYS[final], modifiers, raw=raw)
    if final in "abcd":
        return Key(keys.LETTER_KEYS[final.upper()], CTRL, raw=raw)
    if key := keys.KEYPAD_LETTERS.get(final):
        return Key(key, modifiers, keys.typed_text(key, key, modifiers), keypad=True, raw=raw)
    return Key(UNKNOWN, raw=raw)


def read_mouse(code: int, x: int, y: int, raw: bytes, *, released: bool = False) -> Mouse:
    button = code & 3 | (8 if code & 128 else 0)
    event = Mouse(
        x - 1, y - 1, button, "press", bool(code & 4), bool(code & 8), bool(code & 16), raw
    )
    if code & 64 and not released:
        return replace(event, action="wheel")
    if code & 32:
        return replace(event, action="move")
    return replace(event, action="release") if released or button == 3 else event


def _read_key(parameters: str, final: str) -> Key | None:
    fields = [[int(n or 0) for n in field.split(":")] for field in parameters.split(";")]
    codes, state, text = (*fields, [0], [0])[:3]
    modifiers = max(state[0] - 1, 0)
    key: Key | None = None
    if final == "u":
        key = _read_kitty(codes, modifiers, "".join(filter(None, map(_character, text))))
    elif final == "~" and codes[0] == 27:
        key = _read_modified(text[0], modifiers)
    elif final in _RXVT_MODIFIERS and codes[0] in keys.TILDE_KEYS:
        key = Key(keys.TILDE_KEYS[codes[0]], modifiers | _RXVT_MODIFIERS[final])
    elif final in keys.LETTER_KEYS and codes[0] <= 1:
        key = Key(keys.LETTER_KEYS[final], modifiers)
    elif final in "abcd" and not parameters:
        key = Key(keys.LETTER_KEYS[final.upper()], SHIFT)
    elif final == "Z":
        key = Key("tab", modifiers | SHIFT)
    if key and state[1:] == [3]:
        return replace(key, released=True, text=None)
    return key and replace(key, repeated=state[1:] == [2])


def _character(code: int) -> str | None:
    printable = 0x20 <= code < 0x7F or 0xA0 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF
    return chr(code) if printable else None


def _read_modified(code: int, modifiers: int) -> Key | None:
    """modifyOtherKeys gives the character after Shift has acted on it."""
    if code == 8:
        return Key("backspace", modifiers)
    char = chr(code) if code < 0x80 else _character(code)
    if char and char.isprintable() and not char.isalpha() and not modifiers & SHIFT:
        return Key(char, modifiers, keys.typed_text(char, None, modifiers))
    if char and char.islower() and modifiers & SHIFT:
        char = keys.shifted_of(char) or char
    return keys.key_for_character(char, modifiers) if char else None


def _read_kitty(codes: list[int], modifiers: int, text: str) -> Key | None:
    code = codes[0]
    if code in keys.KITTY_KEYS:
        return Key(keys.KITTY_KEYS[code], modifiers)
    if key := keys.KITTY_KEYPAD.get(code):
        return Key(key, modifiers, text or keys.typed_text(key, key, modifiers), keypad=True)
    char, shifted, base = (_character(n) for n in (*codes, 0, 0)[:3])
    if not char:
        # Text that no single key produced, as from an input method.
        return Key(text[0], modifiers, text) if text else None
    if not shifted and (char.isupper() or (modifiers & SHIFT and not keys.shifted_of(char))):
        return _read_modified(code, modifiers)  # tmux and xterm use this form for modifyOtherKeys.
    if modifiers & SHIFT:
        shifted = shifted or (text if len(text) == 1 else keys.shifted_of(char))
    return Key(char, modifiers, text or keys.typed_text(char, shifted, modifiers), shifted, base)
