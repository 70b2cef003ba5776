"""Moves the target by fast-forward, with the user's checkout of it: wholly, or not at all."""

import os
import shutil
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

import psutil

from panepal.git.changes import SUBMODULE_MODE, RawEntry, raw_entries
from panepal.git.command import Git, GitError, Stopped, complaint, nul_list
from panepal.processes import CANNOT_INSPECT, environment_of
from panepal.tasks import snapshots
from panepal.tasks.worktrees import Repository
from panepal.text import path_list

_MOVE_MARK = "PANEPAL_MERGE"
"""The git that moves a target has its repository's `.git` folder in this variable."""
_MOVE_ENDS_WITHIN = 120
_SAFELY = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--quiet")
_BLOCK = 4096
_MOST_PATHS_NAMED = 100


class UncommittedChanges(GitError):
    def __init__(self, paths: set[str], folder: Path) -> None:
        super().__init__(
            f"Nothing was merged, as you have uncommitted changes to {path_list(sorted(paths))} "
            f"in {folder}. Commit or move them, and merge again."
        )
        self.paths = paths


def move_target(
    repository: Repository, target: str, tip: str, commit: str, should_stop: Callable[[], bool]
) -> bool:
    """Returns False, and does nothing, if the target is no longer at `tip`."""
    project = repository.git
    ref = f"refs/heads/{target}"

    def has_landed() -> bool:
        return project.is_ancestor(commit, ref)

    # Only the hooks that follow the move can be stopped, or the checkout would be half written.
    mover = replace(
        project.with_variables(**{_MOVE_MARK: str(repository.common_folder)}),
        should_stop=lambda: should_stop() and has_landed(),
    )
    try:
        if folder := _checkout_of(project, ref):
            _update_checkout(mover.at(folder), ref, tip, commit)
        elif project.commit_of(ref) == tip:
            options = ("--quiet", "--no-write-fetch-head", "--no-recurse-submodules")
            mover.run("fetch", *options, ".", f"{commit}:{ref}", fix="Nothing was merged.")
    except (GitError, Stopped):
        if project.commit_of(ref) == tip:
            raise
    if has_landed():
        return True
    if project.commit_of(ref) == tip:
        raise GitError(
            f"Nothing was merged, as {target} is not checked out where git says that it is. "
            "Run 'git worktree prune', and merge again."
        )
    return False


def wait_for_earlier_move(repository: Repository, should_stop: Callable[[], bool]) -> None:
    """A host that was killed may have left one running. It must not be ended halfway."""
    running = []
    for process in psutil.process_iter():
        with suppress(*CANNOT_INSPECT):
            mark = process.name() == "git" and environment_of(process).get(_MOVE_MARK)
            # What git starts has the mark too, and some of that runs on in the background.
            if mark == str(repository.common_folder) and "-C" in process.cmdline():
                running.append(process)
    deadline = time.monotonic() + _MOVE_ENDS_WITHIN
    while running and not should_stop() and time.monotonic() < deadline:
        running = psutil.wait_procs(running, 0.05)[1]
        running = [one for one in running if not _has_ended(one)]


def _has_ended(process: psutil.Process) -> bool:
    with suppress(*CANNOT_INSPECT):
        return bool(process.status() == psutil.STATUS_ZOMBIE)
    return True


def _checkout_of(project: Git, ref: str) -> Path | None:
    folder = ""
    for line in project.lines("worktree", "list", "--porcelain"):
        if line.startswith("worktree "):
            folder = line.removeprefix("worktree ")
        elif line == f"branch {ref}":
            # With a separate git folder, git lists that in place of the main checkout.
            is_own = project.find("symbolic-ref", "--quiet", "HEAD") == ref
            return project.folder if is_own else Path(folder)
    return None


