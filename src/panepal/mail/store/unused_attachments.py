"""Removes the attachments that no message of a home names any more, in `cold/` or outside it."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from panepal import locks
from panepal.mail.store import journal
from panepal.mail.store.layout import Layout, channel_names
from panepal.mail.store.message_file import read_small_file
from panepal.paths import cannot_write, make_private_folder

# Any such text counts, so that a message that cannot be parsed keeps its attachments too.
_NAMED = re.compile(rb'(?<!\\)"sha256"\s*:\s*"([0-9a-f]{64})"')
_SET_ASIDE = ".unused"
_DRAFT = re.compile(r"\.([0-9a-f]{64})\.\w+\.tmp")


def free(home: Path) -> int:
    """Returns how many bytes were freed. Call this with no lock held."""
    try:
        return _free(home) if (home / "attachments").is_dir() else 0
    except OSError as error:
        raise cannot_write(home / "attachments", error) from error


def _free(home: Path) -> int:
    folder = home / "attachments"
    unused = {name.removesuffix(_SET_ASIDE) for name in os.listdir(folder)}
    unused = {name for name in unused if len(name) == 64 or _DRAFT.fullmatch(name)}
    seen: set[str] = set()
    is_unsettled = any(folder.glob(f"*{_SET_ASIDE}"))
    # Most files are read before any lock is taken. A message's file never changes.
    unused -= _named_in(_message_files(home, channel_names(home)), seen) if unused else set()
    if not (unused or is_unsettled):
        return 0
    channels = channel_names(home)
    with ExitStack() as held:
        # A sender finds its attachment stored and writes its message under one channel's lock.
        for channel in channels:
            layout = Layout(home, channel)
            make_private_folder(layout.locks)
            held.enter_context(locks.holding(layout.write_lock))
        _put_back(folder)  # An earlier run may have been killed.
        unused -= _named_in(_message_files(home, channels), seen)
        return _remove(home, unused, channels)


def _remove(home: Path, unused: set[str], locked: list[str]) -> int:
    folder = home / "attachments"
    for name in unused:
        with suppress(FileNotFoundError):
            os.rename(folder / name, folder / f"{name}{_SET_ASIDE}")
    # A sender on a channel that is newer than our locks may have seen a file before it was moved.
    if channel_names(home) != locked:
        _put_back(folder)
    freed = 0
    for path in folder.glob(f"*{_SET_ASIDE}"):
        freed += path.stat().st_size
        path.unlink()
    journal.sync_folder(folder)
    return freed


def _put_back(folder: Path) -> None:
    for path in folder.glob(f"*{_SET_ASIDE}"):
        path.rename(path.with_suffix(""))


def _message_files(home: Path, channels: Iterable[str]) -> Iterator[str]:
    for layout in (Layout(home, channel) for channel in channels):
        for folder in (layout.messages, layout.cold):
            with suppress(FileNotFoundError, NotADirectoryError):
                yield from [f"{folder}/{n}" for n in os.listdir(folder) if n.endswith(".json")]


def _named_in(paths: Iterable[str], seen: set[str]) -> set[str]:
    named: set[str] = set()
    for path in paths:
        if path not in seen:
            with suppress(FileNotFoundError, ValueError):
                named.update(each.decode() for each in _NAMED.findall(read_small_file(path)))
                seen.add(path)
    return named
