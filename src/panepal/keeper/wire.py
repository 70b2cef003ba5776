"""The messages on a keeper's socket: tuples of plain values, each perhaps with a descriptor."""

import marshal
import os
import sys
from _socket import CMSG_SPACE, SCM_RIGHTS, SOL_SOCKET, socket

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Message = tuple[Any, ...]

# Every Python that panepal supports reads and writes this one.
MARSHAL_VERSION = 4
_HEADER_SIZE = 5
_INT_SIZE = 4
_MOST_DESCRIPTORS = 64


class Wire:
    """A frame is a length of four bytes, a byte that announces a descriptor, and the message."""

    def __init__(self, connection: socket) -> None:
        self.socket = connection
        self._unread = bytearray()
        self._descriptors: list[int] = []

    def fileno(self) -> int:
        return self.socket.fileno()

    def send(self, message: "Message", descriptor: int | None = None) -> None:
        body = marshal.dumps(message, MARSHAL_VERSION)
        header = len(body).to_bytes(_INT_SIZE) + bytes([descriptor is not None])
        if descriptor is None:
            self.socket.sendall(header + body)
            return
        rights = (SOL_SOCKET, SCM_RIGHTS, descriptor.to_bytes(_INT_SIZE, sys.byteorder))
        sent = self.socket.sendmsg([header], [rights])
        self.socket.sendall(header[sent:] + body)

    def read(self) -> bool:
        """Read once. Returns whether the other side is still there."""
        try:
            data, rights, _, _ = self.socket.recvmsg(
                1 << 16, CMSG_SPACE(_MOST_DESCRIPTORS * _INT_SIZE)
            )
        except ConnectionError:
            return False
        for _, _, numbers in rights:
            for descriptor in memoryview(numbers).cast("i"):
                os.set_inheritable(descriptor, False)
                self._descriptors.append(descriptor)
        self._unread += data
        return bool(data)

    def take(self) -> "tuple[Message, int | None] | None":
        """The next message that has been read whole, and its descriptor."""
        unread = self._unread
        end = _HEADER_SIZE + int.from_bytes(unread[:_INT_SIZE])
        if len(unread) < end:
            return None
        descriptor = self._descriptors.pop(0) if unread[_INT_SIZE] else None
        message = marshal.loads(unread[_HEADER_SIZE:end])
        del unread[:end]
        return message, descriptor

    def wait(self) -> "tuple[Message, int | None]":
        while (taken := self.take()) is None:
            if not self.read():
                raise ConnectionResetError
        return taken

    def close(self) -> None:
        self.socket.close()
        while self._descriptors:
            os.close(self._descriptors.pop())
