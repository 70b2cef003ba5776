import argparse

from panepal.cli import context
from panepal.cli.mail import options
from panepal.cli.output import print_json, warn
from panepal.cli.team.paths import environ_for_host
from panepal.team.operations.deleting import delete_everywhere


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the whole id, or all 8 digits of the short one")
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    options.require_channel(args)
    deleted = delete_everywhere(
        context.connect(args), context.home_of(args), args.id, environ_for_host()
    )
    if args.json:
        print_json(vars(deleted))
    warn(f"Deleted {deleted.id}. Whoever has read it still knows it, so change any secret in it.")
    for sentence in deleted.remains:
        warn(sentence)
