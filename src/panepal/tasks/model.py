"""Plain data about a merge, which commands and records import without the code that merges."""

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True)
class MergeOptions:
    squash: bool = False
    message: str | None = None
    seen_tree: str | None = None
    """The merge is refused if the content is no longer this."""
    no_check: bool = False
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    into: str | None = None
    """A new target."""


class Reason(StrEnum):
    SECRET = "looks like a secret"
    LARGE = "is over 5 MB"
    COPIED = "was copied in as an ignored file"
    REPOSITORY = "is a repository of its own"
    SUBMODULE = "is a submodule with uncommitted changes"
    UNPUSHED = "is a submodule at a commit that nobody else has, so push that first"


@dataclass(frozen=True)
class HeldFile:
    path: str
    reason: Reason
    is_committed: bool = False
    """Then leaving it behind takes a squash, since the task's commits have it."""

    @property
    def may_be_included(self) -> bool:
        """A commit would hold none of the files in a nested repository or a submodule."""
        return self.reason not in (Reason.REPOSITORY, Reason.SUBMODULE)

    @property
    def may_be_excluded(self) -> bool:
        return self.reason is not Reason.UNPUSHED
