"""`tail`, `search` and `events`: the whole conversation. They mark nothing as read."""

import argparse
import sys
from dataclasses import replace

from panepal.cli import context
from panepal.cli.mail import options, show
from panepal.cli.output import print_json, warn
from panepal.mail.model.message import Message
from panepal.mail.operations import events, history, mailbox
from panepal.mail.operations.connection import Connection
from panepal.names import HUMAN

_PAGE = 200


def configure_tail(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-f", "--follow", action="store_true", help="keep printing until Ctrl+C")
    parser.add_argument("-n", "--last", type=options.count, metavar="N", help="only the last N")
    options.add_format_options(parser, "plain is JSON lines; default: rich on a terminal")
    options.add_common(parser)
    options.add_filters(parser)


def run_tail(args: argparse.Namespace) -> None:
    if not args.follow:
        options.require_channel(args)
    mail = options.joined(args)
    tail = _Tail(args, mail)
    tail.print_new()
    if args.follow:
        options.follow(mail, tail.print_new)


class _Tail:
    def __init__(self, args: argparse.Namespace, mail: Connection) -> None:
        self._mail = mail
        self._name = mail.caller.name
        self._only = options.filters(args)
        self._home = context.home_of(args)
        self._color = show.use_color(args.color)
        is_rich = args.format == "rich" if args.format else sys.stdout.isatty()
        self._as_json = args.json or not is_rich
        self._cursor = 0
        self._printed: set[int] = set()
        if args.last is not None:
            last = history.page(mail, args.last + 1, only=self._only)
            self._cursor = last[0].seq if len(last) > args.last else 0

    def print_new(self) -> None:
        """An agent's cursor stays put during a pause or a seal, which hide mail for a time."""
        cursor = self._cursor
        could_hide = self._could_hide()
        while found := history.page(self._mail, _PAGE, after=cursor, whole=True, only=self._only):
            # Printing may block, and a seal that hid part of this page may be gone by then.
            cursor = found[-1].seq
            could_hide = could_hide or self._could_hide()
            for entry in found:
                if entry.seq not in self._printed:
                    self._printed.add(entry.seq)
                    self._print(entry.message)
        if not could_hide:
            self._cursor = cursor
            self._printed = set()
        sys.stdout.flush()

    def _could_hide(self) -> bool:
        return self._name != HUMAN and mailbox.status(self._mail).hides_mail

    def _print(self, message: Message) -> None:
        if message.parse_error:
            warn(f"Skipping {message.id}.json: {message.parse_error}")
        elif self._as_json:
            print_json(message.to_json())
        else:
            show.print_message(message, self._name, self._home, self._color)


def configure_search(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", nargs="*", metavar="QUERY", help='words, or a "phrase"')
    parser.add_argument("--limit", type=options.count, default=50, metavar="N", help="default: 50")
    options.add_common(parser)
    options.add_filters(parser)


def run_search(args: argparse.Namespace) -> None:
    options.require_channel(args)
    mail = options.joined(args)
    only = replace(options.filters(args), query=" ".join(args.query))
    found = history.page(mail, args.limit + 1, whole=args.json, only=only)
    has_more = len(found) > args.limit
    messages = [entry.message for entry in (found[1:] if has_more else found)]
    if args.json:
        print_json([message.to_json() for message in messages])
    else:
        show.print_list(messages)
        if not found:
            warn("No message matches.")
    if has_more:
        warn(f"These are the newest {args.limit} matches. Raise --limit for more.")


def configure_events(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-f", "--follow", action="store_true", help="keep printing until Ctrl+C")
    parser.add_argument(
        "--after", default=events.START, metavar="CURSOR", help="an event's cursor, or 'now'"
    )
    options.add_common(parser)


def run_events(args: argparse.Namespace) -> None:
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
