"""Where things are on disk, and private, atomic ways to put them there."""

import errno
import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from panepal.errors import StorageError


def project_root(folder: Path) -> Path:
    """The git root at or above the folder, else the folder.

    A repository in the user's home folder holds their dotfiles, not the projects below it.
    """
    root = next((at for at in (folder, *folder.parents) if os.path.exists(at / ".git")), folder)
    is_dotfiles = os.path.realpath(root) == os.path.realpath(os.path.expanduser("~"))
    return folder if is_dotfiles else root


def team_folder(home: Path, channel: str) -> Path:
    return home / "teams" / channel


def tools_sign(home: Path, channel: str, name: str) -> Path:
    """An empty file that marks that this pane's harness has fetched panepal's tools."""
    return team_folder(home, channel) / "agents" / name / ".has-tools"


def make_private_folder(folder: Path) -> Path:
    """Create the folder and any missing parents with mode 0700."""
    if not folder.is_dir():
        if not folder.parent.exists():
            make_private_folder(folder.parent)
        with writing(folder):
            folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def write_private_file(path: Path, content: bytes) -> None:
    """Replace the file in one step, with mode 0600: a reader sees the old content or the new."""
    make_private_folder(path.parent)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            sync_to_disk(file.fileno())
        draft.replace(path)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        raise cannot_write(path, error) from error


def sync_to_disk(descriptor: int) -> None:
    """On macOS, fsync leaves the data in the drive's cache, where a power cut loses it."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:
            # A network drive has no such call, and fsync is the most that it can do.
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn an OSError in the block into an error that names the path and the fix."""
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error) from error


def cannot_write(path: Path, error: OSError) -> StorageError:
    return StorageError(f"Cannot write {path}: {error.strerror or error}. {_fix_for(error)}")


def cannot_read(path: Path, error: OSError) -> StorageError:
    return StorageError(f"Cannot read {path}: {error.strerror or error}. {_fix_for(error)}")


def _fix_for(error: OSError) -> str:
    match error.errno:
        case errno.ENOSPC | errno.EDQUOT | errno.EFBIG:
            return "Free some space."
        case errno.EMFILE | errno.ENFILE:
            return "Close some programs, or raise the limit with 'ulimit -n'."
        case errno.EACCES | errno.EPERM | errno.EROFS:
            return (
                "If this runs in a sandbox, use panepal's MCP tools or run it outside the "
                "sandbox. Otherwise fix the folder's permissions."
            )
        case errno.EISDIR if error.filename:
            return f"{error.filename2 or error.filename} is a folder, not a file. Move it away."
        case errno.ENOTDIR | errno.EEXIST if error.filename:
            path = Path(error.filename)
            found = next(filter(os.path.lexists, (path, *path.parents)))
            return f"{found} is a file, not a folder. Move it away."
    return "Check the path and its disk."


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
    import shutil  # It is slow to import, and the mail commands never get here.

    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    for parent, children, _ in os.walk(folder):
        for path in (Path(parent, child) for child in children):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
