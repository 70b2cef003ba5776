"""What `prune` takes and returns."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class PruneRule:
    """With neither `before` nor `keep_last`, it picks what all its addressees have read."""

    before: datetime | None = None
    keep_last: int | None = None
    include_unread: bool = False


@dataclass(frozen=True)
class Pruned:
    ids: list[str]
    spared: int
    """How many the rule picked that are unread or open requests, and so stay."""
