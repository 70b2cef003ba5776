"""How a window asks for its terminal to go to another team."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Destination:
    """What the new window shows first."""

    pane: str | None = None
    task: str | None = None
    need: str | None = None
    """A need's key."""


@dataclass(frozen=True)
class Switch:
    channel: str = ""
    destination: Destination | None = None
    resumes: bool = False
    folder: str | None = None
    """In place of a channel: the team of this folder, which is started if it is not running."""
