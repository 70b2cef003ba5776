"""Tokens and invitations. Each is one file, named by the hash of its secret.

So checking one reads one file, and removing that file revokes it for every hub on this home.
"""

import os
import secrets
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from panepal.calls.callers import Caller, Role
from panepal.errors import BadInput, did_you_mean
from panepal.jsonfile import UnusableFile, read_json, write_json
from panepal.mail.model import codes
from panepal.mail.operations import directory
from panepal.mail.operations.local import LocalConnection
from panepal.mail.store import pid_files, workspaces
from panepal.mail.store.journal import sync_folder
from panepal.mail.store.layout import Layout
from panepal.names import ALL, DEFAULT_WORKSPACE, MAX_LENGTH, check_agent_name, check_channel_name
from panepal.paths import cannot_write
from panepal.project_homes import trusted_path

T = TypeVar("T")
_PERSON_PREFIX = "person-at-"
_VERSION = 1
LAST_SECOND = 2**37  # No later time can be shown as a date.


@dataclass(frozen=True)
class Grant:
    """What a secret stands for. `reach` names the other channels allowed; None allows all."""

    channel: str
    name: str
    reach: tuple[str, ...] | None
    created: float
    expires: float | None
    invited: bool = False
    token_lifetime: float | None = None  # Of the token that an invitation is traded for.
    login: str | None = None  # The id of the console login that made it.

    @property
    def address(self) -> str:
        return f"{self.channel}/{self.name}"

    @property
    def caller(self) -> Caller:
        return Caller(Role.TOKEN, self.name, person=person_at(self.name) if self.invited else None)

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires <= time.time()


@dataclass(frozen=True)
class Token:
    path: Path
    grant: Grant

    @property
    def is_valid(self) -> bool:
        return not self.grant.has_expired and os.access(self.path, os.F_OK)


def person_at(name: str) -> str:
    """The agent that stands for the user on the machine which joined under this name."""
    return _PERSON_PREFIX + name


def check_token_name(text: str) -> str:
    name = check_agent_name(text)
    if name.startswith(_PERSON_PREFIX):
        raise BadInput(f"Names that start with {_PERSON_PREFIX!r} are reserved. Choose another.")
    if len(person_at(name)) > MAX_LENGTH:
        most = MAX_LENGTH - len(_PERSON_PREFIX)
        raise BadInput(f"The name is too long for a token. Use at most {most} characters.")
    return name


def parse_reach(channels: Iterable[str]) -> tuple[str, ...] | None:
    names = {name.strip().lower() for name in channels}
    return None if {ALL, "*"} & names else tuple(sorted(map(check_channel_name, names)))


