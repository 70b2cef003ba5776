"""How one event loop asks a host, without ever waiting for it in a thread."""

import asyncio

from panepal.errors import NotFound
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import HostUnresponsive
from panepal.ipc.protocol import VERSION, Control, FrameReader, frame, raise_failure


async def request(
    address: TeamAddress, verb: str, arguments: Control, within: float | None
) -> Control:
    """Raises NotFound if no host is there, or if it ends before it answers."""
    channel = address.channel
    try:
        async with asyncio.timeout(within):
            if answer := await _exchange(address, verb, arguments):
                return answer
    except (FileNotFoundError, ConnectionError):
        pass
    except OSError as error:  # A timeout is one, and so is a queue of callers that is full.
        raise HostUnresponsive(
            f"The host of {channel!r} does not answer. End it with 'panepal stop {channel}'."
        ) from error
    raise NotFound(f"No team is running on channel {channel!r}. Run 'panepal resume {channel}'.")


async def _exchange(address: TeamAddress, verb: str, arguments: Control) -> Control | None:
    reader, writer = await asyncio.open_unix_connection(address.socket)
    frames = FrameReader()
    try:
        writer.write(frame({"version": VERSION, "verb": verb, "arguments": arguments}))
        while data := await reader.read(1 << 18):
            for content in frames.feed(data):
                if isinstance(content, dict):
                    raise_failure(content)
                    return content
    finally:
        writer.transport.abort()
    return None
