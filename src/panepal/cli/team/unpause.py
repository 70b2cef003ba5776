import argparse

from panepal.agents.operations import talk
from panepal.cli.context import connect
from panepal.cli.team.lookup import (
    add_team_argument,
    ask_team,
    is_running,
    named_address,
    own_caller,
)
from panepal.mail.operations import moderation


def configure(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)


def run(args: argparse.Namespace) -> None:
    if is_running(address := named_address(args)):
        ask_team(args, talk.unpause)
    else:  # A pause is a fact in the store, and outlives its team.
        moderation.unpause(connect(args, caller=own_caller(address.home)))
