import argparse

from panepal.api.mail import upkeep
from panepal.cli import context
from panepal.cli.mail import options
from panepal.cli.output import print_json, warn


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the whole id, or all 8 digits of the short one")
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    options.require_channel(args)
    deleted = upkeep.delete(context.connect(args), args.id)
    if args.json:
        print_json(vars(deleted))
    warn(f"Deleted {deleted.id}. Whoever has read it still knows it, so change any secret in it.")
    for sentence in deleted.remains:
        warn(sentence)
