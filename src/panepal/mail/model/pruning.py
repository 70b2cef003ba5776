"""What `prune` and `delete` take and return."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class PruneRule:
    """With neither `before` nor `keep_last`, it picks what all its addressees have read."""

    before: datetime | None = None
    keep_last: int | None = None
    include_unread: bool = False
    whole_exchanges: bool = False
    """A message and the replies to it go together, or not at all."""


@dataclass(frozen=True)
class Pruned:
    ids: list[str]
    spared: int
    """How many the rule picked that are unread or open requests, and so stay."""
    freed_bytes: int = 0
    """Of attachments that no message has any more."""


@dataclass(frozen=True)
class Deleted:
    id: str
    kept_attachments: tuple[str, ...] = ()
    """The names of those that another message has too."""
    other_workspace: str | None = None
    """The workspace that has a copy of its own."""

    @property
    def remains(self) -> list[str]:
        """A sentence for each thing that could not be removed."""
        other = self.other_workspace
        return [
            *(
                f"The attachment {name} stays, as another message has the same file."
                for name in self.kept_attachments
            ),
            *(
                [f"The workspace {other!r} has its own copy. Ask them to delete it."]
                if other
                else []
            ),
        ]
