"""Which store, channel and name a command works with."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from panepal.mail import defaults
from panepal.mail.projects import project_channel
from panepal.names import HUMAN
from panepal.paths import project_root

if TYPE_CHECKING:
    from panepal.mail import Channel
    from panepal.mail.channel import Progress


def home_of(args: argparse.Namespace) -> Path:
    return defaults.home_or_default(args.home)


def channel_of(args: argparse.Namespace, *, claim: bool = True) -> str:
    """Unless `claim` is false, this takes the project folder's name for this project."""
    named = defaults.named_channel(args.channel)
    if not named and _has_joined(args):
        from panepal.cli.hub.joined import default_channel

        named = default_channel(home_of(args), Path.cwd())
    return named or project_channel(home_of(args), Path.cwd(), claim=claim)


def name_of(args: argparse.Namespace) -> str:
    name = defaults.named_agent(args.as_name)
    if _has_joined(args):
        from panepal.cli.hub.joined import caller_name

        name = caller_name(home_of(args), channel_of(args, claim=False), name) or name
    return name or HUMAN


def _has_joined(args: argparse.Namespace) -> bool:
    """Whether this home has joined a hub. One that has not pays one stat, and no import."""
    if "has_joined" not in args:
        args.has_joined = os.path.exists(home_of(args) / "joined.json")
    return bool(args.has_joined)


def project_of_agent() -> Path:
    """The folder that an agent may attach files from. In a pane, `cd` does not move it."""
    return Path(os.environ.get("PANEPAL_PROJECT") or project_root(Path.cwd()))


def open_channel(args: argparse.Namespace, *, create: bool = True) -> "Channel":
    """Every face gets its channel here. Without `create`, opening it writes nothing."""
    if _has_joined(args):
        from panepal.cli.hub.joined import remote_channel

        if remote := remote_channel(home_of(args), channel_of(args, claim=False), args):
            return remote
    from panepal.mail import LocalChannel

    channel = LocalChannel(home_of(args), channel_of(args, claim=create))
    if create:
        catch_up(channel)
    return channel


def catch_up(channel: "Channel") -> None:
    with _progress_bar(f"Indexing {channel.name}") as progress:
        channel.catch_up(progress if sys.stderr.isatty() else None)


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
