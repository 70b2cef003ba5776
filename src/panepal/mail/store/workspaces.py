"""A home's workspaces, their connections and their quotas.

A workspace is a whole home of its own in `workspaces/NAME`, so nothing that works on one home can
reach another by mistake. The outer home is the workspace `default`, and keeps the list.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from panepal import locks
from panepal.errors import NotFound, PanepalError, StorageError, did_you_mean
from panepal.jsonfile import read_json, write_json
from panepal.mail.model.units import show_size
from panepal.mail.store import journal
from panepal.names import DEFAULT_WORKSPACE, is_name
from panepal.paths import make_private_folder, writing
from panepal.project_homes import trusted_folder

FOLDER = "workspaces"
REMOVED = ".removed"


@dataclass
class Record:
    quota: int | None = None
    """In bytes."""
    connected: list[str] = field(default_factory=list)
    invitations: dict[str, float] = field(default_factory=dict)
    """When each ends, by the hash of its code."""


@dataclass(frozen=True)
class Workspace:
    name: str
    root: Path
    """The home of the default workspace."""
    record: Record = field(compare=False)

    @property
    def home(self) -> Path:
        return home_of(self.root, self.name)

    def connected_home(self, other: str) -> Path | None:
        return home_of(self.root, other) if other in self.record.connected else None


def home_of(root: Path, name: str) -> Path:
    return root if name == DEFAULT_WORKSPACE else root / FOLDER / name


def of_home(home: Path) -> Workspace:
    """The workspace that lives in this home, as it is now."""
    if home.parent.name == FOLDER and home.name != DEFAULT_WORKSPACE:
        root = home.parent.parent
        if record := load(root).get(home.name):
            return Workspace(home.name, root, record)
    return Workspace(DEFAULT_WORKSPACE, home, load(home)[DEFAULT_WORKSPACE])


def check_not_removed(home: Path) -> None:
    """A call or a team that outlives its workspace must not make that folder again."""
    if home.parent.name == FOLDER and not home.exists() and home.with_name(REMOVED).is_dir():
        raise StorageError(f"Workspace {home.name!r} has been removed. Ask the hub's owner.")


def every(root: Path) -> list[Workspace]:
    """The default one comes first."""
    return [Workspace(name, root, record) for name, record in load(root).items()]


def named(root: Path, name: str) -> Workspace:
    records = load(root)
    if name not in records:
        hint = did_you_mean(name, records) or " See 'panepal workspace list'."
        raise NotFound(f"There is no workspace {name[:70]!r}.{hint}")
    return Workspace(name, root, records[name])


def load(root: Path) -> dict[str, Record]:
    records = read_json(_path(root), _parse, "Repair it, or restore it from a backup.") or {}
    return {DEFAULT_WORKSPACE: Record()} | records


@contextmanager
def changing(root: Path) -> Iterator[dict[str, Record]]:
    """What is left in the table is saved in one step, so both sides of a connection agree."""
    path = _path(root)
    with writing(path), locks.holding(make_private_folder(path.parent) / "workspaces.lock"):
        records = load(root)
        yield records
        table = {name: asdict(record) for name, record in sorted(records.items())}
        write_json(path, {"workspaces": table})
        journal.sync_folder(path.parent)


def _parse(document: dict[str, Any]) -> dict[str, Record]:
    return {name: _record(name, fields) for name, fields in document["workspaces"].items()}


def _record(name: str, fields: dict[str, object]) -> Record:
    match fields:
        case {"quota": int() | None as quota, "connected": list(names), "invitations": dict(codes)}:
            if all(map(is_name, (name, *names))):
                return Record(quota, names, {key: float(ends) for key, ends in codes.items()})
    raise ValueError(name)


def _path(root: Path) -> Path:
    return trusted_folder(root) / "hub" / "workspaces.json"


_COUNTED = ("channels", "receipts", "attachments")
_BLOCK = 4096
_TRUSTED_SECONDS = 300
# A sender that is refused again and again does not have the home measured each time.
_TRUSTED_WHEN_FULL_SECONDS = 2


class QuotaExceeded(PanepalError):
    pass


def charge(home: Path, size_of_it: Callable[[], int]) -> None:
    """Count bytes that are about to be written against the quota, or refuse them.

    Measuring a home is too slow for each send. So `usage.v1` has the last measurement plus what has
    been sent since, and the home is measured again now and then, and before a refusal.
    """
    workspace = of_home(home)
    if (quota := workspace.record.quota) is None:
        return
    size = size_of_it()
    path = make_private_folder(home / "locks") / "usage.v1"
    with locks.holding(path):
        used, measured_at = _noted(path)
        is_full = used + size > quota
        trusted = _TRUSTED_WHEN_FULL_SECONDS if is_full else _TRUSTED_SECONDS
        if abs(time.time() - measured_at) > trusted:
            used = disk_usage(home)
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


def forget_usage(home: Path) -> None:
    """Call this after removing files."""
    if (path := home / "locks" / "usage.v1").exists():
        with locks.holding(path):
            path.write_text("")


def disk_usage(home: Path) -> int:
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
