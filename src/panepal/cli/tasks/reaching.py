"""Reaches the host for a command about tasks. For a stopped team, one starts and then ends."""

import argparse
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from panepal.cli.team.lookup import environ_for_host, named_address
from panepal.errors import NotFound, PanepalError
from panepal.ipc.client import Client, connect, connect_or_start, reach_running
from panepal.ipc.operation import P, R, TeamOperation
from panepal.paths import project_root
from panepal.tasks.operations import tasks
from panepal.tasks.record import tasks_path
from panepal.team.record import load_record
from panepal.text import visible


def add_task_argument(parser: argparse.ArgumentParser, *, is_optional: bool = False) -> None:
    nargs = "?" if is_optional else None
    parser.add_argument(
        "task", metavar="TASK", nargs=nargs, help="a task's id, or its agent's name"
    )


def reach_tasks(args: argparse.Namespace) -> Client:
    address = named_address(args)
    if client := reach_running(address):
        return client
    saved = load_record(address)
    if saved is None and not tasks_path(address).exists():
        raise NotFound(
            f"Channel {address.channel!r} has no tasks. Start one with 'panepal assign'."
        )
    project = saved.project if saved else project_root(Path.cwd())
    return connect_or_start(address, environ_for_host(), project)


def ask_tasks(
    args: argparse.Namespace,
    operation: TeamOperation[Any, P, R],
    /,
    *given: P.args,
    **named: P.kwargs,
) -> R:
    with reach_tasks(args) as client:
        return operation.ask(client, *given, **named)


def follow_until_done(
    args: argparse.Namespace,
    progress: TextIO | None,
    operation: TeamOperation[Any, P, R],
    /,
    *given: P.args,
    **named: P.kwargs,
) -> R:
    with reach_tasks(args) as client:
        return follow_tasks(client, [args.task], progress, operation, *given, **named)


def follow_tasks(
    client: Client,
    names: Sequence[str],
    progress: TextIO | None,
    operation: TeamOperation[Any, P, R],
    /,
    *given: P.args,
    **named: P.kwargs,
) -> R:
    """Ctrl+C has the host stop it, and the host's answer then says how far it had got."""
    has_begun = False
    is_interrupted = False

    def stop() -> None:
        with suppress(PanepalError), connect(client.address) as other:
            for name in names:
                tasks.stop_merge.ask(other, name)

    def on_text(text: str) -> None:
        nonlocal has_begun
        if is_interrupted and not has_begun:
            stop()
        has_begun = True
        if progress:
            with suppress(BrokenPipeError):  # The answer still has to be heard.
                print(visible(text), end="", file=progress, flush=True)

    def on_interrupt(*_: object) -> None:
        nonlocal is_interrupted
        if is_interrupted:
            raise PanepalError("It is still stopping. See 'panepal tasks' for how it ends.")
        is_interrupted = True
        stop()

    endings = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, on_interrupt) for number in endings]
    try:
        return operation.follow(client, on_text, *given, **named)
    finally:
        for number, handler in zip(endings, before, strict=True):
            signal.signal(number, handler)
