"""Work on a task that takes long. It reports how it is getting on, and can be stopped."""

import codecs
import os
import re
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from panepal.git.command import Git, Stopped, temporary_file, wait_or_stop
from panepal.harness import shared_services
from panepal.pane_mark import PANE_MARK
from panepal.paths import cannot_write
from panepal.processes import end_processes, session_members

KEPT_OUTPUT = 4000
LONGEST_SECONDS = 3600
_MOST_BYTES_AT_ONCE = 1 << 16
_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")


class Outcome(NamedTuple):
    passed: bool
    output: str
    """Only its end."""


@dataclass
class Job:
    home: Path
    mark: str
    """Every process of the job has this in its environment, so that it can be found and ended."""
    on_step: Callable[[str], None] = lambda step: None
    on_output: Callable[[str], None] = lambda text: None
    stopping: threading.Event = field(default_factory=threading.Event)

    def step(self, words: str) -> None:
        self.raise_if_stopped()
        self.on_step(words)

    def raise_if_stopped(self) -> None:
        if self.stopping.is_set():
            raise Stopped("It was stopped.")

    def own(self, git: Git) -> Git:
        """A git that ends when the job is stopped, with its hooks and its signing program."""
        marked = git.with_variables(**{PANE_MARK: self.mark})
        return replace(marked, should_stop=self.stopping.is_set)

    def run(self, command: str, folder: Path, environ: dict[str, str]) -> Outcome:
        """Run one of the project's commands, and then end all that it has started."""
        ours = {PANE_MARK: self.mark, "PANEPAL_HOME": str(self.home), "PWD": str(folder)}
        deadline = time.monotonic() + LONGEST_SECONDS
        with temporary_file() as file:
            output = _Output(file.fileno(), self.on_output)

            def should_stop() -> bool:
                output.pass_on()
                return self.stopping.is_set() or time.monotonic() > deadline

            try:
                process = subprocess.Popen(
                    command,
                    shell=True,
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                    cwd=folder,
                    env=environ | ours,
                    start_new_session=True,
                )
            except OSError as error:
                raise cannot_write(folder, error) from error
            try:
                status = wait_or_stop(process, should_stop)
            except Stopped:
                self.raise_if_stopped()
                return Outcome(False, f"{output.end()}\n(It was ended after an hour.)")
            finally:
                # macOS hides the environment of its own programs, so the mark alone misses some.
                end_processes(self.mark, shared_services(self.home), session_members(process.pid))
                output.pass_on()
            return Outcome(status == 0, output.end())


class _Output:
    """Follows the file that a command writes to."""

    def __init__(self, descriptor: int, listener: Callable[[str], None]) -> None:
        self._descriptor = descriptor
        self._listener = listener
        self._position = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def pass_on(self) -> None:
        size = os.fstat(self._descriptor).st_size
        if size - self._position > _MOST_BYTES_AT_ONCE:
            self._position = size - _MOST_BYTES_AT_ONCE
            self._listener("\n(Some output is left out.)\n")
        if data := os.pread(self._descriptor, max(size - self._position, 0), self._position):
            self._position += len(data)
            self._listener(_COLOURS.sub("", self._decoder.decode(data)))

    def end(self) -> str:
        start = max(os.fstat(self._descriptor).st_size - KEPT_OUTPUT, 0)
        data = os.pread(self._descriptor, KEPT_OUTPUT, start)
        return _COLOURS.sub("", data.decode(errors="replace")).strip()
