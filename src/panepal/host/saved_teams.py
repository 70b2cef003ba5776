"""Changes to a stopped team: keeping one that is replaced, and following a project that moved."""

import os
from datetime import UTC, datetime
from pathlib import Path

from panepal.errors import NotFound, PanepalError
from panepal.host.address import Address
from panepal.host.record import TeamRecord, load_record, read_record, save_record
from panepal.host.resume_notes import inode_of, load_notes, notes_path
from panepal.paths import write_private_file

_MOST_KEPT = 20


def same_agents(one: TeamRecord, other: TeamRecord) -> bool:
    first, second = (
        [(s.name, s.harness, s.folder, s.role, s.args, s.yolo) for s in record.seats]
        for record in (one, other)
    )
    return first == second


def keep_replaced(address: Address, record: TeamRecord) -> None:
    name = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}.json"
    write_private_file(address.folder / "replaced" / name, record.encode())
    for path in _replaced(address)[:-_MOST_KEPT]:
        path.unlink(missing_ok=True)


def restore_previous(address: Address) -> None:
    """Swap the saved team with the last one that was replaced."""
    kept = _replaced(address)
    if not kept or not (previous := read_record(kept[-1])):
        raise NotFound(f"No team on channel {address.channel!r} was replaced. Drop --previous.")
    if (lock := address.try_lock()) is None:
        raise PanepalError(
            f"A team is running on {address.channel!r}. Run 'panepal stop {address.channel}' first."
        )
    try:
        if (current := load_record(address)) and current.seats:
            from panepal.host.leftovers import end_marked  # psutil is slow to import.

            end_marked(current, address.home)
            keep_replaced(address, current)
        save_record(address, previous.encode())
        kept[-1].unlink(missing_ok=True)
        notes_path(address).unlink(missing_ok=True)
    finally:
        os.close(lock)


def has_moved_to(address: Address, record: TeamRecord, folder: Path) -> bool:
    """Whether the team's project is gone, and `folder` has its name or is that very folder."""
    old = Path(record.project)
    if old.is_dir():
        return False
    inode = load_notes(address).project_inode
    return old.name == folder.name or (inode is not None and inode == inode_of(folder))


def move_folders(record: TeamRecord, project: Path) -> None:
    for seat in record.seats:
        if Path(seat.folder).is_relative_to(record.project):
            seat.folder = str(project / Path(seat.folder).relative_to(record.project))
    record.project = str(project)


def _replaced(address: Address) -> list[Path]:
    return sorted((address.folder / "replaced").glob("[0-9]*.json"))
