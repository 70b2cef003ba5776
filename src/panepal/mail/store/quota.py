"""Keeps a workspace's mail within its quota.

Measuring a home is too slow for each send. So `usage.v1` has the last measure plus what has been
sent since, and the home is measured again now and then, and before a refusal.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from panepal import locks
from panepal.errors import PanepalError
from panepal.mail.model.units import show_size
from panepal.mail.store import workspaces
from panepal.paths import make_private_folder

_COUNTED = ("channels", "receipts", "attachments")
_BLOCK = 4096
_TRUSTED_SECONDS = 300
# A sender that is refused again and again does not have the home measured each time.
_TRUSTED_WHEN_FULL_SECONDS = 2


class QuotaExceeded(PanepalError):
    pass


def charge(home: Path, size_of_it: Callable[[], int]) -> None:
    """Count bytes that are about to be written, or refuse them."""
    workspace = workspaces.of_home(home)
    if (quota := workspace.record.quota) is None:
        return
    size = size_of_it()
    path = make_private_folder(home / "locks") / "usage.v1"
    with locks.holding(path):
        used, measured_at = _noted(path)
        is_full = used + size > quota
        trusted = _TRUSTED_WHEN_FULL_SECONDS if is_full else _TRUSTED_SECONDS
        if abs(time.time() - measured_at) > trusted:
            used = measure(home)
            measured_at = time.time()
        fits = used + size <= quota
        total = used + size if fits else used
        path.write_text(f"{total} {measured_at}")
    if not fits:
        raise QuotaExceeded(
            f"Nothing was stored: workspace {workspace.name!r} uses {show_size(used)} of its "
            f"{show_size(quota)} quota, and this needs {show_size(size)}. Prune or delete mail, "
            "or raise the quota with 'panepal workspace quota'."
        )


def count_again(home: Path) -> None:
    """Call this after removing files."""
    if (path := home / "locks" / "usage.v1").exists():
        with locks.holding(path):
            path.write_text("")


def measure(home: Path) -> int:
    """The indexes are left out, since they can be deleted at any time."""
    used = 0
    for folder, _, names in (found for name in _COUNTED for found in os.walk(home / name)):
        for name in names:
            with suppress(FileNotFoundError):
                used += on_disk(os.lstat(f"{folder}/{name}").st_size)
    return used


def _noted(path: Path) -> tuple[int, float]:
    try:
        used, measured_at = path.read_text().split()
        return int(used), float(measured_at)
    except ValueError:
        return 0, 0


def on_disk(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK
