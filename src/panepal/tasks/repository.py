"""The user's repository, and what panepal keeps for it in its own home."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from panepal.git.command import Git
from panepal.paths import cannot_read


@dataclass(frozen=True)
class Repository:
    home: Path
    git: Git
    """At the root of the user's checkout."""

    @cached_property
    def common_folder(self) -> Path:
        return self.git.common_folder()

    @cached_property
    def folder(self) -> Path:
        """All teams that work on the repository share it."""
        digest = hashlib.sha256(os.fsencode(self.common_folder)).hexdigest()
        return self.home / "repositories" / digest[:12]


@contextmanager
def try_lock(folder: Path) -> Iterator[bool]:
    """Yields whether the folder's lock was free. It leaves no file, and ends with its process."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise cannot_read(folder, error) from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_free = True
        except BlockingIOError:
            is_free = False
        yield is_free
    finally:
        # Closing alone would leave the lock with a child that has forked and not yet run exec.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)
