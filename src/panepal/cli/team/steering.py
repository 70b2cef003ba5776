"""The commands that hold agents back and let them go on: interrupt, continue, pause, unpause."""

import argparse
from collections.abc import Mapping

from panepal.agents.operations import panes, turns
from panepal.cli.context import connect, home_of
from panepal.cli.output import print_json, warn
from panepal.cli.parser import add_json_option
from panepal.cli.team.lookup import (
    add_team_argument,
    ask_team,
    is_running,
    named_address,
    own_caller,
)
from panepal.errors import BadInput
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import reach_running
from panepal.mail.model.addresses import parse_address
from panepal.mail.model.types import SendOptions
from panepal.mail.operations import history, moderation
from panepal.mail.operations.connection import Connection
from panepal.mail.service import drafts
from panepal.names import ALL, ANY
from panepal.views.operations import overview


def configure_interrupt(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument(
        "--all",
        action="store_true",
        help="interrupt every agent, and pause until your next message",
    )
    add_json_option(parser)


def run_interrupt(args: argparse.Namespace) -> int:
    if args.all == bool(args.names):
        raise BadInput("Name the agents to interrupt, or give --all, but not both.")
    names = [name.lower() for name in args.names]
    if args.all:
        outcomes = ask_team(args, turns.interrupt_all)
    else:
        outcomes = ask_team(args, turns.interrupt, names)
    refused = {name: why for name, why in outcomes.items() if why}
    idle = [name for name in names if name not in outcomes]
    if args.json:
        stopped = [name for name in outcomes if name not in refused]
        print_json({"interrupted": stopped, "idle": idle, "refused": refused})
    else:
        report(outcomes)
        for name in idle:
            warn(f"{name} has no turn running, so nothing was typed.")
        if args.all:
            warn(f"Paused: {ask_team(args, overview.status)['pause_reason']}")
    return 1 if refused else 0


def report(outcomes: Mapping[str, str | None]) -> None:
    for name, why_not in outcomes.items():
        warn(f"Not interrupted: {why_not}." if why_not else f"Interrupted {name}.")


def interrupt_addressees(
    args: argparse.Namespace, mail: Connection, body: str, options: SendOptions
) -> None:
    """The message is only checked here. Sent first, it could start the turn that is ended."""
    drafts.draft(mail.caller.name, body, options, remote=False)
    parent = history.get(mail, options.in_reply_to) if options.in_reply_to else None
    others = parent and (parent.recipient if parent.sender == mail.caller.name else parent.sender)
    to = parse_address(options.to or others or ALL, mail.channel)
    if to.name == ANY or to.channel == ALL:
        raise BadInput("--interrupt needs an addressee. Send to one agent, or to this channel.")
    if not (client := reach_running(TeamAddress(home_of(args), to.channel))):
        return
    with client:
        in_team = [agent["name"] for agent in overview.status.ask(client)["agents"]]
        outcomes = turns.interrupt.ask(client, [one for one in in_team if to.name in (one, ALL)])
        report(outcomes)
        for name in outcomes:
            # A harness may put an interrupted prompt back. Only panepal's own notice is erased.
            if (box := str(panes.explain.ask(client, name)["box"] or "")) and "panepal:" not in box:
                warn(f"The message is held until you send or clear the draft in {name}.")


def configure_continue(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")


def run_continue(args: argparse.Namespace) -> None:
    ask_team(args, turns.continue_work, args.name)


def configure_pause(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)


def run_pause(args: argparse.Namespace) -> None:
    ask_team(args, turns.pause)


def configure_unpause(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)


def run_unpause(args: argparse.Namespace) -> None:
    if is_running(address := named_address(args)):
        ask_team(args, turns.unpause)
    else:  # A pause is a fact in the store, and outlives its team.
        moderation.unpause(connect(args, caller=own_caller(address.home)))
