import argparse
import asyncio

from panepal.cli.mail import options, show
from panepal.cli.output import print_json
from panepal.errors import BadInput, NotFound
from panepal.mail.model.times import parse_duration
from panepal.mail.operations import mailbox
from panepal.mail.operations.waiting import wait_for_unread


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--timeout", metavar="S", help="seconds, or such as 5m; default: none")
    awaited = parser.add_mutually_exclusive_group()
    awaited.add_argument("--agent", metavar="NAME", help="instead of mail, wait for this agent")
    awaited.add_argument(
        "--play", action="store_true", help="instead of mail, wait for the play's end"
    )
    awaited.add_argument("--task", metavar="TASK", help="instead of mail, wait for this task")
    parser.add_argument("--until", choices=("done", "dialog"), help="with --agent; default: done")
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    timeout = parse_duration(args.timeout) if args.timeout else None
    if args.until and args.agent is None:
        raise BadInput("--until is about one agent. Add --agent NAME.")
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
