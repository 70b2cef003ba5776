"""Measures and deletes whole folders."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path


def size_of(path: Path) -> int:
    """The bytes that a file or a folder takes on disk. Links are not followed."""
    total = 0
    waiting = [str(path)]
    while waiting:
        name = waiting.pop()
        with suppress(OSError):
            facts = os.lstat(name)
            total += facts.st_blocks * 512
            if stat.S_ISDIR(facts.st_mode):
                waiting += [os.path.join(name, child) for child in os.listdir(name)]
    return total


def remove_folder(folder: Path) -> None:
    """Delete as much as possible. Some tools, such as Go's, leave read-only folders."""
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    for parent, children, _ in os.walk(folder):
        for path in (Path(parent, child) for child in children):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
