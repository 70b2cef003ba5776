"""Reaches the host for a command about tasks. For a stopped team, one starts and then ends."""

import argparse
from pathlib import Path

from panepal.api.team.session import P, R, TeamOperation
from panepal.cli.team.lookup import named_address
from panepal.cli.team.paths import environ_for_host
from panepal.errors import NotFound
from panepal.host.ipc.client import Client, connect_or_start, try_connect
from panepal.host.tasks.record import board_path
from panepal.host.team.record import load_record
from panepal.paths import project_root


def add_task_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK", help="its id, or its agent's name")


def reach_tasks(args: argparse.Namespace) -> Client:
    address = named_address(args)
    if client := try_connect(address):
        return client
    saved = load_record(address)
    if saved is None and not board_path(address).exists():
        raise NotFound(
            f"Channel {address.channel!r} has no tasks. Start one with 'panepal assign'."
        )
    project = saved.project if saved else str(project_root(Path.cwd()))
    options = {"project": project, "flags": {}, "aim": "resume"}
    return connect_or_start(address, options, environ_for_host())


def ask_tasks(
    args: argparse.Namespace, operation: TeamOperation[P, R], /, *given: P.args, **named: P.kwargs
) -> R:
    with reach_tasks(args) as client:
        return operation.ask(client, *given, **named)
