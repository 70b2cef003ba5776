"""`ask`, `wait` and `ping`: the commands that block."""

import argparse
import asyncio

from panepal.cli import context
from panepal.cli.mail import options, show
from panepal.cli.output import print_json, warn
from panepal.cli.team.lookup import named_address
from panepal.errors import BadInput, NotFound
from panepal.ipc.client import reach_running
from panepal.mail.model.addresses import parse_address
from panepal.mail.model.types import SendOptions
from panepal.mail.model.units import parse_duration
from panepal.mail.operations import events, mailbox
from panepal.mail.operations.waiting import NoAnswer, ping, wait_for_answer, wait_for_unread
from panepal.names import ALL
from panepal.text import visible
from panepal.views.operations import overview


def configure_ask(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", metavar="NAME", help="NAME, CHANNEL/NAME or any")
    parser.add_argument("text", nargs="+", metavar="TEXT", help="'-' reads stdin")
    parser.add_argument("--timeout", metavar="S", help="seconds, or such as 5m; default: none")
    options.add_common(parser)


def run_ask(args: argparse.Namespace) -> None:
    timeout = parse_duration(args.timeout) if args.timeout else None
    body = options.text_of(args.text)
    mail = context.connect(args)
    if parse_address(args.agent, mail.channel).name == ALL:
        raise BadInput("'ask' waits for one answer. Name one agent, or 'any'.")
    cursor = events.events(mail, events.NOW).cursor
    sent = mailbox.send(mail, body, SendOptions(to=args.agent, request=True))
    show.warn_if_paused(sent.pause)
    if not sent.notified:
        warn(f"{args.agent} is not running, and can only answer once it starts. See 'panepal ls'.")
    _check_not_stopped(args, sent.message.recipient)
    answer = asyncio.run(wait_for_answer(mail, sent.message, cursor, timeout))
    if answer is None:
        raise NotFound(
            f"No answer came within {timeout:g} s. "
            f"The request stays open; to close it, run 'panepal cancel {sent.message.short_id}'."
        )
    if args.json:
        print_json(answer.to_json())
    else:
        print(visible(answer.body))


def _check_not_stopped(args: argparse.Namespace, name: str | None) -> None:
    """An agent that had failed or exited before it was asked has no further event to wait for."""
    if not (client := reach_running(named_address(args))):
        return
    with client:
        agents = overview.status.ask(client)["agents"]
    for agent in (agent for agent in agents if agent["name"] == name):
        if agent["state"] == "exited":
            raise NoAnswer(
                f"{name} has exited. The request stays open; run 'panepal restart {name}'."
            )
        if agent.get("blocked"):
            raise NoAnswer(
                f"{name} stopped on {agent['turn']['error'].rstrip('.')}. The request stays "
                f"open; to retry now, run 'panepal continue {name}'."
            )


def configure_wait(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--timeout", metavar="S", help="seconds, or such as 5m; default: none")
    awaited = parser.add_mutually_exclusive_group()
    awaited.add_argument("--agent", metavar="NAME", help="wait for this agent instead of mail")
    awaited.add_argument("--play", action="store_true", help="wait for the play to end instead")
    awaited.add_argument("--task", metavar="TASK", help="wait for this task instead of mail")
    parser.add_argument("--until", choices=("done", "dialog"), help="with --agent; default: done")
    options.add_common(parser)


def run_wait(args: argparse.Namespace) -> None:
    timeout = parse_duration(args.timeout) if args.timeout else None
    if args.until and args.agent is None:
        raise BadInput("--until needs --agent NAME.")
    if args.play or args.agent is not None or args.task is not None:
        from panepal.cli.team import waiting

        waiting.wait(args, timeout)
        return
    mail = options.joined(args)
    batch = asyncio.run(wait_for_unread(mail, timeout))
    if batch is None:
        show.warn_if_paused(mailbox.unread(mail, 0).pause)
        raise NotFound(f"No mail came within {timeout:g} s.")
    if args.json:
        print_json([message.to_json() for message in batch.messages])
    else:
        show.print_list(list(batch.messages))


def configure_ping(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("address", metavar="NAME", help="NAME or CHANNEL/NAME")
    parser.add_argument("--timeout", metavar="S", default="60", help="default: 60 seconds")
    options.add_common(parser)


def run_ping(args: argparse.Namespace) -> None:
    timeout = parse_duration(args.timeout)
    seconds = asyncio.run(ping(options.joined(args), args.address, timeout))
    if args.json:
        print_json({"address": args.address.lower(), "seconds": round(seconds, 3)})
    else:
        print(f"{args.address.lower()} answered in {seconds:.2f} s")
