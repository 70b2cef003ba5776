"""Which store, channel and name a command works with."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from panepal.calls.callers import Caller
from panepal.cli.output import warn
from panepal.errors import NotAllowed
from panepal.mail.service import defaults
from panepal.opening import ChannelSelection
from panepal.paths import project_root

if TYPE_CHECKING:
    from panepal.mail.operations.connection import Connection, Progress


def home_of(args: argparse.Namespace) -> Path:
    """With --workspace, the home of that workspace."""
    home = defaults.home_or_default(args.home)
    if (name := getattr(args, "workspace", None)) is None:
        return home
    from panepal.mail.store import workspaces  # `attach` and its like need no store.

    own = workspaces.of_home(home)
    if name.lower() != own.name and (pane := defaults.pane_name()):
        raise NotAllowed(
            f"This pane belongs to {pane!r} of the workspace {own.name!r}. Drop --workspace."
        )
    return workspaces.named(own.root, name.lower()).home


def add_workspace_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workspace", metavar="NAME", help="on a shared hub; default: default")


def channel_of(args: argparse.Namespace, *, claim: bool = True) -> str:
    return _selection(args).channel_name(claim=claim)


def name_of(args: argparse.Namespace) -> str:
    return _selection(args).caller_name()


def _selection(args: argparse.Namespace) -> ChannelSelection:
    return ChannelSelection(home_of(args), args.channel, getattr(args, "as_name", None))


def project_of_agent() -> Path:
    """The folder that an agent may attach files from. In a pane, `cd` does not move it."""
    return Path(os.environ.get("PANEPAL_PROJECT") or project_root(Path.cwd()))


def connect(
    args: argparse.Namespace, *, claim: bool = True, caller: Caller | None = None
) -> "Connection":
    """This writes nothing but, with `claim`, the project's right to its channel's name."""
    return _selection(args).connect(warn, claim=claim, caller=caller)


def catch_up(mail: "Connection", *, join: bool = False) -> None:
    with _progress_bar(f"Indexing {mail.channel}") as progress:
        mail.catch_up(progress if sys.stderr.isatty() else None, join=join)


@contextmanager
def _progress_bar(title: str) -> Iterator["Progress"]:
    """The bar, and the import of rich, wait for the first report: usually there is none."""
    with ExitStack() as stack:
        bar = None

        def report(done: int, total: int) -> None:
            nonlocal bar
            if bar is None:
                from rich.console import Console
                from rich.progress import Progress

                bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                bar.add_task(title)
            bar.update(bar.task_ids[0], completed=done, total=total)

        yield report
