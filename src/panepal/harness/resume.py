"""What an agent resumes with: its own conversation, and the account that it started with.

Each fresh start draws a random mark, which goes into the briefing and so into the transcript.
Of the account, only the variables that a harness file lists are stored. They hold no secret.
"""

import glob
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec

from panepal.errors import PanepalError
from panepal.harness.model import Harness
from panepal.paths import write_private_file

_VERSION = 1
_MARK_FILE = "conversation.json"
_ACCOUNT_FILE = "account.json"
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
        saved = json.loads((state_folder / _MARK_FILE).read_bytes())
        mark = Mark(saved["text"], saved["folder"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return mark if mark.folder == str(folder) else None


def new_mark(state_folder: Path, folder: Path) -> Mark:
    mark = Mark(f"panepal-conversation-{os.urandom(8).hex()}", str(folder))
    content = json.dumps({"version": _VERSION, **asdict(mark)})
    write_private_file(state_folder / _MARK_FILE, content.encode())
    return mark


def find_conversation(
    state_folder: Path, mark: Mark, files: str, id_pattern: re.Pattern[str]
) -> str | None:
    """The id in the newest file whose first mark is this one."""
    a_day = 24 * 60 * 60
    since = (state_folder / _MARK_FILE).stat().st_mtime - a_day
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


def save_account(state_folder: Path, harness: Harness, environ: Mapping[str, str]) -> None:
    """A variable that is not set is stored too, since setting it later would change the account."""
    variables = {name: environ.get(name) for name in harness.account_variables}
    content = json.dumps({"version": _VERSION, "variables": variables})
    write_private_file(state_folder / _ACCOUNT_FILE, content.encode())


def with_saved_account(state_folder: Path, environ: Mapping[str, str]) -> dict[str, str]:
    restored = dict(environ)
    for name, value in _load_account(state_folder / _ACCOUNT_FILE).items():
        if value is None:
            restored.pop(name, None)
        else:
            restored[name] = value
    return restored


def _load_account(path: Path) -> dict[str, str | None]:
    try:
        saved = json.loads(path.read_bytes())
        if saved["version"] != _VERSION:
            raise PanepalError(f"{path} was written by a newer panepal. Upgrade panepal.")
        return msgspec.convert(saved["variables"], dict[str, str | None])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
        raise PanepalError(
            f"Cannot read {path} ({error}). Delete it to use the account of your current shell."
        ) from error
