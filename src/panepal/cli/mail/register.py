import argparse

from panepal.cli import context
from panepal.cli.mail import options, show
from panepal.cli.output import print_json, warn
from panepal.errors import BadInput
from panepal.names import HUMAN


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--harness")
    parser.add_argument("--model")
    parser.add_argument("--offers", "--offer", action="append", help="may be repeated")
    parser.add_argument("--needs", "--need", action="append", help="may be repeated")
    parser.add_argument("--charter", metavar="TEXT", help="what the agent is there for")
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    name = context.name_of(args)
    profile = {key: vars(args)[key] for key in ("harness", "model", "offers", "needs", "charter")}
    if name == HUMAN and any(profile.values()):
        raise BadInput("Only an agent has a profile. Name it with --as.")
    channel = context.open_channel(args)
    channel.join(name, **profile)
    if args.json:
        bare = {"address": f"{channel.name}/{name}", "channel": channel.name, "name": name}
        print_json(bare if name == HUMAN else channel.whois(name).to_json())
    elif name == HUMAN:
        warn(f"You have joined {channel.name}.")
    else:
        show.print_agent(channel.whois(name))
