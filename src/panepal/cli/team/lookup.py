"""Finds the team that a command is about."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from panepal.calls.callers import Caller
from panepal.cli.context import channel_of, home_of
from panepal.config import Settings
from panepal.config.consent import awaiting_consent, give_consent, require_consent
from panepal.errors import BadInput, NotAllowed, NotFound
from panepal.ipc.address import TeamAddress, all_addresses
from panepal.ipc.client import Client, HostUnresponsive, connect, keeper_state, try_connect
from panepal.ipc.operation import P, R, TeamOperation
from panepal.text import one_line


def add_team_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("team", nargs="?", metavar="CHANNEL", help="the same as --channel")


def refuse_channel_with_all(args: argparse.Namespace) -> None:
    if args.all and (args.team or args.channel):
        raise BadInput("--all cannot be used with a channel. Give only one of them.")


def named_address(args: argparse.Namespace) -> TeamAddress:
    args.channel = getattr(args, "team", None) or args.channel
    return TeamAddress(home_of(args), channel_of(args, claim=False))


def is_running(address: TeamAddress) -> bool:
    try:
        if client := try_connect(address):
            client.socket.close()
        return client is not None or keeper_state(address) is not None
    except HostUnresponsive:
        return True


def reach_team(args: argparse.Namespace) -> Client:
    address = named_address(args)
    try:
        return connect(address)
    except NotFound as error:
        others = [one.channel for one in all_addresses(address.home) if is_running(one)]
        if not others:
            raise
        raise NotFound(
            f"No team is running on channel {address.channel!r}. "
            f"Add --channel with one of: {', '.join(others)}."
        ) from error


def ask_team(
    args: argparse.Namespace,
    operation: TeamOperation[Any, P, R],
    /,
    *given: P.args,
    **named: P.kwargs,
) -> R:
    with reach_team(args) as client:
        return operation.ask(client, *given, **named)


def own_caller(home: Path) -> Caller:
    """For what a command does without a host, which would otherwise tell who is calling."""
    from panepal.team.callers import caller_of  # psutil is slow to import.

    return caller_of(os.getpid(), home)


def absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def environ_for_host() -> dict[str, str]:
    environ = dict(os.environ)
    if config := environ.get("LETTERBOX_CONFIG"):
        environ["LETTERBOX_CONFIG"] = absolute(config)
    return environ


def ask_consent(home: Path, settings: Settings, *, trust: bool) -> None:
    awaiting = awaiting_consent(home, settings)
    if (trust or awaiting) and not (caller := own_caller(home)).may_grant:
        raise NotAllowed(
            "Only the user can allow a project's commands, and this comes from the agent "
            f"{caller.name!r}. {'Drop --trust, or ask' if trust else 'Ask'} them to do it."
        )
    for file, commands in awaiting.items():
        if trust or (sys.stdin.isatty() and _agrees(file, commands)):
            give_consent(home, file, commands)
    require_consent(home, settings)


def _agrees(file: Path, commands: Sequence[str]) -> bool:
    lines = [f"{file} asks to run:", *(f"  {command}" for command in commands)]
    print(*map(one_line, lines), "Allow it? [y/N] ", sep="\n", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise BadInput(f"Nothing was started. Allow those commands, or remove them from {file}.")
    return True
