"""Locks that the system drops when their process dies, and who is present by them."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from panepal.mail.layout import Layout
from panepal.names import is_name


def acquire(path: Path, *, wait: bool) -> int | None:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BaseException as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            return None
        raise
    return descriptor


def release(descriptor: int) -> None:
    # Closing alone would leave the lock with a child that has forked and not yet run exec.
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)


@contextmanager
def holding(path: Path) -> Iterator[None]:
    descriptor = acquire(path, wait=True)
    assert descriptor is not None
    try:
        yield
    finally:
        release(descriptor)


def is_held(path: Path | str) -> bool:
    """Call with the channel's lock held: this probe would make a rival's `acquire` fail."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        release(descriptor)
    return False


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
    names = (name[:-4] for name in os.listdir(layout.locks) if name.endswith(".pid"))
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
