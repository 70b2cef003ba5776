"""Gives each task ten ports of its own, and runs the project's server on them."""

import asyncio
import random
import socket
import subprocess
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from panepal.errors import BadInput, NotFound, PanepalError
from panepal.harness import shared_services
from panepal.ipc.address import TeamAddress
from panepal.pane_mark import PANE_MARK
from panepal.paths import cannot_write, make_private_folder
from panepal.processes import end_processes, is_alive, marked_processes
from panepal.tasks.environment import task_environment
from panepal.tasks.record import load_tasks
from panepal.tasks.work import Work
from panepal.text import one_line

_PORTS_OF_A_TASK = 10
# Systems hand out ports from 32768 up by themselves.
_FIRST_PORTS = range(20_000, 32_000, _PORTS_OF_A_TASK)
_SECONDS_TO_LISTEN = 3


def free_port(address: TeamAddress, taken: Collection[int | None]) -> int:
    """The choice is random, since another home or user may be choosing too. This blocks."""
    used = set(taken)
    for folder in address.folder.parent.glob("*/"):
        with suppress(PanepalError):
            record = load_tasks(TeamAddress(address.home, folder.name))
            attempts = (task.attempt for task in record.tasks)
            used.update(one.port for one in attempts if one.is_open or one.kept_worktree)
    for first in random.sample(_FIRST_PORTS, len(_FIRST_PORTS)):
        if first not in used and all(map(_is_free, range(first, first + _PORTS_OF_A_TASK))):
            return first
    raise PanepalError("No ports are free for another task. Merge or discard some.")


def _is_free(port: int) -> bool:
    with suppress(OSError), socket.socket() as probe:
        probe.bind(("127.0.0.1", port))
        return True
    return False


async def _is_listening(port: int) -> bool:
    with suppress(OSError):
        _, writer = await asyncio.open_connection("localhost", port)
        writer.close()
        return True
    return False


async def start_server(work: Work) -> None:
    """Returns once it listens, or has run for a moment. One that is running is left alone."""
    live = work.live
    board = work.board
    worktree = live.open_worktree(work.environ)
    command = (await board.settings_for(work.attempt, work.environ)).run
    if not command:
        raise BadInput(
            'This project has nothing to run. Add run = "…" under [tasks] in panepal.toml.'
        )
    if not board.agents.running_names:
        raise NotFound("The team is stopped, and a server ends with it. Run 'panepal resume'.")
    if live.is_serving:
        return
    await stop_server(work)
    folder = worktree.git.folder
    environ = dict(work.environ)
    if worktree.branch:
        environ = task_environment(environ, board.project, folder, board.address.home)
    mark = work.new_mark()
    await work.update(work.task.with_attempt(server_mark=mark))
    environ |= {PANE_MARK: mark, "PANEPAL_HOME": str(board.address.home), "PWD": str(folder)}
    log = log_of_server(work)
    try:
        with open(make_private_folder(log.parent) / log.name, "wb") as output:
            process = await asyncio.create_subprocess_shell(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=folder,
                env=environ,
                start_new_session=True,
            )
    except OSError as error:
        raise cannot_write(log, error) from error
    server = live.server = asyncio.create_task(process.wait())
    server.add_done_callback(lambda _: board.changed())
    board.changed()
    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS_TO_LISTEN):
            while not (server.done() or await _is_listening(work.attempt.port or 0)):
                await asyncio.wait([server], timeout=0.02)
    if server.done() and server.result():
        last_line = log.read_bytes()[-400:].decode(errors="replace").strip().rpartition("\n")[2]
        raise PanepalError(
            f"{command!r} exited with status {server.result()}: {one_line(last_line, 200)} "
            f"See {log}."
        )


async def adopt_server(work: Work) -> None:
    """Follow a server that the last host started, whose exit status nobody can learn any more."""
    mark = work.attempt.server_mark
    if not mark or not (processes := await asyncio.to_thread(marked_processes, mark)):
        return

    async def outlast() -> int:
        while any(map(is_alive, processes)):
            await asyncio.sleep(1)
        return 1

    work.live.server = asyncio.create_task(outlast())
    work.live.server.add_done_callback(lambda _: work.board.changed())


async def stop_server(work: Work) -> None:
    if mark := work.attempt.server_mark:
        services = shared_services(work.board.address.home)
        left = await asyncio.to_thread(end_processes, mark, services)
        work.live.server = None
        work.live.task = work.task.with_attempt(server_mark=mark if left else None)
        work.board.changed()


def log_of_server(work: Work) -> Path:
    return work.live.store / "run.log"
