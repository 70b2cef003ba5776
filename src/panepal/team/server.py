"""Serves one team on its socket until it is stopped, or has no agents, work or clients."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from panepal.calls.callers import Caller
from panepal.errors import PanepalError
from panepal.ipc import installation
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import listen
from panepal.ipc.connection import ClientConnection
from panepal.ipc.protocol import PACKAGE_CHANGED, VERSION, Control, failure
from panepal.team.callers import caller_of
from panepal.team.team import Team

WindowFactory = Callable[[Team, ClientConnection, Control], Awaitable[Control]]
"""Shows the team to a client until the window closes, and returns the relay's exit message."""
OperationRunner = Callable[[Team, Caller, str, object, Callable[[str], None]], Awaitable[object]]
"""Runs the operation of that name, with the arguments as they came in the request.

The last argument takes what the operation reports while it runs.
"""

BackgroundJob = Callable[[Team], Coroutine[Any, Any, None]]
"""Runs beside an open team, and is cancelled when that stops."""

_UPKEEP_SECONDS = 2
_WINDOWS_CLOSE_WITHIN = 5
_OPERATIONS_THAT_LOAD_CODE = ("attach", "add", "resume", "restart")
# These are the fix for a mismatch, so their requests must never change.
_OPERATIONS_OF_EVERY_VERSION = ("stop", "reload")
_YOUNG = 2500
_MIDDLE = 3
_NEVER = 2**30
# These count collections of the middle generation since the last full one.
_DUE = 20
_OVERDUE = 400

log = logging.getLogger(__name__)


