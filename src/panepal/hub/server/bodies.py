"""Reads requests' bodies, up to a size, and gives up on a silent caller or at a shutdown."""

import asyncio
from contextlib import suppress

from starlette.requests import Request

from panepal.hub.server.limits import MIB, Refused

_SILENCE_SECONDS = 30
_CLOSE = {"Connection": "close"}


class Bodies:
    def __init__(self) -> None:
        self._timeouts: set[asyncio.Timeout] = set()
        self._is_stopped = False

    async def read(self, request: Request, most: int) -> bytes:
        if int(request.headers.get("content-length", 0)) > most:
            raise _too_large(most)
        body = bytearray()
        with suppress(TimeoutError):
            while not self._is_stopped:
                async with asyncio.timeout(_SILENCE_SECONDS) as timeout:
                    self._timeouts.add(timeout)
                    try:
                        message = await request.receive()
                    finally:
                        self._timeouts.discard(timeout)
                if "body" not in message:
                    break
                body += message["body"]
                if len(body) > most:
                    raise _too_large(most)
                if not message.get("more_body"):
                    return bytes(body)
        if self._is_stopped:
            raise Refused(503, "The hub is shutting down.", _CLOSE)
        raise Refused(408, "The request broke off. Send it again.", _CLOSE)

    def stop(self) -> None:
        self._is_stopped = True
        for timeout in self._timeouts:
            if not timeout.expired():
                timeout.reschedule(0)


def _too_large(most: int) -> Refused:
    size = f"{most // MIB} MiB" if most >= MIB else f"{most} bytes"
    return Refused(413, f"The request is over the hub's limit of {size}. Send less at a time.")
