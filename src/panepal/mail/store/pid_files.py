"""Tells which agents are running, from the lock and pid files of a channel."""

import os
import time
from contextlib import suppress
from pathlib import Path

from panepal.locks import is_held
from panepal.mail.store.layout import Layout
from panepal.names import is_name


def write_number(descriptor: int, number: int) -> None:
    os.ftruncate(descriptor, 0)
    os.pwrite(descriptor, f"{number}\n".encode(), 0)


def read_number(path: Path) -> int | None:
    try:
        return int(path.read_bytes())
    except (OSError, ValueError):
        return None


def is_present(layout: Layout, name: str) -> bool:
    stem = f"{layout.locks}/{name}"
    if not os.access(f"{stem}.pid", os.F_OK):
        return False
    return is_held(f"{stem}.lock") or letterbox_pid(layout, name) is not None


def present_names(layout: Layout) -> list[str]:
    try:
        names = [name[:-4] for name in os.listdir(layout.locks) if name.endswith(".pid")]
    except FileNotFoundError:
        return []
    return sorted(name for name in names if is_name(name) and is_present(layout, name))


def letterbox_pid(layout: Layout, name: str) -> int | None:
    """The live process that letterbox, which takes no lock, has noted for the name."""
    path = layout.locks / f"{name}.pid"
    pid = read_number(path)
    if pid is None or not 0 < pid < 2**31 or pid == read_number(path.with_suffix(".lock")):
        return None
    import psutil  # Only a channel shared with letterbox pays for this import.

    with suppress(psutil.Error, FileNotFoundError):
        process = psutil.Process(pid)
        # A process that is younger than the file has only inherited the number.
        slack = 5
        noted = min(path.stat().st_mtime, time.time())
        if process.status() != psutil.STATUS_ZOMBIE and process.create_time() < noted + slack:
            return pid
    return None
