"""Tells a task's own commits from those that it only started from.

The target may have been amended, reset or renamed since, and the agent may have rebased. A commit
that the target once had and has lost must not come back with the task.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import NamedTuple

from panepal.git import changes
from panepal.git.command import Git
from panepal.tasks.worktrees import OpenWorktree

_MOST_REFLOG_ENTRIES = 1000
# These entries of a reflog moved HEAD to a commit that was there before.
_VISIT = re.compile(r"$|checkout|reset|Branch|.*\((start|finish|abort)\)|.*: [Ff]ast-forward$")
_NEW_START = re.compile(r"checkout|reset|.*\(start\)")


@dataclass(frozen=True)
class History:
    heads: tuple[str, ...]
    """HEAD, and MERGE_HEAD while a merge is under way."""
    target: str | None
    """Its present name."""
    tip: str | None
    """None if the target is gone."""
    base: str
    """The task's own work is what follows this commit."""
    needs_replay: bool = False
    """Whether a plain merge would also bring in commits that are not the task's own."""
    behind: int = 0

    @property
    def own(self) -> tuple[str, ...]:
        """The task's own commits, as arguments for `git log`."""
        return (*self.heads, *(f"^{commit}" for commit in (self.base, self.tip) if commit))


class _Move(NamedTuple):
    commit: str
    reason: str


def find_history(
    git: Git, worktree: OpenWorktree, known: History | None = None, head: str | None = None
) -> History:
    """`git` may write a commit. `head` stands in for the worktree's HEAD."""
    target = worktree.target
    *found, tip, start = git.commits_of(
        "HEAD", "MERGE_HEAD", f"refs/heads/{target or ''}", worktree.start or "HEAD"
    )
    heads = (head,) if head else tuple(filter(None, found))
    if target and not tip and (new_name := _new_name_of(git, target)):
        target = new_name
        tip = git.commit_of(f"refs/heads/{target}")
    if known and (known.heads, known.target, known.tip) == (heads, target, tip):
        return known
    if not (heads and tip and target):
        return History(heads, target, tip, start or tip or git.run("rev-parse", "HEAD"))
    # The reflog may have expired, as it is made to after a secret was committed.
    earlier_tips = [move.commit for move in _reflog(git, f"refs/heads/{target}")]
    earlier_tips += filter(None, [worktree.last_fork])
    start = start if worktree.start else None
    base, needs_replay = _find_base(git, worktree.branch or "", heads, tip, start, earlier_tips)
    behind = int(git.run("rev-list", "--count", tip, *(f"^{one}" for one in heads)))
    return History(heads, target, tip, base, needs_replay, behind)


def abandoned_commits(git: Git) -> list[str]:
    """Those that were made on a detached HEAD which was then left, and that no ref has."""
    moves = _reflog(git, "HEAD")
    left = [
        before.commit for after, before in pairwise(moves) if after.reason.startswith("checkout")
    ]
    unreferenced = git.lines("rev-list", "--stdin", "--not", "--all", input="\n".join(left))
    return [commit for commit in dict.fromkeys(left) if commit in unreferenced]


def _find_base(
    git: Git,
    branch: str,
    heads: Sequence[str],
    tip: str,
    start: str | None,
    earlier_tips: Sequence[str],
) -> tuple[str, bool]:
    ahead = _commits(git, heads, but=[tip])
    if not ahead:
        return _merge_base(git, heads, [tip]) or tip, False
    moves = _reflog(git, "HEAD")
    of_target = [tip, start] if start else [tip]
    all_moves = [*moves, *_reflog(git, f"refs/heads/{branch}")]
    made_here = {move.commit for move in all_moves if not _VISIT.match(move.reason)}
    made_here &= set(_commits(git, heads, but=of_target))
    of_target += _without_work_of_the_task(git, earlier_tips, made_here, tip)
    new_starts = _new_starts(git, branch, heads[0], moves, tip)
    inherited = [*of_target, *_without_work_of_the_task(git, new_starts, made_here, tip)]
    own = _commits(git, heads, but=inherited)
    if own and (original := _amended_original(git, own[-1], moves, inherited)):
        return original, True
    copies = _rebased_copies(git, own, moves, of_target)
    inherited += takewhile(copies.__contains__, reversed(own))
    base = _merge_base(git, heads, inherited)
    if base is None:  # The two have no history in common.
        return start or tip, True
    # A rebase after a merge puts the copies between the task's own commits.
    if among_own := [commit for commit in copies if commit not in inherited]:
        return _with_commits(git, base, among_own), True
    return base, _commits(git, heads, but=inherited) != ahead


def _with_commits(git: Git, base: str, commits: Sequence[str]) -> str:
    """A commit that adds their changes to the base, so that these are no part of the task's."""
    for commit in commits:
        on_same_parent = changes.commit_tree(git, base, _parents(git, commit))
        if merged := changes.merge_tree(git, on_same_parent, commit):
            base = changes.commit_tree(git, merged.tree, [base])
    return base


