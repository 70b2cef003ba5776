"""Each watcher of a channel listens on a FIFO, and each writer puts a byte in all of them.

That wakes a watcher at once, and costs it nothing while the channel is quiet.
"""

import errno
import os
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
    """Where the file system has no FIFOs, `is_heard` is false and only `ring` here wakes it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"{os.getpid()}-{os.urandom(4).hex()}"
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

    @property
    def is_heard(self) -> bool:
        return self._listen == self._ring

    def fileno(self) -> int:
        return self._listen

    def ring(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._ring, b"!")

    def silence(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._listen, 65536)

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        for descriptor in {self._listen, self._ring}:
            os.close(descriptor)
