"""Cuts the outer terminal's bytes into events, wherever the reads happen to end."""

import re
from dataclasses import replace

from panepal.terminal.input.events import ALT, UNKNOWN, InputEvent, Key, Mouse, Paste, Reply
from panepal.terminal.input.keys import key_for_character
from panepal.terminal.input.reports import read_csi, read_mouse, read_ss3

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
