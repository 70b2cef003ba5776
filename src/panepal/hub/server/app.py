"""The ASGI application. A request passes these checks in order: name, token, rate, size."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path

import anyio
from anyio import to_thread
from pydantic import BaseModel
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from panepal.api import codec
from panepal.api.mail import directory
from panepal.api.mail.local import LocalConnection
from panepal.api.mail.retention import pruning_in_background
from panepal.errors import PanepalError
from panepal.hub import protocol
from panepal.hub.server import a2a_routes, api_routes, capabilities
from panepal.hub.server.api_routes import Endpoint
from panepal.hub.server.calls import Call, TokenConnection, Waits
from panepal.hub.server.leases import Leases
from panepal.hub.server.limits import MIB, Allowance, Limits, Refused, Site, bad_token
from panepal.hub.server.mcp_route import McpRoute
from panepal.hub.tokens import HubTokens, Token
from panepal.hub.urls import A2A, AGENT_CARD, API

_CHECK_TOKENS_SECONDS = 0.2
_SILENCE_SECONDS = 30
_LARGEST_JOIN = 1024

log = logging.getLogger(__name__)


class _Invitation(BaseModel):
    code: str


class _NeedsToken:
    """An ASGI endpoint. Starlette would take a plain function for one that returns a response."""

    def __init__(self, admit: Callable[[Request, Send], Awaitable[None]]) -> None:
        self._admit = admit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._admit(Request(scope, receive), send)


class Hub:
    def __init__(
        self,
        home: Path,
        site: Site,
        limits: Limits,
        make_console: Callable[[Waits], ASGIApp] | None = None,
    ) -> None:
        """The console, if there is one, gets every path that is not one of the hub's own."""
        self._home, self._site, self._limits = home, site, limits
        self._tokens = HubTokens(home)
        self._allowances: dict[Token, Allowance] = defaultdict(lambda: Allowance(limits))
        self._calls: set[Call] = set()
        self._receiving: set[anyio.CancelScope] = set()
        self._is_stopping = False
        self.waits, self.leases = Waits(), Leases()
        endpoints: dict[str, Endpoint] = {"/mcp": McpRoute(self._calls).serve}
        endpoints |= {API + name: each for name, each in api_routes.endpoints(self.leases).items()}
        a2a = a2a_routes.A2aRoutes(home)
        self._has_a2a = a2a.is_installed
        self._capabilities = capabilities.describe(
            limits, has_a2a=a2a.is_installed, has_console=make_console is not None
        )
        routes = [
            Route("/health", _health, methods=["GET", "POST"]),
            Route("/capabilities", self._describe),
            Route(AGENT_CARD, a2a.serve_hubs_card),
            Route(f"{API}join", self._join, methods=["POST"]),
            *(
                Route(path, _NeedsToken(partial(self._admit, each)))
                for path, each in endpoints.items()
            ),
            *(
                Route(path, _NeedsToken(partial(self._admit, a2a.serve, only_post=False)))
                for path in a2a_routes.PATHS
            ),
            *(
                Route(path, a2a_routes.no_such_endpoint, methods=["GET", "POST"])
                for path in (A2A, A2A + "/{rest:path}")
            ),
        ]
        other_paths = make_console(self.waits) if make_console else _no_such_route
        self._router = Router(routes, redirect_slashes=False, default=other_paths)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        try:
            self._site.check(headers.get("host", ""), headers.get("origin"))
            await self._router({**scope, "path": scope["path"].rstrip("/")}, receive, send)
        except PanepalError as error:
            await _refusal(error, scope["path"])(scope, receive, send)
        except asyncio.CancelledError:
            # At a shutdown, its caller has stopped reading. uvicorn would print a traceback for it.
            if not self._is_stopping:
                raise

    async def run_upkeep(self) -> None:
        if not self._has_a2a:
            log.info("%s", a2a_routes.NOT_INSTALLED)
        with pruning_in_background(self._home):
            await self._end_lapsed()

    async def _end_lapsed(self) -> None:
        """End what is still running under a token that has been revoked or has expired."""
        while True:
            await asyncio.sleep(_CHECK_TOKENS_SECONDS)
            for call in self._calls:
                if not call.token.is_valid:
                    call.cut_short(bad_token())
            if self.leases:
                await to_thread.run_sync(self.leases.end_lapsed)

    async def _describe(self, request: Request) -> Response:
        return _json(self._capabilities)

    async def _admit(
        self, endpoint: Endpoint, request: Request, send: Send, *, only_post: bool = True
    ) -> None:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        found = self._tokens.find(secret.strip()) if scheme.lower() == "bearer" else None
        if found is None:
            raise bad_token()
        home, token = found
        allowance = self._allowances[token]
        with allowance.call():
            if only_post and request.method != "POST":
                raise Refused(405, "Use POST.", {"Allow": "POST"})
            body = await self._body(request, self._limits.body_mib * MIB)
            if not token.is_valid:
                raise bad_token()
            mail = TokenConnection(home, token, allowance, self.waits)
            call = Call(token, mail, request.scope, body, send)
            self._calls.add(call)
            try:
                await call.run(partial(endpoint, call), request.receive)
            finally:
                self._calls.discard(call)

    def stop_receiving(self) -> None:
        """Refuse the requests that are still coming in, as the hub is shutting down."""
        self._is_stopping = True
        for scope in self._receiving:
            scope.cancel()

    async def _body(self, request: Request, most: int) -> bytes:
        with anyio.CancelScope() as scope:
            self._receiving.add(scope)
            try:
                if not self._is_stopping:
                    return await _read_body(request, most)
            finally:
                self._receiving.discard(scope)
        raise Refused(503, "The hub is shutting down.", {"Connection": "close"})

    async def _join(self, request: Request) -> Response:
        invitation = api_routes.parse(_Invitation, await self._body(request, _LARGEST_JOIN))
        return _json({"result": await to_thread.run_sync(self._trade, invitation.code)})

    def _trade(self, code: str) -> protocol.Admission:
        if (traded := self._tokens.trade(code)) is None:
            raise Refused(401, "That code is wrong, used or expired. Ask for a new invitation.")
        home, secret, grant = traded
        directory.register(LocalConnection(home, grant.channel, grant.caller))
        log.info("%s has joined.", grant.address)
        return protocol.Admission(secret, grant.channel, grant.name)


async def _health(request: Request) -> Response:
    return _json({"status": "ok"})


async def _no_such_route(scope: Scope, receive: Receive, send: Send) -> None:
    raise Refused(404, "There is no such route. MCP is at /mcp.")


async def _read_body(request: Request, most: int) -> bytes:
    size = f"{most // MIB} MiB" if most >= MIB else f"{most} bytes"
    too_large = Refused(413, f"The request is over the hub's limit of {size}. Send less at a time.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    while True:
        message: Mapping[str, object] = {}
        with anyio.move_on_after(_SILENCE_SECONDS):
            message = await request.receive()
        if not isinstance(chunk := message.get("body"), bytes):
            raise Refused(408, "The request broke off. Send it again.", {"Connection": "close"})
        body += chunk
        if len(body) > most:
            raise too_large
        if not message.get("more_body"):
            return bytes(body)


def _refusal(error: PanepalError, path: str) -> Response:
    status, reply = protocol.encode_error(error)
    status, headers = (error.status, error.headers) if isinstance(error, Refused) else (status, {})
    if a2a_routes.is_a2a(path):
        reply = a2a_routes.error_body(status, str(error))
    return _json(reply, status, headers)


def _json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(codec.encode(value), status, headers, "application/json")
