"""The hubs that this home has joined, and the token for each name."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from panepal import locks
from panepal.errors import BadInput, PanepalError
from panepal.paths import cannot_read, cannot_write, make_private_folder, write_private_file
from panepal.project_homes import trusted_path

FILE = "joined.json"
_VERSION = 1


@dataclass(frozen=True)
class Membership:
    url: str
    channel: str
    name: str
    token: str = field(repr=False)
    project: str  # The folder that it was made in.
    authority: str | None = None  # The certificate that signs the hub's, as PEM text.

    @property
    def address(self) -> str:
        return f"{self.channel}/{self.name}"


def load(home: Path, channel: str | None = None) -> list[Membership]:
    """The newest first."""
    path = trusted_path(home, FILE)
    try:
        document = json.loads(path.read_bytes())
        if document["version"] != _VERSION:
            raise PanepalError(f"{path} was written by a newer panepal. Upgrade panepal.")
        import msgspec  # Only a machine that has joined a hub pays for this import.

        found = msgspec.convert(document["memberships"], list[Membership])
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise cannot_read(path, error) from error
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise PanepalError(f"{path} is damaged. Delete it, and join again.") from error
    return [each for each in found if channel in (None, each.channel)]


def find(home: Path, channel: str, name: str | None) -> Membership:
    """With no name, the newest."""
    joined = load(home, channel)
    for membership in joined:
        if name in (None, membership.name):
            return membership
    if not joined:
        raise BadInput(f"This machine has left the channel {channel!r}. Join it again.")
    names = " or ".join(repr(each.name) for each in joined)
    raise BadInput(
        f"On the hub's channel {channel!r}, this machine can act as {names}, but not as "
        f"{name!r}. Use --as with one of those, or join again with another invitation."
    )


@contextmanager
def changing(home: Path) -> Iterator[list[Membership]]:
    """What is left in the list is saved. With none left, there is no file."""
    path = trusted_path(home, FILE)
    try:
        with locks.holding(make_private_folder(trusted_path(home, "hub")) / "joined.lock"):
            memberships = load(home)
            yield memberships
            if memberships:
                document = {"version": _VERSION, "memberships": list(map(asdict, memberships))}
                write_private_file(path, json.dumps(document, indent=2).encode())
            else:
                path.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from error
