"""Lands a task's committed work. Merges in one repository take turns, whoever asks for them.

The merge is built and checked in the scratch checkout. Only then does the target move, by
fast-forward and from the tip that the merge was built on. So a conflict, a failed check, a refusing
hook or a crash leaves the user's branch, index and files as they were.
"""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from panepal.config.settings import TaskSettings
from panepal.errors import PanepalError
from panepal.git import changes
from panepal.git.command import Git
from panepal.locks import try_lock
from panepal.tasks import checkout, submodules
from panepal.tasks.committing import Committed, MergeConflict, commit_error, tip_of
from panepal.tasks.job import Job, Outcome
from panepal.tasks.own_commits import History, find_history
from panepal.tasks.scratch import Scratch, open_scratch
from panepal.tasks.snapshots import Look
from panepal.tasks.worktrees import OpenWorktree, Repository
from panepal.text import path_list

_RETRY_SECONDS = 0.05


@dataclass(frozen=True)
class Merge:
    worktree: OpenWorktree
    work: Committed
    message: str
    """For a squash."""
    squash: bool
    settings: TaskSettings


@dataclass(frozen=True)
class Checked:
    """The result of the check on a task's work merged with its target."""

    tip: str
    outcome: Outcome
    fails_on_target: bool = False
    """Whether the check also fails on the tip by itself."""


@dataclass(frozen=True)
class Landed:
    target: str
    commit: str
    checked: Checked | None


class CheckFailed(PanepalError):
    def __init__(self, checked: Checked) -> None:
        super().__init__("The merged result fails the check.")
        self.checked = checked


def land(
    repository: Repository, merge: Merge, job: Job, before_moving: Callable[[Landed], None]
) -> Landed:
    """`before_moving` stores what is about to land, so that a crash can be told from a failure."""
    worktree = merge.worktree
    with (
        _turn(repository, job),
        open_scratch(repository, merge.settings, job, worktree.git.folder) as scratch,
    ):
        while True:
            history = find_history(job.own(worktree.git), worktree, head=merge.work.head)
            tip = tip_of(history)
            landed = _build_and_check(scratch, merge, history, job)
            scratch.send_to_repository(landed.commit, [tip, merge.work.head])
            submodules.keep_commits(
                worktree.git, tip, landed.commit, repository.git.folder, worktree.ref("merged")
            )
            job.step(f"moving {landed.target} to {landed.commit[:10]}")
            before_moving(landed)
            job.raise_if_stopped()
            if checkout.move_target(
                repository, landed.target, tip, landed.commit, job.stopping.is_set
            ):
                return landed
            job.step(f"starting again, as {landed.target} has moved")


def check_merged(
    repository: Repository, worktree: OpenWorktree, look: Look, settings: TaskSettings, job: Job
) -> Checked | None:
    """Check what a merge would give now, and commit nothing.

    None if that is just what the task's folder holds, or if it cannot be built.
    """
    history = look.history
    if not (history and history.target and history.tip and look.commit):
        return None
    if history.tip == history.base or look.conflicts or look.change.only_named:
        return None
    with open_scratch(repository, settings, job, worktree.git.folder, [worktree.store]) as scratch:
        scratch.begin(history.target, history.tip)
        try:
            _pick(_unsigned(scratch.git).with_variables(**changes.NO_IDENTITY), [look.commit])
        except MergeConflict:
            return None
        return _check(scratch, scratch.git.run("rev-parse", "HEAD"), history, job)


@contextmanager
def _turn(repository: Repository, job: Job) -> Iterator[None]:
    """The lock is on the repository itself, so that it also holds between two homes."""
    has_said_so = False
    while True:
        with try_lock(repository.common_folder) as is_free:
            if is_free:
                checkout.wait_for_earlier_move(repository, job.stopping.is_set)
                yield
                return
        if not has_said_so:
            job.step("waiting for another merge in this repository")
            has_said_so = True
        job.stopping.wait(_RETRY_SECONDS)
        job.raise_if_stopped()


