"""Locks that the system drops when their process dies, and who is present by them."""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from panepal.errors import StorageError
from panepal.mail.store.layout import Layout
from panepal.names import is_name

# A write gives up after this long, since the lock's holder may be stopped for good.
WAIT_SECONDS = 6.0
RETRY_SECONDS = 0.002
# A holder that wants the lock again pauses for this long, which lets a waiting process have it.
TURN_SECONDS = 3 * RETRY_SECONDS
# Readers test a lock by holding it for an instant, so one refusal does not show an owner.
PROBE_SECONDS = 0.2


class LockBusy(StorageError):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        """Finding the holder is slow, and a reader that does without the lock never asks."""
        return f"Nothing was stored, as {self._path} is locked by {_describe_holder(self._path)}"


def acquire(path: Path, seconds: float) -> int | None:
    """flock has no time limit of its own, so this tries again until the seconds have passed."""
    deadline = time.monotonic() + seconds
    while True:
        # It is closed between tries, so that only the holder is seen to have the file open.
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BaseException as error:
            os.close(descriptor)
            if not isinstance(error, BlockingIOError):
                raise
        else:
            return descriptor
        if time.monotonic() >= deadline:
            return None
        time.sleep(RETRY_SECONDS)


def release(descriptor: int) -> None:
    # Closing alone would leave the lock with a child that has forked and not yet run exec.
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)


@contextmanager
def holding(
    path: Path, seconds: float = WAIT_SECONDS, mutex: "threading.Lock | None" = None
) -> Iterator[None]:
    """Threads that share a `mutex` queue up on it, and only the first tries the file."""
    mutex = mutex or threading.Lock()
    deadline = time.monotonic() + seconds
    if not mutex.acquire(timeout=seconds):
        raise LockBusy(path)
    try:
        if (descriptor := acquire(path, deadline - time.monotonic())) is None:
            raise LockBusy(path)
        try:
            yield
        finally:
            release(descriptor)
    finally:
        mutex.release()


def _describe_holder(path: Path) -> str:
    import psutil  # Only a failing command should pay for this import.

    real = os.path.realpath(path)
    holders = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError, SystemError):
            process = psutil.Process(pid)
            if any(file.path == real for file in process.open_files()):
                holders.append((process.status() != psutil.STATUS_STOPPED, pid, process.name()))
    if not holders:
        return "another process. Try again in a moment."
    is_running, pid, name = min(holders)
    if is_running:
        return f"{name} (pid {pid}). Try again in a moment, or end that process."
    return f"{name} (pid {pid}), which is stopped. Run 'kill -CONT {pid}', or end it."


def is_held(path: Path | str) -> bool:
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
