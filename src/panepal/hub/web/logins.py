"""One-use links, and the logins that they are traded for.

Each is one file, named by the hash of its secret, so removing it ends it for every console here.
It lies in the home of the workspace that it opens, and goes when that does.
"""

import hmac
import secrets
import time
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Self

import msgspec

from panepal.errors import NotFound
from panepal.hub.tokens import (
    LAST_SECOND,
    read_secret_file,
    remove_secret_file,
    secret_file,
    write_secret_file,
)
from panepal.mail.store import workspaces
from panepal.names import DEFAULT_WORKSPACE
from panepal.project_homes import trusted_path

LINK_MINUTES = 5
LONGEST_LOGIN_DAYS = 30
_VERSION = 2
_WHOLE_HOST_VERSION = 1


@dataclass(frozen=True)
class Access:
    """What is stored of a link or a login."""

    created: float
    expires: float
    login_lifetime: float
    browser: str = ""


@dataclass(frozen=True)
class Login:
    path: Path
    access: Access
    is_for_whole_host: bool
    """Its cookie has no path of its own, so it is only good for getting one that has."""

    @property
    def id(self) -> str:
        return self.path.stem[:8]

    @property
    def is_valid(self) -> bool:
        return time.time() < self.access.expires and self.path.exists()


def csrf_token(secret: str) -> str:
    """It outlasts a restart of the console, and does not give the login's secret away."""
    return hmac.new(secret.encode(errors="replace"), b"csrf", sha256).hexdigest()


def login_path(secret: str) -> str:
    """The path below which this login's pages lie, and to which its cookie is tied.

    A browser sends a cookie to every port of a host. Another server there can't guess this path,
    so it never gets the cookie.
    """
    return f"/in/{hmac.new(secret.encode(errors='replace'), b'path', sha256).hexdigest()[:24]}"


class Logins:
    """Those of one workspace."""

    def __init__(self, home: Path) -> None:
        self.home = home
        folder = trusted_path(home, "hub")
        self._links = folder / "links"
        self._logins = folder / "logins"

    @classmethod
    def named_by(cls, secret: str, root: Path) -> Self:
        """A secret starts with its workspace's name. A wrong name finds nothing in the default."""
        name, dot, _ = secret.partition(".")
        is_known = dot and name in workspaces.load(root)
        return cls(workspaces.home_of(root, name) if is_known else root)

    def add_link(self, login_lifetime: float) -> str:
        """Returns the link's code."""
        for old in (*_all(self._links), *_all(self._logins)):
            if not old.is_valid:
                remove_secret_file(old.path)
        now = time.time()
        return self._add(self._links, Access(now, now + LINK_MINUTES * 60, login_lifetime))

    def has_link(self, code: str) -> bool:
        link = _read(secret_file(self._links, code))
        return link is not None and link.is_valid

    def trade(self, code: str, browser: str) -> str | None:
        """Returns the login's secret. Of two that race, only the one that removes the file wins."""
        link = _read(secret_file(self._links, code))
        if link is None or not link.is_valid or not remove_secret_file(link.path):
            return None
        now = time.time()
        expires = now + link.access.login_lifetime
        return self._add(
            self._logins, replace(link.access, created=now, expires=expires, browser=browser)
        )

    def renew(self, secret: str) -> str | None:
        """Returns a new secret for a login whose cookie other servers may have seen."""
        login = _read(secret_file(self._logins, secret))
        if login and login.is_valid and login.is_for_whole_host and remove_secret_file(login.path):
            return self._add(self._logins, login.access)
        return None

    def find(self, secret: str) -> Login | None:
        login = _read(secret_file(self._logins, secret))
        return login if login and login.is_valid and not login.is_for_whole_host else None

    def current(self) -> list[Login]:
        found = (one for one in _all(self._logins) if one.is_valid)
        return sorted(found, key=lambda one: one.access.created)

    def revoke(self, id: str) -> int:
        count = sum(remove_secret_file(one.path) for one in self.current() if one.id == id.lower())
        if not count:
            raise NotFound(f"There is no login {id[:40]!r}. See 'panepal web list'.")
        return count

    def revoke_all(self) -> int:
        """Links that have not been used go too. Returns how many logins there were."""
        for link in _all(self._links):
            remove_secret_file(link.path)
        return sum(remove_secret_file(one.path) for one in self.current())

    def _add(self, folder: Path, access: Access) -> str:
        name = workspaces.of_home(self.home).name
        secret = secrets.token_hex(20)
        if name != DEFAULT_WORKSPACE:
            secret = f"{name}.{secret}"
        write_secret_file(secret_file(folder, secret), _VERSION, access)
        return secret


def _all(folder: Path) -> list[Login]:
    return [login for path in folder.glob("*.json") if (login := _read(path))]


def _read(path: Path) -> Login | None:
    def parse(fields: dict[str, object]) -> Login | None:
        access = msgspec.convert(fields, Access)
        is_timely = 0 <= access.created <= access.expires < LAST_SECOND
        return Login(path, access, fields["version"] == _WHOLE_HOST_VERSION) if is_timely else None

    return read_secret_file(path, parse, [_WHOLE_HOST_VERSION, _VERSION])
