import argparse

from panepal.cli.tasks.reaching import add_task_argument, ask_tasks
from panepal.tasks.operations import review


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)


def run(args: argparse.Namespace) -> None:
    ask_tasks(args, review.approve, args.task)
