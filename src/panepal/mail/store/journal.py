"""A channel's record of what happened, one JSON object a line.

Its order, not any clock, decides what came first. Writers hold the channel's lock, and only append;
`compaction` alone replaces the file, and `redaction` alone writes over a line.
"""

import json
import os
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path
from typing import Any

from panepal.errors import PanepalError
from panepal.mail.model.addresses import is_address, is_foreign
from panepal.mail.store.message_file import ID
from panepal.names import is_name
from panepal.paths import sync_to_disk

# Older lines are read too. A process that knows only those refuses the whole journal.
VERSION = 3
Event = dict[str, Any]
encode = json.JSONEncoder(separators=(",", ":")).encode


def size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def inode(path: Path | str) -> int:
    try:
        return os.stat(path).st_ino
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


_Check = Callable[[Any], object]
_LAST_SECOND = 253_370_764_800  # Later times are in the year 9999, which not every zone can show.


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and value.encode(errors="replace").decode() == value


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and is_name(value)


def _is_id(value: Any) -> bool:
    return isinstance(value, str) and ID.fullmatch(value) is not None


def _is_time(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value < _LAST_SECOND


def _is_count(value: Any) -> bool:
    return isinstance(value, int) and 0 <= value < 2**56


def _is_addressee(value: Any) -> bool:
    return isinstance(value, str) and (is_address(value) or is_foreign(value))


def _list_of(check: _Check) -> _Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def _optional(check: _Check) -> _Check:
    return lambda value: value is None or check(value)


def _is_table_of_texts(value: Any) -> bool:
    return isinstance(value, dict) and all(
        _is_text(key) and (item is None or _is_text(item) or _list_of(_is_text)(item))
        for key, item in value.items()
    )


_IDS: Mapping[str, _Check] = {"ids": _list_of(_is_id)}
_DELIVERIES = {"name": _is_name, **_IDS}
_RECEIPT = {**_DELIVERIES, "claim": _optional(_is_text)}
_FIELDS: Mapping[str, Mapping[str, _Check]] = {
    "mail": {**_IDS, "channel": _optional(_is_name), "skipped": _optional(_is_count)},
    "gone": _IDS,
    "deleted": {"id": _is_id, "key_hash": _optional(_is_text)},
    "compacted": {"cursor": _is_count},
    "join": {"name": _is_name, "profile": _optional(_is_table_of_texts)},
    "leave": {"name": _is_name, "ended": _optional(lambda value: isinstance(value, bool))},
    "mark": {"name": _is_name, "mark": _is_text},
    "take": {**_RECEIPT, "reader": lambda value: _is_text(value) and is_name(f"a{value}")},
    "read": _RECEIPT,
    "put_back": _DELIVERIES,
    "answered": {"name": _is_addressee, "id": _is_id},
    "cancel": {"id": _is_id},
    "reminded": _DELIVERIES,
    "expire": {"name": _is_addressee, **_IDS},
    "withhold": _DELIVERIES,
    "release": _DELIVERIES,
    "pause": {"reason": _is_text, "by_guard": lambda value: isinstance(value, bool)},
    "unpause": {},
    "seal": {"names": _list_of(_is_name)},
    "unseal": {},
    "forward": {**_DELIVERIES, "to": _is_name, "is_read": lambda value: isinstance(value, bool)},
    "race": {"race": _is_text, "names": _list_of(_is_name)},
    "guard": {},
    "reserve": {
        "name": _is_name,
        "patterns": _list_of(_is_text),
        "until": _is_time,
        "task": _optional(_is_id),
        "live": lambda value: isinstance(value, bool),
    },
    "unreserve": {"name": _is_name, "patterns": _list_of(_is_text)},
    "team": {"type": _is_name, "fields": _is_table_of_texts},
}


def is_well_formed(event: Mapping[str, Any]) -> bool:
    op = event.get("op")
    if not (isinstance(op, str) and op in _FIELDS):
        return False
    if "was" in event and not (_list_of(_is_count)(event["was"]) and len(event["was"]) == 2):
        return False
    is_timed = _is_time(event.get("at"))
    return is_timed and all(check(event.get(key)) for key, check in _FIELDS[op].items())
