"""The ASGI application. A request passes these checks in order: name, token, rate, size."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path

from anyio import to_thread
from pydantic import BaseModel
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from panepal.errors import PanepalError
from panepal.hub import protocol
from panepal.hub.server import a2a_routes, api_routes
from panepal.hub.server.api_routes import Endpoint, Leases
from panepal.hub.server.calls import Call, TokenConnection, Waits
from panepal.hub.server.limits import (
    MIB,
    MOST_WORKING,
    Allowance,
    Bodies,
    Limits,
    Refused,
    Site,
    bad_token,
)
from panepal.hub.server.mcp_route import McpRoute
from panepal.hub.tokens import HubTokens, Token
from panepal.hub.urls import A2A, AGENT_CARD, API
from panepal.mail.operations import directory
from panepal.mail.operations.connection import MOST_MESSAGES
from panepal.mail.operations.local import LocalConnection
from panepal.mail.operations.upkeep import pruning_in_background
from panepal.mail.service import drafts
from panepal.mail.store import attachments, message_file
from panepal.mcp_server.tools import LONGEST_WAIT_SECONDS
from panepal.text import encode_json

_CHECK_TOKENS_SECONDS = 0.2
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
        make_console: Callable[[Waits], ASGIApp],
        *,
        has_console: bool = False,
    ) -> None:
        """The console, or its stand-in, gets every path that is not one of the hub's own."""
        self._home = home
        self._site = site
        self._limits = limits
        self._tokens = HubTokens(home)
        self._connections: dict[Token, TokenConnection] = {}
        self._calls: set[Call] = set()
        self._bodies = Bodies()
        self._is_stopping = False
        self.waits = Waits()
        self.leases = Leases()
        endpoints = {API + name: each for name, each in api_routes.endpoints(self.leases).items()}
        a2a = a2a_routes.A2aRoutes(home)
        self._has_a2a = a2a.is_installed
        self._capabilities = describe(limits, has_a2a=a2a.is_installed, has_console=has_console)
        routes = [
            Route("/mcp", _NeedsToken(partial(self._admit, McpRoute(self._calls).serve))),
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
        self._router = Router(routes, redirect_slashes=False, default=make_console(self.waits))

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
        if (mail := self._connections.get(token)) is None:
            mail = TokenConnection(home, token, Allowance(self._limits), self.waits)
            self._connections[token] = mail
        with mail.allowance.call():
            if only_post and request.method != "POST":
                raise Refused(405, "Use POST.", {"Allow": "POST"})
            body = await self._bodies.read(request, self._limits.body_mib * MIB)
            if not token.is_valid:
                raise bad_token()
            call = Call(token, mail, request.scope, body, send)
            self._calls.add(call)
            try:
                await call.run(partial(endpoint, call), request.receive)
            finally:
                self._calls.discard(call)

    def stop_receiving(self) -> None:
        """Refuse the requests that are still coming in, as the hub is shutting down."""
        self._is_stopping = True
        self._bodies.stop()

    async def _join(self, request: Request) -> Response:
        invitation = api_routes.parse(_Invitation, await self._bodies.read(request, _LARGEST_JOIN))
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


def _refusal(error: PanepalError, path: str) -> Response:
    status, reply = protocol.encode_error(error)
    headers = None
    if isinstance(error, Refused):
        status = error.status
        headers = error.headers
    if a2a_routes.is_a2a(path):
        reply = a2a_routes.error_body(status, str(error))
    return _json(reply, status, headers)


def _json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encode_json(value), status, headers, "application/json")


def describe(limits: Limits, *, has_a2a: bool, has_console: bool) -> dict[str, object]:
    protocols: dict[str, object] = {
        "mcp": {"path": "/mcp", "transport": "streamable-http"},
        "api": {"path": API, "versions": ["1"]},
    }
    if has_a2a:
        protocols["a2a"] = {
            "path": f"{A2A}/CHANNEL/NAME",
            "card": AGENT_CARD,
            "versions": ["1.0"],
            "bindings": ["JSONRPC", "HTTP+JSON"],
        }
    if has_console:
        protocols["web"] = {"path": "/"}
    return {
        "name": "panepal",
        "version": version("panepal"),
        "protocols": protocols,
        "limits": {
            "request_bytes": limits.body_mib * MIB,
            "requests_per_second": limits.rate,
            "waiting_calls": limits.waiting,
            "other_calls": MOST_WORKING,
            "wait_seconds": LONGEST_WAIT_SECONDS,
            "messages_per_response": MOST_MESSAGES,
            "message_bytes": message_file.MAX_FILE_BYTES,
            "attachments": attachments.MAX_ATTACHMENTS,
            "attachment_bytes": attachments.MAX_BYTES,
            "subject_characters": drafts.MAX_SUBJECT,
            "labels": drafts.MAX_LABELS,
            "key_characters": drafts.MAX_KEY,
        },
    }
