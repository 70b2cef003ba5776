"""The scratch checkout, in which merges are built and checked.

It is a repository of its own, which borrows the user's objects and has a copy of their refs and
settings. So it can be on the target branch, and nothing that happens in it reaches theirs. Only its
files and its index last from one use to the next, which is what makes it quick.
"""

import hashlib
import itertools
import json
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from panepal.config.settings import TaskSettings
from panepal.git.command import Git, GitError
from panepal.harness import shared_services
from panepal.locks import try_lock
from panepal.paths import cannot_write, make_private_folder, remove_folder
from panepal.processes import end_processes
from panepal.tasks import submodules, worktrees
from panepal.tasks.environment import task_environment
from panepal.tasks.job import Job, Outcome
from panepal.tasks.worktrees import Repository

_COMMIT_HOOKS = ("pre-merge-commit", "pre-commit", "prepare-commit-msg", "commit-msg")
_SETTINGS_OF_ONE_CHECKOUT = re.compile(
    r"(include|includeif|extensions)\..*|index\.sparse"
    r"|core\.(bare|worktree|repositoryformatversion|hookspath)"
)
_OUR_SETTINGS = (
    ("core.sparseCheckout", "false"),
    ("core.splitIndex", "false"),
    ("core.fsmonitor", "false"),
    ("core.ignoreStat", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("submodule.recurse", "false"),
)
_KEPT_SECONDS = 7 * 24 * 3600


class Scratch:
    def __init__(
        self,
        repository: Repository,
        folder: Path,
        settings: TaskSettings,
        job: Job,
        task_folders: Sequence[Path],
        stores: Sequence[Path],
    ) -> None:
        # Should a check delete `.git`, git must not go on to reset a repository further up.
        self._ceiling = {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
        self.git = job.own(repository.git.at(folder)).with_variables(**self._ceiling)
        self._repository = repository
        self._settings = settings
        self._job = job
        self._task_folders = task_folders
        self._stores = stores
        self._git_folder = folder / ".git"
        self._is_clean = False
        self._is_set_up = False

    def begin(self, target: str, tip: str) -> None:
        """Check out the target, with no other file."""
        self._write_repository(target, tip)
        try:
            self._clean(tip)
        except GitError:  # A crash or a check has left what git cannot deal with.
            remove_folder(self.git.folder)
            self._write_repository(target, tip)
            self._clean(tip)

    def check_in_silence(self, commit: str) -> Outcome:
        """Its output would push that of the failure, which the user is reading, out of view."""
        job = self._job
        self._job = replace(job, on_step=lambda step: None, on_output=lambda text: None)
        try:
            return self.check(commit)
        finally:
            self._job = job

    def check(self, commit: str, *, again: bool = False) -> Outcome:
        """A tree that has passed here before is checked only with `again`."""
        settings = self._settings
        tree = self.git.run("rev-parse", f"{commit}^{{tree}}")
        key = json.dumps([tree, settings.check, settings.setup, settings.copy]).encode()
        passed = self._repository.folder / "passed" / hashlib.sha256(key).hexdigest()
        if passed.exists() and not again:
            return Outcome(True, "")
        outcome = self._set_up(commit)
        if outcome.passed and settings.check:
            self._job.step(f"running the check: {settings.check}")
            outcome = self._run(settings.check)
        if outcome.passed:
            with suppress(OSError):
                (make_private_folder(passed.parent) / passed.name).touch()
        return outcome

    def users_commit_hooks(self) -> list[Path]:
        folder = self._repository.git.git_path("hooks")
        return [folder / name for name in _COMMIT_HOOKS if os.access(folder / name, os.X_OK)]

    def with_hooks(self, hooks: Sequence[Path], trial: str, tip: str) -> Git:
        """Go back to `tip`, keeping what the setup makes for `trial`, which the hooks may need."""
        if not self._is_set_up:
            self._set_up(trial)
        # A hook that stages everything must not find what the check has written.
        self.git.run("clean", "-qffd")
        self._reset(tip)
        # `post-merge` and its like are left out, since they are for the user's own checkout.
        folder = make_private_folder(self._git_folder / "commit-hooks")
        for hook in hooks:
            script = folder / hook.name
            script.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(hook))} "$@"\n'))
            script.chmod(0o700)
        self._is_clean = False
        return self.git.with_config(f"core.hooksPath={folder}")

    def send_to_repository(self, commit: str, known: Sequence[str]) -> None:
        """Give the user's repository the objects of that commit. It has the `known` ones."""
        wanted = "".join(f"{one}\n" for one in (commit, *(f"^{other}" for other in known)))
        packed = self.git.attempt("pack-objects", "--revs", "--stdout", "--quiet", input=wanted)
        if packed.returncode:
            raise self.git.error(packed, "Nothing was merged.")
        self._job.own(self._repository.git).run(
            "unpack-objects", "-q", input=os.fsdecode(packed.stdout), fix="Nothing was merged."
        )

    def forget(self) -> None:
        """The copy of the user's settings may hold a token, and a commit has the task's text."""
        if self._git_folder.is_symlink() or self._git_folder.is_file():
            self._git_folder.unlink()
        for path in self._git_folder.glob("*"):
            if path.is_dir() and not path.is_symlink():
                remove_folder(path)
            elif path.name != "index":
                path.unlink()

    def _set_up(self, commit: str) -> Outcome:
        project = self._repository.git
        if not self._is_clean or self.git.commit_of("HEAD") != commit:
            self._clean(commit)
        self._is_clean = False
        self._is_set_up = True
        submodules.check_out_all(self.git, [project.folder, *self._task_folders], afresh=True)
        copied = worktrees.files_to_copy(project, self._settings.copy)
        worktrees.copy_files(project.folder, self.git.folder, copied)
        if not (setup := self._settings.setup):
            return Outcome(True, "")
        self._job.step(f"running the setup: {setup}")
        outcome = self._run(setup)
        # The check must see the commit's own files, even if the setup has rewritten a lock file.
        self._reset(commit)
        return (
            outcome if outcome.passed else Outcome(False, f"{outcome.output}\n(The setup failed.)")
        )

    def _run(self, command: str) -> Outcome:
        project = self._repository.git
        folder = self.git.folder
        environ = task_environment(project.environ, project.folder, folder, self._repository.home)
        passed, output = self._job.run(command, folder, environ | self._ceiling)
        # An agent that is given the output should look for these files in its own folder.
        return Outcome(passed, output.replace(f"{folder}/", ""))

    def _reset(self, commit: str) -> None:
        """Mostly nothing has to change, and seeing that takes a third of the time of a reset."""
        is_there = self.git.commit_of("HEAD") == commit
        if not (is_there and self.git.succeeds("diff-index", "--quiet", commit, "--")):
            self.git.run("reset", "--quiet", "--hard", commit)

    def _clean(self, commit: str) -> None:
        self._reset(commit)
        self.git.run("clean", "-qffdx")
        self._is_clean = True
        self._is_set_up = False

    def _write_repository(self, target: str, tip: str) -> None:
        project = self._repository.git
        common = self._repository.common_folder
        kinds = ("refs/heads", "refs/tags", "refs/remotes", "refs/replace")
        borrowed = [common / "objects", *(store / "objects" for store in self._stores)]
        files = {
            "HEAD": f"ref: refs/heads/{target}",
            f"refs/heads/{target}": tip,
            "packed-refs": project.run("for-each-ref", "--format=%(objectname) %(refname)", *kinds),
            "objects/info/alternates": "\n".join(map(str, borrowed)),
            "config": _config_file(project, is_sha256=len(tip) > 40),
        }
        try:
            self.forget()
            for name, text in files.items():
                make_private_folder((self._git_folder / name).parent)
                (self._git_folder / name).write_bytes(os.fsencode(f"{text}\n"))
            make_private_folder(self._git_folder / "info")
            for name in ("shallow", "info/exclude", "info/attributes"):
                with suppress(FileNotFoundError):
                    shutil.copyfile(common / name, self._git_folder / name)
            worktrees.share_git_crypt_keys(common, self._git_folder)
        except OSError as error:
            raise cannot_write(self._git_folder, error) from error


