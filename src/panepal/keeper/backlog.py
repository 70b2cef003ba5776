"""What a program has printed while there was no host: the end of it, and the modes of the rest."""

import re

# This fills the default scrollback, and a new host parses it in a fraction of a second.
_KEPT_BYTES = 1 << 20
_MOST_SETTINGS = 200
_SETTING = re.compile(
    rb"""\x1b (?: \[ (?: \??[\d;]{1,40}[hl] | [<=>][\d;]{0,20}[mu] | [\d;]{0,20}r | \d?\ q )
                | [=>c]
                | (\](?:0|2|7501);) [^\a\x1b]{0,2000} (?:\a|\x1b\\) )""",
    re.VERBOSE,
)
_LONGEST_SETTING = 2048


class Backlog:
    def __init__(self) -> None:
        self.has_gap = False
        self._tail = bytearray()
        self._settings: dict[bytes, bytes] = {}
        """The last use of each, in order. A title or a report replaces the one before it."""

    def add(self, data: bytes) -> None:
        self._tail += data
        if len(self._tail) > _KEPT_BYTES + _KEPT_BYTES // 4:
            self._drop(len(self._tail) - _KEPT_BYTES)

    def content(self) -> bytes:
        # CAN ends a sequence that the gap has cut short.
        cancel = b"\x18" if self.has_gap else b""
        return b"".join((cancel, *self._settings.values(), self._tail))

    def _drop(self, count: int) -> None:
        tail = self._tail
        for boundary in (b"\x1b[", b"\n"):
            if (found := tail.find(boundary, count, count + _LONGEST_SETTING)) >= 0:
                count = found
                break
        settings = self._settings
        for setting in _SETTING.finditer(bytes(tail[:count])):
            key = setting[1] or setting[0]
            settings.pop(key, None)
            settings[key] = setting[0]
            if len(settings) > _MOST_SETTINGS:
                del settings[next(iter(settings))]
        del tail[:count]
        self.has_gap = True
