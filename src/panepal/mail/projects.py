"""Gives each project its own channel, even when its folder has the name of another's."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from panepal.errors import BadInput
from panepal.names import ALL, check_channel_name, slug
from panepal.paths import cannot_write, project_root, write_private_file


def project_channel(home: Path, folder: Path, *, claim: bool = True) -> str:
    """The channel that the project's panepal.toml names, else one named after its folder."""
    project = main_project(folder)
    for path in (project_root(folder) / "panepal.toml", project / "panepal.toml"):
        if path.is_file() and (channel := _channel_in(path)):
            return channel
    return _folder_channel(home, project, claim)


def main_project(folder: Path) -> Path:
    """The project's root. A git worktree counts as the project that it was made from."""
    root = project_root(folder.resolve())
    with suppress(OSError, ValueError):
        own = root / os.fsdecode((root / ".git").read_bytes()).removeprefix("gitdir:").strip()
        shared = (own / os.fsdecode((own / "commondir").read_bytes()).strip()).resolve()
        return shared.parent if shared.name == ".git" else shared
    return root


def _channel_in(path: Path) -> str | None:
    from panepal.tomlfile import read_toml  # Most commands never need a TOML parser.

    table = read_toml(path)
    channel = table.optional("channel", str)
    try:
        return None if channel is None else check_channel_name(channel.strip())
    except BadInput as error:
        raise table.error("channel", f"is wrong. {error}") from error


def _folder_channel(home: Path, project: Path, claim: bool) -> str:
    """The first project to ask gets its folder's name; a later namesake gets a suffix."""
    path = os.fsencode(project)
    plain = slug(project.name, "project")
    suffixed = f"{plain}-{sha256(path).hexdigest()[:6]}"
    if plain == ALL:
        return suffixed
    record, content = home / "projects" / plain, b"1\n" + path
    try:
        if not record.exists():
            if not claim:
                return plain
            # A link, unlike a rename, fails if another project has got there first.
            draft = record.with_name(f".{plain}.{os.urandom(4).hex()}")
            write_private_file(draft, content)
            try:
                with suppress(FileExistsError):
                    os.link(draft, record)
            finally:
                draft.unlink()
        return plain if record.read_bytes() == content else suffixed
    except OSError as error:
        raise cannot_write(record, error) from error
