"""The hubs that this home has joined, and the token for each name."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from panepal import locks
from panepal.errors import BadInput
from panepal.jsonfile import read_json, write_json
from panepal.paths import make_private_folder, writing
from panepal.project_homes import trusted_path

FILE = "joined.json"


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
    found = read_json(trusted_path(home, FILE), _parse, "Delete it, and join again.") or []
    return [each for each in found if channel in (None, each.channel)]


def _parse(document: dict[str, object]) -> list[Membership]:
    import msgspec  # Only a machine that has joined a hub pays for this import.

    return msgspec.convert(document["memberships"], list[Membership])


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
    lock = make_private_folder(trusted_path(home, "hub")) / "joined.lock"
    with writing(path), locks.holding(lock):
        memberships = load(home)
        yield memberships
        if memberships:
            write_json(path, {"memberships": list(map(asdict, memberships))})
        else:
            path.unlink(missing_ok=True)
