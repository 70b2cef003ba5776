"""Fast-forwards the person's checkout: wholly, or not at all."""

import os
import shutil
from contextlib import suppress
from pathlib import Path, PurePosixPath

from panepal.git.command import Git, GitError, complaint

_SAFELY = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash", "--quiet")
_BLOCK = 4096


def update_checkout(checkout: Git, commit: str) -> None:
    before = checkout.run("rev-parse", "HEAD")
    words = checkout.paths("diff-tree", "-r", "-z", "--raw", before, commit)
    changed = {path: facts.split() for facts, path in zip(words[::2], words[1::2], strict=True)}
    added = {path for path, facts in changed.items() if facts[-1] == "A"}
    _check_unchanged(checkout, set(changed), added)
    _check_room(checkout, [facts[3] for facts in changed.values()])
    stamps = {path: _stamp(checkout.folder / path) for path in changed}
    done = checkout.attempt("merge", *_SAFELY, commit)
    if not done.returncode:
        return
    if checkout.commit_of("HEAD") == before:
        if changed.keys() & checkout.paths("diff", "--cached", "--name-only", "--no-renames", "-z"):
            # Only the branch could not be moved. This keeps whatever has been saved meanwhile.
            checkout.attempt("read-tree", "-m", "-u", commit, before)
        elif b"unable to" in done.stderr.lower():
            # git hides some changes of the person's, so only what it has written is put back.
            written = {path for path in changed if _stamp(checkout.folder / path) != stamps[path]}
            _restore_files(checkout, written, added & written)
    raise GitError(f"{checkout.folder} cannot be updated: {complaint(done)} Nothing was merged.")


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.lstat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _restore_files(checkout: Git, paths: set[str], added: set[str]) -> None:
    """git stops where it is if it cannot write a file. Each of these was unchanged a moment ago."""
    for path in added:
        with suppress(OSError):
            (checkout.folder / path).unlink()
    old = "".join(f"{path}\0" for path in paths - added)
    checkout.attempt("checkout-index", "--force", "-z", "--stdin", input=old)


def _check_unchanged(checkout: Git, paths: set[str], added: set[str]) -> None:
    """git checks most of this too, but would bring back a file that the person has deleted."""
    own = paths.intersection(checkout.paths("diff", "--name-only", "--no-renames", "-z", "HEAD"))
    own |= {
        path
        for path in added
        # What lies behind a link that becomes a folder is not in the way.
        if os.path.isfile(checkout.folder / path)
        and paths.isdisjoint(map(str, PurePosixPath(path).parents))
    }
    if own:
        raise GitError(
            f"Nothing was merged, as you have uncommitted changes to {', '.join(sorted(own)[:5])} "
            f"in {checkout.folder}. Commit or move them, and merge again."
        )


def _check_room(checkout: Git, blobs: list[str]) -> None:
    sizes = checkout.run("cat-file", "--batch-check=%(objectsize)", input="\n".join(blobs))
    needed = sum(int(size) + _BLOCK for size in sizes.split("\n") if size.isdecimal())
    if needed > shutil.disk_usage(checkout.folder).free:
        raise GitError(
            f"Nothing was merged, as the disk of {checkout.folder} is full. Free some space."
        )
