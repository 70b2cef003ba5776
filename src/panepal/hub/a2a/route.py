"""`/a2a/CHANNEL/NAME`: JSON-RPC at that path, and HTTP+JSON and the agent's card below it."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, aclosing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlsplit

import anyio
from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler
from a2a.server.request_handlers.response_helpers import build_error_response
from a2a.server.routes import ServerCallContextBuilder, create_jsonrpc_routes, create_rest_routes
from a2a.utils import errors
from a2a.utils.constants import INTERRUPTED_TASK_STATES, TERMINAL_TASK_STATES, VERSION_HEADER
from a2a.utils.error_handlers import build_rest_error_payload
from a2a.utils.errors import A2AError, ContentTypeNotSupportedError, InternalError
from a2a.utils.proto_utils import validate_proto_required_fields
from a2a.utils.task import validate_history_length, validate_page_size
from anyio import to_thread
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Match, Route

from panepal.errors import PanepalError, StorageError
from panepal.hub.a2a.endpoint import Endpoint, card_response, hub_card
from panepal.hub.a2a.messages import TaskView
from panepal.hub.server.calls import Call
from panepal.hub.server.limits import Refused
from panepal.hub.urls import AGENT_CARD, last_url

T = TypeVar("T")
_SETTLED = TERMINAL_TASK_STATES | INTERRUPTED_TASK_STATES
_NO_PUSH = "The hub does not send push notifications. Stream the task, or subscribe to it."


@dataclass(frozen=True)
class Visit:
    """What the route has found out about one request."""

    call: Call
    endpoint: Endpoint
    held: AsyncExitStack
    """Is closed when the request ends, in whatever state that leaves a stream."""

    async def run(self, work: Callable[..., T], *arguments: object) -> T:
        with _as_a2a_errors():
            return await to_thread.run_sync(work, *arguments)

    async def watch(self) -> AsyncIterator[object]:
        """Begin this before sending, so that a caller with too many waits has sent nothing."""
        changes = self.call.mail.changes(asyncio.Event())
        await self.held.enter_async_context(aclosing(changes))
        try:
            await anext(changes)
        except Refused as refused:
            self.call.cut_short(refused)
            await anyio.sleep_forever()
        except StopAsyncIteration:
            self.call.cut_short(Refused(503, "The hub is shutting down."))
            await anyio.sleep_forever()
        return changes

    async def task(self, view: TaskView, asked: Any = None) -> types.Task:
        has_length = asked is not None and asked.HasField("history_length")
        self.endpoint.hand_over(view)
        return await self.run(view.task, asked.history_length if has_length else None)


class Handler(RequestHandler):
    """The SDK's own handler stores tasks and runs an agent for each. Here a task is a request whose
    agent runs elsewhere, so nothing is kept between calls and a restart loses nothing.
    """

    async def on_message_send(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task:
        visit = _checked_send(params, context)
        changes = None if params.configuration.return_immediately else await visit.watch()
        view = await visit.run(visit.endpoint.send, params.message)
        # If the hub stops first, the caller gets the task as it stands, and can subscribe later.
        while changes and view.state not in _SETTLED and await _next_change(changes):
            view = await visit.run(visit.endpoint.get, view.exchange.id)
        return await visit.task(view, params.configuration)

    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        visit = _checked_send(params, context)
        changes = await visit.watch()
        view = await visit.run(visit.endpoint.send, params.message)
        yield await visit.task(view, params.configuration)
        if view.state not in _SETTLED:
            async for event in _updates(visit, view, changes):
                yield event

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        visit = _checked(params, context)
        changes = await visit.watch()
        view = await visit.run(visit.endpoint.get, params.id)
        if view.state in TERMINAL_TASK_STATES:
            raise errors.UnsupportedOperationError("The task has ended. Get it instead.")
        yield await visit.task(view)
        async for event in _updates(visit, view, changes):
            yield event

    async def on_get_task(
        self, params: types.GetTaskRequest, context: ServerCallContext
    ) -> types.Task:
        visit = _checked(params, context)
        validate_history_length(params)
        return await visit.task(await visit.run(visit.endpoint.get, params.id), params)

    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        visit = _checked(params, context)
        validate_history_length(params)
        if params.HasField("page_size"):
            validate_page_size(params.page_size)
        return await visit.run(visit.endpoint.page, params)

    async def on_cancel_task(
        self, params: types.CancelTaskRequest, context: ServerCallContext
    ) -> types.Task:
        visit = _checked(params, context)
        return await visit.task(await visit.run(visit.endpoint.cancel, params.id))

    async def _refuse_push(self, params: object, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError(_NO_PUSH)

    on_create_task_push_notification_config = _refuse_push
    on_get_task_push_notification_config = _refuse_push
    on_list_task_push_notification_configs = _refuse_push
    on_delete_task_push_notification_config = _refuse_push

    async def on_get_extended_agent_card(
        self, params: object, context: ServerCallContext
    ) -> NoReturn:
        raise errors.UnsupportedOperationError("There is no extended card. Use the plain one.")


async def _updates(
    visit: Visit, view: TaskView, changes: AsyncIterator[object]
) -> AsyncGenerator[Event]:
    """Until the task ends, or comes to need its caller."""
    while True:
        if visit.endpoint.has_handed_over:
            await visit.run(visit.endpoint.mark_read)
        if not await _next_change(changes):
            return
        earlier = view
        view = await visit.run(visit.endpoint.get, view.exchange.id)
        events = await visit.run(partial(view.updates_since, earlier))
        for event in events:
            yield event
        if events:
            visit.endpoint.hand_over(view)
            if view.state in _SETTLED:
                return


async def _next_change(changes: AsyncIterator[object]) -> bool:
    return await anext(changes, False) is not False


def _checked(params: Any, context: ServerCallContext) -> Visit:
    validate_proto_required_fields(params)
    if params.tenant:
        raise errors.InvalidParamsError("The URL names the agent. Leave out 'tenant'.")
    visit: Visit = context.state["visit"]
    return visit


def _checked_send(params: types.SendMessageRequest, context: ServerCallContext) -> Visit:
    visit = _checked(params, context)
    validate_history_length(params.configuration)
    if params.configuration.HasField("task_push_notification_config"):
        raise errors.PushNotificationNotSupportedError(_NO_PUSH)
    return visit


@contextmanager
def _as_a2a_errors() -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        raise errors.InternalError(str(error)) from error
    except PanepalError as error:
        raise errors.InvalidParamsError(str(error)) from error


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
        return card_response(hub_card(self._base_url(request)), request)

    async def serve(self, call: Call) -> None:
        params = call.scope["path_params"]
        endpoint = Endpoint(call.mail, params["channel"], params["name"])
        path = "/" + params.get("rest", "")
        if path == AGENT_CARD and call.scope["method"] == "GET":
            request = Request(call.scope)
            card = await to_thread.run_sync(endpoint.card, self._base_url(request))
            await card_response(card, request)(call.scope, call.receive, call.send)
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
