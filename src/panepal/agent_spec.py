from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class AgentSpec:
    """An agent to start. One with no name is named after its harness."""

    harness: str
    name: str | None = None
    role: str | None = None
    folder: str | None = None
    args: Sequence[str] = ()
    worktree: bool = False
    yolo: bool = False
    model: str | None = None
