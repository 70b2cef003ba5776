"""Each watcher of a channel listens on a FIFO in `bells/`, and each writer puts a byte in all.

That wakes a watcher at once, and costs it nothing while the channel is quiet.
"""

import errno
import os
from contextlib import suppress
from pathlib import Path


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
