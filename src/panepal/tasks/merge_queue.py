"""Lands the committed work of tasks. Merges in one repository take turns, whoever asks for them.

A batch is built and checked in the scratch checkout. Only then does the target move, by
fast-forward and from the tip that the batch was built on. So a conflict, a failed check, a refusing
hook or a crash leaves the user's branch, index and files as they were. A single merge is a batch
of one.
"""

import subprocess
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from panepal.config.settings import TaskSettings
from panepal.errors import PanepalError
from panepal.git import changes
from panepal.git.command import Git, Stopped
from panepal.locks import is_held, try_lock
from panepal.paths import make_private_folder
from panepal.tasks import checkout, submodules
from panepal.tasks.committing import (
    ONLY_FAST_FORWARD,
    Committed,
    MergeConflict,
    commit_error,
    tip_of,
)
from panepal.tasks.job import Job, Outcome
from panepal.tasks.own_commits import History, find_history
from panepal.tasks.scratch import Scratch, open_scratch
from panepal.tasks.snapshots import Look
from panepal.tasks.worktrees import OpenWorktree, Repository
from panepal.text import path_list

_RETRY_SECONDS = 0.02
_SECONDS_BEFORE_SAYING_SO = 0.3


@dataclass(frozen=True, eq=False)
class Merge:
    worktree: OpenWorktree
    work: Committed
    message: str
    """For a squash."""
    squash: bool
    needs_message: bool = False
    """Whether the user has given the message, and none of the task's commits has it."""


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
    """What the target moves to. Tasks that were checked together share it."""
    checked: Checked | None


class CheckFailed(PanepalError):
    def __init__(self, checked: Checked) -> None:
        super().__init__("The merged result fails the check.")
        self.checked = checked


class _Refused(Exception):
    """These merges cannot be made on `base`. The rest of their group may still land."""

    def __init__(self, merges: Sequence[Merge], error: PanepalError, base: str | None) -> None:
        self.merges = merges
        self.error = error
        self.base = base
        """None if another base would make no difference."""


BeforeMoving = Callable[[Collection[Merge], Landed], None]


def land(
    repository: Repository,
    merges: Sequence[Merge],
    settings: TaskSettings,
    job: Job,
    before_moving: BeforeMoving,
) -> dict[Merge, Landed | PanepalError]:
    """Land as many as pass the check. They all have the same target.

    `before_moving` stores what is about to land, so that a crash can be told from a failure.
    """
    results: dict[Merge, Landed | PanepalError] = {}
    first, *others = [merge.worktree.git.folder for merge in merges]
    try:
        with (
            _turn(repository, job),
            open_scratch(repository, settings, job, first, other_worktrees=others) as scratch,
        ):
            _Batch(repository, scratch, bool(settings.check), job, before_moving, results).land(
                merges
            )
    except PanepalError as error:
        return {merge: results.get(merge, error) for merge in merges}
    return results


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
        try:
            commit = build_trial(scratch, history.target, history.tip, [look.commit])
        except MergeConflict:
            return None
        outcome = scratch.check(commit)
        if outcome.passed:
            return Checked(history.tip, outcome)
        return Checked(history.tip, outcome, _fails_by_itself(scratch, history, job))


def build_trial(scratch: Scratch, target: str, tip: str, snapshots: Sequence[str]) -> str:
    """A commit that never lands, with the tree that merging those snapshots would give."""
    scratch.begin(target, tip)
    if snapshots:
        _pick(_unsigned(scratch.git).with_variables(**changes.NO_IDENTITY), snapshots)
    return scratch.git.run("rev-parse", "HEAD")


def is_merging(repository: Repository) -> bool:
    """Whether a merge of any team has the turn."""
    return is_held(repository.common_folder)


def lock_of_checks_ahead(repository: Repository) -> Path:
    """Its holder must let go soon after `is_merging`, unless the merge needs that very check."""
    return make_private_folder(repository.folder / "passed")


