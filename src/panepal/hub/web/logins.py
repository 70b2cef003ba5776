"""One-use links, and the logins that they are traded for.

Each is one file, named by the hash of its secret, so removing it ends it for every console here.
It lies in the home of the workspace that it opens, and goes when that does.
"""

import hmac
import json
import secrets
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Self

import msgspec

from panepal.errors import NotFound
from panepal.mail.store import workspaces
from panepal.mail.store.journal import sync_folder
from panepal.names import DEFAULT_WORKSPACE
from panepal.paths import cannot_read, cannot_write, write_private_file
from panepal.project_homes import trusted_path

LINK_MINUTES = 5
LONGEST_LOGIN_DAYS = 30
_VERSION = 2
_WHOLE_HOST_VERSION = 1
_LAST_SECOND = 2**37  # No later time can be shown as a date.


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
                _remove(old)
        now = time.time()
        return self._add(self._links, Access(now, now + LINK_MINUTES * 60, login_lifetime))

    def has_link(self, code: str) -> bool:
        link = _read(_file(self._links, code))
        return link is not None and link.is_valid

    def trade(self, code: str, browser: str) -> str | None:
        """Returns the login's secret. Of two that race, only the one that removes the file wins."""
        link = _read(_file(self._links, code))
        if link is None or not link.is_valid or not _remove(link):
            return None
        now = time.time()
        expires = now + link.access.login_lifetime
        return self._add(
            self._logins, replace(link.access, created=now, expires=expires, browser=browser)
        )

    def renew(self, secret: str) -> str | None:
        """Returns a new secret for a login whose cookie other servers may have seen."""
        login = _read(_file(self._logins, secret))
        if login and login.is_valid and login.is_for_whole_host and _remove(login):
            return self._add(self._logins, login.access)
        return None

    def find(self, secret: str) -> Login | None:
        login = _read(_file(self._logins, secret))
        return login if login and login.is_valid and not login.is_for_whole_host else None

    def current(self) -> list[Login]:
        found = (one for one in _all(self._logins) if one.is_valid)
        return sorted(found, key=lambda one: one.access.created)

    def revoke(self, id: str) -> int:
        count = sum(_remove(one) for one in self.current() if one.id == id.lower())
        if not count:
            raise NotFound(f"There is no login {id[:40]!r}. See 'panepal web list'.")
        return count

    def revoke_all(self) -> int:
        """Links that have not been used go too. Returns how many logins there were."""
        for link in _all(self._links):
            _remove(link)
        return sum(map(_remove, self.current()))

    def _add(self, folder: Path, access: Access) -> str:
        name = workspaces.of_home(self.home).name
        secret = secrets.token_hex(20)
        if name != DEFAULT_WORKSPACE:
            secret = f"{name}.{secret}"
        content = json.dumps({"version": _VERSION, **asdict(access)})
        write_private_file(_file(folder, secret), content.encode())
        return secret


def _file(folder: Path, secret: str) -> Path:
    return folder / f"{sha256(secret.encode(errors='replace')).hexdigest()}.json"


def _all(folder: Path) -> list[Login]:
    return [login for path in folder.glob("*.json") if (login := _read(path))]


def _read(path: Path) -> Login | None:
    """A file that is damaged, or of a later version, opens nothing."""
    try:
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError, RecursionError):
            fields = json.loads(path.read_bytes())
            access: Access = msgspec.convert(fields, Access)
            if (
                fields["version"] in (_WHOLE_HOST_VERSION, _VERSION)
                and 0 <= access.created <= access.expires < _LAST_SECOND
            ):
                return Login(path, access, fields["version"] == _WHOLE_HOST_VERSION)
    except OSError as error:
        raise cannot_read(path, error) from error
    return None


def _remove(login: Login) -> bool:
    """Returns whether it was still there. It must not come back after a crash."""
    try:
        with suppress(FileNotFoundError):
            login.path.unlink()
            sync_folder(login.path.parent)
            return True
    except OSError as error:
        raise cannot_write(login.path, error) from error
    return False
