"""Which store, channel and name a command works with."""

import argparse
import os
from pathlib import Path

from panepal.errors import BadInput
from panepal.names import HUMAN, check_agent_name, check_channel_name, slug
from panepal.paths import project_root


def home_of(args: argparse.Namespace) -> Path:
    given = args.home or os.environ.get("PANEPAL_HOME") or "~/.panepal"
    return Path(given).expanduser().absolute()


def channel_of(args: argparse.Namespace) -> str:
    given = args.channel or os.environ.get("PANEPAL_CHANNEL")
    return check_channel_name(given or slug(project_root(Path.cwd()).name, "project"))


def name_of(args: argparse.Namespace) -> str:
    own = os.environ.get("PANEPAL_NAME", "").lower()
    name = (args.as_name or own or HUMAN).lower()
    if own and name != own:
        raise BadInput(f"This pane belongs to {own!r} and cannot act as {name!r}. Drop --as.")
    return name if name == HUMAN else check_agent_name(name)
