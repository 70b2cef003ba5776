"""Runs `gh`, and turns each way in which it fails into one line. Every call here blocks."""

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import msgspec

from panepal.errors import BadInput, NotFound, PanepalError
from panepal.git.command import Git, Stopped, complaint, temporary_file, wait_or_stop

T = TypeVar("T")

_LONGEST_SECONDS = 60
_OURS = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
# These would colour the JSON, or mix other text into the errors.
_DROPPED = ("CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "DEBUG")
_NO_REMOTE = re.compile(r"no git remotes|none of the git remotes|not a git repository", re.I)
_LOGGED_OUT = re.compile(r"HTTP 401|Bad credentials|gh auth login", re.I)
_RATE_LIMIT = re.compile(r"rate limit|HTTP 429", re.I)
_NO_NETWORK = re.compile(r"error connecting to|dial (tcp|unix)|timeout|connection reset|\bEOF\b")
_SERVER_ERROR = re.compile(r"HTTP 5\d\d")
_NOT_FOUND = re.compile(r"HTTP 404|HTTP 410|Could not resolve to an? ")
_EXISTS = re.compile(r"already exists:\s+(https?://\S+)")
_PULL_REQUEST = re.compile(r"https?://([\w.:-]+)/([\w.-]+/[\w.-]+)/pull/(\d+)")


class Unavailable(PanepalError):
    """No call to GitHub can succeed just now."""


class RateLimited(Unavailable):
    pass


class Issue(NamedTuple):
    title: str
    body: str
    url: str


class PullRequestAddress(NamedTuple):
    host: str
    repository: str
    """As `OWNER/NAME`."""
    number: int


class _IssueReply(msgspec.Struct):
    title: str
    url: str
    body: str | None = None


def find_gh(project: Git) -> str | None:
    return shutil.which("gh", path=project.environ.get("PATH"))


def check_installed(project: Git, needed_by: str = "This") -> str:
    if (gh := find_gh(project)) is None:
        raise BadInput(
            f"{needed_by} needs gh, which was not found. Install it from https://cli.github.com."
        )
    return gh


def read_issue(project: Git, number: int) -> Issue:
    check_installed(project, "--issue")
    missing = NotFound(f"This repository has no issue {number} on GitHub. See 'gh issue list'.")
    if not 0 < number < 2**31:
        raise missing
    try:
        reply = _run(project, "issue", "view", str(number), "--json=title,body,url")
    except NotFound as error:
        if "Repository" in str(error):
            raise
        raise missing from error
    try:
        issue = msgspec.json.decode(reply, type=_IssueReply)
    except msgspec.DecodeError as error:
        raise _unreadable(error) from error
    return Issue(issue.title, (issue.body or "").replace("\r\n", "\n"), issue.url)


def create_pull_request(project: Git, head: str, base: str, message: str) -> str:
    """Returns its address, also if it was open already."""
    title, _, body = message.partition("\n")
    options = (f"--head={head}", f"--base={base}", f"--title={title}", "--body-file=-")
    done = _attempt(project, "pr", "create", *options, input=body.strip())
    if not done.returncode:
        return done.stdout.decode(errors="replace").strip().rpartition("\n")[2]
    if existing := _EXISTS.search(done.stderr.decode(errors="replace")):
        return existing[1]
    raise _failure(done)


def parse_address(url: str) -> PullRequestAddress:
    if (found := _PULL_REQUEST.fullmatch(url)) is None:
        raise BadInput(f"{url} is not the address of a pull request. Look at it on GitHub.")
    return PullRequestAddress(found[1], found[2], int(found[3]))


@dataclass(frozen=True)
class Api:
    """GitHub's REST API. Each path starts at the repository of the pull request."""

    project: Git
    address: PullRequestAddress

    def get(self, path: str, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.text(path), type=kind)
        except msgspec.DecodeError as error:
            raise _unreadable(error) from error

    def list(self, path: str, kind: type[T], key: str | None = None) -> Iterator[T]:
        """The items of all pages. With `key`, a page is an object that has them under that."""
        # Older versions of gh print one page after the other, and newer ones may join them.
        rest = self.text(f"{path}?per_page=100", "--paginate").strip()
        try:
            while rest:
                page, end = json.JSONDecoder().raw_decode(rest)
                rest = rest[end:].lstrip()
                for item in page[key] if key else page:
                    yield msgspec.convert(item, kind)
        except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
            raise _unreadable(error) from error

    def text(self, path: str, *options: str) -> str:
        host, repository, _ = self.address
        words = ("api", f"--hostname={host}", *options, f"repos/{repository}/{path}")
        return _run(self.project, *words).decode(errors="replace")


def _run(project: Git, *words: str) -> bytes:
    if (done := _attempt(project, *words)).returncode:
        raise _failure(done)
    return done.stdout


def _attempt(project: Git, *words: str, input: str = "") -> subprocess.CompletedProcess[bytes]:
    gh = check_installed(project)
    environ = {name: value for name, value in project.whole_environ.items() if name not in _DROPPED}
    deadline = time.monotonic() + _LONGEST_SECONDS
    with (
        temporary_file(os.fsencode(input)) as given,
        temporary_file() as output,
        temporary_file() as errors,
    ):
        try:
            process = subprocess.Popen(
                [gh, *words],
                stdin=given,
                stdout=output,
                stderr=errors,
                cwd=project.folder,
                env=environ | _OURS,
                start_new_session=True,
            )
        except OSError as error:
            raise Unavailable(
                f"{gh} cannot be run in {project.folder}: {error.strerror}. Fix that and try again."
            ) from error
        try:
            status = wait_or_stop(
                process, lambda: project.should_stop() or time.monotonic() > deadline
            )
        except Stopped:
            if project.should_stop():
                raise
            raise Unavailable("GitHub did not answer in a minute. Check your network.") from None
        output.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(words, status, output.read(), errors.read())


def _failure(done: subprocess.CompletedProcess[bytes]) -> PanepalError:
    said = done.stderr.decode(errors="replace")
    # gh's own advice for this is to log in, so it must be told apart first.
    if _NO_REMOTE.search(said):
        return BadInput("This folder has no remote on GitHub. Add one with 'git remote add'.")
    if _RATE_LIMIT.search(said):
        return RateLimited("GitHub's rate limit is used up. Wait a while; it resets every hour.")
    if _LOGGED_OUT.search(said):
        return Unavailable("gh is logged out. Run 'gh auth login'.")
    if _NO_NETWORK.search(said):
        return Unavailable("GitHub cannot be reached. Check your network.")
    if _SERVER_ERROR.search(said):
        return Unavailable(f"GitHub has a fault of its own: {complaint(done)} Try again later.")
    if _NOT_FOUND.search(said):
        return NotFound(f"gh failed: {complaint(done)} Check the remote, and 'gh auth status'.")
    return PanepalError(f"gh failed: {complaint(done)} Fix that and try again.")


def _unreadable(error: Exception) -> PanepalError:
    return PanepalError(f"GitHub's reply cannot be read: {error}. Try a newer gh.")