def _commits(git: Git, heads: Sequence[str], but: Sequence[str]) -> list[str]:
    """Newest first."""
    if not heads:
        return []
    asked = "".join(f"{one}\n" for one in (*heads, *(f"^{commit}" for commit in but)))
    return git.lines("rev-list", "--topo-order", "--ignore-missing", "--stdin", input=asked)


def _reflog(git: Git, ref: str) -> list[_Move]:
    options = ("--walk-reflogs", "--no-show-signature", f"--max-count={_MOST_REFLOG_ENTRIES}")
    lines = (git.find("log", *options, "--format=%H %gs", ref, "--") or "").split("\n")
    return [_Move(*line.split(" ", 1)) for line in lines if line]


def _new_name_of(git: Git, branch: str) -> str | None:
    wanted = f"--grep-reflog=renamed refs/heads/{branch} to "
    options = ("--walk-reflogs", "--no-show-signature", "--branches", "--fixed-strings", wanted)
    found = git.find("log", *options, "--format=%gD", "--max-count=1")
    return found.rpartition("@{")[0].removeprefix("refs/heads/") if found else None


def _new_starts(git: Git, branch: str, head: str, moves: Sequence[_Move], tip: str) -> list[str]:
    """An agent that rebases onto another branch, or switches to one, only moves its start.

    One that merges a branch means those commits to be part of its work.
    """
    line = set(git.lines("rev-list", "--first-parent", head, f"^{tip}"))
    return [
        after.commit
        for after, before in pairwise(moves)
        if after.commit in line and _NEW_START.match(after.reason)
        if not after.reason.endswith(f" to {branch}")
        if not git.is_ancestor(after.commit, before.commit)
    ]


def _without_work_of_the_task(
    git: Git, commits: Sequence[str], made_here: set[str], tip: str
) -> list[str]:
    """The user may have merged the task by hand, and then undone that."""
    lost = set(_commits(git, commits, but=[tip]))
    kept = [commit for commit in dict.fromkeys(commits) if commit in lost]
    if lost.isdisjoint(made_here):
        return kept
    return [one for one in kept if made_here.isdisjoint(_commits(git, [one], but=[tip]))]


def _amended_original(
    git: Git, first: str, moves: Sequence[_Move], inherited: Sequence[str]
) -> str | None:
    """The commit of the user's that the agent has amended to make its own first one."""
    for after, before in pairwise(moves):
        if not after.reason.startswith("commit (amend)"):
            continue
        is_users = not _commits(git, [before.commit], but=inherited)
        if is_users and _parents(git, before.commit) == _parents(git, first):
            return before.commit
    return None


def _parents(git: Git, commit: str) -> list[str]:
    return git.lines("rev-parse", f"{commit}^@")


def _rebased_copies(
    git: Git, own: Sequence[str], moves: Sequence[_Move], of_target: Sequence[str]
) -> list[str]:
    """`git rebase` copies the commits that the target has lost along with the agent's own.

    Returns the oldest first.
    """
    rebased = {move.commit for move in moves if move.reason.startswith(("rebase", "pull"))}
    if rebased.isdisjoint(own):
        return []
    tip, *earlier = of_target
    lost = _commits(git, earlier, but=[tip])
    labels = _labels(git, [*own, *lost])
    copies = []
    for commit in reversed(own):
        originals = [one for one in lost if labels[one] == labels[commit] and commit in rebased]
        if any(_paths(git, commit) <= _paths(git, one) for one in originals):
            copies.append(commit)
    return copies


def _labels(git: Git, commits: Sequence[str]) -> dict[str, str]:
    """What a rebase keeps of each commit."""
    options = ("--no-walk", "--stdin", "--no-show-signature", "--format=%H %at %ae %s")
    lines = git.lines("log", *options, input="\n".join(commits))
    return {commit: label for commit, _, label in (line.partition(" ") for line in lines)}


def _paths(git: Git, commit: str) -> set[str]:
    return set(
        git.paths("diff-tree", "-r", "-z", "--root", "--name-only", "--no-commit-id", commit)
    )


def _merge_base(git: Git, heads: Sequence[str], others: Sequence[str]) -> str | None:
    """Where there are several, it is a merge of them, as in git's own merges."""
    bases = {
        base
        for head in heads
        for base in (git.find("merge-base", "--all", head, *others) or "").split()
    }
    if len(bases) <= 1:
        return min(bases, default=None)
    base, *rest = git.lines("merge-base", "--independent", *sorted(bases))
    for other in rest:
        if merged := changes.merge_tree(git, base, other):
            base = changes.commit_tree(git, merged.tree, [base, other])
    return base
