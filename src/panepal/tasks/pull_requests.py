"""Pushes a task's work where `git push` would, has `gh` propose it, and fetches the result."""

import re
from typing import NamedTuple

from panepal.errors import PanepalError
from panepal.git import changes
from panepal.git.command import Git, Stopped
from panepal.tasks import committing, github
from panepal.tasks.committing import Committed, MergeConflict
from panepal.tasks.own_commits import find_history
from panepal.tasks.worktrees import OpenWorktree, Repository

CLOSED = "its pull request was closed; discard it, or open another with --pr"

_ADDRESS = re.compile(
    r"(?:\w+://)?(?:[^@/]+@)?(?P<host>[^:/]+)(?::\d+(?=/))?[:/]+(?P<owner>[^/]+)/"
)


class Remote(NamedTuple):
    name: str
    host: str | None
    """None for a folder on this machine."""
    owner: str | None


def push_remote(project: Git, branch: str, target: str) -> Remote:
    """The task's branch follows the settings of its target, unless it has its own."""
    keys = (
        f"branch.{branch}.pushRemote",
        f"branch.{target}.pushRemote",
        "remote.pushDefault",
        f"branch.{target}.remote",
    )
    named = [name for key in keys if (name := project.find("config", key)) not in (None, ".")]
    remotes = project.lines("remote")
    name = named[0] if named else remotes[0] if len(remotes) == 1 else "origin"
    remote = _remote(project, name or "", "pushurl")
    if remote.host is None or _is_github(project, remote):
        github.check_installed(project, "--pr")
    return remote


def push(
    repository: Repository, worktree: OpenWorktree, work: Committed, remote: Remote, message: str
) -> str:
    """Returns the commit that was pushed."""
    head = _only_own_work(repository, worktree, work, message)
    # A remote may be named by a path that is relative to the project.
    project = worktree.git.at(repository.git.folder)
    ref = f"refs/heads/{worktree.branch}"
    done = project.attempt("push", "--quiet", "--", remote.name, f"{head}:{ref}")
    if done.returncode:
        fix = f"Check that you can push to the remote {remote.name!r}."
        if b"[rejected]" in done.stderr:
            fix = f"Pull its commits into {worktree.git.folder}, or push from there with --force."
        raise project.error(done, fix)
    project.attempt("config", f"branch.{worktree.branch}.remote", remote.name)
    project.attempt("config", f"branch.{worktree.branch}.merge", ref)
    return head


def open_pull_request(
    project: Git, remote: Remote, branch: str, target: str, message: str
) -> str | None:
    """Returns its address, also if it was open already, or None if the remote is not GitHub."""
    if not github.find_gh(project):
        return None
    owners = {_remote(project, name, "url").owner for name in project.lines("remote")}
    is_fork = remote.owner and owners - {None, remote.owner}
    head = f"{remote.owner}:{branch}" if is_fork else branch
    try:
        return github.create_pull_request(project, head, target, message)
    except Stopped:
        raise
    except PanepalError as error:
        if not _is_github(project, remote):
            return None
        raise PanepalError(f"{branch} is pushed, but has no pull request. {error}") from error


def fetch_merged(project: Git, address: github.PullRequestAddress, commit: str, base: str) -> bool:
    """Get the commit that merged a pull request, and move no ref. Returns whether it is there."""
    if project.commit_of(commit):
        return True
    owner = address.repository.partition("/")[0]
    remotes = [_remote(project, name, "url") for name in project.lines("remote")]
    # A fork may be able to give a commit of the repository that it was made from.
    related = [one for one in remotes if one.host in (None, address.host)] or remotes
    options = ("--quiet", "--no-write-fetch-head", "--no-tags", "--no-recurse-submodules")
    for remote in sorted(related, key=lambda one: one.owner != owner):
        pushed_to = project.find("remote", "get-url", "--push", "--", remote.name)
        for source in filter(None, (remote.name, pushed_to)):
            for wanted in (commit, f"refs/heads/{base}"):
                project.attempt("fetch", *options, "--refmap=", "--", source, wanted)
                if project.commit_of(commit):
                    return True
    return False


def _only_own_work(
    repository: Repository, worktree: OpenWorktree, work: Committed, message: str
) -> str:
    """The branch becomes one commit if its history has something that must not be published."""
    git = worktree.git
    history = find_history(git, worktree)
    upstream = git.commit_of(f"{history.target}@{{upstream}}")
    is_published = upstream is not None and git.is_ancestor(history.base, upstream)
    if history.needs_replay and not is_published:
        start = committing.tip_of(history)
    elif work.must_squash:
        start = history.base
    else:
        return work.head
    done = committing.start_again_from(worktree, history.base, start)
    if conflicts := changes.unmerged_paths(git):
        raise MergeConflict(conflicts)
    if not done.returncode:
        hooked = committing.with_users_hooks(git, repository)
        done = hooked.attempt("commit", "--quiet", "--file=-", input=message)
    if done.returncode:
        raise committing.commit_error(git, done)
    return git.run("rev-parse", "HEAD")


def _remote(project: Git, name: str, key: str) -> Remote:
    """The address as the user has written it, or else as git has rewritten it."""
    written = project.find("config", f"remote.{name}.{key}")
    written = written or project.find("config", f"remote.{name}.url") or name
    for url in (written, project.run("ls-remote", "--get-url", "--", written)):
        if (
            ":" in url
            and not url.startswith(("file:", "/", "."))
            and (found := _ADDRESS.match(url))
        ):
            return Remote(name, found["host"], found["owner"])
    return Remote(name, None, None)


def _is_github(project: Git, remote: Remote) -> bool:
    host = remote.host or ""
    return "github" in host.lower() or host == project.environ.get("GH_HOST")
