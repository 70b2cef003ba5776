"""Finds the files that must not land unless the user says so."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from panepal.errors import BadInput
from panepal.git.changes import DIFF, SUBMODULE_MODE, Change, RawEntry, decrypting, raw_entries
from panepal.git.command import Git, GitError
from panepal.tasks import submodules
from panepal.tasks.model import HeldFile, Reason
from panepal.tasks.snapshots import LARGE_FILE, Look

_SECRET_NAME = re.compile(
    r"\.env(\..+)?|.+\.env|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.+\.(key|pem|p12|pfx|jks|keystore)"
    r"|.+\.tfstate|[._]netrc|\.(pgpass|pypirc|git-credentials|htpasswd)|credentials(\.json)?"
    r"|secrets?\.(json|ya?ml|toml)",
    re.IGNORECASE,
)
_SAMPLE_NAME = re.compile(r"\b(example|sample|template|dist|defaults?)\b", re.IGNORECASE)
# git reads these two as POSIX extended expressions.
_SECRET_TEXT = (
    "-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----|AKIA[0-9A-Z]{16}|AIza[0-9A-Za-z_-]{35}"
    "|(gh[pousr]|npm)_[0-9A-Za-z]{36}|(github_pat_|glpat-|sk_live_)[0-9A-Za-z_]{20}"
    "|(sk-ant-|sk-proj-|xox[abp]-)[0-9A-Za-z_-]{20}"
)
_MARKER = "^(<{7,}|>{7,}) "


def find_held(git: Git, look: Look, copied: Collection[str], project: Path) -> list[HeldFile]:
    """Also those that a commit of the task has added and a later one has removed."""
    change = look.change
    span = (change.base, change.tree)
    committed = _in_commits(git, look, "--diff-filter=AT")
    new = [*raw_entries(git, "diff-tree", "-r", "--diff-filter=AT", *span), *committed]
    # A file that was only moved is not new to the repository.
    moved = {one.path for one in change.files if one.old_path and not (one.added or one.removed)}
    new = [entry for entry in new if entry.path not in moved]
    by_text = (f"-G{_SECRET_TEXT}", "--diff-filter=A")
    with_keys = set(git.paths(*DIFF, "-z", "--name-only", *by_text, *span))
    with_keys |= {entry.path for entry in _in_commits(git, look, by_text[0])}
    reasons = dict.fromkeys(submodules.only_here(git, *span, project), Reason.UNPUSHED)
    reasons |= dict.fromkeys(submodules.with_uncommitted_work(git), Reason.SUBMODULE)
    for file in change.only_named:
        is_folder = (git.folder / file.path).is_dir()
        reasons[file.path] = Reason.REPOSITORY if is_folder else Reason.LARGE
    for entry, size in zip(new, _sizes(git, new), strict=True):
        if entry.new_mode == SUBMODULE_MODE:
            if not _is_listed_submodule(git, entry.path):
                reasons[entry.path] = Reason.REPOSITORY
        elif entry.path in copied:
            reasons[entry.path] = Reason.COPIED
        elif entry.path in with_keys or has_secret_name(entry.path):
            reasons[entry.path] = Reason.SECRET
        elif size > LARGE_FILE:
            reasons[entry.path] = Reason.LARGE
    in_commits = {entry.path for entry in committed}
    return [HeldFile(path, reason, path in in_commits) for path, reason in sorted(reasons.items())]


def has_secret_name(path: str) -> bool:
    name = posixpath.basename(path)
    return _SECRET_NAME.fullmatch(name) is not None and not _SAMPLE_NAME.search(name)


def find_unresolved(git: Git, look: Look, decided: Collection[str]) -> list[str]:
    """The files with new conflict markers, and the conflicts that git has left without markers.

    One of the latter is resolved once the file differs from both sides, or is in `decided`.
    """
    change = look.change
    unresolved = with_new_markers(git, change)
    for entry in git.paths("ls-files", "--unmerged", "-z"):
        facts, _, path = entry.partition("\t")
        _, side, stage = facts.split()
        if stage == "1" or path in decided:
            continue
        if git.find("rev-parse", "--verify", "--quiet", f"{change.tree}:{path}") == side:
            unresolved.append(path)
    return list(dict.fromkeys(unresolved))


def with_new_markers(git: Git, change: Change) -> list[str]:
    """A file may have had such lines of its own, as a test's sample does."""
    git, decrypt = decrypting(git)
    span = (change.base, change.tree)
    old_paths = {file.path: file.old_path or file.path for file in change.files}
    options = ("-z", "--name-only", "--text", *decrypt, f"-G{_MARKER}")
    return [
        path
        for path in git.paths(*DIFF, *options, *span)
        if _markers(git, change.tree, path) > _markers(git, change.base, old_paths.get(path, path))
    ]


def _markers(git: Git, tree: str, path: str) -> int:
    """In the file as a checkout has it, and none if that tree lacks it."""
    marker = re.compile(_MARKER.encode())
    with suppress(GitError), git.stream("cat-file", "--filters", f"{tree}:{path}") as content:
        return sum(1 for line in content if marker.match(line))
    return 0


def named_by(option: str, given: Iterable[str], paths: Collection[str]) -> set[str]:
    """Those of the paths that the user has named, themselves or by a folder."""
    named = set()
    for one in map(posixpath.normpath, given):
        found = {path for path in paths if path == one or path.startswith(f"{one}/")}
        if not found:
            raise BadInput(
                f"{option} {one}: that is not one of the held files. "
                "Give its path from the repository's root, or leave the option out."
            )
        named |= found
    return named


def _in_commits(git: Git, look: Look, *options: str) -> list[RawEntry]:
    if not (look.history and look.history.heads):
        return []
    commits = git.run("rev-list", "--no-merges", *look.history.own)
    if not commits:
        return []
    wanted = ("-r", "--root", "--stdin", "--no-commit-id", *options)
    return raw_entries(git, "diff-tree", *wanted, input=f"{commits}\n")


def _sizes(git: Git, entries: Sequence[RawEntry]) -> list[int]:
    if not entries:
        return []
    asked = "".join(f"{entry.new_id}\n" for entry in entries)
    sizes = git.lines("cat-file", "--batch-check=%(objectsize)", input=asked)
    return [int(size) if size.isdecimal() else 0 for size in sizes]


def _is_listed_submodule(git: Git, path: str) -> bool:
    listed = git.find("config", "--file=.gitmodules", "-z", "--get-regexp", r"\.path$") or ""
    return f"\n{path}\0" in listed
