"""Takes deleted text out of a file of JSON lines, such as a journal or a turn log."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from panepal.mail.model.deleted_text import DeletedText
from panepal.mail.store.journal import encode
from panepal.paths import cannot_write, sync_to_disk


def redact_lines(path: Path, deleted: DeletedText, keys: Sequence[str]) -> None:
    """Each line keeps its length, so offsets stay valid and others may go on appending."""
    names = [f'"{key}"'.encode() for key in keys]
    try:
        with path.open("r+b") as file:
            offset = 0
            for whole_line in file:
                line = whole_line.rstrip(b"\n")
                has_text = any(name in line for name in names)
                if has_text and (redacted := _redacted(line, deleted, keys)) is not None:
                    os.pwrite(file.fileno(), redacted.ljust(len(line)), offset)
                offset += len(whole_line)
            sync_to_disk(file.fileno())
    except FileNotFoundError:
        return
    except OSError as error:
        raise cannot_write(path, error) from error


def _redacted(line: bytes, deleted: DeletedText, keys: Sequence[str]) -> bytes | None:
    """None if the line can stay as it is."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):  # A crash has cut it short, and nothing reads it.
        text = line.decode(errors="replace").replace("\\n", " ")
        return b"" if deleted.is_in(f"{text}…") else None
    redacted = deleted.removed_from_json(record, keys)
    if redacted == record:
        return None
    encoded = encode(redacted).encode()
    return encoded if len(encoded) <= len(line) else b""
