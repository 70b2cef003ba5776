import argparse
import sys

from panepal.cli import context
from panepal.cli.mail import options
from panepal.cli.output import print_json
from panepal.mail.operations import events
from panepal.mail.operations.connection import Connection


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-f", "--follow", action="store_true", help="go on until Ctrl+C")
    parser.add_argument(
        "--after", default=events.START, metavar="CURSOR", help="an event's cursor, or 'now'"
    )
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    if not args.follow:
        options.require_channel(args)
    mail = context.connect(args)
    cursor = args.after
    context.catch_up(mail)

    def print_new() -> None:
        nonlocal cursor
        cursor = _print_after(mail, cursor)

    print_new()
    if args.follow:
        options.follow(mail, print_new)


def _print_after(mail: Connection, cursor: str) -> str:
    while (page := events.events(mail, cursor)).events:
        for event in page.events:
            print_json(event.to_json())
        cursor = page.cursor
    sys.stdout.flush()
    return page.cursor
