"""The real `gh`, against a mock of GitHub."""

import os

import pytest

from panepal.errors import BadInput, NotFound
from panepal.git.command import Git
from panepal.tasks.github import RateLimited, Unavailable, read_issue
from tests.support.github import LOGGED_OUT, RATE_LIMIT, REMOTE, mock_github
from tests.support.programs import needs
from tests.support.repository import git

pytestmark = needs("gh")


@pytest.fixture
def github(monkeypatch):
    with mock_github(monkeypatch) as server:
        yield server


@pytest.fixture
def clone(tmp_path):
    git(tmp_path, "init", "-q", "clone")
    git(tmp_path / "clone", "remote", "add", "origin", REMOTE)
    return Git(tmp_path / "clone")


def test_an_issue_is_read_whatever_gh_is_told_about_colour(github, clone, monkeypatch):
    monkeypatch.setenv("CLICOLOR_FORCE", "1")
    github.issues[7] = {"title": "Rounding", "body": "a\r\nb", "url": "http://github.localhost/7"}
    assert read_issue(clone, 7) == ("Rounding", "a\nb", "http://github.localhost/7")


def test_each_failure_of_gh_names_its_cause_and_its_fix(github, clone):
    with pytest.raises(NotFound, match=r"no issue 8 .* 'gh issue list'"):
        read_issue(clone, 8)
    with pytest.raises(BadInput, match=r"--issue needs gh.* Install"):
        read_issue(Git(clone.folder, {"PATH": str(clone.folder)}), 7)
    github.refusal = LOGGED_OUT
    with pytest.raises(Unavailable, match=r"logged out.* 'gh auth login'"):
        read_issue(clone, 7)
    github.refusal = RATE_LIMIT
    with pytest.raises(RateLimited, match=r"rate limit.* Wait"):
        read_issue(clone, 7)
    os.unlink(github.server_address)
    with pytest.raises(Unavailable, match=r"cannot be reached.* network"):
        read_issue(clone, 7)
    git(clone.folder, "remote", "remove", "origin")
    with pytest.raises(BadInput, match="no remote on GitHub"):
        read_issue(clone, 7)
