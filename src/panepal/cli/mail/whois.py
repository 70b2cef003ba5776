import argparse

from panepal.cli import context
from panepal.cli.mail import options, show
from panepal.cli.output import print_json
from panepal.mail.operations import directory


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("address", metavar="NAME", help="NAME or CHANNEL/NAME")
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    agent = directory.whois(context.connect(args, claim=False), args.address)
    if args.json:
        print_json(agent.to_json())
    else:
        show.print_agent(agent)
