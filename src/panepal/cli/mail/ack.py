import argparse

from panepal.cli.mail import options
from panepal.cli.output import print_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID")
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    channel, name = options.joined(args)
    channel.mark_read(name, [channel.get(id, viewer=name).id for id in args.ids])
    if args.json:
        print_json({"ok": True})
