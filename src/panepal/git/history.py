"""The commits that a repository's branches have gained."""

from dataclasses import dataclass

from panepal.git.command import Git

_MOST = 1000
_USUAL_TRUNKS = ["main", "master"]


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
    commits: dict[str, Commit] = {}
    for branch in _branches_by_rank(git, since):
        found = git.find("log", "-z", *wanted, "--format=%H %ct %s", f"refs/heads/{branch}", "--")
        for row in filter(None, (found or "").split("\0")):
            id, at, subject = row.split(" ", 2)
            commits.setdefault(id, Commit(id, branch, subject, float(at)))
    return sorted(commits.values(), key=lambda commit: -commit.at)[:_MOST]


def _branches_by_rank(git: Git, since: float) -> list[str]:
    """Those that have moved. A commit that is on several belongs to the first of them.

    That is the trunk, then the branch in the user's checkout, their other branches, and panepal's.
    """
    columns = "--format=%(committerdate:unix) %(refname:lstrip=2)"
    listed = git.find("for-each-ref", "--sort=committerdate", columns, "refs/heads") or ""
    tips = (row.split(" ", 1) for row in listed.split("\n") if row)
    moved = [branch for at, branch in tips if at.isdecimal() and int(at) >= int(since)]
    remote_head = git.find("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
    trunks = [remote_head.removeprefix("refs/remotes/origin/")] if remote_head else _USUAL_TRUNKS
    in_checkout = git.find("rev-parse", "--symbolic-full-name", "main-worktree/HEAD")

    def rank(branch: str) -> tuple[bool, bool, bool]:
        is_checked_out = f"refs/heads/{branch}" == in_checkout
        return branch not in trunks, not is_checked_out, branch.startswith("panepal")

    return sorted(moved, key=rank)
