"""Finds an agent's own conversation among all those that its harness has saved.

Each fresh start draws a random mark, which goes into the briefing and so into the transcript.
"""

import glob
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from panepal.paths import write_private_file

_VERSION = 1
_ANY_MARK = re.compile(r"panepal-conversation-[0-9a-f]{16}")
_SAFE_ID = re.compile(r"\w[\w.-]*")
_HEAD_BYTES = 4 << 20


@dataclass(frozen=True)
class Mark:
    text: str
    folder: str


def load_mark(state_folder: Path, folder: Path) -> Mark | None:
    """None if there is none for this folder: harnesses keep conversations by folder."""
    try:
        saved = json.loads(_file(state_folder).read_bytes())
        mark = Mark(saved["text"], saved["folder"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return mark if mark.folder == str(folder) else None


def new_mark(state_folder: Path, folder: Path) -> Mark:
    mark = Mark(f"panepal-conversation-{os.urandom(8).hex()}", str(folder))
    content = json.dumps({"version": _VERSION, **asdict(mark)})
    write_private_file(_file(state_folder), content.encode())
    return mark


def find_conversation(
    state_folder: Path, mark: Mark, files: str, id_pattern: re.Pattern[str]
) -> str | None:
    """The id in the newest file whose first mark is this one."""
    a_day = 24 * 60 * 60
    since = _file(state_folder).stat().st_mtime - a_day
    for changed, path in sorted(_changed_times(files), reverse=True):
        if changed < since:
            break
        with suppress(OSError), open(path, "rb") as file:
            text = f"{path}\n{file.read(_HEAD_BYTES).decode(errors='replace')}"
            # A later mark may be another agent's, seen in the output of a command.
            first = _ANY_MARK.search(text)
            found = first and first[0] == mark.text and id_pattern.search(text)
            if found and _SAFE_ID.fullmatch(found["id"] or ""):
                return found["id"]
    return None


def _changed_times(files: str) -> Iterator[tuple[float, str]]:
    for path in glob.iglob(files):
        # The harness may be tidying its files at this moment.
        with suppress(OSError):
            yield os.path.getmtime(path), path


def _file(state_folder: Path) -> Path:
    return state_folder / "conversation.json"
