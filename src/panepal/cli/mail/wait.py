import argparse
import asyncio

from panepal.api.mail import mailbox
from panepal.api.mail.waiting import wait_for_unread
from panepal.cli.mail import options, show
from panepal.cli.output import print_json
from panepal.errors import NotFound
from panepal.mail.model.times import parse_duration


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--timeout", metavar="S", help="seconds, or such as 5m; default: none")
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    timeout = parse_duration(args.timeout) if args.timeout else None
    mail = options.joined(args)
    batch = asyncio.run(wait_for_unread(mail, timeout))
    if batch is None:
        show.warn_if_paused(mailbox.unread(mail, 0).pause)
        raise NotFound(f"No mail came within {timeout:g} s.")
    if args.json:
        print_json([message.to_json() for message in batch.messages])
    else:
        show.print_list(list(batch.messages))