@contextmanager
def _turn(repository: Repository, job: Job) -> Iterator[None]:
    """The lock is on the repository itself, so that it also holds between two homes."""
    with (
        _waiting_for(repository.common_folder, job, "another merge in this repository"),
        _waiting_for(lock_of_checks_ahead(repository), job, "the check that has already begun"),
    ):
        checkout.wait_for_earlier_move(repository, job.stopping.is_set)
        yield


@contextmanager
def _waiting_for(lock: Path, job: Job, holder: str) -> Iterator[None]:
    has_said_so = False
    while True:
        with try_lock(lock, 0 if has_said_so else _SECONDS_BEFORE_SAYING_SO) as is_free:
            if is_free:
                yield
                return
        if not has_said_so:
            job.step(f"waiting for {holder}")
            has_said_so = True
        job.stopping.wait(_RETRY_SECONDS)
        job.raise_if_stopped()


class _Batch:
    def __init__(
        self,
        repository: Repository,
        scratch: Scratch,
        has_check: bool,
        job: Job,
        before_moving: BeforeMoving,
        results: dict[Merge, Landed | PanepalError],
    ) -> None:
        self._repository = repository
        self._scratch = scratch
        self._has_check = has_check
        self._job = job
        self._before_moving = before_moving
        self._results = results
        self._has_several = False
        self._tip: str | None = None
        self._failed_trees: dict[str, Checked] = {}

    def land(self, merges: Sequence[Merge]) -> None:
        """A group that fails the check is split in two, and each half lands or is split again."""
        self._has_several = len(merges) > 1
        groups = deque([list(merges)])
        refused: list[_Refused] = []
        while groups:
            group = groups.popleft()
            try:
                self._land_group(group)
            except _Refused as refusal:
                refused.append(refusal)
                if rest := [merge for merge in group if merge not in refusal.merges]:
                    groups.appendleft(rest)
            except CheckFailed as failure:
                if len(group) == 1:
                    refused.append(_Refused(group, failure, failure.checked.tip))
                elif failure.checked.fails_on_target:
                    raise _broken_target(group) from failure
                else:
                    half = len(group) // 2
                    groups.extendleft([group[half:], group[:half]])
                    self._job.step(f"splitting the {len(group)} tasks, as they fail together")
            if not groups:
                # An agent must be told what fails on the target as that is in the end.
                outdated = [one for one in refused if one.base not in (None, self._tip)]
                refused = [one for one in refused if one not in outdated]
                groups.extend(list(one.merges) for one in outdated)
        self._results.update({merge: one.error for one in refused for merge in one.merges})

    def _land_group(self, group: Sequence[Merge]) -> None:
        job = self._job
        while True:
            histories = {
                merge: find_history(
                    job.own(merge.worktree.git), merge.worktree, head=merge.work.head
                )
                for merge in group
            }
            first = histories[group[0]]
            target = first.target or ""
            tip = self._tip = tip_of(first)
            commits, checked = self._build_and_check(histories)
            landed = Landed(target, commits[group[-1]], checked)
            if self._move(commits, tip, landed):
                self._results.update(dict.fromkeys(group, landed))
                self._tip = landed.commit
                return
            job.step(f"starting again, as {target} has moved")

    def _build_and_check(
        self, histories: Mapping[Merge, History]
    ) -> tuple[dict[Merge, str], Checked | None]:
        scratch = self._scratch
        group = list(histories)
        first = histories[group[0]]
        last = group[-1]
        tip = tip_of(first)
        ids = f" {path_list([one.worktree.id for one in group])}" if self._has_several else ""
        self._job.step(f"merging{ids} with {first.target} in a clean checkout")
        scratch.begin(first.target or "", tip)
        # The hooks may need what the setup makes, and that needs the merged files. So where there
        # are hooks, the first merge is only a trial.
        hooks = scratch.users_commit_hooks()
        trial = _build_all(_unsigned(scratch.git) if hooks else scratch.git, histories, tip)
        checked = self._check(trial[last], first, len(group))
        if not hooks or all(commit == merge.work.head for merge, commit in trial.items()):
            return trial, checked
        self._job.step("committing with your hooks")
        commits = _build_all(scratch.with_hooks(hooks, trial[last], tip), histories, tip)
        for merge in group:
            by_hooks = changes.raw_entries(
                scratch.git, "diff-tree", "-r", trial[merge], commits[merge]
            )
            if added := [entry.path for entry in by_hooks if entry.status == "A"]:
                error = PanepalError(
                    f"Nothing was merged, as a hook has added {path_list(added)} to the merge. "
                    "Ignore that, or add it to the task."
                )
                raise _Refused([merge], error, None)
        if by_hooks:
            checked = self._check(commits[last], first, len(group))
        return commits, checked

    def _check(self, commit: str, history: History, count: int) -> Checked | None:
        if not self._has_check:
            return None
        tip = tip_of(history)
        tree = self._scratch.git.run("rev-parse", f"{commit}^{{tree}}")
        # Once one half has landed, the other gives the tree that has failed. Only a single task
        # is worth another run, which also keeps one flaky failure from sending it back.
        if count > 1 and (known := self._failed_trees.get(tree)):
            raise CheckFailed(known)
        outcome = self._scratch.check(commit)
        if outcome.passed:
            return Checked(tip, outcome)
        checked = Checked(tip, outcome, _fails_by_itself(self._scratch, history, self._job))
        self._failed_trees[tree] = checked
        raise CheckFailed(checked)

    def _move(self, commits: Mapping[Merge, str], tip: str, landed: Landed) -> bool:
        job = self._job
        repository = self._repository
        project = repository.git
        self._scratch.send_to_repository(landed.commit, [tip, *(one.work.head for one in commits)])
        spans = dict(zip(commits, pairwise([tip, *commits.values()]), strict=True))
        for merge, span in spans.items():
            worktree = merge.worktree
            submodules.keep_commits(worktree.git, *span, project.folder, worktree.ref("merged"))
        job.step(f"moving {landed.target} to {landed.commit[:10]}")
        self._before_moving(commits, landed)
        job.raise_if_stopped()
        try:
            return checkout.move_target(
                repository, landed.target, tip, landed.commit, job.stopping.is_set
            )
        except checkout.UncommittedChanges as error:
            in_the_way = [
                merge
                for merge, span in spans.items()
                if error.paths & changes.change_between(project, *span).paths
            ]
            raise _Refused(in_the_way or list(commits), error, None) from error


