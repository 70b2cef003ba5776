"""`/api/v1/`: the mail API for joined machines, as JSON."""

import asyncio
import inspect
import json
from contextlib import aclosing
from functools import cache

from anyio import to_thread
from starlette.responses import Response

from panepal.errors import BadInput
from panepal.hub import wire
from panepal.hub.server.calls import Call
from panepal.hub.server.desk import OPERATIONS, Desk
from panepal.hub.server.leases import Leases, Takes
from panepal.hub.server.limits import Refused

# A stream whose link has died without a word would otherwise use up a waiting call for long.
_STREAM_SECONDS = 60

_signature = cache(inspect.signature)


async def serve(call: Call, operation: str, leases: Leases, takes: Takes) -> None:
    if operation == "changes":
        await _stream_changes(call)
        return
    if operation not in OPERATIONS:
        raise Refused(404, "The hub has no such route. Upgrade panepal on the hub.")
    desk = Desk(call.token, call.channel, leases, takes)
    result = await to_thread.run_sync(_answer, desk, operation, call.body)
    await Response(result, media_type="application/json")(call.scope, call.receive, call.send)


def _answer(desk: Desk, operation: str, body: bytes) -> bytes:
    method = getattr(Desk, operation)
    try:
        given = json.loads(body or b"{}")
        _signature(method).bind(desk, **given)
        arguments = wire.fields(wire.hints(method), given)
    except UnicodeError as error:
        raise BadInput("The text is not valid UTF-8. Convert it, or attach it.") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise BadInput(f"The request to {operation} is malformed: {str(error)[:100]}.") from error
    return wire.encode({"result": method(desk, **arguments)})


async def _stream_changes(call: Call) -> None:
    async def write(chunk: bytes) -> None:
        await call.send({"type": "http.response.body", "body": chunk, "more_body": bool(chunk)})

    async def beat() -> None:
        while True:
            await asyncio.sleep(wire.HEARTBEAT_SECONDS)
            await write(wire.ALIVE)

    headers = [(b"content-type", b"text/plain"), (b"x-accel-buffering", b"no")]
    heart, stop = None, asyncio.Event()
    timer = asyncio.get_running_loop().call_later(_STREAM_SECONDS, stop.set)
    try:
        async with aclosing(call.channel.changes(stop)) as changes:
            async for _ in changes:
                if heart is None:
                    await call.send(
                        {"type": "http.response.start", "status": 200, "headers": headers}
                    )
                    heart = asyncio.create_task(beat())
                await write(wire.CHANGED)
    finally:
        timer.cancel()
        if heart:
            heart.cancel()
    if heart is None:
        raise Refused(503, "The hub is shutting down.")
    await write(wire.AGAIN)
    await write(b"")
