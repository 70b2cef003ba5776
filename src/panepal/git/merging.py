"""Lands a worktree's branch.

The merge is made in that worktree, and the person's checkout only ever gets a fast-forward. So a
conflict, a refusing hook or a crash leaves their files, index and branch as they were.
"""

import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from panepal.errors import BadInput, PanepalError
from panepal.git import changes
from panepal.git.checkout import update_checkout
from panepal.git.command import Git, GitError, complaint

_CHECKOUT = ("-c", "core.hooksPath=/dev/null", "checkout", "--quiet")
_MERGE = ("merge", "--quiet", "--no-edit", "--no-overwrite-ignore")
_MARKER = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)


class MergeConflict(PanepalError):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"It conflicts in {', '.join(paths[:5])}{' and more' * (len(paths) > 5)}.")
        self.paths = paths


def commit_rest(work: Git, branch: str, message: str, were_in_conflict: Sequence[str]) -> None:
    """This also concludes a merge that was left to the agent."""
    if work.branch() != branch:
        raise BadInput(f"{work.folder} is not on its branch. There, run 'git switch {branch}'.")
    is_merging = work.commit_of("MERGE_HEAD")
    changed: list[str] = []
    if is_merging:  # A file that is just as one side has it may hold such a line of its own.
        ours, theirs = (
            work.paths("diff", "--name-only", "-z", one) for one in ("HEAD", is_merging)
        )
        changed = sorted(set(ours) & set(theirs))
    if marked := with_markers(work, [*were_in_conflict, *changed]):
        raise MergeConflict(marked)
    work.run("add", "--all", "--sparse")
    if is_merging or not work.succeeds("diff", "--cached", "--quiet"):
        fix = "Nothing was merged. Correct that, or give another --message."
        work.run("commit", "--quiet", "--file=-", input=message, fix=fix)


def with_markers(work: Git, paths: Sequence[str]) -> list[str]:
    return [path for path in dict.fromkeys(paths) if _has_markers(work.folder / path)]


def make_merge(work: Git, branch: str, target: str, squash_message: str | None, ref: str) -> str:
    """Returns a commit that follows the target and has the branch's work. No branch is moved.

    If a hook refuses, what the worktree holds by then is kept under `ref`.
    """
    wants_commit = squash_message or work.find("config", "merge.ff") == "false"
    if not wants_commit and contains(work, branch, f"refs/heads/{target}"):
        return work.run("rev-parse", "HEAD")
    fix = "Nothing was merged. Move those files out of the worktree, and merge again."
    work.run(*_CHECKOUT, "--no-overwrite-ignore", "--detach", f"refs/heads/{target}", fix=fix)
    if squash_message:
        done = work.attempt(*_MERGE, "--squash", "--ff", f"refs/heads/{branch}")
        if not done.returncode:
            done = work.attempt("commit", "--quiet", "--file=-", input=squash_message)
    else:
        title = f"Merge branch '{branch}' into {target}"
        done = work.attempt(*_MERGE, "-m", title, f"refs/heads/{branch}")
    if done.returncode:
        if paths := unmerged(work):
            return_to(work, branch)
            raise MergeConflict(paths)
        keep_under(work, ref, "A merge that failed")
        return_to(work, branch)
        way_out = " Try --squash." * (b"fast-forward" in done.stderr)
        raise GitError(
            f"The merge failed: {complaint(done)} Nothing was merged.{way_out} "
            f"Anything saved in the worktree meanwhile is under {ref}."
        )
    commit = work.run("rev-parse", "HEAD")
    # With no force, this keeps what someone has saved here while the hooks ran.
    work.run(*_CHECKOUT, "--merge", branch, "--")
    return commit


def return_to(work: Git, branch: str) -> None:
    work.run(*_CHECKOUT, "--force", branch, "--")


def fast_forward(project: Git, target: str, commit: str) -> None:
    if checkout := _checkout_of(project, target):
        update_checkout(project.at(checkout), commit)
    else:
        refspec = f"{commit}:refs/heads/{target}"
        project.run("fetch", "--quiet", "--no-write-fetch-head", ".", refspec)


def contains(git: Git, branch: str, commit: str) -> bool:
    return git.succeeds("merge-base", "--is-ancestor", commit, f"refs/heads/{branch}")


def begin_merge(work: Git, target: str) -> list[str]:
    """Merge the target into the worktree, and leave its conflicts there. Returns their paths."""
    merged = work.attempt(*_MERGE, "--ff", f"refs/heads/{target}")
    paths = unmerged(work)
    if merged.returncode and not paths:
        raise GitError(f"git merge failed in {work.folder}: {complaint(merged)} Correct that.")
    return paths


def unmerged(work: Git) -> list[str]:
    return list(dict.fromkeys(work.paths("diff", "--name-only", "-z", "--diff-filter=U")))


def keep_under(work: Git, ref: str, message: str) -> None:
    work.run("update-ref", ref, changes.commit_tree(work, changes.write_tree(work), message))


def push(work: Git, branch: str, target: str) -> None:
    remote = work.find("config", f"branch.{target}.remote") or "origin"
    fix = f"Check that you can push to the remote {remote!r}."
    work.run("push", "--quiet", "--set-upstream", remote, f"refs/heads/{branch}", fix=fix)


def open_pull_request(work: Git, branch: str, target: str, title: str, body: str) -> str:
    """Returns its address."""
    done = subprocess.run(
        [
            "gh",
            "pr",
            "create",
            f"--head={branch}",
            f"--base={target}",
            f"--title={title}",
            "--body-file=-",
        ],
        input=os.fsencode(body),
        cwd=work.folder,
        env=work.whole_environ,
        capture_output=True,
        start_new_session=True,
    )
    if done.returncode:
        raise PanepalError(f"{branch} is pushed, but gh failed: {complaint(done)} Try again.")
    return done.stdout.decode(errors="replace").strip().rpartition("\n")[2]


def _checkout_of(project: Git, branch: str) -> Path | None:
    folder = None
    for line in project.run("worktree", "list", "--porcelain").split("\n"):
        folder = line.removeprefix("worktree ") if line.startswith("worktree ") else folder
        if folder and line == f"branch refs/heads/{branch}":
            return Path(folder)
    return None


def _has_markers(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file() and _MARKER.search(path.read_bytes()) is not None
    return False
