"""The commits that a repository's branches have gained."""

from dataclasses import dataclass

from panepal.git.command import Git

_MOST = 1000


@dataclass(frozen=True)
class Commit:
    id: str
    branch: str
    subject: str
    at: float
    """Unix time."""


def commits_since(git: Git, since: float) -> list[Commit]:
    """Newest first. There are none outside a repository."""
    wanted = (f"--max-age={int(since)}", f"--max-count={_MOST}", "--no-show-signature")
    found = git.find("log", "-z", "--branches", "--source", *wanted, "--format=%H %ct %S %s")
    rows = (row.split(" ", 3) for row in (found or "").split("\0") if row)
    return [Commit(id, branch, subject, float(at)) for id, at, branch, subject in rows]
