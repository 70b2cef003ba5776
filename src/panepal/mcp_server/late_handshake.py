"""Accepts the older protocol's handshake from a client that has probed for the newer one.

A client falls back to it when the probe is not answered in time, as on a busy machine. The `mcp`
package would refuse that, since it takes a connection's protocol from its first request.
"""

from collections.abc import AsyncIterable, Callable
from typing import Any

import anyio
from anyio.abc import ObjectSendStream
from mcp.server.lowlevel import Server
from mcp.shared.message import SessionMessage

_Incoming = SessionMessage | Exception


async def serve_sessions(
    server: Server[Any], incoming: AsyncIterable[_Incoming], new_writer: Callable[[], Any]
) -> None:
    """A handshake after a probe begins a new session. Each session closes its own writer."""
    async with anyio.create_task_group() as sessions:

        def begin() -> ObjectSendStream[_Incoming]:
            session, reader = anyio.create_memory_object_stream[_Incoming]()
            options = server.create_initialization_options()
            sessions.start_soon(server.run, reader, new_writer(), options)
            return session

        session = begin()
        has_probed = False
        async for item in incoming:
            method = getattr(getattr(item, "message", None), "method", None)
            if method == "server/discover":
                has_probed = True
            elif method == "initialize" and has_probed:
                await session.aclose()
                session = begin()
                has_probed = False
            await session.send(item)
        await session.aclose()
