import argparse

from panepal.cli.mail.options import text_of
from panepal.cli.output import warn
from panepal.cli.tasks.reaching import add_task_argument, reach_tasks
from panepal.errors import BadInput
from panepal.tasks.model import Comment
from panepal.tasks.operations import review


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    parser.add_argument("place", nargs="?", metavar="FILE:LINE", help="from the project's root")
    parser.add_argument("text", nargs="*", metavar="TEXT", help="an empty one removes the comment")
    parser.add_argument(
        "--send", action="store_true", help="send all of its comments as one message"
    )


def run(args: argparse.Namespace) -> None:
    path, _, line = (args.place or "").rpartition(":")
    if (args.place or not args.send) and not (path and line.isdecimal() and args.text):
        raise BadInput("A comment needs a place and a text, as in: src/tax.py:12 'Round here'.")
    with reach_tasks(args) as client:
        if args.place:
            review.set_comment.ask(client, args.task, Comment(path, int(line), text_of(args.text)))
        if args.send:
            count = review.send_comments.ask(client, args.task)
            warn(f"Sent {count} comment{'s' * (count != 1)}.")
        else:
            warn(f"Kept. To send all comments, run 'panepal comment {args.task} --send'.")
