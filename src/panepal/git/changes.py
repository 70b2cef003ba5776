"""What has changed in a working folder, whether it is committed, uncommitted or untracked.

The folder's content is written as a git tree, through a copy of its index. The id of that tree
names the exact content, and neither the real index nor any file is touched.
"""

import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from panepal.git.command import Git
from panepal.git.worktrees import SUBMODULE_MODE
from panepal.paths import cannot_write

# Plumbing takes no colours, prefixes or diff programs from the user's config.
DIFF = ("diff-tree", "-r", "--find-renames")
_NOBODY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "panepal"), ("EMAIL", "panepal@localhost"))
}


@dataclass(frozen=True)
class FileStat:
    path: str
    old_path: str | None
    """For a rename."""
    status: str
    """git's letter: A, D, M, R or T."""
    added: int | None
    removed: int | None
    """Both are None for a binary file."""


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


def write_tree(git: Git) -> str:
    """`git` is at the root of the working folder."""
    index = git.folder / git.run("rev-parse", "--git-path", "index")
    try:
        with tempfile.TemporaryDirectory(prefix="panepal-index-") as folder:
            copy = Path(folder, "index")
            with suppress(FileNotFoundError):
                shutil.copy2(index, copy)  # git tells by its time which files to read again.
            private = git.with_variables(GIT_INDEX_FILE=str(copy))
            private.run(
                "-c",
                "core.safecrlf=false",
                "add",
                "--all",
                "--sparse",
                fix="Correct that, or remove what it names.",
            )
            return private.run("write-tree")
    except OSError as error:
        raise cannot_write(Path(tempfile.gettempdir()), error) from error


def commit_tree(git: Git, tree: str, message: str) -> str:
    """A commit of that content on top of the folder's own, which no branch points to."""
    parents = [word for head in _heads(git) for word in ("-p", head)]
    return git.with_variables(**_NOBODY).run(
        "commit-tree", "--no-gpg-sign", *parents, "-m", message, tree
    )


def fork_point(git: Git, branch: str) -> str | None:
    """Where the folder's work parts from the branch. That moves on when it merges the branch."""
    return git.find("merge-base", f"refs/heads/{branch}", *_heads(git))


def commits_behind(git: Git, base: str, branch: str) -> int:
    return int(git.find("rev-list", "--count", f"{base}..refs/heads/{branch}") or 0)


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


def conflicts_between(git: Git, one: str, other: str) -> list[str] | None:
    """The paths at which merging two commits would conflict. None if git is too old to say."""
    done = git.attempt(
        "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", one, other
    )
    if done.returncode not in (0, 1) or not done.stdout:
        return None
    return list(dict.fromkeys(os.fsdecode(done.stdout).split("\0")[1:-1]))


def has_inner_work(git: Git, base: str, tree: str) -> bool:
    """Whether a submodule or a nested repository has changed. No tree of ours holds its files."""
    raw = git.run(*DIFF, "--raw", base, tree) + git.run(
        "diff-index", "--ignore-submodules=none", "HEAD"
    )
    # git lists a repository among the ignored files as a folder, and nothing else so.
    ignored = git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard")
    return f" {SUBMODULE_MODE} " in raw or any(path.endswith("/") for path in ignored)


def unlisted_repositories(git: Git, base: str, tree: str) -> list[str]:
    """New nested repositories that are no submodules. A commit would hold none of their files."""
    words = git.paths("diff-tree", "-r", "--raw", "-z", "--diff-filter=AT", base, tree)
    listed = git.find("config", "--file=.gitmodules", "-z", "--get-regexp", r"\.path$") or ""
    return [
        path
        for facts, path in zip(words[::2], words[1::2], strict=True)
        if facts.split()[1] == SUBMODULE_MODE and f"\n{path}\0" not in listed
    ]


def _heads(git: Git) -> list[str]:
    return [commit for name in ("HEAD", "MERGE_HEAD") if (commit := git.commit_of(name))]
