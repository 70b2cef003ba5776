"""Which workspaces a home has, and which of them are connected.

A workspace is a whole home of its own in `workspaces/NAME`, so nothing that works on one home can
reach another by mistake. The outer home is the workspace `default`, and keeps the list.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from panepal import locks
from panepal.errors import NotFound, PanepalError, StorageError, did_you_mean
from panepal.mail.store import journal
from panepal.names import DEFAULT_WORKSPACE, is_name
from panepal.paths import cannot_read, cannot_write, make_private_folder, write_private_file
from panepal.project_homes import trusted_folder

FOLDER = "workspaces"
REMOVED = ".removed"
_VERSION = 1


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
    path = _path(root)
    try:
        document = json.loads(path.read_bytes())
        if document["version"] != _VERSION:
            raise PanepalError(f"{path} was written by a newer panepal. Upgrade panepal.")
        records = {name: _record(name, each) for name, each in document["workspaces"].items()}
    except (FileNotFoundError, NotADirectoryError):
        records = {}
    except OSError as error:
        raise cannot_read(path, error) from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise PanepalError(f"{path} is damaged. Repair it, or restore it from a backup.") from error
    return {DEFAULT_WORKSPACE: Record()} | records


@contextmanager
def changing(root: Path) -> Iterator[dict[str, Record]]:
    """What is left in the table is saved in one step, so both sides of a connection agree."""
    path = _path(root)
    try:
        with locks.holding(make_private_folder(path.parent) / "workspaces.lock"):
            records = load(root)
            yield records
            table = {name: asdict(record) for name, record in sorted(records.items())}
            document = {"version": _VERSION, "workspaces": table}
            write_private_file(path, json.dumps(document, indent=2).encode())
            journal.sync_folder(path.parent)
    except OSError as error:
        raise cannot_write(path, error) from error


def _record(name: str, fields: dict[str, object]) -> Record:
    match fields:
        case {"quota": int() | None as quota, "connected": list(names), "invitations": dict(codes)}:
            if all(map(is_name, (name, *names))):
                return Record(quota, names, {key: float(ends) for key, ends in codes.items()})
    raise ValueError(name)


def _path(root: Path) -> Path:
    return trusted_folder(root) / "hub" / "workspaces.json"