class Tokens:
    """Those of one workspace."""

    def __init__(self, home: Path) -> None:
        self.home = home
        folder = trusted_path(home, "hub")
        self._tokens = folder / "tokens"
        self._invitations = folder / "invitations"

    def add(self, grant: Grant) -> str:
        workspace = workspaces.of_home(self.home).name
        prefix = "" if workspace == DEFAULT_WORKSPACE else f"{workspace}."
        secret = f"pp_{prefix}{secrets.token_hex(24)}"
        write_secret_file(secret_file(self._tokens, secret), _VERSION, grant)
        return secret

    def issue(self, grant: Grant) -> str:
        """Add a token, and join its agent to the channel so that mail to it waits."""
        directory.register(LocalConnection(self.home, grant.channel, grant.caller))
        return self.add(grant)

    def warning_for(self, grant: Grant) -> str | None:
        """What may surprise someone who is about to create this token."""
        mail = LocalConnection(self.home, grant.channel)
        if not mail.exists():
            hint = did_you_mean(grant.channel, mail.store.channel_names())
            return f"The channel {grant.channel!r} is new.{hint}"
        if pid_files.is_present(Layout(self.home, grant.channel), grant.name):
            return f"{grant.address} is running now. This token will share its name and its mail."
        return None

    def invite(self, grant: Grant) -> str:
        for old in _all(self._invitations):
            if old.grant.has_expired:
                remove_secret_file(old.path)
        code = codes.new_code()
        path = secret_file(self._invitations, codes.normalised(code))
        write_secret_file(path, _VERSION, replace(grant, invited=True))
        return code

    def find(self, secret: str) -> Token | None:
        token = _read(secret_file(self._tokens, secret))
        return None if token is None or token.grant.has_expired else token

    def trade(self, code: str) -> tuple[str, Grant] | None:
        """Of two that race with one code, only the one that removes its file gets a token."""
        found = _read(secret_file(self._invitations, codes.normalised(code)))
        if found is None or not remove_secret_file(found.path) or found.grant.has_expired:
            return None
        now = time.time()
        lifetime = found.grant.token_lifetime
        expires = None if lifetime is None else now + lifetime
        grant = replace(found.grant, created=now, expires=expires, token_lifetime=None)
        return self.add(grant), grant

    def tokens(self) -> list[Token]:
        return list(_all(self._tokens))

    def invitations(self) -> list[Token]:
        return [each for each in _all(self._invitations) if not each.grant.has_expired]

    def listed(self) -> list[tuple[str, Grant]]:
        """Each "token" and "invitation", by address."""
        found = [("token", each.grant) for each in self.tokens()]
        found += [("invitation", each.grant) for each in self.invitations()]
        return sorted(found, key=lambda pair: (pair[1].address, pair[1].created))

    def made_in_console(self, login: str | None = None) -> list[str]:
        """The addresses that can still get in because of that login, or of any."""
        live = (grant for _, grant in self.listed() if grant.login and not grant.has_expired)
        return sorted({grant.address for grant in live if login in (None, grant.login)})

    def revoke(self, address: str) -> int:
        found = (*self.invitations(), *self.tokens())
        return sum(remove_secret_file(each.path) for each in found if each.grant.address == address)


class HubTokens:
    """Those of every workspace of a home. A token's secret names its workspace."""

    def __init__(self, root: Path) -> None:
        """A workspace's home can be served by itself, too."""
        self._root = root
        self._own = workspaces.of_home(root).name

    def find(self, secret: str) -> tuple[Path, Token] | None:
        """The token, with the home of its workspace."""
        name, dot, _ = secret.removeprefix("pp_").partition(".")
        if not dot or name == self._own:
            tokens = Tokens(self._root)
        elif name in workspaces.load(self._root):
            tokens = Tokens(workspaces.home_of(self._root, name))
        else:
            return None
        token = tokens.find(secret)
        return (tokens.home, token) if token else None

    def trade(self, code: str) -> tuple[Path, str, Grant] | None:
        for workspace in workspaces.every(self._root):
            if traded := Tokens(workspace.home).trade(code):
                return workspace.home, *traded
        return None


def secret_file(folder: Path, secret: str) -> Path:
    return folder / f"{codes.digest(secret)}.json"


def read_secret_file(path: Path, parse: Callable[[Any], T], versions: Collection[int]) -> T | None:
    """A file that is damaged, or of a later version, grants nothing."""
    try:
        return read_json(path, parse, versions=versions)
    except UnusableFile:
        return None


def write_secret_file(path: Path, version: int, content: Any) -> None:
    write_json(path, asdict(content), version)
    sync_folder(path.parent)


def _all(folder: Path) -> Iterator[Token]:
    return filter(None, map(_read, sorted(folder.glob("*.json"))))


def _read(path: Path) -> Token | None:
    grant = read_secret_file(path, partial(msgspec.convert, type=Grant), [_VERSION])
    if grant and all(0 <= time < LAST_SECOND for time in (grant.created, grant.expires or 0)):
        return Token(path, grant)
    return None


def remove_secret_file(path: Path) -> bool:
    """Return whether it was still there. It must not come back after a crash."""
    try:
        path.unlink()
        sync_folder(path.parent)
    except FileNotFoundError:
        return False
    except OSError as error:
        raise cannot_write(path, error) from error
    return True