def _build_and_check(scratch: Scratch, merge: Merge, history: History, job: Job) -> Landed:
    target = history.target or ""
    tip = tip_of(history)

    def check(commit: str) -> Checked | None:
        if not merge.settings.check:
            return None
        checked = _check(scratch, commit, history, job)
        if not checked.outcome.passed:
            raise CheckFailed(checked)
        return checked

    job.step(f"merging with {target} in a clean checkout")
    scratch.begin(target, tip)
    # The hooks may need what the setup makes, and that needs the merged files. So where there are
    # hooks, the first merge is only a trial.
    hooks = scratch.users_commit_hooks()
    commit = _build(_unsigned(scratch.git) if hooks else scratch.git, merge, history)
    checked = check(commit)
    if hooks and commit != merge.work.head:
        trial = commit
        job.step("committing with your hooks")
        commit = _build(scratch.with_hooks(hooks, trial, tip), merge, history)
        by_hooks = changes.raw_entries(scratch.git, "diff-tree", "-r", trial, commit)
        if added := [entry.path for entry in by_hooks if entry.status == "A"]:
            raise PanepalError(
                f"Nothing was merged, as a hook has added {path_list(added)} to the merge. "
                "Ignore that, or add it to the task."
            )
        if by_hooks:
            checked = check(commit)
    return Landed(target, commit, checked)


def _check(scratch: Scratch, commit: str, history: History, job: Job) -> Checked:
    tip = tip_of(history)
    outcome = scratch.check(commit)
    if outcome.passed:
        return Checked(tip, outcome)
    job.step(f"checking whether {history.target} fails by itself")
    return Checked(tip, outcome, fails_on_target=not scratch.check_in_silence(tip).passed)


def _build(git: Git, merge: Merge, history: History) -> str:
    """Merge into the branch that is checked out, by git's own settings. Returns the result."""
    tip = tip_of(history)
    head = merge.work.head
    squash = merge.squash or merge.work.must_squash
    options = ["--quiet", "--no-edit"]
    if history.needs_replay:
        head = _replay(git, merge, history, as_one=squash)
        options.append("--no-verify-signatures")  # These copies have just been made here.
    if squash:
        options += ["--squash", "--ff"]
    else:
        options += ["-m", f"Merge branch '{merge.worktree.branch}' into {history.target}"]
        if _would_displace_target(git, head, history):
            options.append("--no-ff")
    done = git.attempt("merge", *options, head)
    _raise_if_failed(git, done)
    # The branch's own `mergeOptions` may also have asked for a squash, or for no commit.
    result, is_merging = git.commits_of("HEAD", "MERGE_HEAD")
    if is_merging:
        done = git.attempt("commit", "--quiet", "--no-edit", "--cleanup=strip")
    elif result == tip and not git.succeeds("diff-index", "--cached", "--quiet", tip, "--"):
        done = git.attempt("commit", "--quiet", "--file=-", input=merge.message)
    if done.returncode:
        raise commit_error(git, done)
    return git.run("rev-parse", "HEAD")


def _replay(git: Git, merge: Merge, history: History, *, as_one: bool) -> str:
    """Copy the task's own commits onto the tip. Those with a merge among them become one."""
    head = merge.work.head
    rows = [line.split() for line in git.lines("rev-list", "--reverse", "--parents", *history.own)]
    commits = [row[0] for row in rows]
    is_a_line = [row[1:] for row in rows] == [[one] for one in (history.base, *commits)][:-1]
    if as_one or not (commits and is_a_line):
        options = ("--no-gpg-sign", "-p", history.base, f"{head}^{{tree}}")
        commits = [git.run("commit-tree", *options, input=f"{merge.message}\n")]
    _pick(git.without_hooks(), commits)
    copy = git.run("rev-parse", "HEAD")
    git.without_hooks().run("reset", "--quiet", "--hard", tip_of(history))
    return copy


def _pick(git: Git, commits: list[str]) -> None:
    options = ("--allow-empty-message", "--keep-redundant-commits", "--stdin")
    done = git.attempt("cherry-pick", *options, input="".join(f"{one}\n" for one in commits))
    _raise_if_failed(git, done)


def _raise_if_failed(git: Git, done: subprocess.CompletedProcess[bytes]) -> None:
    if done.returncode:
        if conflicts := changes.unmerged_paths(git):
            raise MergeConflict(conflicts)
        raise commit_error(git, done)


def _would_displace_target(git: Git, head: str, history: History) -> bool:
    """Once the target has been merged into the task, a fast-forward makes it a side branch."""
    tip = tip_of(history)
    if history.behind or history.needs_replay:
        return False
    line = git.lines("rev-list", "--first-parent", "--parents", head, f"^{tip}")
    if not line or line[-1].split()[1:2] == [tip]:
        return False
    options = git.find("config", f"branch.{history.target}.mergeOptions") or ""
    wants_no_merge_commit = "--ff-only" in options or git.find("config", "merge.ff") == "only"
    return not (wants_no_merge_commit or "--squash" in options)


def _unsigned(git: Git) -> Git:
    return git.with_config("commit.gpgSign=false")