def _update_checkout(checkout: Git, ref: str, tip: str, commit: str) -> None:
    changed = {one.path: one for one in raw_entries(checkout, "diff-tree", "-r", tip, commit)}
    already_written = _check_unchanged(checkout, changed, commit)
    _check_room(checkout, [entry.new_id for entry in changed.values()])
    stamps = {path: _stamp(checkout.folder / path) for path in changed}
    if (checkout.find("symbolic-ref", "HEAD"), checkout.commit_of("HEAD")) != (ref, tip):
        return
    snapshots.stage(checkout, already_written)
    # The merge has been made with the branch's own options. This only moves to it.
    options = f"branch.{ref.removeprefix('refs/heads/')}.mergeOptions="
    plain = checkout.with_config(options, "merge.verifySignatures=false")
    done = plain.attempt("merge", *_SAFELY, commit)
    if not done.returncode:
        return
    if checkout.commit_of("HEAD") == tip:
        written = {path for path in changed if _stamp(checkout.folder / path) != stamps[path]}
        if written and not changed.keys() & _staged_paths(checkout, commit):
            # Only the branch could not be moved. This keeps whatever has been saved meanwhile.
            checkout.attempt(
                "read-tree", "-m", "-u", commit, _tree_with(checkout, tip, already_written)
            )
        elif b"unable to" in done.stderr.lower():
            # git hides some changes of the user's, so only what it has written is put back.
            _restore_files(checkout, [changed[path] for path in written])
        if already_written:
            listed = ("--pathspec-from-file=-", "--pathspec-file-nul")
            unstaging = ("--literal-pathspecs", "reset", "--quiet", *listed, tip)
            checkout.attempt(*unstaging, input=nul_list(already_written))
    raise GitError(f"{checkout.folder} cannot be updated: {complaint(done)} Nothing was merged.")


def _tree_with(checkout: Git, commit: str, paths: Collection[str]) -> str:
    """That commit's tree, but with these paths as they are in the folder."""
    if not paths:
        return commit
    with snapshots.copy_of_index(checkout) as private:
        private.run("read-tree", commit)
        snapshots.stage(private, paths)
        return private.run("write-tree")


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.lstat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _restore_files(checkout: Git, written: Collection[RawEntry]) -> None:
    """git stops where it is if it cannot write a file. Each of these was unchanged a moment ago."""
    for entry in written:
        if entry.status == "A":
            with suppress(OSError):
                (checkout.folder / entry.path).unlink()
    old = nul_list(entry.path for entry in written if entry.status != "A")
    checkout.attempt("checkout-index", "--force", "-z", "--stdin", input=old)


def _check_unchanged(checkout: Git, changed: dict[str, RawEntry], commit: str) -> set[str]:
    """git checks most of this too, but would bring back a file that the user has deleted.

    Returns the unstaged files that are what they are to become, as after a merge that was killed.
    """
    options = ("--name-only", "--no-renames", "-z", "--ignore-submodules")
    # `git diff` would otherwise write the index.
    reader = checkout.with_config("diff.autoRefreshIndex=false")
    # With no paths git reads the whole checkout, which is quicker than matching very many.
    paths = list(changed) if len(changed) <= _MOST_PATHS_NAMED else []
    differing = reader.paths("--literal-pathspecs", "diff", *options, "HEAD", "--", *paths)
    touched = changed.keys() & differing
    touched |= files_in_the_way(checkout.folder, changed)
    if not touched:
        return set()
    with snapshots.copy_of_index(checkout) as private:
        listed = nul_list(touched)
        private.attempt(
            "update-index", "--add", "--remove", "--info-only", "-z", "--stdin", input=listed
        )
        edited = touched & _staged_paths(private, "HEAD")
        own = edited & _staged_paths(private, commit)
    staged = _staged_paths(checkout, "HEAD")
    own |= touched & staged & _staged_paths(checkout, commit)
    if own:
        raise UncommittedChanges(own, checkout.folder)
    return edited - staged


def files_in_the_way(folder: Path, changed: dict[str, RawEntry]) -> set[str]:
    """The user's own files at paths that the merge adds."""
    deleted = {path.casefold(): path for path, entry in changed.items() if entry.status == "D"}
    found = set()
    for path, entry in changed.items():
        if entry.status != "A" or entry.new_mode == SUBMODULE_MODE:
            continue
        # What lies behind a link that becomes a folder is not in the way.
        is_behind_a_link = not changed.keys().isdisjoint(map(str, PurePosixPath(path).parents))
        if is_behind_a_link or not os.path.isfile(folder / path):
            continue
        # Where letter case makes no difference, a file is found under its new name as well.
        old_name = deleted.get(path.casefold())
        if not (old_name and _stamp(folder / old_name) == _stamp(folder / path)):
            found.add(path)
    return found


def _staged_paths(git: Git, commit: str) -> set[str]:
    return set(git.paths("diff-index", "--cached", "--name-only", "-z", commit, "--"))


def _check_room(checkout: Git, blobs: list[str]) -> None:
    sizes = checkout.lines("cat-file", "--batch-check=%(objectsize)", input="\n".join(blobs))
    needed = sum(int(size) + _BLOCK for size in sizes if size.isdecimal())
    if needed > shutil.disk_usage(checkout.folder).free:
        raise GitError(
            f"Nothing was merged, as the disk of {checkout.folder} is full. Free some space."
        )
