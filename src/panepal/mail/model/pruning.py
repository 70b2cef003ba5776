"""What `prune` and `delete` take and return."""

from dataclasses import dataclass
from datetime import datetime

_MOST_QUOTES_NAMED = 10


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
class Traces:
    """What a message says, and the channels on which it may have been quoted."""

    id: str
    texts: list[str]
    channels: list[str]


@dataclass(frozen=True)
class Deleted:
    id: str
    kept_attachments: tuple[str, ...] = ()
    """The names of those that another message has too."""
    other_workspace: str | None = None
    """The workspace that still has a copy of its own."""
    quoted_in: tuple[str, ...] = ()
    """The other messages that have some of its text, each as `channel/short id`."""
    kept_elsewhere: tuple[str, ...] = ()
    """A sentence for each other place that may still have its text."""

    @property
    def remains(self) -> list[str]:
        """A sentence for each thing that could not be removed."""
        sentences = [
            f"The attachment {name} stays, as another message has the same file."
            for name in self.kept_attachments
        ]
        if self.other_workspace:
            sentences.append(
                f"The workspace {self.other_workspace!r} has its own copy. Ask them to delete it."
            )
        for place in self.quoted_in[:_MOST_QUOTES_NAMED]:
            channel, _, id = place.partition("/")
            sentences.append(
                f"Message {id} on {channel!r} has some of its text. Delete it if that is secret."
            )
        if more := len(self.quoted_in[_MOST_QUOTES_NAMED:]):
            sentences.append(f"So do {more} more, which 'panepal search' finds.")
        return [*sentences, *self.kept_elsewhere]
