"""A project's letterbox.toml can name the home, and a cloned project can fill that folder.

So what grants rights (consent, tokens and memberships) is kept apart for such a home, in a folder
of the user's own. That folder also marks the home for the host and the panes, which get only its
path.
"""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from panepal.errors import BadInput, StorageError
from panepal.paths import make_private_folder

_marked_here: set[Path] = set()


def mark(home: Path) -> None:
    _marked_here.add(home)
    with suppress(StorageError):  # In a sandbox, this process alone needs to know.
        make_private_folder(_own_folder(home))


def is_marked(home: Path) -> bool:
    return home in _marked_here or os.path.isdir(_own_folder(home))


def trusted_folder(home: Path) -> Path:
    return _own_folder(home) if is_marked(home) else home


def trusted_path(home: Path, name: str) -> Path:
    """Where the home's file `name` is kept. A copy inside a project's own home is refused."""
    path = trusted_folder(home) / name
    if path != home / name and os.path.lexists(home / name) and not path.exists():
        import shlex

        raise BadInput(
            f"{home / name} grants access, but it is in a folder that a project's letterbox.toml "
            f"chose. If you created it, run: {shlex.join(['mv', str(home / name), str(path)])}; "
            "otherwise delete it."
        )
    return path


def _own_folder(home: Path) -> Path:
    digest = sha256(os.fsencode(os.path.realpath(home))).hexdigest()[:32]
    return Path(os.path.expanduser("~/.panepal/project-homes")) / digest
