"""The hub's A2A paths. Without the extra that serves them, they say how to get it."""

from http import HTTPStatus
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio import to_thread
from starlette.requests import Request
from starlette.responses import Response

from panepal.hub.server.calls import Call
from panepal.hub.server.limits import Refused
from panepal.hub.urls import A2A, AGENT_CARD

if TYPE_CHECKING:
    from panepal.hub.a2a.route import A2aRoute

PATHS = (f"{A2A}/{{channel}}/{{name}}", f"{A2A}/{{channel}}/{{name}}/{{rest:path}}")
NOT_INSTALLED = "A2A is not installed on this hub. To add it, install 'panepal[a2a]'."
_RPC_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    413: "RESOURCE_EXHAUSTED",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


class A2aRoutes:
    """The SDK is slow to import, so a hub that gets no A2A request never loads it."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._loading = anyio.Lock()
        self._route: A2aRoute | None = None
        self.is_installed = _has_sdk()

    async def serve_hubs_card(self, request: Request) -> Response:
        return (await self._loaded()).hubs_card(request)

    async def serve(self, call: Call) -> None:
        await (await self._loaded()).serve(call)

    async def _loaded(self) -> "A2aRoute":
        if not self.is_installed:
            raise Refused(501, NOT_INSTALLED)
        async with self._loading:
            self._route = self._route or await to_thread.run_sync(self._load)
        return self._route

    def _load(self) -> "A2aRoute":
        from panepal.hub.a2a.route import A2aRoute

        return A2aRoute(self._home)


def _has_sdk() -> bool:
    try:
        return find_spec("a2a") is not None and version("a2a-sdk").startswith("1.")
    except PackageNotFoundError:
        return False


def is_a2a(path: str) -> bool:
    return path == AGENT_CARD or f"{path}/".startswith(f"{A2A}/")


def error_body(status: int, text: str) -> dict[str, object]:
    """A2A's clients expect a refusal in the form of `google.rpc.Status`."""
    name = _RPC_STATUSES.get(status, HTTPStatus(status).name)
    return {"error": {"code": status, "status": name, "message": text}}


async def no_such_endpoint(request: Request) -> Response:
    raise Refused(404, f"An agent's endpoint is {A2A}/CHANNEL/NAME. See {AGENT_CARD}.")
