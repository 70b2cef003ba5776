"""Looks at a task's folder: what it has changed, be that committed, uncommitted or untracked.

The folder's content is written as a git tree, whose id names that exact content. The objects go to
a store in panepal's home that borrows from the repository's, and the index is a copy. So looking
writes nothing into the user's repository.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from panepal.git import changes
from panepal.git.changes import Change, FileStat
from panepal.git.command import Git, nul_list
from panepal.paths import cannot_write, make_private_folder, size_of
from panepal.tasks import submodules
from panepal.tasks.own_commits import History, find_history
from panepal.tasks.worktrees import OpenWorktree

LARGE_FILE = 5_000_000
_SPARE_BYTES = 20_000_000


@dataclass(frozen=True)
class Look:
    change: Change
    history: History | None = None
    """None for a shared folder."""
    commit: str | None = None
    """The whole change as one commit on its base, unless it is empty."""
    conflicts: tuple[str, ...] = ()
    """The paths at which it would conflict with the target."""


def store_of(home: Path, channel: str, task: str) -> Path:
    return home / "snapshots" / channel / task


def with_store(git: Git, store: Path, *others: Path) -> Git:
    """A git that writes to the store, and reads from it, the others and the repository."""
    make_private_folder(store / "objects" / "pack")
    borrowed = [git.git_path("objects"), *(other / "objects" for other in others)]
    quoted = (json.dumps(str(folder), ensure_ascii=False) for folder in borrowed if folder.exists())
    return git.with_variables(
        GIT_OBJECT_DIRECTORY=str(store / "objects"),
        GIT_ALTERNATE_OBJECT_DIRECTORIES=os.pathsep.join(quoted),
    ).with_config(
        # Above this size git reads a file piece by piece, and a diff treats it as binary.
        f"core.bigFileThreshold={LARGE_FILE}",
        f"lfs.storage={store / 'lfs'}",
    )


def look(worktree: OpenWorktree, known: Look | None = None, final_tree: str | None = None) -> Look:
    """With `final_tree`, that is taken as the folder's content."""
    git = with_store(worktree.git, worktree.store)
    if worktree.branch:
        history = find_history(git, worktree, known.history if known else None)
        base = history.base
    else:
        history = None
        base = worktree.start or git.run("rev-parse", "HEAD")
    if final_tree:
        tree = final_tree
        named = known.change.only_named if known else ()
    else:
        tree, unread = write_tree(git, worktree.start, base, foreign_files(worktree))
        named = tuple(FileStat(path, None, "A", None, None, is_only_named=True) for path in unread)
    found = (base, tree, named, history)
    if known and found == (
        known.change.base,
        known.change.tree,
        known.change.only_named,
        known.history,
    ):
        return known
    change = changes.change_between(git, base, tree)
    commit = None
    if change.files:
        # A shared folder's base may be a tree, and so its work is put on its HEAD.
        parents = [base] if history else list(filter(None, [git.commit_of("HEAD")]))
        commit = changes.commit_tree(git, tree, parents)
    change = replace(change, files=change.files + named)
    if commit and history and history.tip not in (None, base):
        merged = changes.merge_tree(
            git, changes.commit_tree(git, history.tip or "", [base]), commit
        )
        return Look(change, history, commit, merged.conflicts if merged else ())
    return Look(change, history, commit)


def write_tree(
    git: Git, start: str | None = None, base: str | None = None, leave_out: Collection[str] = ()
) -> tuple[str, list[str]]:
    """Returns the tree, and the untracked paths that are too large or are repositories."""
    with copy_of_index(git) as private:
        links = submodules.gitlinks(private)
        fix = "Fix that, or remove what it names."
        private.run("add", "--update", "--sparse", fix=fix)
        if links and start and base:
            submodules.unstage_those_left_behind(private, links, start, base)
        untracked = [path for path in untracked_paths(private) if path.rstrip("/") not in leave_out]
        unread = {
            path
            for path in untracked
            if path.endswith("/") or _size(git.folder / path) > LARGE_FILE
        }
        if unread and base:
            unread -= _maybe_moved(private, base, unread)
        stage(private, (path for path in untracked if path not in unread))
        return private.run("write-tree"), sorted(path.rstrip("/") for path in unread)


def _maybe_moved(git: Git, base: str, paths: Collection[str]) -> set[str]:
    """Those of the size of a file that has gone. They are read, so that a rename shows as one."""
    gone = changes.raw_entries(git, "diff-index", "--cached", "--diff-filter=D", base, "--")
    asked = "".join(f"{entry.old_id}\n" for entry in gone)
    sizes = set(git.lines("cat-file", "--batch-check=%(objectsize)", input=asked))
    files = (path for path in paths if not path.endswith("/"))
    return {path for path in files if str(_size(git.folder / path)) in sizes}


def untracked_paths(git: Git) -> list[str]:
    """That of a nested repository ends in a slash."""
    return git.paths("ls-files", "-z", "--others", "--exclude-standard")


def times_of(folder: Path, paths: Iterable[str]) -> dict[str, int]:
    times = {}
    for path in paths:
        with suppress(OSError):
            times[path.rstrip("/")] = (folder / path).lstat().st_mtime_ns
    return times


def foreign_files(worktree: OpenWorktree) -> set[str]:
    now = times_of(worktree.git.folder, worktree.not_its_own)
    return {path for path, time in now.items() if time == worktree.not_its_own[path]}


def stage(git: Git, paths: Iterable[str]) -> None:
    """Make the index hold these paths as they are in the folder, which they may have left."""
    if listed := nul_list(paths):
        options = ("--add", "--remove", "--replace", "-z", "--stdin")
        git.run("update-index", *options, input=listed, fix="Fix that, or remove what it names.")


@contextmanager
def copy_of_index(git: Git) -> Iterator[Git]:
    index = git.git_path("index")
    try:
        with tempfile.TemporaryDirectory(prefix="panepal-index-") as folder:
            copy = Path(folder, "index")
            with suppress(FileNotFoundError):
                shutil.copy2(index, copy)  # git tells by its time which files to read again.
            private = git.with_variables(GIT_INDEX_FILE=str(copy)).without_hooks()
            yield private.with_config("core.safecrlf=false", "core.splitIndex=false")
    except OSError as error:
        raise cannot_write(Path(tempfile.gettempdir()), error) from error


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.lstat().st_size
    return 0


def drop_old_snapshots(worktree: OpenWorktree, keep: Iterable[str]) -> None:
    """Once the store has doubled, leave only these trees and commits in it."""
    objects = worktree.store / "objects"
    kept_before = sum(map(size_of, objects.glob("pack/kept-*")))
    if size_of(objects) < 2 * kept_before + _SPARE_BYTES:
        return
    git = with_store(worktree.git, worktree.store)
    options = ("--objects", "--no-object-names", "--ignore-missing", "--stdin")
    wanted = git.run("rev-list", *options, "--not", "--all", input="\n".join(keep))
    name = git.run("pack-objects", "--quiet", "--local", str(objects / "pack/kept"), input=wanted)
    for path in objects.glob("*/*"):
        if not path.name.startswith(f"kept-{name}."):
            path.unlink(missing_ok=True)
