"""Makes a task's worktree, and repairs one that has been deleted or whose project has moved."""

import hashlib
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from panepal.errors import BadInput
from panepal.git.command import Git, GitError, complaint, nul_list
from panepal.paths import cannot_read, cannot_write, make_private_folder, project_root
from panepal.tasks import submodules
from panepal.tasks.model import Worktree
from panepal.text import decode_lines

INCLUDE_FILE = ".worktreeinclude"
_LARGE_CHECKOUT_SECONDS = 0.5


@dataclass(frozen=True)
class Repository:
    home: Path
    git: Git
    """At the root of the user's checkout."""

    @cached_property
    def common_folder(self) -> Path:
        return self.git.common_folder()

    @cached_property
    def folder(self) -> Path:
        """All teams that work on the repository share it."""
        digest = hashlib.sha256(os.fsencode(self.common_folder)).hexdigest()
        return self.home / "repositories" / digest[:12]


@dataclass(frozen=True)
class OpenWorktree:
    """A worktree as git needs it."""

    id: str
    """That of its task. The refs that keep its work are named after it."""
    git: Git
    """At the root of its folder."""
    branch: str | None
    """None if the folder is shared with the user, and so is no worktree of ours."""
    target: str | None
    start: str | None
    """The commit that the work began from. In a shared folder it may be a tree."""
    store: Path
    """The folder that holds its snapshots."""
    last_fork: str | None = None
    """The newest commit of the target that it was seen to have."""
    not_its_own: Mapping[str, int] = field(default_factory=dict)
    """Untracked files, such as a check's. Each is left out while it has this time."""

    def ref(self, kind: str) -> str:
        return f"refs/panepal/{kind}/{self.id}"


def folder_for(home: Path, channel: str, name: str) -> Path:
    return home / "worktrees" / channel / name


def repository_root(folder: Path) -> Path | None:
    """The dotfiles in a home folder do not count as a project's repository."""
    root = project_root(folder)
    return root if (root / ".git").exists() else None


def branch_name(project: Git, channel: str, name: str) -> str:
    """git cannot have both a branch `a` and a branch `a/b`."""
    flat = f"panepal-{channel}-{name}"
    in_the_way = ("panepal", f"panepal/{channel}", flat)
    is_taken = any(project.commits_of(*(f"refs/heads/{one}" for one in in_the_way)))
    return flat if is_taken else f"panepal/{channel}/{name}"


def make_worktree(project: Git, planned: Worktree, to_copy: Sequence[str]) -> Worktree:
    """Check the target out there, and copy the ignored files that are asked for."""
    folder = Path(planned.folder)
    start = planned.start or (f"refs/heads/{planned.target}" if planned.target else "HEAD")
    open_worktree(project, folder, planned.branch or "", start)
    copied = files_to_copy(project, to_copy)
    check_ignored_in(project.at(folder), copied)
    copy_files(project.folder, folder, copied)
    return replace(planned, start=project.at(folder).run("rev-parse", "HEAD"), copied=tuple(copied))


def counterpart(project: Git, tree: Path, subfolder: str = "") -> Path:
    """The folder in `tree` that stands for that one in the project, if `tree` has it."""
    inside = tree / project.run("rev-parse", "--show-prefix")
    return next((one for one in (inside / subfolder, inside) if one.is_dir()), tree)


def open_worktree(project: Git, tree: Path, branch: str, start: str = "HEAD") -> None:
    """An earlier one, or its branch, is kept."""
    check_repository(project)
    if _is_missing(tree):
        make_private_folder(tree.parent)
        if project.commit_of(f"refs/heads/{branch}"):
            _add(project, tree, str(tree), branch)
        else:
            _add(project, tree, "--no-track", "-b", branch, str(tree), start)
    elif not _belongs_to(project, tree):
        raise BadInput(
            f"{tree} is not a worktree of {project.folder}. Move it, or choose another name."
        )
    submodules.check_out_all(project.at(tree), [project.root() or project.folder])


def add_detached(project: Git, tree: Path, commit: str) -> None:
    make_private_folder(tree.parent)
    _add(project, tree, "--detach", str(tree), commit)


