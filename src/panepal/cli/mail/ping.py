import argparse
import asyncio

from panepal.cli.mail import options
from panepal.cli.output import print_json
from panepal.mail.model.times import parse_duration
from panepal.mail.operations.waiting import ping


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("address", metavar="NAME", help="NAME or CHANNEL/NAME")
    parser.add_argument("--timeout", metavar="S", default="60", help="default: 60 seconds")
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    timeout = parse_duration(args.timeout)
    seconds = asyncio.run(ping(options.joined(args), args.address, timeout))
    if args.json:
        print_json({"address": args.address.lower(), "seconds": round(seconds, 3)})
    else:
        print(f"{args.address.lower()} answered in {seconds:.2f} s")
