import argparse
import asyncio

from panepal.cli import context
from panepal.cli.mail import options, show
from panepal.cli.output import print_json, warn
from panepal.cli.team.lookup import named_address
from panepal.errors import BadInput, NotFound
from panepal.ipc.client import try_connect
from panepal.mail.model.addresses import parse_address
from panepal.mail.model.times import parse_duration
from panepal.mail.model.types import SendOptions
from panepal.mail.operations import events, mailbox
from panepal.mail.operations.asking import NoAnswer, wait_for_answer
from panepal.names import ALL
from panepal.team.operations import talk
from panepal.text import visible


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", metavar="NAME", help="NAME, CHANNEL/NAME or any")
    parser.add_argument("text", nargs="+", metavar="TEXT", help="'-' reads stdin")
    parser.add_argument("--timeout", metavar="S", help="seconds, or such as 5m; default: none")
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    timeout = parse_duration(args.timeout) if args.timeout else None
    body = options.text_of(args.text)
    mail = context.connect(args)
    if parse_address(args.agent, mail.channel).name == ALL:
        raise BadInput("'ask' waits for one answer. Name one agent, or 'any'.")
    cursor = events.events(mail, events.NOW).cursor
    sent = mailbox.send(mail, body, SendOptions(to=args.agent, request=True))
    show.warn_if_paused(sent.pause)
    if not sent.notified:
        warn(f"{args.agent} is not running, so the answer waits for its start. See 'panepal ls'.")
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
    if not (client := try_connect(named_address(args))):
        return
    with client:
        agents = talk.status.ask(client)["agents"]
    for agent in (agent for agent in agents if agent["name"] == name):
        if agent["state"] == "exited":
            raise NoAnswer(
                f"{name} has exited. The request stays open; run 'panepal restart {name}'."
            )
        if agent.get("blocked"):
            raise NoAnswer(
                f"{name} has stopped on {agent['turn']['error'].rstrip('.')}. "
                f"The request stays open; to try it now, run 'panepal continue {name}'."
            )
