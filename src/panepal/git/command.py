"""Runs git in one folder."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from panepal.errors import BadInput, PanepalError
from panepal.paths import cannot_write
from panepal.text import one_line

# These would point git at the repository of whatever started panepal, such as a hook.
_OF_ANOTHER_REPOSITORY = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
)
_OURS = {"LANGUAGE": "en", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_EDITOR": ":"}


class GitError(PanepalError):
    pass


@dataclass(frozen=True)
class Git:
    folder: Path
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ)
    """It decides whose identity, hooks and keys are used."""
    variables: Mapping[str, str] = field(default_factory=dict)
    options: tuple[str, ...] = ()

    def at(self, folder: Path) -> "Git":
        return replace(self, folder=folder)

    def with_variables(self, **variables: str) -> "Git":
        return replace(self, variables={**self.variables, **variables})

    @property
    def whole_environ(self) -> dict[str, str]:
        kept = {k: v for k, v in self.environ.items() if k not in _OF_ANOTHER_REPOSITORY}
        return {**kept, **_OURS, **self.variables}

    def with_hooks_of(self, checkout: Path) -> "Git":
        """A relative `core.hooksPath`, as husky sets, may name a folder that a worktree lacks."""
        hooks = self.at(checkout).find("config", "--type=path", "core.hooksPath")
        return (
            replace(self, options=("-c", f"core.hooksPath={checkout / hooks}")) if hooks else self
        )

    def attempt(self, *words: str, input: str = "") -> subprocess.CompletedProcess[bytes]:
        # Pipes would stay open for as long as anything runs that a hook has left behind.
        with _scratch_file() as output, _scratch_file() as errors:
            try:
                status = subprocess.run(
                    ["git", "-C", str(self.folder), *self.options, *words],
                    input=os.fsencode(input),
                    stdout=output,
                    stderr=errors,
                    env=self.whole_environ,
                    # A signal to the host's group must not stop git halfway through a checkout.
                    start_new_session=True,
                ).returncode
            except FileNotFoundError as error:
                raise BadInput("This needs git, which was not found. Install it.") from error
            output.seek(0)
            errors.seek(0)
            return subprocess.CompletedProcess(words, status, output.read(), errors.read())

    def succeeds(self, *words: str) -> bool:
        return not self.attempt(*words).returncode

    def find(self, *words: str) -> str | None:
        """The output, or None if git fails."""
        done = self.attempt(*words)
        return None if done.returncode else _text(done.stdout)

    def run(self, *words: str, input: str = "", fix: str = "Correct that and try again.") -> str:
        if (done := self.attempt(*words, input=input)).returncode:
            verb = next(word for word in words if word[0] != "-" and "=" not in word)
            raise GitError(f"git {verb} failed in {self.folder}: {complaint(done)} {fix}")
        return _text(done.stdout)

    def paths(self, *words: str) -> list[str]:
        """For a command with `-z`."""
        return self.run(*words).split("\0")[:-1]

    def commit_of(self, name: str) -> str | None:
        return self.find("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    def branch(self) -> str | None:
        """The one that is checked out."""
        ref = self.find("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def root(self) -> Path | None:
        found = self.find("rev-parse", "--show-toplevel")
        return Path(found) if found else None


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    lines = (done.stderr.strip() or done.stdout).decode(errors="replace").splitlines()
    said = " ".join(line.strip() for line in lines if not line.startswith("hint:"))
    return (one_line(said[-400:]).strip() or f"status {done.returncode}").rstrip(".") + "."


def _scratch_file() -> IO[bytes]:
    try:
        return tempfile.TemporaryFile()
    except OSError as error:
        raise cannot_write(Path(error.filename or "a temporary file"), error) from error


def _text(output: bytes) -> str:
    return os.fsdecode(output).removesuffix("\n")
