import argparse

from panepal.api.team import review
from panepal.cli.tasks.reaching import add_task_argument, ask_tasks


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)


def run(args: argparse.Namespace) -> None:
    ask_tasks(args, review.approve, args.task)
