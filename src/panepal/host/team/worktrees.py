"""A git worktree for each agent. Nothing here ever removes or resets one that has files."""

import os
import subprocess
from pathlib import Path

from panepal.errors import BadInput
from panepal.host.ipc.address import TeamAddress
from panepal.paths import make_private_folder

_SUBMODULE_MODE = "160000"


def worktree_for(address: TeamAddress, name: str, folder: Path) -> Path:
    """The agent's counterpart of `folder`. Its earlier worktree or branch is taken up again."""
    _check_repository(folder)
    tree = _tree_of(address, name)
    if _is_missing(tree):
        make_private_folder(tree.parent)
        branch = f"panepal/{address.channel}/{name}"
        known = not _git(folder, "rev-parse", "--verify", f"refs/heads/{branch}").returncode
        _add(folder, tree, *([str(tree), branch] if known else ["-b", branch, str(tree)]))
    elif _repository(tree) != _repository(folder):
        raise BadInput(f"{tree} is not a worktree of {folder}. Move it, or choose another name.")
    _add_submodules(Path(_output(folder, "rev-parse", "--show-toplevel")), tree)
    inside = tree / _output(folder, "rev-parse", "--show-prefix")
    return inside if inside.is_dir() else tree


def restore_worktree(address: TeamAddress, name: str, folder: Path, project: Path) -> None:
    """If `folder` is in the agent's worktree, mend that after a deletion or the project's move."""
    tree = _tree_of(address, name)
    if not folder.is_relative_to(tree):
        return
    if _is_missing(tree):
        worktree_for(address, name, project)
    elif _git(tree, "rev-parse", "--git-dir").returncode:
        _git(project, "worktree", "repair", str(tree))


def _tree_of(address: TeamAddress, name: str) -> Path:
    return address.home / "worktrees" / address.channel / name


def _is_missing(tree: Path) -> bool:
    return not tree.exists() or (tree.is_dir() and not any(tree.iterdir()))


def _check_repository(folder: Path) -> None:
    found = _git(folder, "rev-parse", "--verify", "--quiet", "HEAD")
    if not found.returncode:
        return
    if found.stderr and "not a git repository" not in found.stderr:
        raise BadInput(f"git refuses to work in {folder}: {found.stderr.strip()}")
    raise BadInput(f"--worktree needs a git repository with a commit, and {folder} is not one.")


def _add(repository: Path, tree: Path, *target: str) -> None:
    # git still lists a worktree whose folder was deleted. Unlike `prune`, this forgets no other.
    if tree.is_dir():
        tree.rmdir()
    _git(repository, "worktree", "remove", str(tree))
    added = _git(repository, "worktree", "add", "--quiet", *target)
    if added.returncode:
        tree.mkdir(exist_ok=True)  # Or git would take a submodule for deleted.
        raise BadInput(f"git cannot make the worktree {tree}: {added.stderr.strip()}")


def _add_submodules(source: Path, tree: Path) -> None:
    """Each becomes a worktree of the project's own copy, so nothing is fetched."""
    for entry in _output(tree, "ls-files", "--stage", "-z").split("\0"):
        if entry.startswith(_SUBMODULE_MODE):
            facts, _, path = entry.partition("\t")
            if (source / path / ".git").exists():
                if _is_missing(tree / path):
                    _add(source / path, tree / path, "--detach", str(tree / path), facts.split()[1])
                _add_submodules(source / path, tree / path)


def _repository(folder: Path) -> Path:
    return (folder / _output(folder, "rev-parse", "--git-common-dir")).resolve()


def _output(folder: Path, *words: str) -> str:
    return _git(folder, *words).stdout.rstrip("\n")


def _git(folder: Path, *words: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["git", "-C", str(folder), *words],
            capture_output=True,
            text=True,
            errors="surrogateescape",
            env={**os.environ, "LANGUAGE": "en"},  # One of its messages is recognised above.
        )
    except FileNotFoundError as error:
        raise BadInput("--worktree needs git, which was not found. Install it.") from error
