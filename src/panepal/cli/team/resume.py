import argparse
import os
from pathlib import Path

from panepal.cli.team import starting
from panepal.cli.team.finding import add_team_argument, named_address
from panepal.config import load_settings
from panepal.errors import NotFound
from panepal.host.record import load_record


def configure(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)
    starting.add_start_options(parser)


def run(args: argparse.Namespace) -> int:
    address = named_address(args)
    record = load_record(address)
    if not record or not record.seats:
        raise NotFound(f"Channel {address.channel!r} has no team to resume. See 'panepal ls'.")
    project = Path(record.project)
    starting.ask_consent(args, address.home, load_settings(address.home, project))
    with starting.reach_host(args, address, project, "resume") as client:
        return starting.show(args, client, client.call("resume", environ=dict(os.environ)))
