"""Adds, removes, connects and disconnects workspaces."""

import os
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

from panepal.errors import BadInput, NotFound, did_you_mean
from panepal.mail.model import codes
from panepal.mail.model.types import Conflict
from panepal.mail.service import cancelling
from panepal.mail.store import workspaces
from panepal.mail.store.channels import Store
from panepal.mail.store.workspaces import Record, Workspace
from panepal.names import ALL, DEFAULT_WORKSPACE, check_name
from panepal.paths import make_private_folder, writing

DEFAULT_QUOTA = 2**30
INVITATION_SECONDS = 86400
_MOST_INVITATIONS = 20


def add(root: Path, name: str, quota: int | None = DEFAULT_QUOTA) -> Workspace:
    name = check_name(name, "workspace name")
    if name == ALL:
        raise BadInput("'all' is reserved. Choose another workspace name.")
    with workspaces.changing(root) as records:
        if name in records:
            raise Conflict(f"Workspace {name!r} already exists. Choose another name.")
        # An existing folder may hold tokens, which would become valid.
        home = workspaces.home_of(root, name)
        if os.path.lexists(home) and not (home.is_dir() and not os.listdir(home)):
            raise Conflict(f"{home} already exists. Move it away, or choose another name.")
        make_private_folder(home)
        records[name] = Record(quota)
    return Workspace(name, root, records[name])


def set_quota(workspace: Workspace, quota: int | None) -> None:
    with workspaces.changing(workspace.root) as records:
        _record_of(workspace, records).quota = quota


def remove(workspace: Workspace, *, delete: bool = False) -> Path | None:
    """Its tokens and logins end at once. Returns where its files now are, if they stay."""
    if workspace.name == DEFAULT_WORKSPACE:
        raise BadInput("The default workspace is the home itself, and cannot be removed.")
    folder = make_private_folder(workspace.home.with_name(workspaces.REMOVED))
    kept = folder / f"{workspace.name}.{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
    with workspaces.changing(workspace.root) as records:
        connected = _record_of(workspace, records).connected
        for other in connected:
            records[other].connected.remove(workspace.name)
        del records[workspace.name]
    with writing(workspace.home):
        if os.path.lexists(workspace.home):
            workspace.home.rename(kept)
        for other in connected:
            store = Store(workspaces.home_of(workspace.root, other))
            cancelling.close_all_with(store, workspace.name)
        if delete and kept.exists():
            shutil.rmtree(kept)
    return kept if kept.exists() else None


def invite(workspace: Workspace, seconds: float = INVITATION_SECONDS) -> str:
    """A code with which one other workspace can connect to this one."""
    code = codes.new_code()
    with workspaces.changing(workspace.root) as records:
        record = _record_of(workspace, records)
        live = [each for each in record.invitations.items() if each[1] > time.time()]
        record.invitations = dict(live[1 - _MOST_INVITATIONS :])
        record.invitations[codes.digest(codes.normalised(code))] = time.time() + seconds
    return code


def connect(workspace: Workspace, code: str) -> str:
    """Returns the name of the workspace that made the invitation."""
    digest = codes.digest(codes.normalised(code))
    with workspaces.changing(workspace.root) as records:
        own = _record_of(workspace, records)
        for name, other in records.items():
            if other.invitations.get(digest, 0) > time.time():
                if other is own:
                    raise BadInput(
                        f"That invitation is from {name!r} itself. Use it in the other workspace."
                    )
                del other.invitations[digest]
                own.connected = sorted({*own.connected, name})
                other.connected = sorted({*other.connected, workspace.name})
                return name
        raise NotFound("That code is wrong, used or expired. Ask for a new invitation.")


def disconnect(workspace: Workspace, other: str) -> None:
    """Each side keeps the mail that it has. The open requests between them are cancelled."""
    with workspaces.changing(workspace.root) as records:
        own = _record_of(workspace, records)
        if other not in own.connected:
            hint = did_you_mean(other, own.connected) or " See 'panepal workspace list'."
            raise NotFound(f"{workspace.name!r} is not connected to {other[:70]!r}.{hint}")
        own.connected.remove(other)
        records[other].connected.remove(workspace.name)
    cancelling.close_all_with(Store(workspace.home), other)
    cancelling.close_all_with(Store(workspaces.home_of(workspace.root, other)), workspace.name)


def _record_of(workspace: Workspace, records: dict[str, Record]) -> Record:
    if workspace.name not in records:
        raise NotFound(f"The workspace {workspace.name!r} has been removed.")
    return records[workspace.name]
