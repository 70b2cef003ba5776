import argparse

from panepal.cli import context
from panepal.cli.mail import options, show
from panepal.cli.output import print_json, warn
from panepal.errors import BadInput
from panepal.mail.model.types import ProfileChanges
from panepal.mail.operations import directory
from panepal.names import HUMAN


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--harness")
    parser.add_argument("--model")
    parser.add_argument("--offers", action="append", help="may be repeated")
    parser.add_argument("--needs", action="append", help="may be repeated")
    parser.add_argument("--charter", metavar="TEXT", help="what the agent is there for")
    parser.add_argument(
        "--public",
        action=argparse.BooleanOptionalAction,
        help="let connected workspaces see this profile and write to the agent",
    )
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    name = context.name_of(args)
    profile = {key: vars(args)[key] for key in ("harness", "model", "offers", "needs", "charter")}
    profile["public"] = args.public
    if name == HUMAN and any(profile.values()):
        raise BadInput("Only an agent has a profile. Name it with --as.")
    mail = context.connect(args)
    context.catch_up(mail)
    directory.register(mail, ProfileChanges(**profile))
    if args.json:
        bare = {"address": f"{mail.channel}/{name}", "channel": mail.channel, "name": name}
        print_json(bare if name == HUMAN else directory.whois(mail, name).to_json())
    elif name == HUMAN:
        warn(f"You have joined {mail.channel}.")
    else:
        show.print_agent(directory.whois(mail, name))
