"""One client's connection, as the host sees it. Writing to it never blocks."""

import asyncio
import socket
import struct
import sys
from collections.abc import Callable
from typing import cast

from panepal.errors import BadInput
from panepal.ipc.protocol import Control, FrameReader, failure, frame

_MOST_UNSENT = 1 << 18
_SOL_LOCAL = 0
_LOCAL_PEERPID = 2  # These are macOS's, and Python has no names for them.


class ClientConnection(asyncio.Protocol):
    """Control messages queue up in `messages`, which ends with None."""

    def __init__(self, on_open: Callable[["ClientConnection"], None]) -> None:
        self.messages: asyncio.Queue[Control | None] = asyncio.Queue()
        self.stalled = False
        """True while the terminal is not reading. Frames should be dropped meanwhile."""
        self.was_active = False
        """Set by whatever the client sends. The host clears it to look for pauses."""
        self._on_open = on_open
        self._reader = FrameReader()
        self._on_bytes: Callable[[bytes], None] | None = None
        self._on_drained: Callable[[], None] | None = None
        self._early_bytes = bytearray()
        self._writable = asyncio.Event()

    def listen(
        self, on_bytes: Callable[[bytes], None] | None, on_drained: Callable[[], None] | None
    ) -> None:
        """Keys typed before a window was listening are handed over now."""
        self._on_bytes = on_bytes
        self._on_drained = on_drained
        if on_bytes and self._early_bytes:
            early = bytes(self._early_bytes)
            self._early_bytes = bytearray()
            on_bytes(early)

    def send(self, content: bytes | Control) -> None:
        if not self._transport.is_closing():
            self._transport.write(frame(content))

    async def drain(self) -> bool:
        """Wait until the client has caught up. Returns whether it is still there."""
        if self.stalled and not self._transport.is_closing():
            self._writable.clear()
            await self._writable.wait()
        return not self._transport.is_closing()

    @property
    def peer_pid(self) -> int:
        """From the system, so that the client has no say in it."""
        own: socket.socket = self._transport.get_extra_info("socket")
        if sys.platform == "darwin":
            return own.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
        credentials = own.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
        return int(struct.unpack("3i", credentials)[0])

    def close(self) -> None:
        self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(high=_MOST_UNSENT, low=0)
        self._on_open(self)

    def data_received(self, data: bytes) -> None:
        self.was_active = True
        try:
            frames = list(self._reader.feed(data))
        except (ValueError, RecursionError):
            self.send(failure(BadInput("The request is not a JSON object. Correct it.")))
            self.close()
            return
        for content in frames:
            if isinstance(content, dict):
                self.messages.put_nowait(content)
            elif self._on_bytes:
                self._on_bytes(content)
            else:
                self._early_bytes += content

    def connection_lost(self, exc: Exception | None) -> None:
        self.messages.put_nowait(None)
        self._writable.set()

    def pause_writing(self) -> None:
        self.stalled = True

    def resume_writing(self) -> None:
        self.stalled = False
        self._writable.set()
        if self._on_drained:
            self._on_drained()
