"""The index files that other versions of panepal keep of a channel.

Each holds an offset into the journal and the words of every message, so it must go whenever the
journal is replaced or a message is deleted. A running process notices that, and makes a new one.
"""

import time
from pathlib import Path

from panepal.mail.store.layout import Layout

_IN_USE_SECONDS = 7 * 86400


def are_in_use(layout: Layout) -> bool:
    return any(map(_is_in_use, _paths(layout)))


def discard(layout: Layout) -> None:
    """An empty file is a new index to its version. It is left as a sign that one was here."""
    for path in _paths(layout):
        was_written = path.stat().st_size > 0
        if was_written or not _is_in_use(path):
            for suffix in ("", "-wal", "-shm"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
        if was_written:
            path.touch(0o600)


def _paths(layout: Layout) -> set[Path]:
    return set(layout.index.parent.glob(f"{layout.channel}.v*.sqlite")) - {layout.index}


def _is_in_use(path: Path) -> bool:
    status = path.stat()
    return status.st_size > 0 or time.time() - status.st_mtime < _IN_USE_SECONDS
