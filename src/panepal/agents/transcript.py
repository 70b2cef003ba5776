"""Reads what a harness adds to its transcript, a JSON object a line."""

import glob
import json
import os
import re
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from panepal.harness.turn_events import EventKind, EventRule, TurnEvent, events_in

_RECEIPT = re.compile(rb"panepal-receipt-[0-9a-f]{16}")
# Parsing a longer line would keep the window from its keys. Such lines hold images or file dumps.
_LONGEST_PARSED = 1 << 20
_MOST_AT_ONCE = 8 << 20


class Receipt(NamedTuple):
    text: str


class Position(NamedTuple):
    """How far a transcript has been read."""

    path: str
    pattern: str | None
    """Only a folder has one."""
    offsets: dict[str, int]


def new_receipt() -> str:
    return f"panepal-receipt-{os.urandom(8).hex()}"


class Transcript:
    def __init__(self, path: str, rules: Sequence[EventRule], *, from_start: bool) -> None:
        """Unless `from_start`, what the file holds now is of earlier launches, and is skipped."""
        self.path = path
        self._rules = rules
        self._offset = self._looked_to = 0 if from_start else self._size()

    @property
    def position(self) -> Position:
        return Position(self.path, None, {self.path: self._offset})

    def seek(self, offsets: Mapping[str, int]) -> None:
        self._offset = self._looked_to = offsets[self.path]

    @property
    def has_grown(self) -> bool:
        return self._size() != self._looked_to

    def read(self) -> list[TurnEvent | Receipt]:
        """A line that is still being written is left for the next call."""
        data = b""
        # Without O_NONBLOCK, a FIFO at this path would hang the reader.
        flags = os.O_RDONLY | os.O_NONBLOCK
        with suppress(OSError, ValueError), open(os.open(self.path, flags), "rb") as file:
            self._offset = min(self._offset, os.fstat(file.fileno()).st_size)
            file.seek(self._offset)
            data = file.read(_MOST_AT_ONCE)
        self._looked_to = self._offset + len(data)
        whole = data[: data.rfind(b"\n") + 1]
        if not whole and len(data) == _MOST_AT_ONCE:
            whole = data
        self._offset += len(whole)
        return [item for line in whole.split(b"\n") for item in self._items_in(line)]

    def _items_in(self, line: bytes) -> list[TurnEvent | Receipt]:
        found: list[TurnEvent] = []
        if 0 < len(line) <= _LONGEST_PARSED:
            with suppress(ValueError, RecursionError):
                found = [event for event, _ in events_in(json.loads(line), self._rules)]
        events = [event for event in found if event.kind is not EventKind.RECEIPT]
        is_choosy = any(rule.kind is EventKind.RECEIPT for rule in self._rules)
        receipts = [] if is_choosy and events == found else _RECEIPT.findall(line)
        # One record may hold a reply and its tools' results, and the reply came before those.
        return [*events, *(Receipt(one.decode()) for one in receipts)]

    def _size(self) -> int:
        with suppress(OSError, ValueError):
            status = os.stat(self.path)
            return status.st_size if stat.S_ISREG(status.st_mode) else 0
        return 0


class TranscriptFolder:
    """The files that match a pattern in a folder, read in the order of their names."""

    def __init__(
        self, path: str, rules: Sequence[EventRule], launched_at: float, pattern: str = "*.jsonl"
    ) -> None:
        self._pattern = pattern
        self.path = path
        self._rules = rules
        self._launched_at = launched_at
        self._files: dict[str, Transcript] = {}

    @property
    def position(self) -> Position:
        offsets = {path: file.position.offsets[path] for path, file in self._files.items()}
        return Position(self.path, self._pattern, offsets)

    def seek(self, offsets: Mapping[str, int]) -> None:
        self._files = {path: Transcript(path, self._rules, from_start=True) for path in offsets}
        for file in self._files.values():
            file.seek(offsets)

    @property
    def has_grown(self) -> bool:
        return any(file.has_grown for file in self._list())

    def read(self) -> list[TurnEvent | Receipt]:
        return [item for file in self._list() for item in file.read()]

    def _list(self) -> list[Transcript]:
        paths = sorted(glob.glob(os.path.join(glob.escape(self.path), self._pattern)))
        self._files = {path: self._files.get(path) or self._open(path) for path in paths}
        return list(self._files.values())

    def _open(self, path: str) -> Transcript:
        is_new = True
        with suppress(OSError):
            is_new = os.path.getmtime(path) >= self._launched_at
        return Transcript(path, self._rules, from_start=is_new)


def open_transcript(
    path: str, rules: Sequence[EventRule], launched_at: float
) -> Transcript | TranscriptFolder:
    if os.path.isdir(path):
        return TranscriptFolder(path, rules, launched_at)
    return Transcript(path, rules, from_start=False)


def reopen_transcript(
    position: Position, rules: Sequence[EventRule], launched_at: float
) -> Transcript | TranscriptFolder:
    transcript: Transcript | TranscriptFolder = Transcript(position.path, rules, from_start=True)
    if position.pattern:
        transcript = TranscriptFolder(position.path, rules, launched_at, position.pattern)
    transcript.seek(position.offsets)
    return transcript
