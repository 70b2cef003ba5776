"""The ASGI application. A request passes these checks in order: name, token, rate, size."""

import asyncio
import json
import logging
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import anyio
from anyio import to_thread
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from panepal.errors import BadInput, PanepalError
from panepal.hub import wire
from panepal.hub.server import api_route
from panepal.hub.server.calls import Call, TokenChannel, Waits
from panepal.hub.server.leases import Leases, Takes
from panepal.hub.server.limits import MIB, Allowance, Limits, Refused, Site, bad_token
from panepal.hub.server.mcp_route import McpRoute
from panepal.hub.tokens import Token, Tokens
from panepal.hub.urls import API
from panepal.mail import LocalChannel

_PATROL_SECONDS = 0.2
_SILENCE_SECONDS = 30
_LARGEST_JOIN = 1024

log = logging.getLogger(__name__)


class Hub:
    def __init__(self, home: Path, site: Site, limits: Limits) -> None:
        self._home, self._site, self._limits = home, site, limits
        self._tokens = Tokens(home)
        self._allowances: dict[Token, Allowance] = defaultdict(lambda: Allowance(limits))
        self._calls: set[Call] = set()
        self._receiving: set[anyio.CancelScope] = set()
        self._is_stopping = False
        self._mcp = McpRoute(self._calls)
        self.waits, self.leases, self._takes = Waits(), Leases(), Takes()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._route(Request(scope, receive), send)
        except Refused as refused:
            response = _json({"error": str(refused)}, refused.status, refused.headers)
        except PanepalError as error:
            status, reply = wire.encode_error(error)
            response = _json(reply, status)
        except asyncio.CancelledError:
            if not self._is_stopping:
                raise
            return  # Its caller has stopped reading. uvicorn would print a traceback for it.
        if response:
            await response(scope, receive, send)

    async def patrol(self) -> None:
        """End what is still running under a token that has been revoked or has expired."""
        while True:
            await asyncio.sleep(_PATROL_SECONDS)
            for call in self._calls:
                if not call.token.is_valid:
                    call.cut_short(bad_token())
            if self.leases:
                await to_thread.run_sync(self.leases.end_lapsed)

    async def _route(self, request: Request, send: Send) -> Response | None:
        self._site.check(request.headers.get("host", ""), request.headers.get("origin"))
        path = request.scope["path"].rstrip("/")
        if path == "/health":
            return _json({"status": "ok"})
        if path == f"{API}join" and request.method == "POST":
            body = await self._body(request, _LARGEST_JOIN)
            return _json({"result": await to_thread.run_sync(self._admit, body)})
        if path != "/mcp" and not path.startswith(API):
            raise Refused(404, "There is no such route. MCP is at /mcp.")
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        token = self._tokens.find(secret.strip()) if scheme.lower() == "bearer" else None
        if token is None:
            raise bad_token()
        allowance = self._allowances[token]
        with allowance.call():
            if request.method != "POST":
                raise Refused(405, "Use POST.", {"Allow": "POST"})
            body = await self._body(request, self._limits.body_mib * MIB)
            if not token.is_valid:
                raise bad_token()
            channel = TokenChannel(self._home, token, allowance, self.waits)
            await self._serve(
                Call(token, channel, request.scope, body, send), path, request.receive
            )
        return None

    async def _serve(self, call: Call, path: str, receive: Receive) -> None:
        if path == "/mcp":
            serve = partial(self._mcp.serve, call)
        else:
            serve = partial(api_route.serve, call, path.removeprefix(API), self.leases, self._takes)
        self._calls.add(call)
        try:
            await call.run(serve, receive)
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

    def _admit(self, body: bytes) -> wire.Admission:
        try:
            code = wire.decode(str, json.loads(body)["code"])
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise BadInput('The request is malformed. Send {"code": "…"}.') from error
        if (traded := self._tokens.trade(code)) is None:
            raise Refused(401, "That code is wrong, used or expired. Ask for a new invitation.")
        secret, grant = traded
        LocalChannel(self._home, grant.channel).join(grant.name)
        log.info("%s has joined.", grant.address)
        return wire.Admission(secret, grant.channel, grant.name)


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


def _json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(wire.encode(value), status, headers, "application/json")
