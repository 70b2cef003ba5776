"""Wakes a channel's watchers: each sleeps on a FIFO in `bells/`, and writers write to them all.

A watcher wakes at once, and costs nothing while the channel is quiet.
"""

import errno
import os
from contextlib import suppress
from pathlib import Path


class Fifo:
    """Where no FIFO can be made, this is a pipe: `is_named` is false and only `wake` wakes it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"{os.getpid()}-{os.urandom(4).hex()}"
        self._open()

    @property
    def is_named(self) -> bool:
        return self._read_end == self._write_end

    def wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._write_end, b"!")

    def wait(self, seconds: float) -> bool:
        """Whether it was woken."""
        was_woken = bool(self._selector.select(seconds))
        with suppress(BlockingIOError):
            os.read(self._read_end, 65536)
        return was_woken

    def reopen_if_deleted(self) -> bool:
        """Make the FIFO again if it is gone. Returns whether notifications may have been missed."""
        if os.path.exists(self._path):
            return False
        self._close_descriptors()
        with suppress(OSError):  # A home that has gone is not brought back for this.
            self._path.parent.parent.mkdir(0o700, exist_ok=True)
            self._path.parent.mkdir(0o700, exist_ok=True)
        self._open()
        return self.is_named

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        self._close_descriptors()

    def _open(self) -> None:
        import selectors  # Most processes only write to FIFOs.

        hidden = self._path.with_name(f".{self._path.name}")
        try:
            # It gets its real name only once it is open, or it would be taken for a dead one.
            os.mkfifo(hidden, 0o600)
            self._read_end = os.open(hidden, os.O_RDWR | os.O_NONBLOCK)
            self._write_end = self._read_end
            hidden.rename(self._path)
        except OSError:
            self._read_end, self._write_end = os.pipe()
            os.set_blocking(self._read_end, False)
            os.set_blocking(self._write_end, False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._read_end, selectors.EVENT_READ)

    def _close_descriptors(self) -> None:
        self._selector.close()
        for descriptor in {self._read_end, self._write_end}:
            os.close(descriptor)


def notify_all(folder: Path) -> None:
    # A notification that fails is only a delay: watchers also look for themselves.
    with suppress(OSError):
        for name in os.listdir(folder):
            if not name.startswith("."):
                _notify_one(f"{folder}/{name}")


def _notify_one(path: str) -> None:
    with suppress(OSError):
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno == errno.ENXIO:  # Its watcher has died.
                os.unlink(path)
            return
        try:
            os.write(descriptor, b"!")
        finally:
            os.close(descriptor)
