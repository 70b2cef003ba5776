"""Changes a task's own branch: commits what is left, and brings the target into it."""

import shlex
import subprocess
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from panepal.errors import BadInput, PanepalError
from panepal.git import changes
from panepal.git.command import Git, GitError, complaint, nul_list
from panepal.tasks import held_files, snapshots, submodules
from panepal.tasks.model import HeldFile, Reason
from panepal.tasks.own_commits import History, find_history
from panepal.tasks.snapshots import Look
from panepal.tasks.worktrees import OpenWorktree, Repository
from panepal.text import path_list

ONLY_FAST_FORWARD = "Your settings allow only a fast-forward. Try --squash."
_LEFT_UNCOMMITTED = (Reason.SECRET, Reason.LARGE, Reason.COPIED)
_UNFINISHED = {"rebase-merge": "rebase", "rebase-apply": "rebase", "BISECT_LOG": "bisect"}


class MergeConflict(PanepalError):
    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__(f"It conflicts in {path_list(paths)}.")
        self.paths = list(paths)


class FilesHeld(PanepalError):
    def __init__(self, files: Sequence[HeldFile]) -> None:
        super().__init__(path_list([f"{file.path} {file.reason}" for file in files], "; "))
        self.files = list(files)


class TargetLost(BadInput):
    pass


@dataclass(frozen=True)
class Choices:
    """What has been said about the files that would hold a merge."""

    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    copied: Collection[str] = ()
    resolved: Collection[str] = ()
    """The conflicts that the agent says it has dealt with."""


@dataclass(frozen=True)
class Committed:
    """A task's change, once it is committed."""

    head: str
    left_behind: tuple[str, ...] = ()
    must_squash: bool = False
    """Whether one of its commits has a file that is to be left behind."""
    has_message: bool = False
    """Whether a commit has just been made with the message."""


def commit_work(
    repository: Repository, worktree: OpenWorktree, look: Look, message: str, choices: Choices
) -> Committed:
    """Commits exactly the content of `look`, or refuses."""
    reader = snapshots.with_store(worktree.git, worktree.store)
    check_no_operation(worktree.git)
    held = held_files.find_held(reader, look, choices.copied, repository.git.folder)
    unresolved = held_files.find_unresolved(reader, look, choices.resolved)
    includable = [file.path for file in held if file.may_be_included]
    included = held_files.named_by("--include", choices.include, [*includable, *unresolved])
    excludable = [file.path for file in held if file.may_be_excluded]
    excluded = held_files.named_by("--exclude", choices.exclude, excludable)
    if both := included & excluded:
        raise BadInput(f"{min(both)} is both included and excluded. Choose one.")
    if conflicts := [path for path in unresolved if path not in included]:
        raise MergeConflict(conflicts)
    if undecided := [file for file in held if file.path not in included | excluded]:
        raise FilesHeld(undecided)
    # A submodule's own changes are in no commit of ours, and its commit may still land.
    left_out = excluded - {file.path for file in held if file.reason is Reason.SUBMODULE}
    committed = _commit(repository, worktree, reader, look, message, included, left_out)
    must_squash = any(file.is_committed for file in held if file.path in excluded)
    return replace(committed, left_behind=tuple(sorted(excluded)), must_squash=must_squash)


def bring_in_target(
    repository: Repository, worktree: OpenWorktree, look: Look, message: str, choices: Choices
) -> list[str]:
    """Merge the target into the worktree, and return the conflicts that this leaves there.

    It is done here, since a sandbox may keep the agent from the repository.
    """
    git = worktree.git
    reader = snapshots.with_store(git, worktree.store)
    check_no_operation(git)
    if unresolved := held_files.find_unresolved(reader, look, choices.resolved):
        return unresolved
    held = held_files.find_held(reader, look, choices.copied, repository.git.folder)
    left_out = {
        file.path for file in held if not file.is_committed and file.reason in _LEFT_UNCOMMITTED
    }
    _commit(repository, worktree, reader, look, message, (), left_out)
    history = find_history(git, worktree)
    tip = tip_of(history)
    before = submodules.gitlinks(git)
    if history.needs_replay:
        done = start_again_from(worktree, history.base, tip)
    else:
        title = f"Merge branch '{history.target}' into {worktree.branch}"
        options = ("--quiet", "--no-edit", "--no-overwrite-ignore", "--ff", "-m", title)
        done = with_users_hooks(git, repository).attempt("merge", *options, tip)
    conflicts = changes.unmerged_paths(git)
    if done.returncode and not conflicts:
        raise commit_error(git, done)
    submodules.follow_merge(git, before, repository.git.folder)
    return conflicts


def start_again_from(
    worktree: OpenWorktree, base: str, tip: str
) -> subprocess.CompletedProcess[bytes]:
    """Turn the committed work since `base` into uncommitted work on `tip`."""
    git = worktree.git.without_hooks()
    head = git.run("rev-parse", "HEAD")
    git.run("update-ref", f"{worktree.ref('replaced')}-{head[:8]}", head)
    done = git.attempt("cherry-pick", "--no-commit", changes.commit_tree(git, tip, [base]))
    if not done.returncode or changes.unmerged_paths(git):
        git.attempt("cherry-pick", "--quit")
        git.run("update-ref", "-m", "reset: moving to the target", "HEAD", tip, head)
    return done


