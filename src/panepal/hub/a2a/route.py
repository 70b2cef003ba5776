"""`/a2a/CHANNEL/NAME`: JSON-RPC at that path, and HTTP+JSON and the agent's card below it."""

import logging
from contextlib import AsyncExitStack
from pathlib import Path
from urllib.parse import urlsplit

import anyio
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers.response_helpers import build_error_response
from a2a.server.routes import ServerCallContextBuilder, create_jsonrpc_routes, create_rest_routes
from a2a.utils.constants import VERSION_HEADER
from a2a.utils.error_handlers import build_rest_error_payload
from a2a.utils.errors import A2AError, ContentTypeNotSupportedError, InternalError
from anyio import to_thread
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Match, Route

from panepal.errors import PanepalError
from panepal.hub.a2a import cards
from panepal.hub.a2a.endpoint import Endpoint
from panepal.hub.a2a.handler import Handler, Visit
from panepal.hub.server.calls import Call
from panepal.hub.server.limits import Refused
from panepal.hub.urls import AGENT_CARD, last_url

_JSON_TYPES = ("application/json", "application/a2a+json")

log = logging.getLogger(__name__)


class _Contexts(ServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        version = request.headers.get(VERSION_HEADER) or request.query_params.get(VERSION_HEADER)
        state = {"headers": {VERSION_HEADER: version}, "visit": request.scope["visit"]}
        return ServerCallContext(state=state)


class A2aRoute:
    def __init__(self, home: Path) -> None:
        self._home = home
        handler = Handler()
        contexts = _Contexts()
        routes = (
            *create_jsonrpc_routes(handler, "/", contexts),
            *create_rest_routes(handler, contexts),
        )
        # What is left out is the SDK's second set of routes, under a tenant's name.
        self._routes = [route for route in routes if isinstance(route, Route)]
        _quieten_sdk()

    def hubs_card(self, request: Request) -> Response:
        return cards.response(cards.of_hub(self._base_url(request)), request)

    async def serve(self, call: Call) -> None:
        params = call.scope["path_params"]
        endpoint = Endpoint(call.mail, params["channel"], params["name"])
        path = "/" + params.get("rest", "")
        if path == AGENT_CARD and call.scope["method"] == "GET":
            request = Request(call.scope)
            card = await to_thread.run_sync(endpoint.card, self._base_url(request))
            await cards.response(card, request)(call.scope, call.receive, call.send)
            return
        try:
            async with AsyncExitStack() as held:
                visit = Visit(call, endpoint, held)
                await self._dispatch(call, {"path": path, "root_path": "", "visit": visit})
        finally:
            if call.was_answered and endpoint.has_handed_over:
                with anyio.CancelScope(shield=True):
                    await to_thread.run_sync(_mark_read, endpoint)

    async def _dispatch(self, call: Call, changes: dict[str, object]) -> None:
        scope = {**call.scope, **changes, "path_params": {}}
        allowed = set[str]()
        for route in self._routes:
            match, found = route.matches(scope)
            if match is Match.FULL:
                respond = route.handle if _is_json(call) else _wrong_type(is_rpc=route.path == "/")
                await respond({**scope, **found}, call.receive, call.send)
                return
            allowed.update(route.methods or () if match is Match.PARTIAL else ())
        if methods := ", ".join(sorted(allowed)):
            raise Refused(
                405,
                f"Use {methods}. The card is at {AGENT_CARD} below the agent's URL.",
                {"Allow": methods},
            )
        raise Refused(404, "A2A 1.0 has no such operation. Check the path.")

    def _base_url(self, request: Request) -> str:
        """The hub as this caller reaches it. Behind a proxy, only `serve --url` knows that."""
        served = last_url(self._home)
        host = request.headers["host"]
        is_proxied = any(name.startswith(("x-forwarded-", "forwarded")) for name in request.headers)
        if is_proxied or urlsplit(served).netloc.lower() == host.lower():
            return served
        return f"{request.scope['scheme']}://{host}"


def _is_json(call: Call) -> bool:
    """A call with no body, or no Content-Type, has none that is wrong."""
    given = Request(call.scope).headers.get("content-type", _JSON_TYPES[0])
    return not call.body or given.partition(";")[0].strip().lower() in _JSON_TYPES


def _wrong_type(*, is_rpc: bool) -> Response:
    error = ContentTypeNotSupportedError("Send the request with Content-Type: application/json.")
    if is_rpc:
        return JSONResponse(build_error_response(None, error))
    payload = build_rest_error_payload(error)
    return JSONResponse(payload, payload["error"]["code"])


def _mark_read(endpoint: Endpoint) -> None:
    try:
        endpoint.mark_read()
    except PanepalError as error:  # The next look at the task marks them.
        log.warning("%s", error)


def _quieten_sdk() -> None:
    """The SDK logs each caller's mistake, with its text. The hub logs only its own faults."""

    def is_our_fault(record: logging.LogRecord) -> bool:
        error = record.exc_info and record.exc_info[1]
        is_callers = str(record.msg).startswith("Failed to") or isinstance(error, A2AError)
        return isinstance(error, InternalError) or bool(error and not is_callers)

    for name in list(logging.root.manager.loggerDict):
        if name.startswith("a2a."):
            logging.getLogger(name).addFilter(is_our_fault)
