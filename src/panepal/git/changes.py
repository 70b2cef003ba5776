"""What differs between two trees, and what a merge of two commits would give."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from panepal.git.command import Git

# Plumbing takes no colours, prefixes or diff programs from the user's config.
DIFF = ("diff-tree", "-r", "--find-renames")
SUBMODULE_MODE = "160000"
NO_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "panepal"), ("EMAIL", "panepal@localhost"))
}
"""For commits that never land, which must not fail for want of the user's name."""

_MOST = 1000
_USUAL_TRUNKS = ["main", "master"]


@dataclass(frozen=True)
class FileStat:
    path: str
    old_path: str | None
    """For a rename."""
    status: str
    """git's letter: A, D, M, R or T."""
    added: int | None
    removed: int | None
    """Both are None for a binary file, and for one that is only named."""
    is_only_named: bool = False
    """A large untracked file or a nested repository, which no tree of ours holds."""


@dataclass(frozen=True)
class Change:
    base: str
    tree: str
    files: tuple[FileStat, ...]

    @property
    def added(self) -> int:
        return sum(file.added or 0 for file in self.files)

    @property
    def removed(self) -> int:
        return sum(file.removed or 0 for file in self.files)

    @property
    def paths(self) -> frozenset[str]:
        return frozenset(path for one in self.files for path in (one.path, one.old_path) if path)

    @property
    def only_named(self) -> tuple[FileStat, ...]:
        return tuple(file for file in self.files if file.is_only_named)


class RawEntry(NamedTuple):
    path: str
    status: str
    new_mode: str
    old_id: str
    new_id: str


class Merged(NamedTuple):
    tree: str
    conflicts: tuple[str, ...]


def commit_tree(git: Git, tree: str, parents: Sequence[str], message: str = "Snapshot") -> str:
    """A commit that no branch points to. It has neither the user's name nor their hooks."""
    options = [word for parent in parents for word in ("-p", parent)]
    return git.with_variables(**NO_IDENTITY).run(
        "commit-tree", "--no-gpg-sign", *options, "-m", message, f"{tree}^{{tree}}"
    )


def raw_entries(git: Git, command: str, *words: str, input: str = "") -> list[RawEntry]:
    """The result of one of git's diff commands, with a rename as a deletion and an addition."""
    fields = git.paths(command, "--raw", "-z", "--no-abbrev", "--no-renames", *words, input=input)
    entries = []
    for facts, path in zip(fields[::2], fields[1::2], strict=True):
        _, new_mode, old_id, new_id, status = facts.split()
        entries.append(RawEntry(path, status, new_mode, old_id, new_id))
    return entries


def change_between(git: Git, base: str, tree: str) -> Change:
    words = iter(git.paths(*DIFF, "-z", "--raw", "--numstat", base, tree))
    named: list[tuple[str, str | None, str]] = []
    files: list[FileStat] = []
    for word in words:
        if word.startswith(":"):
            status = word.split()[-1][0]
            old_path = next(words) if status == "R" else None
            named.append((next(words), old_path, status))
            continue
        added, removed, path = word.split("\t", 2)
        if not path:  # The two paths of a rename follow.
            next(words), next(words)
        counts = (None, None) if added == "-" else (int(added), int(removed))
        files.append(FileStat(*named[len(files)], *counts))
    return Change(base, tree, tuple(files))


def merge_tree(git: Git, one: str, other: str) -> Merged | None:
    """None if git is too old to merge without a checkout."""
    done = git.attempt(
        "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", one, other
    )
    if done.returncode not in (0, 1) or not done.stdout:
        return None
    tree, *paths = os.fsdecode(done.stdout).split("\0")[:-1]
    return Merged(tree, tuple(dict.fromkeys(paths)))


def unmerged_paths(git: Git) -> list[str]:
    entries = git.paths("ls-files", "--unmerged", "-z")
    return list(dict.fromkeys(entry.partition("\t")[2] for entry in entries))


def decrypting(git: Git) -> tuple[Git, tuple[str, ...]]:
    """A git and its options for a diff that shows git-crypt's files in the clear."""
    found = git.find("config", "--name-only", "--get-regexp", r"^diff\..*\.textconv$") or ""
    drivers = [key.removesuffix(".textconv") for key in found.split("\n")]
    if not any(driver.startswith("diff.git-crypt") for driver in drivers):
        return git, ()
    # git keeps that cache under a ref of the repository.
    uncached = git.with_config(*(f"{driver}.cacheTextconv=false" for driver in drivers))
    return uncached, ("--textconv",)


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
