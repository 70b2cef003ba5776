"""Gives a checkout of ours its own clone of each submodule, with nothing fetched from afar.

A clone shares no settings with the user's copy, so `git submodule update` in it cannot break that.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from panepal.git.changes import SUBMODULE_MODE, raw_entries
from panepal.git.command import Git


def gitlinks(git: Git) -> dict[str, str]:
    """Each submodule's path, and the commit that the index has for it."""
    if not (git.folder / ".gitmodules").exists():
        return {}
    links = {}
    for entry in git.paths("ls-files", "--stage", "-z"):
        if entry.startswith(SUBMODULE_MODE):
            facts, _, path = entry.partition("\t")
            _, commit, stage = facts.split()
            if stage == "0":
                links[path] = commit
    return links


def check_out_all(git: Git, sources: Sequence[Path], *, afresh: bool = False) -> None:
    """Clone the missing ones from the first of these checkouts that has them.

    With `afresh`, the others are put back to the index's commit and cleaned too.
    """
    for path, commit in gitlinks(git).items():
        copies = [source / path for source in sources if (source / path / ".git").exists()]
        inner = git.at(git.folder / path)
        is_new = not (inner.folder / ".git").exists()
        if is_new and not copies:
            continue
        if is_new:
            _clone(inner, copies[0])
        if is_new or afresh:
            _fetch_if_missing(inner, commit, copies)
            inner.run(
                *("checkout", "--quiet", "--force", "--detach", commit),
                fix=f"Run 'git submodule update' in {sources[0]}, and try again.",
            )
            inner.run("clean", "-qffdx")
        check_out_all(inner, copies, afresh=afresh)


def follow_merge(git: Git, before: dict[str, str], source: Path) -> None:
    """A merge moves only the index. Move each submodule that the task had left alone with it."""
    for path, commit in gitlinks(git).items():
        inner = git.at(git.folder / path)
        if (inner.folder / ".git").exists() and inner.commit_of("HEAD") == before.get(path):
            _fetch_if_missing(inner, commit, [source / path])
            # If this fails, the submodule only looks out of date. See the next function.
            inner.attempt("checkout", "--quiet", "--detach", commit)
    check_out_all(git, [source])


def unstage_those_left_behind(git: Git, before: dict[str, str], start: str, base: str) -> None:
    """`git add` takes a submodule that nobody has updated since a merge for a step back."""
    for path, commit in gitlinks(git).items():
        if before.get(path, commit) == commit:
            continue
        was_targets = before[path] == git.find("rev-parse", f"{base}:{path}")
        if was_targets and _was_at(git, path, commit, start):
            git.run("update-index", "--cacheinfo", f"{SUBMODULE_MODE},{before[path]},{path}")


def _was_at(git: Git, path: str, commit: str, start: str) -> bool:
    heads = filter(None, git.commits_of("HEAD", "MERGE_HEAD"))
    moves = git.lines("rev-list", "--full-history", *heads, f"^{start}", "--", path)
    return any(git.find("rev-parse", f"{one}:{path}") == commit for one in (start, *moves))


def with_uncommitted_work(git: Git) -> list[str]:
    return [
        path
        for path in gitlinks(git)
        if (git.folder / path / ".git").exists()
        if _inner(git, path).run("status", "--porcelain")
    ]


def only_here(git: Git, base: str, tree: str, project: Path) -> list[str]:
    """The submodules at a commit that is not pushed, and that the user has no copy to keep in."""
    found = []
    for path, commit in _moved(git, base, tree):
        unpushed = ("rev-list", "--max-count=1", commit, "--not", "--remotes")
        if not (project / path / ".git").exists() and _inner(git, path).find(*unpushed):
            found.append(path)
    return found


def keep_commits(work: Git, base: str, tree: str, project: Path, ref: str) -> None:
    """Copy the commits that the task has moved its submodules to into the user's copies."""
    for path, commit in _moved(work, base, tree):
        theirs = work.at(project / path)
        if (theirs.folder / ".git").exists() and not theirs.commit_of(commit):
            _fetch_if_missing(theirs, commit, [work.folder / path])
            if theirs.commit_of(commit):
                theirs.run("update-ref", f"{ref}-{commit[:8]}", commit)


def _moved(git: Git, base: str, tree: str) -> Iterator[tuple[str, str]]:
    """Each submodule that is checked out and differs, at any depth, with its new commit."""
    for entry in raw_entries(git, "diff-tree", "-r", base, tree):
        inner = _inner(git, entry.path)
        if entry.new_mode != SUBMODULE_MODE or not (inner.folder / ".git").exists():
            continue
        yield entry.path, entry.new_id
        if inner.commit_of(entry.new_id):
            old = inner.commit_of(entry.old_id) or inner.run("hash-object", "-t", "tree", "--stdin")
            for path, commit in _moved(inner, old, entry.new_id):
                yield f"{entry.path}/{path}", commit


def _inner(git: Git, path: str) -> Git:
    """`git` may have been pointed at a store, which is not the submodule's."""
    return Git(git.folder / path, git.environ)


def _clone(inner: Git, source: Path) -> None:
    outer = inner.at(inner.folder.parent)
    inner.folder.mkdir(parents=True, exist_ok=True)
    outer.run(
        "clone", "--quiet", "--no-checkout", "--origin=origin", str(source), inner.folder.name
    )
    if url := inner.at(source).find("remote", "get-url", "origin"):
        inner.run("remote", "set-url", "--", "origin", url)


def _fetch_if_missing(inner: Git, commit: str, sources: Sequence[Path]) -> None:
    for source in sources:
        if not inner.commit_of(commit):
            local = inner.with_config("protocol.version=2", "protocol.file.allow=always")
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            local.attempt("fetch", *options, str(source), commit)
