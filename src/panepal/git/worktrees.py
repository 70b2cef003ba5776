"""Makes and removes worktrees."""

import os
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from panepal.errors import BadInput
from panepal.git.command import Git, complaint
from panepal.paths import cannot_write, make_private_folder

INCLUDE_FILE = ".worktreeinclude"
SUBMODULE_MODE = "160000"
_LARGE_CHECKOUT_SECONDS = 0.5


def open_worktree(project: Git, tree: Path, branch: str, start: str = "HEAD") -> Path:
    """The counterpart of the project's folder in `tree`. An earlier one, or its branch, is kept."""
    check_repository(project)
    if _is_missing(tree):
        make_private_folder(tree.parent)
        is_known = project.commit_of(f"refs/heads/{branch}")
        _add(
            project,
            tree,
            *([str(tree), branch] if is_known else ["--no-track", "-b", branch, str(tree), start]),
        )
    elif _repository(project.at(tree)) != _repository(project):
        raise BadInput(
            f"{tree} is not a worktree of {project.folder}. Move it, or choose another name."
        )
    _add_submodules(project.at(project.root() or project.folder), tree)
    inside = tree / project.run("rev-parse", "--show-prefix")
    return inside if inside.is_dir() else tree


def restore_worktree(project: Git, tree: Path, branch: str) -> None:
    """Mend a worktree after its deletion or the project's move."""
    if _is_missing(tree):
        open_worktree(project, tree, branch)
    elif not project.at(tree).succeeds("rev-parse", "--git-dir"):
        project.attempt("worktree", "repair", str(tree))


def remove_worktree(project: Git, tree: Path, branch: str) -> None:
    """This deletes whatever they hold, so keep that under a ref first."""
    if tree.exists():
        project.run("worktree", "remove", "--force", "--force", str(tree))
    else:
        project.attempt("worktree", "remove", str(tree))
    project.attempt("branch", "--delete", "--force", branch)


def check_repository(project: Git) -> None:
    found = project.attempt("rev-parse", "--verify", "--quiet", "HEAD")
    if not found.returncode:
        return
    if found.stderr and b"not a git repository" not in found.stderr:
        raise BadInput(f"git refuses to work in {project.folder}: {complaint(found)}")
    fix = "Run 'git init', and commit." if found.stderr else "Commit something first."
    raise BadInput(
        f"--worktree needs a git repository with a commit, and {project.folder} is not one. {fix}"
    )


def copy_ignored(project: Git, tree: Path, patterns: Sequence[str]) -> list[str]:
    """Copy the ignored files that the patterns or the project's `.worktreeinclude` name."""
    wanted = [f"--exclude={pattern}" for pattern in patterns]
    if (project.folder / INCLUDE_FILE).is_file():
        wanted.append(f"--exclude-from={INCLUDE_FILE}")
    if not wanted:
        return []
    named = project.run("ls-files", "-z", "--others", "--ignored", *wanted)
    # A name that ends in a slash is a repository inside this one.
    names = [name for name in _ignored(project, named) if name[-1] != "/"]
    also_there = set(_ignored(project.at(tree), "".join(f"{name}\0" for name in names)))
    for name in (name for name in names if name not in also_there):
        raise BadInput(
            f"{name} is to be copied, but the worktree does not ignore it and would commit it. "
            "Commit its line in .gitignore first."
        )
    for name in names:
        copy = tree / name
        if os.path.lexists(copy) or not copy.resolve().is_relative_to(tree.resolve()):
            continue
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(project.folder / name, copy, follow_symlinks=False)
        except OSError as error:
            raise cannot_write(copy, error) from error
    return names


def _ignored(git: Git, names: str) -> list[str]:
    found = git.attempt("check-ignore", "-z", "--stdin", input=names).stdout
    return os.fsdecode(found).split("\0")[:-1]


def _is_missing(tree: Path) -> bool:
    return not tree.exists() or (tree.is_dir() and not any(tree.iterdir()))


def _add(repository: Git, tree: Path, *target: str) -> None:
    # git still lists a worktree whose folder was deleted. Unlike `prune`, this forgets no other.
    if tree.is_dir():
        tree.rmdir()
    repository.attempt("worktree", "remove", str(tree))
    began = time.monotonic()
    added = repository.attempt("worktree", "add", "--quiet", *target)
    if not added.returncode and time.monotonic() - began > _LARGE_CHECKOUT_SECONDS:
        # git reads again each file that is not a second older than its index, on every look.
        time.sleep(1)
        repository.at(tree).attempt("update-index", "-q", "--refresh")
    if added.returncode:
        tree.mkdir(exist_ok=True)  # Or git would take a submodule for deleted.
        raise BadInput(
            f"git cannot make the worktree {tree}: {complaint(added)} Correct that and try again."
        )


def _add_submodules(source: Git, tree: Path) -> None:
    """Each becomes a worktree of the project's own copy, so nothing is fetched."""
    for entry in source.at(tree).paths("ls-files", "--stage", "-z"):
        if entry.startswith(SUBMODULE_MODE):
            facts, _, path = entry.partition("\t")
            inner = source.at(source.folder / path)
            if (inner.folder / ".git").exists():
                if _is_missing(tree / path):
                    _add(inner, tree / path, "--detach", str(tree / path), facts.split()[1])
                _add_submodules(inner, tree / path)


def _repository(git: Git) -> Path:
    return (git.folder / (git.find("rev-parse", "--git-common-dir") or "")).resolve()
