"""A git worktree for each agent. Nothing here ever removes or resets one."""

import subprocess
from pathlib import Path

from panepal.errors import BadInput
from panepal.host.address import Address
from panepal.paths import make_private_folder


def worktree_for(address: Address, name: str, folder: Path) -> Path:
    """The agent's counterpart of `folder`. Its earlier worktree or branch is taken up again."""
    if _git(folder, "rev-parse", "--verify", "HEAD").returncode:
        raise BadInput(f"--worktree needs a git repository with a commit, and {folder} is not one.")
    tree = make_private_folder(address.home / "worktrees" / address.channel) / name
    branch = f"panepal/{address.channel}/{name}"
    if not tree.exists():
        known = not _git(folder, "rev-parse", "--verify", f"refs/heads/{branch}").returncode
        target = [str(tree), branch] if known else ["-b", branch, str(tree)]
        added = _git(folder, "worktree", "add", "--quiet", *target)
        if added.returncode:
            raise BadInput(f"git cannot make a worktree for {name}: {added.stderr.strip()}")
    elif _repository(tree) != _repository(folder):
        raise BadInput(f"{tree} is not a worktree of {folder}. Move it, or choose another name.")
    inside = tree / _git(folder, "rev-parse", "--show-prefix").stdout.rstrip("\n")
    return inside if inside.is_dir() else tree


def _repository(folder: Path) -> Path:
    return (folder / _git(folder, "rev-parse", "--git-common-dir").stdout.rstrip("\n")).resolve()


def _git(folder: Path, *words: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["git", "-C", str(folder), *words], capture_output=True, text=True, errors="replace"
        )
    except FileNotFoundError as error:
        raise BadInput("--worktree needs git, which was not found. Install it.") from error
