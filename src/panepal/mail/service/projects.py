"""Gives each project its own channel, even when its folder has the name of another's."""

import os
import re
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from panepal.errors import BadInput, StorageError
from panepal.names import ALL, ascii_slug, check_channel_name, is_name, slug
from panepal.paths import project_root, write_private_file, writing


def project_channel(home: Path, folder: Path, *, claim: bool = True) -> str:
    """The channel that the project's panepal.toml names, else one named after its folder."""
    return configured_channel(folder) or _folder_channel(home, main_project(folder), claim)


def configured_channel(folder: Path) -> str | None:
    for root in (project_root(folder), main_project(folder)):
        if (path := root / "panepal.toml").is_file() and (channel := _channel_in(path)):
            return channel
    return None


def main_project(folder: Path) -> Path:
    """The project's root. A git worktree counts as the project that it was made from."""
    root = project_root(folder.resolve())
    repository = _shared_repository(root)
    if repository is None:
        return root
    if repository.name in (".git", ".bare") or repository == _linked_git_folder(repository.parent):
        return repository.parent
    with suppress(OSError, ValueError):
        config = os.fsdecode((repository / "config").read_bytes())
        if submodule := re.search(r'(?m)^\s*worktree\s*=\s*"?(.+?)"?\s*$', config):
            return (repository / submodule[1]).resolve()
    return repository


def move_project(home: Path, channel: str, project: Path) -> None:
    """From now on the channel is the default one of this folder."""
    project = main_project(project)
    content = f"1\n{channel}".encode()
    record = _moved_record(home, project)
    for earlier in record.parent.glob("*"):
        with suppress(OSError):
            if earlier.read_bytes() == content:
                earlier.unlink()
    write_private_file(record, content)
    if (home / "projects" / channel).exists():
        write_private_file(home / "projects" / channel, _record_of(project))


def channel_of_project_named(home: Path, name: str) -> str:
    """The channel that a project folder of this name has or would get. Empty if it gives none."""
    if not name.isascii():
        earlier = ascii_slug(name, "")
        for record in sorted((home / "projects").glob("[!.]*")):
            # No folder can have a name that the locale's encoding lacks.
            with suppress(OSError, UnicodeEncodeError):
                if record.read_bytes().endswith(os.fsencode(f"/{name}")):
                    return record.name
        is_imported = earlier and (home / "channels" / earlier).is_dir()
        if is_imported and not (home / "projects" / earlier).exists():
            return earlier
    return slug(name, "")


def _shared_repository(root: Path) -> Path | None:
    """The repository of a linked worktree. None for any other folder."""
    with suppress(OSError, ValueError):
        if own := _linked_git_folder(root):
            return (own / os.fsdecode((own / "commondir").read_bytes()).strip()).resolve()
    return None


def _linked_git_folder(root: Path) -> Path | None:
    """What `.git` points to, where that is a file."""
    with suppress(OSError, ValueError):
        link = os.fsdecode((root / ".git").read_bytes())
        return (root / link.removeprefix("gitdir:").strip()).resolve()
    return None


def _channel_in(path: Path) -> str | None:
    from panepal.tomlfile import read_toml  # Most commands never need a TOML parser.

    table = read_toml(path)
    channel = table.optional("channel", str)
    try:
        return None if channel is None else check_channel_name(channel.strip())
    except BadInput as error:
        raise table.error("channel", f"is invalid. {error}") from error


def _folder_channel(home: Path, project: Path, claim: bool) -> str:
    """The first project gets its folder's name. A later one with the same name gets a suffix."""
    plain = slug(project.name, "project")
    record = home / "projects" / plain
    with writing(record):
        if known := _known_channel(home, project, plain):
            return known
        if plain == ALL:
            return _suffixed(plain, project)
        if not record.exists():
            if not claim:
                return plain
            # A link, unlike a rename, fails if another project has got there first.
            draft = record.with_name(f".{plain}.{os.urandom(4).hex()}")
            try:
                write_private_file(draft, _record_of(project))
            except StorageError:  # Looking must work on a read-only home.
                return plain
            try:
                with suppress(FileExistsError):
                    os.link(draft, record)
            finally:
                draft.unlink()
        return plain if record.read_bytes() == _record_of(project) else _suffixed(plain, project)


def _known_channel(home: Path, project: Path, plain: str) -> str | None:
    """The channel that the project already has, perhaps by an earlier version's rules."""
    with suppress(FileNotFoundError, NotADirectoryError):
        moved = _moved_record(home, project).read_bytes().decode(errors="replace")
        if moved.startswith("1\n") and is_name(moved[2:]):
            return moved[2:]
    # Stored homes may know the worktrees of a `.bare` layout as a project named `bare`.
    earlier = ((project, ascii_slug(project.name, "project")), (project / ".bare", "bare"))
    for path, name in (earlier[0], (project, plain), earlier[1]):
        with suppress(FileNotFoundError, NotADirectoryError):
            if (home / "projects" / name).read_bytes() == _record_of(path):
                return name
        if os.path.isdir(home / "channels" / _suffixed(name, path)):
            return _suffixed(name, path)
    return None


def _record_of(project: Path) -> bytes:
    return b"1\n" + os.fsencode(project)


def _moved_record(home: Path, project: Path) -> Path:
    return home / "projects" / ".moved" / sha256(os.fsencode(project)).hexdigest()[:32]


def _suffixed(name: str, project: Path) -> str:
    return f"{name}-{sha256(os.fsencode(project)).hexdigest()[:6]}"
