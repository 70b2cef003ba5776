"""Where a channel's host listens, and the lock that makes it the only one."""

import hashlib
import os
import stat
from dataclasses import dataclass
from pathlib import Path

from panepal import locks
from panepal.errors import PanepalError
from panepal.names import is_name
from panepal.paths import cannot_write, make_private_folder, team_folder

# A host and a keeper are known in the process table by the last word but one of their command line.
HOST_MODULE = "panepal.cli.host_process"
KEEPER_MODULE = "panepal.keeper.process"


@dataclass(frozen=True)
class TeamAddress:
    home: Path
    channel: str

    @property
    def folder(self) -> Path:
        return team_folder(self.home, self.channel)

    @property
    def log(self) -> Path:
        return self.folder / "host.log"

    @property
    def lock(self) -> Path:
        return self.folder / "host.lock"

    @property
    def socket(self) -> Path:
        key = os.fsencode(self.home.resolve() / self.channel)
        return _socket_folder() / hashlib.sha256(key).hexdigest()[:24]

    @property
    def keeper_socket(self) -> Path:
        return self.socket.with_suffix(".keeper")

    def try_lock(self) -> int | None:
        """The descriptor that holds the host's lock, or None if another process has it."""
        make_private_folder(self.folder)
        try:
            return locks.acquire(self.lock)
        except OSError as error:
            raise cannot_write(self.lock, error) from error


def all_addresses(home: Path) -> list[TeamAddress]:
    folders = sorted((home / "teams").glob("*"))
    return [TeamAddress(home, folder.name) for folder in folders if is_name(folder.name)]


def watchers_folder(home: Path) -> Path:
    """Whoever follows all teams has a FIFO here, which a host wakes when its agents change."""
    return home / "watchers"


def _socket_folder() -> Path:
    # Not $TMPDIR or $XDG_RUNTIME_DIR: they differ between logins, and a logout empties the latter.
    folder = make_private_folder(Path(f"/tmp/panepal-{os.getuid()}"))
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise PanepalError(f"{folder} must be a folder that only you can open. Remove it.")
    return folder
