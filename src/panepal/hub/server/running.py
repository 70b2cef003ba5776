"""Runs the hub, or the console alone, on uvicorn until it is told to stop."""

import asyncio
import gc
import logging
import signal
import socket
import ssl
from collections.abc import Callable
from typing import TYPE_CHECKING

import uvicorn

from panepal.errors import BadInput
from panepal.hub.web.app import ConsoleServer
from panepal.open_files import allow_open_files

if TYPE_CHECKING:
    from panepal.hub.server.app import Hub  # The console alone need not wait for mcp to load.

_GRACE_SECONDS = 5
_OPEN_FILES = 8192
# Longer than clients keep an idle connection, so that none sends on one as it closes.
_KEEP_ALIVE_SECONDS = 120


class _Server(uvicorn.Server):
    def __init__(
        self, config: uvicorn.Config, app: "Hub | ConsoleServer", on_ready: Callable[[], None]
    ) -> None:
        super().__init__(config)
        self._waits = app.waits
        self._on_ready = on_ready
        self._hub = None if isinstance(app, ConsoleServer) else app

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self._hub:
            self._upkeep = asyncio.create_task(self._hub.run_upkeep())
        # A full collection would otherwise go through every loaded module while calls wait.
        gc.collect()
        gc.freeze()
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self._hub:
            self._hub.stop_receiving()
        self._waits.end_all()
        await super().shutdown(sockets)
        if self._hub:
            self._upkeep.cancel()
            self._hub.leases.end_lapsed(all_of_them=True)


def serve(
    app: "Hub | ConsoleServer",
    listener: socket.socket,
    cert: str | None,
    key: str | None,
    on_ready: Callable[[], None],
) -> None:
    config = uvicorn.Config(
        app,
        ssl_certfile=cert,
        ssl_keyfile=key,
        lifespan="off",
        http="h11",  # Unlike httptools, it limits the size of a request's headers.
        ws="none",
        log_config=None,
        access_log=False,  # It would show a token that someone has put in a URL.
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    try:
        config.load()
    except (OSError, ssl.SSLError) as error:
        raise BadInput(
            f"Cannot use {cert} and {key or 'no --key'} for TLS: {error.strerror or error}. "
            "Give a certificate and its key as PEM files."
        ) from error
    logging.basicConfig(format="panepal: %(message)s", level=logging.WARNING)
    logging.getLogger("panepal").setLevel(logging.INFO)
    allow_open_files(_OPEN_FILES)  # Each waiting agent holds a socket.
    # uvicorn raises the signal again once it has shut down, which would be status 143.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    _Server(config, app, on_ready).run([listener])
