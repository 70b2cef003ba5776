"""One-use links, and the logins that they are traded for.

Each is one file, named by the hash of its secret, so removing it ends it for every console here.
"""

import hmac
import json
import secrets
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from pathlib import Path

from panepal.api import codec
from panepal.errors import NotFound
from panepal.mail.store.journal import sync_folder
from panepal.paths import cannot_read, cannot_write, write_private_file
from panepal.project_homes import trusted_path

LINK_MINUTES = 5
LONGEST_LOGIN_DAYS = 30
_VERSION = 1
_LAST_SECOND = 2**37  # No later time can be shown as a date.


@dataclass(frozen=True)
class Access:
    """What a link or a login opens. With no workspace, that is the home itself."""

    workspace: str | None
    created: float
    expires: float
    login_lifetime: float
    browser: str = ""


@dataclass(frozen=True)
class Login:
    path: Path
    access: Access

    @property
    def id(self) -> str:
        return self.path.stem[:8]

    @property
    def is_valid(self) -> bool:
        return time.time() < self.access.expires and self.path.exists()


def csrf_token(secret: str) -> str:
    """It outlasts a restart of the console, and does not give the login's secret away."""
    return hmac.new(secret.encode(errors="replace"), b"csrf", sha256).hexdigest()


class Logins:
    def __init__(self, home: Path) -> None:
        folder = trusted_path(home, "hub")
        self._links, self._logins = folder / "links", folder / "logins"
        self._url = folder / "console.json"

    def remember_console_url(self, url: str) -> None:
        write_private_file(self._url, json.dumps({"version": _VERSION, "url": url}).encode())

    def console_url(self) -> str | None:
        """Where the console was last served, for the links that are made later."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            return str(json.loads(self._url.read_bytes())["url"])
        return None

    def add_link(self, login_lifetime: float, workspace: str | None = None) -> str:
        """Returns the link's code."""
        for old in (*_all(self._links), *_all(self._logins)):
            if not old.is_valid:
                _remove(old)
        now = time.time()
        return _add(self._links, Access(workspace, now, now + LINK_MINUTES * 60, login_lifetime))

    def trade(self, code: str, browser: str) -> str | None:
        """Returns the login's secret. Of two that race, only the one that removes the file wins."""
        link = _read(_file(self._links, code))
        if link is None or not link.is_valid or not _remove(link):
            return None
        now = time.time()
        expires = now + link.access.login_lifetime
        return _add(
            self._logins, replace(link.access, created=now, expires=expires, browser=browser)
        )

    def find(self, secret: str) -> Login | None:
        login = _read(_file(self._logins, secret))
        return login if login and login.is_valid else None

    def current(self, workspace: str | None = None) -> list[Login]:
        found = (one for one in _all(self._logins) if one.access.workspace == workspace)
        return sorted((one for one in found if one.is_valid), key=lambda one: one.access.created)

    def revoke(self, id: str, workspace: str | None = None) -> int:
        count = sum(_remove(one) for one in self.current(workspace) if one.id == id.lower())
        if not count:
            raise NotFound(f"There is no login {id[:40]!r}. See 'panepal web list'.")
        return count

    def revoke_all(self, workspace: str | None = None) -> int:
        """Links that have not been used go too. Returns how many logins there were."""
        for link in _all(self._links):
            if link.access.workspace == workspace:
                _remove(link)
        return sum(map(_remove, self.current(workspace)))


def _file(folder: Path, secret: str) -> Path:
    return folder / f"{sha256(secret.encode(errors='replace')).hexdigest()}.json"


def _add(folder: Path, access: Access) -> str:
    secret = secrets.token_hex(20)
    content = json.dumps({"version": _VERSION, **asdict(access)})
    write_private_file(_file(folder, secret), content.encode())
    return secret


def _all(folder: Path) -> list[Login]:
    return [login for path in folder.glob("*.json") if (login := _read(path))]


def _read(path: Path) -> Login | None:
    """A file that is damaged, or of a later version, opens nothing."""
    try:
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError, RecursionError):
            fields = json.loads(path.read_bytes())
            access: Access = codec.decode(Access, fields)
            if (
                fields["version"] == _VERSION
                and 0 <= access.created <= access.expires < _LAST_SECOND
            ):
                return Login(path, access)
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
