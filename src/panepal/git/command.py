"""Runs git in one folder."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from panepal.errors import BadInput, PanepalError
from panepal.paths import cannot_write
from panepal.text import one_line

# These would point git at the repository of whatever started panepal, such as a hook.
REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
)
_OURS = {"LANGUAGE": "en", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_EDITOR": ":"}
_POLL_SECONDS = 0.05
_SECONDS_TO_CLEAN_UP = 2


class GitError(PanepalError):
    pass


class Stopped(PanepalError):
    """Another thread has asked for the work to end."""


def wait_or_stop(process: subprocess.Popen[bytes], should_stop: Callable[[], bool]) -> int:
    """Returns its exit status. The process must lead a process group of its own."""
    # `Popen.wait` with a time limit polls, which would add to the time of every short command.
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    while True:
        waiter.join(_POLL_SECONDS)
        if not waiter.is_alive():
            return process.returncode
        if should_stop():
            break
    # On SIGTERM git removes its lock files.
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        waiter.join(_SECONDS_TO_CLEAN_UP)
    raise Stopped("It was stopped.")


@dataclass(frozen=True)
class Git:
    folder: Path
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ)
    """It decides whose identity, hooks and keys are used."""
    variables: Mapping[str, str] = field(default_factory=dict)
    options: tuple[str, ...] = ()
    should_stop: Callable[[], bool] = lambda: False

    def at(self, folder: Path) -> "Git":
        return replace(self, folder=folder)

    def with_variables(self, **variables: str) -> "Git":
        return replace(self, variables={**self.variables, **variables})

    def with_config(self, *settings: str) -> "Git":
        """Each setting is `key=value`."""
        added = [word for setting in settings for word in ("-c", setting)]
        return replace(self, options=(*self.options, *added))

    def without_hooks(self) -> "Git":
        return self.with_config("core.hooksPath=/dev/null")

    @property
    def whole_environ(self) -> dict[str, str]:
        kept = {k: v for k, v in self.environ.items() if k not in REPOSITORY_VARIABLES}
        return {**kept, **_OURS, **self.variables}

    def attempt(self, *words: str, input: str = "") -> subprocess.CompletedProcess[bytes]:
        with temporary_file() as output:
            done = self._run_into(output, words, input)
            done.stdout = output.read()
        return done

    def succeeds(self, *words: str) -> bool:
        return not self.attempt(*words).returncode

    def find(self, *words: str) -> str | None:
        """The output, or None if git fails."""
        done = self.attempt(*words)
        return None if done.returncode else _text(done.stdout)

    def run(self, *words: str, input: str = "", fix: str = "Fix that and try again.") -> str:
        if (done := self.attempt(*words, input=input)).returncode:
            raise self.error(done, fix)
        return _text(done.stdout)

    @contextmanager
    def stream(self, *words: str, input: str = "") -> Iterator[IO[bytes]]:
        """For output that may be too large to hold in memory."""
        with temporary_file() as output:
            if (done := self._run_into(output, words, input)).returncode:
                raise self.error(done, "Fix that and try again.")
            yield output

    def error(self, done: subprocess.CompletedProcess[bytes], fix: str) -> GitError:
        verb = next(word for word in done.args if word[0] != "-")
        return GitError(f"git {verb} failed in {self.folder}: {complaint(done)} {fix}")

    def paths(self, *words: str, input: str = "") -> list[str]:
        """For a command with `-z`."""
        return self.run(*words, input=input).split("\0")[:-1]

    def lines(self, *words: str, input: str = "") -> list[str]:
        output = self.run(*words, input=input)
        return output.split("\n") if output else []

    def commit_of(self, name: str) -> str | None:
        return self.find("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    def commits_of(self, *names: str) -> list[str | None]:
        asked = "".join(f"{name}^{{commit}}\n" for name in names)
        found = self.lines("cat-file", "--batch-check=%(objectname)", input=asked)
        return [None if " " in line else line for line in found]

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.succeeds("merge-base", "--is-ancestor", older, newer)

    def branch(self) -> str | None:
        """The one that is checked out."""
        ref = self.find("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def root(self) -> Path | None:
        found = self.find("rev-parse", "--show-toplevel")
        return Path(found) if found else None

    def git_path(self, name: str) -> Path:
        """Where git keeps `index`, `objects`, `hooks` and the like for this folder."""
        return self.folder / self.run("rev-parse", "--git-path", name)

    def common_folder(self) -> Path:
        """The `.git` folder that all worktrees of the repository share."""
        return (self.folder / self.run("rev-parse", "--git-common-dir")).resolve()

    def _run_into(
        self, output: IO[bytes], words: tuple[str, ...], input: str
    ) -> subprocess.CompletedProcess[bytes]:
        # Pipes would stay open for as long as anything runs that a hook has left behind.
        with temporary_file(os.fsencode(input)) as given, temporary_file() as errors:
            try:
                process = subprocess.Popen(
                    ["git", "-C", str(self.folder), *self.options, *words],
                    stdin=given,
                    stdout=output,
                    stderr=errors,
                    env=self.whole_environ,
                    # A signal to the host's group must not stop git halfway through a checkout.
                    start_new_session=True,
                )
            except FileNotFoundError as error:
                raise BadInput("This needs git, which was not found. Install it.") from error
            status = wait_or_stop(process, self.should_stop)
            output.seek(0)
            errors.seek(0)
            return subprocess.CompletedProcess(words, status, b"", errors.read())


def nul_list(paths: Iterable[str]) -> str:
    """The input of a command with `-z --stdin`."""
    return "".join(f"{path}\0" for path in paths)


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    lines = (done.stderr.strip() or done.stdout).decode(errors="replace").splitlines()
    said = " ".join(line.strip() for line in lines if not line.startswith("hint:"))
    return (one_line(said[-400:]).strip() or f"status {done.returncode}").rstrip(".") + "."


def temporary_file(content: bytes = b"") -> IO[bytes]:
    try:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        file.write(content)
        file.seek(0)
    except OSError as error:
        raise cannot_write(Path(error.filename or "a temporary file"), error) from error
    return file


def _text(output: bytes) -> str:
    return os.fsdecode(output).removesuffix("\n")
