"""A2A's operations, for the SDK's two bindings to call.

The SDK's own handler keeps tasks in a store and runs an agent for each. Here a task is a request,
and its agent runs elsewhere, so nothing is kept between calls and a restart loses nothing.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, aclosing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, TypeVar

import anyio
from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler
from a2a.utils import errors
from a2a.utils.constants import INTERRUPTED_TASK_STATES, TERMINAL_TASK_STATES
from a2a.utils.proto_utils import validate_proto_required_fields
from a2a.utils.task import validate_history_length, validate_page_size
from anyio import to_thread

from panepal.errors import PanepalError, StorageError
from panepal.hub.a2a.endpoint import Endpoint
from panepal.hub.a2a.messages import TaskView
from panepal.hub.server.calls import Call
from panepal.hub.server.limits import Refused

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
