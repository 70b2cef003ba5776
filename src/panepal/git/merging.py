"""Lands a worktree's branch.

The merge is made in that worktree, and the person's checkout only ever gets a fast-forward. So a
conflict, a refusing hook or a crash leaves their files, index and branch as they were.
"""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from panepal.errors import BadInput, PanepalError
from panepal.git import changes
from panepal.git.command import Git, GitError, complaint

_NO_HOOKS = ("-c", "core.hooksPath=/dev/null")
_MARKER = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)


class MergeConflict(PanepalError):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"It conflicts in {', '.join(paths[:5])}{' and more' * (len(paths) > 5)}.")
        self.paths = paths


def commit_rest(work: Git, branch: str, message: str) -> None:
    """This also concludes a merge that was left to the agent."""
    if work.branch() != branch:
        raise BadInput(f"{work.folder} is not on its branch. There, run 'git switch {branch}'.")
    if is_merging := work.commit_of("MERGE_HEAD"):
        changed = work.paths("diff", "--name-only", "-z", "HEAD")
        if marked := [path for path in dict.fromkeys(changed) if _has_markers(work.folder / path)]:
            raise MergeConflict(marked)
    work.run("add", "--all")
    if is_merging or not work.succeeds("diff", "--cached", "--quiet"):
        fix = "Nothing was merged. Correct that, or give another --message."
        work.run("commit", "--quiet", "--file=-", input=message, fix=fix)


def make_merge(work: Git, branch: str, target: str, squash_message: str | None) -> str:
    """Returns a commit that follows the target and has the branch's work. No branch is moved."""
    work.run(*_NO_HOOKS, "checkout", "--quiet", "--detach", f"refs/heads/{target}")
    try:
        how = (
            ("--squash", "--ff")
            if squash_message
            else ("-m", f"Merge branch '{branch}' into {target}")
        )
        merged = work.attempt("merge", "--quiet", "--no-edit", *how, f"refs/heads/{branch}")
        if merged.returncode:
            if paths := unmerged(work):
                raise MergeConflict(paths)
            raise GitError(f"git merge failed: {complaint(merged)} Nothing was merged.")
        if squash_message:
            work.run(
                "commit", "--quiet", "--file=-", input=squash_message, fix="Nothing was merged."
            )
        commit = work.run("rev-parse", "HEAD")
    except PanepalError:
        return_to(work, branch)
        raise
    # With no force, this keeps what someone has saved here while the hooks ran.
    work.run(*_NO_HOOKS, "checkout", "--quiet", "--merge", branch, "--")
    return commit


def return_to(work: Git, branch: str) -> None:
    work.run(*_NO_HOOKS, "checkout", "--quiet", "--force", branch, "--")


def fast_forward(project: Git, target: str, commit: str) -> None:
    """git refuses this wherever it would overwrite a file that is not committed."""
    fix = "Nothing was merged. Commit or move your own changes to those files, and merge again."
    if checkout := _checkout_of(project, target):
        safely = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash", "--quiet")
        project.at(checkout).run("merge", *safely, commit, fix=fix)
    else:
        project.run(
            "fetch", "--quiet", "--no-write-fetch-head", ".", f"{commit}:refs/heads/{target}"
        )


def contains(git: Git, branch: str, commit: str) -> bool:
    return git.succeeds("merge-base", "--is-ancestor", commit, f"refs/heads/{branch}")


def begin_merge(work: Git, target: str) -> list[str]:
    """Merge the target into the worktree, and leave its conflicts there. Returns their paths."""
    merged = work.attempt("merge", "--quiet", "--no-edit", "--ff", f"refs/heads/{target}")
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
