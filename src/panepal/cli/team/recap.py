import argparse
import asyncio

from panepal.cli.context import home_of
from panepal.cli.output import print_json, warn
from panepal.cli.parser import add_json_option
from panepal.cli.team.lookup import add_team_argument, named_address, refuse_channel_with_all
from panepal.errors import NotFound, PanepalError
from panepal.ipc.address import all_addresses
from panepal.mail.model.units import parse_time
from panepal.views.all_teams import read_team, read_teams
from panepal.views.recap import Recap, read_recap


def configure(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)
    parser.add_argument("--since", metavar="TIME", help="such as 2h; default: your last look")
    parser.add_argument("--all", action="store_true", help="every team")
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    refuse_channel_with_all(args)
    since = None if args.since is None else max(parse_time(args.since).timestamp(), 0)
    recaps = _of_all_teams(args, since) if args.all else [_of_one_team(args, since)]
    if args.json:
        print_json([one.to_json() for one in recaps] if args.all else recaps[0].to_json())
    elif recaps:
        print("\n\n".join(map(_text, recaps)))
    else:
        warn("Nothing has happened in any team.")


def _of_one_team(args: argparse.Namespace, since: float | None) -> Recap:
    address = named_address(args)
    if not address.folder.is_dir():
        raise NotFound(f"Channel {address.channel!r} has had no team. See 'panepal ls'.")
    return read_recap(address, asyncio.run(read_team(address)), since)


def _of_all_teams(args: argparse.Namespace, since: float | None) -> list[Recap]:
    home = home_of(args)
    recaps = []
    running = {team.channel: team for team in asyncio.run(read_teams(home))}
    for address in all_addresses(home):
        try:
            recaps.append(read_recap(address, running.get(address.channel), since))
        except PanepalError as error:
            warn(str(error))
    return [one for one in recaps if one.sections or one.channel in running]


def _text(recap: Recap) -> str:
    lines = [recap.title]
    for heading, rows in recap.sections:
        lines += [f"  {heading}", *(f"    {row}" for row in rows)]
    return "\n".join(lines if recap.sections else [f"{recap.title}: nothing has happened."])
