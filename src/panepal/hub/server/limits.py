"""The hub's limits: the names it answers to, each token's rate, and the size of a request."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.requests import Request

from panepal.errors import PanepalError
from panepal.hub.urls import host_of, ip_of, is_loopback

MIB = 1024 * 1024
_BURST_SECONDS = 2
MOST_WORKING = 16


class Refused(PanepalError):
    def __init__(self, status: int, text: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(text)
        self.status = status
        self.headers = headers


def bad_token() -> Refused:
    """One error for every cause, so that it reveals nothing about which tokens exist."""
    return Refused(
        401,
        "The hub refused the token: it is missing, wrong, expired or revoked. Ask for a new one.",
        {"WWW-Authenticate": 'Bearer realm="panepal"'},
    )


def _too_many(text: str) -> Refused:
    return Refused(429, text, {"Retry-After": "1"})


@dataclass(frozen=True)
class Limits:
    body_mib: int = 64  # The largest message and its attachments, as JSON and base64.
    rate: int = 50
    waiting: int = 8


class Allowance:
    """One token's use of its limits."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._credit = float(limits.rate * _BURST_SECONDS)
        self._counted_at = time.monotonic()
        self._calls = 0
        self._waits = 0

    @contextmanager
    def call(self) -> Iterator[None]:
        now = time.monotonic()
        rate = self._limits.rate
        self._credit = min(self._credit + (now - self._counted_at) * rate, rate * _BURST_SECONDS)
        self._counted_at = now
        if self._credit < 1:
            raise _too_many(f"This token may make {rate} requests a second. Slow down.")
        self._credit -= 1
        if self._calls - self._waits >= MOST_WORKING:
            raise _too_many(
                f"This token has {MOST_WORKING} calls in progress. Wait for one to finish."
            )
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1

    @contextmanager
    def wait(self) -> Iterator[None]:
        if self._waits >= self._limits.waiting:
            raise _too_many(f"This token has {self._waits} calls waiting. Wait for one to finish.")
        self._waits += 1
        try:
            yield
        finally:
            self._waits -= 1


@dataclass(frozen=True)
class Site:
    """The names that the hub answers to. This keeps web pages out, by DNS rebinding too."""

    hosts: frozenset[str] = field(default_factory=frozenset)
    origins: frozenset[str] = field(default_factory=frozenset)
    any_address: bool = False

    def check(self, host_header: str, origin: str | None) -> None:
        # Any port will do: through a tunnel it is not the one that the hub listens on.
        host = "" if "@" in host_header else host_of(f"//{host_header}")
        if not (is_loopback(host) or host in self.hosts or (self.any_address and ip_of(host))):
            raise Refused(421, "The hub does not accept that host name. Add it with --allow-host.")
        if origin is not None and origin.lower() not in self.origins:
            is_own = host_of(origin) and urlsplit(origin).netloc.lower() == host_header.lower()
            if not is_own:
                raise Refused(
                    403, "The hub does not accept that Origin. Add it with --allow-origin."
                )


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
        raise Refused(408, "The request was incomplete. Send it again.", _CLOSE)

    def stop(self) -> None:
        self._is_stopped = True
        for timeout in self._timeouts:
            if not timeout.expired():
                timeout.reschedule(0)


def _too_large(most: int) -> Refused:
    size = f"{most // MIB} MiB" if most >= MIB else f"{most} bytes"
    return Refused(413, f"The request is over the hub's limit of {size}. Send less at a time.")
