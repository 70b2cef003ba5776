import argparse

from panepal.api.team import lifecycle
from panepal.cli.tasks.reaching import ask_tasks
from panepal.cli.team.lookup import ask_team, is_running, named_address
from panepal.host.ipc.address import TeamAddress
from panepal.host.tasks.record import load_board
from panepal.host.team.record import load_record


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--fresh", action="store_true", help="do not resume its own conversation")


def run(args: argparse.Namespace) -> None:
    ask = ask_tasks if _is_all_that_is_left(named_address(args), args.name.lower()) else ask_team
    ask(args, lifecycle.restart, name=args.name, fresh=args.fresh)


def _is_all_that_is_left(address: TeamAddress, name: str) -> bool:
    """A host ends with its last agent, though a task's agent may have failed to start."""
    if is_running(address) or ((saved := load_record(address)) and saved.seats):
        return False
    return any(task.to_start and task.agent == name for task in load_board(address).tasks)