def _broken_target(group: Sequence[Merge]) -> PanepalError:
    return PanepalError(
        f"The check fails on {group[0].worktree.target} without any of these tasks. Fix that "
        "first, or merge the task that fixes it, or merge with --no-check."
    )


def _fails_by_itself(scratch: Scratch, history: History, job: Job) -> bool:
    job.step(f"checking whether {history.target} fails by itself")
    return not scratch.check_in_silence(tip_of(history)).passed


def _build_all(git: Git, histories: Mapping[Merge, History], tip: str) -> dict[Merge, str]:
    """Each is merged into the result of those before it."""
    commits = {}
    for merge, history in histories.items():
        try:
            tip = commits[merge] = _build(git, merge, replace(history, tip=tip))
        except Stopped:
            raise
        except PanepalError as error:
            raise _Refused([merge], error, tip) from error
    return commits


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
    elif merge.needs_message:
        options += ["-m", merge.message]
        if _allows_merge_commit(git, history):
            options.append("--no-ff")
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
    if merge.needs_message and result == head:
        raise PanepalError(
            "Nothing was merged, as all of it is committed, so your message needs a new commit. "
            f"{ONLY_FAST_FORWARD}"
        )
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


def _pick(git: Git, commits: Sequence[str]) -> None:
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
    return _allows_merge_commit(git, history)


def _allows_merge_commit(git: Git, history: History) -> bool:
    options = git.find("config", f"branch.{history.target}.mergeOptions") or ""
    wants_no_merge_commit = "--ff-only" in options or git.find("config", "merge.ff") == "only"
    return not (wants_no_merge_commit or "--squash" in options)


def _unsigned(git: Git) -> Git:
    return git.with_config("commit.gpgSign=false")
