"""One request of someone who is logged in, and what a page or an action makes of it."""

import secrets
from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast
from urllib.parse import quote, unquote, urlencode, urlsplit

from starlette.datastructures import FormData, UploadFile
from starlette.requests import Request
from starlette.responses import Response

from panepal.agents.operations.screens import Screen, read_screen
from panepal.errors import BadInput
from panepal.hub.web.buttons import with_buttons
from panepal.hub.web.home import ConsoleHome
from panepal.hub.web.logins import Login
from panepal.mail.model.types import Upload

T = TypeVar("T")
_LONGEST_NUMBER = 18


@dataclass(frozen=True)
class Options:
    url: str
    """The console as a browser reaches it."""
    control: bool = False
    """Whether the user may answer dialogs, and steer agents and tasks."""
    has_hub: bool = False
    environ: Mapping[str, str] = field(default_factory=dict)
    login_path: str = ""
    """The path of the login that the pages are for."""

    def link(self, /, *parts: object, **query: object) -> str:
        """A path below the console's own. Empty values are left out of the query."""
        path = "/".join(quote(str(part), safe="") for part in parts)
        given = {key: value for key, value in query.items() if value not in (None, "")}
        words = urlencode(given, errors="surrogateescape")
        address = f"{self.base_path}{self.login_path}/{path}"
        return f"{address}?{words}" if words else address

    def worded(self, text: str) -> str:
        """A text of the host's, which names the console's buttons if those are there."""
        return with_buttons(text) if self.control else text

    @property
    def base_path(self) -> str:
        return urlsplit(self.url).path


class Pane(NamedTuple):
    channel: str
    name: str


@dataclass(frozen=True)
class View:
    """An open page is rendered again when a team, or one of these channels or screens, changes."""

    template: str
    title: str
    values: Mapping[str, Any]
    channels: tuple[str, ...] = ()
    screens: Mapping[Pane, Screen] = field(default_factory=dict)
    pinned: Mapping[str, object] = field(default_factory=dict)
    """Added to the query for those later renderings."""
    is_polled: bool = False
    """Whether it shows files that nothing watches, and so is rendered every few seconds."""


@dataclass(frozen=True)
class Done:
    """An action has worked. A browser with no script is sent to `back`."""

    back: str
    notice: str = ""
    result: View | None = None
    """Shown this once, and kept nowhere."""
    leaves_page: bool = False
    """Whether the script goes to `back` too."""


class Visit:
    def __init__(
        self,
        request: Request,
        options: Options,
        login: Login,
        csrf: str,
        home: ConsoleHome,
    ) -> None:
        self.request = request
        self.options = options
        self.home = home
        self.login = login
        self.csrf = csrf
        self.link = options.link
        self.page: str = request.scope["path"] or "/"
        self.form = FormData()
        self.is_stream = "text/event-stream" in request.headers.get("accept", "")
        self.send_key = secrets.token_hex(8)
        self.screens: dict[Pane, Screen] = {}
        """A stream keeps these current, so that rendering need not ask the host."""
        self._remembered: dict[Hashable, tuple[object, object]] = {}

    def link_to(self, page: str) -> str:
        return self.link(*page.split("/")[1:])

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()

    def query_number(self, name: str) -> int | None:
        return number(self.query(name), name) if self.query(name) else None

    def paths(self, name: str) -> tuple[str, ...]:
        """The values of all fields of that name, which a template has quoted."""
        values = (one for one in self.form.getlist(name) if isinstance(one, str))
        return tuple(unquote(one, errors="surrogateescape") for one in values)

    def field(self, name: str) -> str:
        value = self.form.get(name, "")
        return value.replace("\r\n", "\n") if isinstance(value, str) else ""

    async def uploads(self) -> list[Upload]:
        return [
            Upload(file.filename, await file.read())
            for file in self.form.getlist("files")
            if isinstance(file, UploadFile) and file.filename
        ]

    async def screen(self, pane: Pane) -> Screen:
        known = self.screens.get(pane)
        return known or await self.home.ask(pane.channel, read_screen, pane.name)

    async def once(
        self, key: Hashable, fetch: Callable[[], Awaitable[T]], version: object = None
    ) -> T:
        """A stream fetches this for its first rendering, and again only for another version."""
        if key not in self._remembered or self._remembered[key][0] != version:
            self._remembered[key] = version, await fetch()
        return cast(T, self._remembered[key][1])

    def forget(self, key: Hashable) -> None:
        self._remembered.pop(key, None)


class Route(NamedTuple):
    """The handler gets the visit, and each `{part}` of the path by its name."""

    method: str
    path: str
    handler: Callable[..., Awaitable[View | Done | Response]]
    needs_control: bool = False
    doing: str = ""
    """For an action that takes long, what its page shows meanwhile. It may have the `{part}`s."""


def number(text: str, what: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) <= _LONGEST_NUMBER):
        raise BadInput(f"{what!r} must be a number, not {text[:40]!r}.")
    return int(text)