def tip_of(history: History) -> str:
    if history.tip is None:
        gone = f"The branch {history.target} is gone" if history.target else "It has no target"
        raise TargetLost(f"{gone}, so there is nothing to merge into.")
    return history.tip


def with_users_hooks(git: Git, repository: Repository) -> Git:
    """A relative `core.hooksPath`, as husky sets, may name a folder that a worktree lacks."""
    return git.with_config(f"core.hooksPath={repository.git.git_path('hooks')}")


def commit_error(git: Git, done: subprocess.CompletedProcess[bytes]) -> GitError:
    fix = "Fix that and try again."
    if b"failed to write commit object" in done.stderr:
        fix = f"If your signing key needs a passphrase, unlock it. To do so, run: {_unlock(git)}"
    elif b"fast-forward" in done.stderr:
        fix = ONLY_FAST_FORWARD
    return GitError(f"Nothing was merged, as git failed: {complaint(done)} {fix}")


def _unlock(git: Git) -> str:
    """git has no terminal here to ask on, so the key's agent has to know the passphrase."""
    key = git.find("config", "--type=path", "user.signingKey") or ""
    if git.find("config", "gpg.format") == "ssh":
        private = [key.removesuffix(".pub")] if key.startswith("/") else []
        return shlex.join(["ssh-add", *private])
    user = key or git.find("config", "user.email") or ""
    return f"echo | GPG_TTY=$(tty) gpg --sign --local-user {shlex.quote(user)} >/dev/null"


def check_no_operation(git: Git) -> None:
    """In the middle of these, HEAD has only a part of the work."""
    git_folder = git.git_path(".")
    for name, command in _UNFINISHED.items():
        if (git_folder / name).exists():
            raise BadInput(
                f"{git.folder} is in the middle of a {command}. Finish or abort it, or ask the "
                "agent to."
            )


def _commit(
    repository: Repository,
    worktree: OpenWorktree,
    reader: Git,
    look: Look,
    message: str,
    included: Collection[str],
    left_out: Collection[str],
) -> Committed:
    git = worktree.git.with_config("core.safecrlf=false")
    _leave_other_branch(worktree)
    unstaged = _unlike_look(reader, look)
    # The old paths go first, since a folder or a link may have taken the place of one.
    _unstage(git, [entry.path for entry in unstaged if entry.status == "A"])
    paths = {entry.path for entry in unstaged if entry.status != "A"}.union(included)
    snapshots.stage(git, paths.difference(left_out))
    _leave_out(worktree, look, left_out)
    decided = {*left_out, *(file.path for file in look.change.only_named)}
    if changed := {entry.path for entry in _unlike_look(reader, look)} - decided:
        raise PanepalError(f"{min(changed)} has just changed. Look again, then merge.")
    head, other_head = git.commits_of("HEAD", "MERGE_HEAD")
    if head and not (other_head or _has_staged(git)):
        return Committed(head)
    hooked = with_users_hooks(git, repository)
    if other_head:
        done = hooked.attempt("commit", "--quiet", "--no-edit", "--cleanup=strip")
    else:
        done = hooked.attempt("commit", "--quiet", "--file=-", input=message)
    if done.returncode:
        raise commit_error(git, done)
    # A hook may rewrite files, as a formatter does, but some also stage all that they find.
    unwanted = {*left_out, *snapshots.foreign_files(worktree).difference(look.change.paths)}
    if unwanted:
        _leave_out(worktree, look, unwanted)
        if _has_staged(git):
            git.without_hooks().run("commit", "--quiet", "--amend", "--no-edit", "--allow-empty")
    if added := {one.path for one in _unlike_look(reader, look) if one.status == "A"} - decided:
        raise PanepalError(f"A hook has added {min(added)} to the commit. Look again, then merge.")
    return Committed(git.run("rev-parse", "HEAD"), has_message=not other_head)


def _unlike_look(reader: Git, look: Look) -> list[changes.RawEntry]:
    """What the index has in place of the content that was looked at."""
    options = ("--cached", "--ignore-submodules=none", look.change.tree, "--")
    return changes.raw_entries(reader, "diff-index", *options)


def _leave_out(worktree: OpenWorktree, look: Look, paths: Collection[str]) -> None:
    """Stage these paths as the base has them, which for most is not at all."""
    _unstage(worktree.git, paths)
    if replaced := [
        one.path for one in look.change.files if one.status == "T" and one.path in paths
    ]:
        reader = snapshots.with_store(worktree.git, worktree.store)
        entries = reader.run(
            "--literal-pathspecs", "ls-tree", "-z", look.change.base, "--", *replaced
        )
        worktree.git.run("update-index", "-z", "--index-info", input=entries)


def _unstage(git: Git, paths: Collection[str]) -> None:
    if paths:
        git.run("update-index", "--force-remove", "-z", "--stdin", input=nul_list(paths))


def _has_staged(git: Git) -> bool:
    return not git.succeeds("diff-index", "--cached", "--quiet", "HEAD", "--")


def _leave_other_branch(worktree: OpenWorktree) -> None:
    """The agent may have switched to a branch of the user's, which a commit here must not move."""
    git = worktree.git.without_hooks()
    if git.branch() not in (None, worktree.branch) and git.commit_of("HEAD"):
        git.run("update-ref", "--no-deref", "-m", "checkout: detaching", "HEAD", "HEAD")
