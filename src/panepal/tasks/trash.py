"""Puts an ended task's worktree in the trash, and keeps what has not landed under a ref."""

import filecmp
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from panepal.errors import PanepalError
from panepal.git import changes
from panepal.git.command import Git
from panepal.paths import cannot_write, make_private_folder, remove_folder, size_of
from panepal.tasks import snapshots, submodules, worktrees
from panepal.tasks.own_commits import abandoned_commits
from panepal.tasks.worktrees import OpenWorktree, Repository

DAYS_KEPT = 7
STORE_IN_TRASH = ".panepal-checkpoints"
_TIME = "%Y%m%dT%H%M%SZ"
_SIZE_SUFFIX = ".size"


@dataclass(frozen=True)
class Leftovers:
    """What a worktree holds beside its commits."""

    uncommitted: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()


def leftovers_of(repository: Repository, work: Git, copied: Collection[str]) -> Leftovers:
    """The ignored files that the user's checkout lacks come first, as they may be the only copy."""
    if not (work.folder / ".git").exists():
        return Leftovers()
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
    entries = [
        (entry[:2], entry[3:]) for entry in work.paths("status", *options, "--ignore-submodules")
    ]
    ignored = [path for status, path in entries if status == "!!"]
    ignored = [
        path
        for path in ignored
        if path not in copied or not _is_same(work.folder / path, repository.git.folder / path)
    ]
    ignored.sort(key=lambda path: ((repository.git.folder / path).exists(), "cache" in path))
    uncommitted = (path.rstrip("/") for status, path in entries if status != "!!")
    return Leftovers(tuple(uncommitted), tuple(ignored))


def _is_same(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return filecmp.cmp(one, other, shallow=False)
    return False


def keep_work(
    repository: Repository, worktree: OpenWorktree, kind: str, leave_out: Collection[str] = ()
) -> list[str]:
    """Point the ref at the worktree's commits and files. Returns the paths that it cannot hold."""
    ref = worktree.ref(kind)
    branch = f"refs/heads/{worktree.branch}"
    if not (worktree.git.folder / ".git").exists():
        if not repository.git.commit_of(ref) and repository.git.commit_of(branch):
            repository.git.run("update-ref", ref, branch)
        return []
    git = worktree.git
    tree, unread = snapshots.write_tree(git, leave_out=leave_out)
    keep_commits(worktree, kind, tree)
    if worktree.start and git.commit_of(worktree.start):
        submodules.keep_commits(git, worktree.start, tree, repository.git.folder, ref)
        unread += submodules.only_here(git, worktree.start, tree, repository.git.folder)
    return [*unread, *submodules.with_uncommitted_work(git)]


def keep_commits(worktree: OpenWorktree, kind: str, tree: str = "HEAD") -> None:
    """The agent may have left its branch, so there can be more than one line of commits."""
    git = worktree.git
    heads = git.commits_of("HEAD", "MERGE_HEAD", f"refs/heads/{worktree.branch}")
    earlier = git.commit_of(worktree.ref(kind))
    # Once the ref has the abandoned commits, they no longer show as such.
    kept = git.lines("rev-parse", f"{earlier}^@") if earlier else []
    parents = list(dict.fromkeys(filter(None, [*heads, *abandoned_commits(git), *kept])))
    commit = changes.commit_tree(git, tree, parents, f"Work of task {worktree.id}")
    git.run("update-ref", worktree.ref(kind), commit)


def return_to_branch(repository: Repository, worktree: OpenWorktree) -> None:
    """Version 0.1 merged inside the worktree, and a crash could leave that on the target."""
    if worktree.git.branch() is None:
        keep_work(repository, worktree, "interrupted")
        worktree.git.without_hooks().run("checkout", "-q", "--force", worktree.branch or "", "--")


def has_other_commits(worktree: OpenWorktree) -> bool:
    """Whether the agent has left commits that its HEAD lacks, on its branch or on none."""
    git = worktree.git
    if not (git.folder / ".git").exists():
        return False
    branch = git.commit_of(f"refs/heads/{worktree.branch}")
    return bool((branch and not git.is_ancestor(branch, "HEAD")) or abandoned_commits(git))


def has_landed_whole(repository: Repository, worktree: OpenWorktree, commit: str) -> bool:
    """Whether that commit has all of those that the worktree and its branch are at."""
    is_there = (worktree.git.folder / ".git").exists()
    heads = repository.git.commits_of(f"refs/heads/{worktree.branch}")
    if is_there:
        heads += worktree.git.commits_of("HEAD", "MERGE_HEAD")
    return all(repository.git.is_ancestor(head, commit) for head in set(filter(None, heads)))


def move_to_trash(repository: Repository, worktree: OpenWorktree) -> Path | None:
    """Returns where it is now. Its branch is deleted, so keep its work first."""
    folder = worktree.git.folder
    trash = repository.home / "trash"
    name = f"{folder.parent.name}-{folder.name}"
    if folder.exists():
        entry = make_private_folder(trash) / f"{datetime.now(UTC):{_TIME}}-{name}"
        try:
            # The submodules that the agent has cloned keep their commits outside its folder.
            modules = worktree.git.git_path("modules") if (folder / ".git").exists() else None
            if modules and modules.is_dir():
                shutil.copytree(modules, folder / ".git-modules", symlinks=True, dirs_exist_ok=True)
            shutil.move(folder, entry)
        except OSError as error:
            raise cannot_write(entry, error) from error
    found = max(trash.glob(f"*Z-{name}"), default=None)
    if found:
        # Without this, git run in the trash could act on a later worktree of the same name.
        with suppress(OSError):
            (found / ".git").unlink()
    with suppress(PanepalError):
        worktrees.remove_worktree(repository.git, str(folder), worktree.branch)
    if found and (worktree.store / "objects").is_dir():
        with suppress(OSError):
            remove_folder(worktree.store / "attached")
            shutil.move(worktree.store, found / STORE_IN_TRASH)
    remove_folder(worktree.store)
    return found


def empty_old(home: Path, most_bytes: int) -> None:
    """Past the limit the oldest go first, but the newest stays for all of its days."""
    oldest_kept = time.time() - DAYS_KEPT * 24 * 3600
    total = 0
    is_newest = True
    for entry in sorted(filter(Path.is_dir, home.glob("trash/*")), key=_age_order, reverse=True):
        if (ended_at := _ended_at(entry)) is None:
            continue
        if ended_at >= oldest_kept:
            total += _noted_size(entry)
        if ended_at < oldest_kept or (total > most_bytes and not is_newest):
            remove_folder(entry)
            _size_note(entry).unlink(missing_ok=True)
        is_newest = False


def _ended_at(entry: Path) -> float | None:
    """None for a folder that panepal has not put there."""
    try:
        return (
            datetime.strptime(entry.name.partition("-")[0], _TIME).replace(tzinfo=UTC).timestamp()
        )
    except ValueError:
        return None


def _age_order(entry: Path) -> tuple[str, int]:
    with suppress(OSError):
        return entry.name.partition("-")[0], entry.stat().st_ctime_ns
    return "", 0


def _size_note(entry: Path) -> Path:
    return entry.with_name(f".{entry.name}{_SIZE_SUFFIX}")


def _noted_size(entry: Path) -> int:
    """Measuring reads every folder, so it is done once."""
    note = _size_note(entry)
    with suppress(OSError, ValueError):
        return int(note.read_bytes())
    size = size_of(entry)
    with suppress(OSError):
        note.write_bytes(b"%d" % size)
    return size
