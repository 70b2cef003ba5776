"""A channel's record of what happened, one JSON object a line.

Its order, not any clock, decides what came first. Writers hold the channel's lock, and only append;
`compaction` alone replaces the file, and `redaction` alone writes over a line.
"""

import json
import os
import time
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

from panepal.errors import PanepalError
from panepal.mail.store.journal_format import is_well_formed
from panepal.paths import sync_to_disk

# Lines of version 1 are read too. A process that knows only those refuses the whole journal.
VERSION = 2
Event = dict[str, Any]
encode = json.JSONEncoder(separators=(",", ":")).encode


def size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def inode(path: Path) -> int:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return 0


def stamped(events: Sequence[Event]) -> list[Event]:
    """An event that has a time keeps it."""
    stamp = {"v": VERSION, "at": round(time.time(), 3)}
    return [stamp | event for event in events]


def append(path: Path, events: Sequence[Event], *, durable: bool) -> None:
    lines = "".join(encode(event) + "\n" for event in stamped(events))
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    start = os.fstat(descriptor).st_size
    try:
        write_all(descriptor, lines.encode())
        if durable:
            sync_to_disk(descriptor)
        if start == 0:
            sync_folder(path.parent)
    except OSError:
        os.ftruncate(descriptor, start)
        raise
    finally:
        os.close(descriptor)


def read(path: Path, offset: int, *, is_locked: bool) -> Generator[tuple[Event, int], None, None]:
    """Each event from the offset on, with the offset after it. A damaged line gives `{}`."""
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            if not line.endswith(b"\n"):
                if is_locked:  # Its writer died before it could act on it or acknowledge it.
                    os.truncate(path, offset)
                return
            offset += len(line)
            event = parse(line, path)
            yield event if is_well_formed(event) else {}, offset


def is_line_start(path: Path, offset: int) -> bool:
    if offset == 0:
        return True
    with path.open("rb") as file:
        return os.pread(file.fileno(), 1, offset - 1) == b"\n"


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync_to_disk(descriptor)
    finally:
        os.close(descriptor)


def parse(line: bytes, path: Path) -> Event:
    """The line's object, whatever its op and fields are. A line that is none gives `{}`."""
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    if not isinstance(event, dict) or not isinstance(event.get("v"), int):
        return {}
    if event["v"] > VERSION:
        raise PanepalError(
            f"{path} was written by a newer panepal. Upgrade panepal, then restart this process."
        )
    return event
