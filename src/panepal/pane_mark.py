"""The variable that all of a pane's processes inherit. It says which launch they belong to."""

import os
from typing import Literal, NamedTuple, get_args

from panepal.names import is_name

PANE_MARK = "PANEPAL_PANE"
Kind = Literal["person", "agent", "yolo"]


class PaneOwner(NamedTuple):
    kind: Kind
    channel: str
    name: str


def new_mark(owner: PaneOwner) -> str:
    return ".".join((os.urandom(12).hex(), *owner))


def owner_of(mark: str) -> PaneOwner | None:
    """None if it is not one that `new_mark` has made."""
    match mark.split("."):
        case [_, kind, channel, name] if is_name(channel) and is_name(name):
            return next((PaneOwner(k, channel, name) for k in get_args(Kind) if k == kind), None)
    return None
