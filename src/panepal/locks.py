"""File locks, which the system drops when the process that holds them dies."""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from panepal.errors import StorageError
from panepal.paths import writing

# A write gives up after this long, since the lock's holder may be stopped for good.
WAIT_SECONDS = 6.0
RETRY_SECONDS = 0.002
# A holder that wants the lock again pauses this long, so that a waiting process gets a turn.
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
        """Finding the holder is slow, so it is done only if the error is shown."""
        return f"Nothing was stored: {self._path} is locked by {_describe_holder(self._path)}"


def acquire(path: Path, seconds: float = 0) -> int | None:
    """Return the descriptor that holds the lock, or None if it stayed busy for `seconds`.

    A missing file is created. A folder can be locked too, which leaves nothing on disk.
    """
    deadline = time.monotonic() + seconds
    while True:
        # It is closed between tries, so that only the holder is seen to have the file open.
        descriptor = _open(path)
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


def _open(path: Path) -> int:
    try:
        return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except IsADirectoryError:
        return os.open(path, os.O_RDONLY)


def release(descriptor: int) -> None:
    # Closing alone would leave the lock with a child that has forked and not yet run exec.
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)


@contextmanager
def try_lock(path: Path, seconds: float = 0) -> Iterator[bool]:
    """Yield whether the lock was taken. The body runs either way."""
    with writing(path):
        descriptor = acquire(path, seconds)
    try:
        yield descriptor is not None
    finally:
        if descriptor is not None:
            release(descriptor)


@contextmanager
def holding(
    path: Path, seconds: float = WAIT_SECONDS, mutex: "threading.Lock | None" = None
) -> Iterator[None]:
    """Hold the lock, or raise LockBusy. Threads that share a `mutex` queue up on that first."""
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
