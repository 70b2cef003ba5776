"""Each watcher of a channel listens on a FIFO, and each writer puts a byte in all of them.

That wakes a watcher at once, and costs it nothing while the channel is quiet.
"""

import errno
import os
import selectors
from contextlib import suppress
from pathlib import Path


def ring(folder: Path) -> None:
    # A ring that fails is only a delay: watchers also look for themselves.
    with suppress(OSError):
        for name in os.listdir(folder):
            if not name.startswith("."):
                _ring_one(f"{folder}/{name}")


def _ring_one(path: str) -> None:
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


class Bell:
    """Where no FIFO can be made, `is_heard` is false and only `ring` here wakes it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"{os.getpid()}-{os.urandom(4).hex()}"
        self._selector = selectors.DefaultSelector()
        self._open()

    @property
    def is_heard(self) -> bool:
        return self._listen == self._ring

    def ring(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._ring, b"!")

    def wait(self, seconds: float) -> bool:
        """Whether it has rung."""
        has_rung = bool(self._selector.select(seconds))
        with suppress(BlockingIOError):
            os.read(self._listen, 65536)
        return has_rung

    def mend(self) -> bool:
        """Make the FIFO again if it is gone. Returns whether rings may have been missed."""
        if os.path.exists(self._path):
            return False
        self._close_descriptors()
        with suppress(OSError):  # A home that has gone is not brought back for this.
            self._path.parent.parent.mkdir(0o700, exist_ok=True)
            self._path.parent.mkdir(0o700, exist_ok=True)
        self._open()
        return self.is_heard

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        self._close_descriptors()
        self._selector.close()

    def _open(self) -> None:
        hidden = self._path.with_name(f".{self._path.name}")
        try:
            # It gets its real name only once it is open, or it would be taken for a dead one.
            os.mkfifo(hidden, 0o600)
            self._listen = self._ring = os.open(hidden, os.O_RDWR | os.O_NONBLOCK)
            hidden.rename(self._path)
        except OSError:
            self._listen, self._ring = os.pipe()
            os.set_blocking(self._listen, False)
            os.set_blocking(self._ring, False)
        self._selector.register(self._listen, selectors.EVENT_READ)

    def _close_descriptors(self) -> None:
        self._selector.unregister(self._listen)
        for descriptor in {self._listen, self._ring}:
            os.close(descriptor)
