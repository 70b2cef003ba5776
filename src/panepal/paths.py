"""Where things are on disk, and private, atomic ways to put them there."""

import os
from pathlib import Path

from panepal.errors import PanepalError


def project_root(folder: Path) -> Path:
    """The git root at or above the folder, else the folder."""
    return next((at for at in (folder, *folder.parents) if (at / ".git").exists()), folder)


def team_folder(home: Path, channel: str) -> Path:
    return home / "teams" / channel


def tools_sign(home: Path, channel: str, name: str) -> Path:
    """An empty file that says: the harness in this pane has fetched panepal's tools."""
    return team_folder(home, channel) / "agents" / name / ".has-tools"


def make_private_folder(folder: Path) -> Path:
    """Create the folder and any missing parents with mode 0700."""
    if not folder.is_dir():
        if not folder.parent.exists():
            make_private_folder(folder.parent)
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise cannot_write(folder, error) from error
    return folder


def write_private_file(path: Path, content: bytes) -> None:
    """Replace the file in one step, with mode 0600: a reader sees the old content or the new."""
    make_private_folder(path.parent)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        raise cannot_write(path, error) from error


def cannot_write(path: Path, error: OSError) -> PanepalError:
    return PanepalError(
        f"Cannot write {path}: {error.strerror or error}. "
        "Fix its permissions or free some space, or set PANEPAL_HOME to another folder."
    )