@contextmanager
def open_scratch(
    repository: Repository,
    settings: TaskSettings,
    job: Job,
    worktree: Path,
    stores: Sequence[Path] = (),
    other_worktrees: Sequence[Path] = (),
) -> Iterator[Scratch]:
    """The first one that is free, so that no task's check waits for another's."""
    for number in itertools.count(1):
        place = make_private_folder(repository.folder / f"scratch-{number}")
        with try_lock(place) as is_free:
            if not is_free:
                continue
            # Tools such as Docker Compose name what they make after the folder.
            folder = place / f"{repository.git.folder.name}-scratch-{number}"
            scratch = Scratch(
                repository, folder, settings, job, [worktree, *other_worktrees], stores
            )
            with _noting_user(place / "mark", job):
                try:
                    yield scratch
                finally:
                    with suppress(OSError):
                        scratch.forget()
            return


def remove_unused(home: Path) -> None:
    """End what killed hosts have left running, and delete what has not been used for a week."""
    oldest = time.time() - _KEPT_SECONDS
    for note in home.glob("repositories/*/passed/*"):
        with suppress(OSError):
            if note.stat().st_mtime < oldest:
                note.unlink()
    for place in home.glob("repositories/*/scratch-*"):
        with try_lock(place) as is_free:
            if not is_free:
                continue
            is_old = place.stat().st_mtime < oldest
            with suppress(OSError):
                _end_last_user(place / "mark", home)
            if is_old:
                for folder in filter(Path.is_dir, place.iterdir()):
                    remove_folder(folder)


@contextmanager
def _noting_user(note: Path, job: Job) -> Iterator[None]:
    try:
        _end_last_user(note, job.home)
        note.write_text(job.mark, "ascii")
    except OSError as error:
        raise cannot_write(note, error) from error
    try:
        yield
    finally:
        note.unlink(missing_ok=True)


def _end_last_user(note: Path, home: Path) -> None:
    """A host that was killed may have left a check running here."""
    with suppress(FileNotFoundError):
        end_processes(note.read_text("ascii"), shared_services(home))
        note.unlink()


def _config_file(project: Git, *, is_sha256: bool) -> str:
    """The settings as git has worked them out, since an `includeIf` would not match here."""
    settings = [("core.repositoryFormatVersion", "1"), ("core.bare", "false")]
    if is_sha256:
        settings.append(("extensions.objectFormat", "sha256"))
    for entry in project.paths("config", "--list", "-z"):
        key, has_value, value = entry.partition("\n")
        if not _SETTINGS_OF_ONE_CHECKOUT.fullmatch(key):
            settings.append((key, value if has_value else "true"))
    lines = []
    for key, value in (*settings, *_OUR_SETTINGS):
        section, _, rest = key.partition(".")
        subsection, has_subsection, name = rest.rpartition(".")
        heading = f"{section} {_quoted(subsection)}" if has_subsection else section
        lines.append(f"[{heading}]\n{name} = {_quoted(value)}")
    return "\n".join(lines)


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'
