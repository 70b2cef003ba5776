import argparse
import sys

from panepal.cli import context
from panepal.cli.mail import options, show
from panepal.cli.output import print_json, warn
from panepal.mail import Channel, Message
from panepal.names import HUMAN

_PAGE = 200


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-f", "--follow", action="store_true", help="go on until Ctrl+C")
    parser.add_argument("-n", "--last", type=options.count, metavar="N", help="only the last N")
    options.add_format_options(parser, "plain is JSON lines; default: rich on a terminal")
    options.add_common(parser)
    options.add_filters(parser)


def run(args: argparse.Namespace) -> None:
    if not args.follow:
        options.require_channel(args)
    tail = _Tail(args, *options.joined(args))
    tail.print_new()
    if args.follow:
        import asyncio
        import contextlib

        async def follow() -> None:
            async for _ in tail.channel.changes(asyncio.Event()):
                tail.print_new()

        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(follow())


class _Tail:
    def __init__(self, args: argparse.Namespace, channel: Channel, name: str) -> None:
        self.channel = channel
        self._name = name
        self._only = options.filters(args)
        self._home = context.home_of(args)
        self._color = show.use_color(args.color)
        is_rich = args.format == "rich" if args.format else sys.stdout.isatty()
        self._as_json = args.json or not is_rich
        self._cursor = 0
        self._printed: set[int] = set()
        if args.last is not None:
            last = channel.page(limit=args.last + 1, viewer=name, **self._only)
            self._cursor = last[0].seq if len(last) > args.last else 0

    def print_new(self) -> None:
        """An agent's cursor stays put during a pause or a seal, which hide mail for a time."""
        cursor, could_hide = self._cursor, self._could_hide()
        while found := self.channel.page(
            after=cursor, limit=_PAGE, viewer=self._name, whole=True, **self._only
        ):
            cursor = found[-1].seq
            for entry in found:
                if entry.seq not in self._printed:
                    self._printed.add(entry.seq)
                    self._print(entry.message)
        if not (could_hide or self._could_hide()):
            self._cursor, self._printed = cursor, set()
        sys.stdout.flush()

    def _could_hide(self) -> bool:
        return self._name != HUMAN and self.channel.standing(self._name).hides_mail

    def _print(self, message: Message) -> None:
        if message.parse_error:
            warn(f"Skipping {message.id}.json: {message.parse_error}")
        elif self._as_json:
            print_json(message.to_json())
        else:
            show.print_message(message, self._name, self._home, self._color)