class Host:
    def __init__(
        self,
        address: TeamAddress,
        project: str,
        run_operation: OperationRunner,
        show_window: WindowFactory,
        background_jobs: Sequence[BackgroundJob] = (),
    ) -> None:
        self._background_jobs = background_jobs
        self._address = address
        self._project = project
        self._run_operation = run_operation
        self._show_window = show_window
        self._team: asyncio.Future[Team] = asyncio.get_running_loop().create_future()
        self._clients: dict[ClientConnection, asyncio.Task[None]] = {}
        self._windows: dict[asyncio.Task[None], ClientConnection] = {}
        self._had_client = False
        self._ended = asyncio.Event()
        self._stop = asyncio.Event()

    async def run(
        self, listener: socket.socket, make_team: Callable[[], Team], *, is_successor: bool
    ) -> None:
        """A successor was started by the keeper, so no command is waiting for it."""
        loop = asyncio.get_running_loop()
        server = await self._serve(listener)
        team = None
        jobs = []
        try:
            team = await asyncio.to_thread(make_team)
            self._stop = team.changes.stopping
            await team.open()
            self._team.set_result(team)
            jobs = [asyncio.create_task(job(team)) for job in self._background_jobs]
        except PanepalError as error:  # The command that started us is waiting to hear it.
            if is_successor:
                self._leave(str(error))
            self._team.set_exception(error)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, self._stop.set)
        self._stop_if_unused()
        try:
            while not await _is_set_within(self._stop, _UPKEEP_SECONDS):
                server = await self._keep_reachable(server)
                if team:
                    team.agents.login.keep_link()
                self._collect_garbage()
                self._had_client |= is_successor
                self._stop_if_unused()
        except Exception:
            log.exception("The host failed")
            self._leave()
        if team and team.keeper.was_found and (error_at_start := self._team.exception()):
            self._leave(str(error_at_start))
        for job in jobs:
            job.cancel()
        server.close()
        self._address.socket.unlink(missing_ok=True)
        if self._windows:
            await asyncio.wait(self._windows, timeout=_WINDOWS_CLOSE_WITHIN)
        if team:
            await team.close()
        self._ended.set()
        await asyncio.sleep(0)

    def _leave(self, error: str | None = None) -> NoReturn:
        """End as a crash would. An orderly exit would free the locks that the keeper holds too."""
        if error:
            print(error, file=sys.stderr, flush=True)
        os._exit(1 if error else 0)

    def _hand_over(self, team: Team, asker: ClientConnection) -> NoReturn:
        team.agents.hand_over()
        for window in self._windows.values():
            window.send({"reloading": True})
        asker.send({"result": None})
        self._leave()

    async def _serve(self, listener: socket.socket) -> asyncio.AbstractServer:
        loop = asyncio.get_running_loop()
        return await loop.create_unix_server(lambda: ClientConnection(self._accept), sock=listener)

    async def _keep_reachable(self, server: asyncio.AbstractServer) -> asyncio.AbstractServer:
        """Systems clear old files out of /tmp, and a team may run for weeks."""
        try:
            os.utime(self._address.socket)
        except FileNotFoundError:
            server.close()
            return await self._serve(listen(self._address))
        return server

    def _collect_garbage(self) -> None:
        is_typing = any(client.was_active for client in self._clients)
        if gc.get_count()[2] >= (_OVERDUE if is_typing else _DUE):
            gc.collect()
        for client in self._clients:
            client.was_active = False

    def _accept(self, client: ClientConnection) -> None:
        if self._stop.is_set():  # Any answer would be taken to mean that this host stays.
            client.close()
        else:
            self._clients[client] = asyncio.create_task(self._serve_client(client))

    async def _serve_client(self, client: ClientConnection) -> None:
        try:
            while (request := await client.messages.get()) is not None:
                try:
                    answer = await self._answer(client, request)
                except PanepalError as error:
                    answer = failure(error)
                except Exception as error:  # One bad request or window must not end the agents.
                    log.exception("%s failed", request.get("verb"))
                    answer = failure(self._explain(error))
                if request.get("verb") == "hook" and self._has_failed:
                    break  # With no answer, it goes to the keeper.
                client.send(answer)
                if request.get("verb") == "attach":
                    break
        finally:
            client.close()
            del self._clients[client]
            self._had_client = True
            self._stop_if_unused()

    @property
    def _has_failed(self) -> bool:
        return self._team.done() and self._team.exception() is not None

    def _explain(self, error: Exception) -> PanepalError:
        if isinstance(error, ImportError) or installation.is_replaced():
            return PanepalError(PACKAGE_CHANGED)
        return PanepalError(
            f"panepal failed with {error!r}; the agents are still running. See {self._address.log}."
        )

    async def _answer(self, client: ClientConnection, request: Control) -> Control:
        name = str(request.get("verb"))
        if request.get("version") != VERSION and name not in _OPERATIONS_OF_EVERY_VERSION:
            mismatch = PanepalError(
                f"This team runs another version of panepal, {installation.RELEASE}. If that is "
                "the older one, run 'panepal reload'. Otherwise start this program again."
            )
            # This is also how a client is greeted.
            return failure(mismatch) | {
                "release": installation.RELEASE,
                "is_replaced": installation.is_replaced(),
                "project": self._project,
            }
        team = await self._team
        if name in _OPERATIONS_THAT_LOAD_CODE and not os.path.exists(__file__):
            raise PanepalError(PACKAGE_CHANGED)
        caller = await asyncio.to_thread(caller_of, client.peer_pid, self._address.home)
        arguments = {} if name == "stop" else request.get("arguments")

        def report(text: str) -> None:
            if request.get("stream") and not client.stalled:
                client.send(text.encode(errors="replace"))

        result = await self._run_operation(team, caller, name, arguments, report)
        if name == "stop":
            await self._ended.wait()
            return {
                "result": result,
                "cut_off": team.supervisor.busy,
                "left": team.agents.left_running,
            }
        if name == "reload":
            self._hand_over(team, client)
        if name == "attach":
            return await self._attach(team, client, request["arguments"])
        if isinstance(result, AsyncIterator):
            await _send_text(client, result)
            result = ""
        return {"result": result}

    async def _attach(self, team: Team, client: ClientConnection, terminal: Control) -> Control:
        task = self._clients[client]
        self._windows[task] = client
        task.add_done_callback(self._windows.pop)
        client.send({"result": None})
        return await self._show_window(team, client, terminal)

    def _stop_if_unused(self) -> None:
        alone = self._had_client and not self._clients and self._team.done()
        if alone and (self._team.exception() or _is_idle(self._team.result())):
            self._stop.set()


def _is_idle(team: Team) -> bool:
    """Between two tasks, or at the end of a merge, a team may have no agent and still have work."""
    return not (team.agents or team.agents.shells.panes or team.tasks.is_busy)


async def _send_text(client: ClientConnection, parts: AsyncIterator[str]) -> None:
    async for part in parts:
        client.send(part.encode(errors="replace"))
        if not await client.drain():
            break


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()


def take_over_full_collections() -> None:
    """A full garbage collection stalls keys for 50 ms, so the host runs them between keys."""
    gc.set_threshold(_YOUNG, _MIDDLE, _NEVER)
