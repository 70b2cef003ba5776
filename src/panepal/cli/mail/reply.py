import argparse

from panepal.cli.mail import compose
from panepal.mail.model.message import STATUSES


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")
    compose.configure(parser)
    parser.add_argument("--status", choices=STATUSES, help="report, and leave the request open")


def run(args: argparse.Namespace) -> None:
    compose.send(args, args.id, args.status)
