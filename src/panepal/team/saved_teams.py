"""A stopped team: keeping one that is replaced, following its project, and ending what it left."""

import os
import re
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path

from panepal.agents.record import AgentRecord
from panepal.errors import NotFound, PanepalError
from panepal.harness import shared_services
from panepal.ipc.address import TeamAddress
from panepal.mail.model.deleted_text import DeletedText
from panepal.paths import write_private_file
from panepal.team.record import TeamRecord, load_record, read_record, record_path, save_record

_MOST_KEPT = 20
_MENTIONS = re.compile(r"\A(?:\s*@\S+\s)+")


def _same_agents(one: Sequence[AgentRecord], other: Sequence[AgentRecord]) -> bool:
    first, second = (
        [(s.name, s.harness, s.folder, s.role, s.args, s.yolo) for s in agents]
        for agents in (one, other)
    )
    return first == second


def replace_saved_team(address: TeamAddress, agents: Sequence[AgentRecord]) -> list[str]:
    """Keep the saved team if it is another one. Returns the names that it loses."""
    saved = load_record(address)
    if not (saved and saved.seats) or _same_agents(saved.seats, agents):
        return []
    _keep_replaced(address, saved)
    return _names_lost(saved.seats, agents)


def _names_lost(old: Sequence[AgentRecord], new: Sequence[AgentRecord]) -> list[str]:
    staying = {agent.name for agent in new}
    return [agent.name for agent in old if agent.name not in staying]


def _keep_replaced(address: TeamAddress, record: TeamRecord) -> None:
    name = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}.json"
    write_private_file(address.folder / "replaced" / name, record.encode())
    for path in _replaced(address)[:-_MOST_KEPT]:
        path.unlink(missing_ok=True)


def restore_previous(address: TeamAddress) -> list[str]:
    """Swap the saved team with the last one that was replaced. Returns the names that it loses."""
    kept = _replaced(address)
    if not kept or not (previous := read_record(kept[-1])):
        raise NotFound(f"No team on channel {address.channel!r} was replaced. Drop --previous.")
    if (lock := address.try_lock()) is None:
        raise PanepalError(
            f"A team is running on {address.channel!r}. Run 'panepal stop {address.channel}' first."
        )
    try:
        if (current := load_record(address)) and current.seats:
            end_marked(current, address.home)
            _keep_replaced(address, current)
        save_record(address, previous.encode())
        kept[-1].unlink(missing_ok=True)
    finally:
        os.close(lock)
    return _names_lost(current.seats, previous.seats) if current else []


def forget_sent(record: TeamRecord, deleted: DeletedText) -> bool:
    """Take a deleted message out of the composer's history. Returns whether it was there."""
    before = record.sent
    record.sent = [text for text in before if not deleted.is_in(_MENTIONS.sub("", text))]
    return record.sent != before


def forget_in_replaced(address: TeamAddress, deleted: DeletedText) -> None:
    for path in _replaced(address):
        record = read_record(path)
        if record and (forget_sent(record, deleted) or deleted.is_in(record.draft)):
            record.draft = deleted.removed_from(record.draft)
            write_private_file(path, record.encode())


def has_moved_to(address: TeamAddress, record: TeamRecord, folder: Path) -> bool:
    """Whether the team's project is gone, and `folder` has its name or is that very folder."""
    old = Path(record.project)
    if old.is_dir():
        return False
    return old.name == folder.name or _was_renamed_to(address, record, folder)


def _was_renamed_to(address: TeamAddress, record: TeamRecord, folder: Path) -> bool:
    """A new folder often gets a deleted one's inode, but holds nothing older than the team."""
    try:
        if record.project_inode != folder.stat().st_ino:
            return False
        saved = record_path(address).stat().st_mtime_ns
        return any(entry.lstat().st_ctime_ns < saved for entry in folder.iterdir())
    except OSError:
        return False


def move_folders(record: TeamRecord, project: Path) -> None:
    for agent in (*record.seats, *record.shells):
        if Path(agent.folder).is_relative_to(record.project):
            agent.folder = str(project / Path(agent.folder).relative_to(record.project))
    record.project = str(project)


def _replaced(address: TeamAddress) -> list[Path]:
    return sorted((address.folder / "replaced").glob("[0-9]*.json"))


def end_marked(record: TeamRecord, home: Path, but: Collection[str] = ()) -> list[str]:
    """`but` has the marks to spare. Returns the processes that are left."""
    from panepal.processes import end_processes  # psutil is slow to import.

    left: list[str] = []
    for agent in (*record.seats, *record.shells):
        if agent.mark and agent.mark not in but:
            survivors = end_processes(agent.mark, shared_services(home))
            left += survivors
            if not survivors:
                agent.mark = None
    return list(dict.fromkeys(left))


def end_leftovers(address: TeamAddress) -> list[str] | None:
    """Returns the processes that are left, or None if the last host had ended its team."""
    if not address.folder.is_dir() or (lock := address.try_lock()) is None:
        return None
    try:
        record = load_record(address)
        if not record or not (record.should_run or any(agent.mark for agent in record.seats)):
            return None
        left = end_marked(record, address.home) + _end_jobs_and_servers(address)
        record.should_run = False
        save_record(address, record.encode())
        address.socket.unlink(missing_ok=True)
        address.keeper_socket.unlink(missing_ok=True)
        return left
    finally:
        os.close(lock)


def _end_jobs_and_servers(address: TeamAddress) -> list[str]:
    from panepal.processes import end_processes
    from panepal.tasks.record import load_tasks

    attempts = [task.attempt for task in load_tasks(address).tasks]
    marks = [mark for one in attempts for mark in (one.job_mark, one.server_mark) if mark]
    return [left for mark in marks for left in end_processes(mark, shared_services(address.home))]
