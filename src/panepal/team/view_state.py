"""How a window is arranged, and what its forms remember. A new window starts from both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class ViewState:
    layout: str | None = None
    focused: str | None = None
    zoomed: bool = False
    sidebar_shown: bool | None = None
    """None shows the sidebar if the terminal is wide enough."""
    sidebar_width: int | None = None
    shares: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The relative sizes of the parts of each split whose border has been moved."""
    theme: str | None = None
    pinned: str | None = None
    """The pane that stays beside the chosen one in the list layout."""
    follows_task: bool = False
    """Whether the sidebar shows only the story of the chosen task."""


@dataclass(frozen=True)
class Choices:
    """How the user last assigned a task to a new agent. The next form starts with these."""

    harness: str | None = None
    """None until the first such task."""
    worktree: bool = True
    reviewer: str | None = None
    plan: bool = False
    merge: bool = False


@dataclass(frozen=True)
class Destination:
    """What the new window shows first."""

    pane: str | None = None
    task: str | None = None
    need: str | None = None
    """A need's key."""
    hands_over: bool = False
    """Whether to offer to hand the need's task over."""
    was_typing_in: Literal["composer", "other"] | None = None
    """For the window of a new host: where the keys went, if not to a pane."""


@dataclass(frozen=True)
class Switch:
    channel: str = ""
    destination: Destination | None = None
    resumes: bool = False
    folder: str | None = None
    """In place of a channel: the team of this folder, which is started if it is not running."""