def restore_worktree(project: Git, tree: Path, branch: str) -> None:
    if _is_missing(tree):
        open_worktree(project, tree, branch)
    elif not project.at(tree).succeeds("rev-parse", "--git-dir"):
        project.attempt("worktree", "repair", str(tree))


def remove_worktree(project: Git, folder: str, branch: str | None) -> None:
    """This deletes whatever they still hold."""
    with suppress(OSError):  # git does not know a folder that it has left empty.
        Path(folder).rmdir()
    run = project.run if Path(folder).exists() else project.attempt
    run("worktree", "remove", "--force", "--force", folder)
    project.attempt("branch", "--delete", "--force", branch or "")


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


def files_to_copy(project: Git, patterns: Sequence[str]) -> list[str]:
    """The ignored files that the patterns or the project's `.worktreeinclude` name."""
    wanted = [f"--exclude={pattern}" for pattern in (*_listed_patterns(project.folder), *patterns)]
    if not wanted:
        return []
    named = project.paths("ls-files", "-z", "--others", "--ignored", *wanted)
    # A name that ends in a slash is a repository inside this one.
    return [name for name in _ignored(project, named) if not name.endswith("/")]


def check_ignored_in(work: Git, names: Sequence[str]) -> None:
    if unignored := set(names) - set(_ignored(work, names)):
        raise BadInput(
            f"{min(unignored)} is to be copied, but the worktree does not ignore it and would "
            "commit it. Commit its line in .gitignore first."
        )


def copy_files(project: Path, tree: Path, names: Sequence[str]) -> None:
    for name in names:
        copy = tree / name
        if os.path.lexists(copy) or not copy.resolve().is_relative_to(tree.resolve()):
            continue
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(project / name, copy, follow_symlinks=False)
        except OSError as error:
            raise cannot_write(copy, error) from error


def share_git_crypt_keys(common_folder: Path, git_folder: Path) -> None:
    """git-crypt looks for its keys in each checkout's own git folder."""
    if (common_folder / "git-crypt").is_dir():
        (git_folder / "git-crypt").symlink_to(common_folder / "git-crypt")


def _listed_patterns(project: Path) -> list[str]:
    path = project / INCLUDE_FILE
    try:
        text = decode_lines(path.read_bytes(), "surrogateescape")
    except FileNotFoundError:
        return []
    except OSError as error:
        raise cannot_read(path, error) from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not valid text. Save it as UTF-8.") from error
    if "\0" in text:
        raise BadInput(f"{path} holds a NUL character. Save it as UTF-8.")
    lines = (line.strip() for line in text.split("\n"))
    return [line for line in lines if line and not line.startswith("#")]


def _ignored(git: Git, names: Sequence[str]) -> list[str]:
    found = git.attempt("check-ignore", "-z", "--stdin", input=nul_list(names)).stdout
    return os.fsdecode(found).split("\0")[:-1]


def _is_missing(tree: Path) -> bool:
    return not tree.exists() or (tree.is_dir() and not any(tree.iterdir()))


def _belongs_to(project: Git, tree: Path) -> bool:
    try:
        return project.at(tree).common_folder() == project.common_folder()
    except GitError:
        return False


def _add(project: Git, tree: Path, *target: str) -> None:
    # git still lists a worktree whose folder was deleted. Unlike `prune`, this forgets no other.
    if tree.is_dir():
        tree.rmdir()
    project.attempt("worktree", "remove", str(tree))
    began = time.monotonic()
    work = project.at(tree)
    common = project.common_folder()
    if (common / "git-crypt").is_dir():
        added = project.attempt("worktree", "add", "--quiet", "--no-checkout", *target)
        if not added.returncode:
            share_git_crypt_keys(common, Path(work.run("rev-parse", "--absolute-git-dir")))
            added = work.attempt("checkout", "--quiet", "--force")
    else:
        added = project.attempt("worktree", "add", "--quiet", *target)
    if added.returncode:
        raise BadInput(
            f"git cannot make the worktree {tree}: {complaint(added)} Fix that and try again."
        )
    if time.monotonic() - began > _LARGE_CHECKOUT_SECONDS:
        # git reads again each file that is not a second older than its index, on every look.
        time.sleep(1)
        work.attempt("update-index", "-q", "--refresh")
