"""Options that several mail commands share."""

import argparse
import sys
from collections.abc import Callable
from contextlib import suppress

from panepal.cli import context
from panepal.cli.parser import add_as_option, add_json_option
from panepal.errors import BadInput, NotFound, did_you_mean
from panepal.mail.model.message import SOURCES
from panepal.mail.model.types import MailFilter
from panepal.mail.model.units import parse_duration, parse_time
from panepal.mail.operations import directory
from panepal.mail.operations.connection import Connection
from panepal.mail.service.defaults import named_channel
from panepal.mail.store.message_file import MAX_FILE_BYTES, TOO_LARGE
from panepal.text import decode


def add_common(parser: argparse.ArgumentParser) -> None:
    add_as_option(parser)
    context.add_workspace_option(parser)
    add_json_option(parser)


def joined(args: argparse.Namespace) -> Connection:
    """A name joins a channel when it first runs a mail command there."""
    mail = context.connect(args)
    context.catch_up(mail, join=True)
    return mail


def require_channel(args: argparse.Namespace) -> None:
    """For read-only commands, which must not create a misspelt channel and show it as empty."""
    mail = context.connect(args, claim=False)
    if named_channel(args.channel) and not mail.exists():
        known = [summary.name for summary in directory.channels(mail)]
        hint = did_you_mean(mail.channel, known) or " See 'panepal list-channels'."
        raise NotFound(f"There is no channel {mail.channel!r}.{hint}")


def follow(mail: Connection, on_change: Callable[[], None]) -> None:
    """Until Ctrl+C."""
    import asyncio  # Commands that never wait need not import it.

    async def watch() -> None:
        async for _ in mail.changes(asyncio.Event()):
            on_change()

    with suppress(KeyboardInterrupt):
        asyncio.run(watch())


def count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 18):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def add_filters(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("filters")
    group.add_argument("--from", dest="sender", metavar="ADDRESS")
    group.add_argument("--subject", metavar="TEXT", help="the subject contains this text")
    group.add_argument("--label")
    group.add_argument("--thread", help="a thread's name, or the id of a message in it")
    group.add_argument("--source", choices=SOURCES)
    group.add_argument("--since", metavar="WHEN", help="a date, a time, or an age such as 2h")
    group.add_argument("--until", metavar="WHEN")
    group.add_argument("--ttl", metavar="DURATION", help="expires within this time")
    group.add_argument("--requests", action="store_true", help="only requests")


def filters(args: argparse.Namespace) -> MailFilter:
    return MailFilter(
        sender=args.sender,
        subject=args.subject,
        label=args.label,
        thread=args.thread,
        source=args.source,
        since=parse_time(args.since) if args.since else None,
        until=parse_time(args.until, end_of_day=True) if args.until else None,
        expires_within=parse_duration(args.ttl) if args.ttl else None,
        requests_only=args.requests,
    )


def add_format_options(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("--format", choices=("plain", "rich"), help=default)
    parser.add_argument("--color", choices=("auto", "always", "never"), default="auto")


def text_of(words: list[str]) -> str:
    """The words, or stdin for `-`."""
    if words != ["-"]:
        return " ".join(words)
    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise BadInput(TOO_LARGE)
    try:
        return decode(data)
    except UnicodeDecodeError as error:
        raise BadInput("The input is not UTF-8 text. Convert it, or use --attach.") from error
