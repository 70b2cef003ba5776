"""The real `gh`, against a mock of GitHub."""

import os

import pytest

from panepal.errors import BadInput, NotFound
from panepal.git.command import Git
from panepal.tasks import feedback
from panepal.tasks.github import Api, RateLimited, Unavailable, parse_address, read_issue
from tests.support.github import ADDRESS, LOGGED_OUT, RATE_LIMIT, REMOTE, mock_github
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


def test_comments_come_from_every_page_and_only_a_writers_are_for_the_agent(github, clone):
    for login in ("maker", "reader", "stranger", "ci[bot]", "colleague"):
        github.comment("issues/1/comments", login, "Hm")
    github.comment("pulls/1/reviews", "colleague", "Nearly", state="CHANGES_REQUESTED")
    github.comment("pulls/1/reviews", "maker", "A draft", state="PENDING")
    github.comment("pulls/1/comments", "colleague", "Round", path="tax.py", line=3)
    github.comment("pulls/1/comments", "maker", "A draft", path="a", pull_request_review_id=2)
    items = list(feedback.find_comments(Api(clone, parse_address(ADDRESS)), ["comment-1"]))
    assert [item.text for item in items if item.is_for_agent] == [
        "colleague in a review (changes requested):\nNearly",
        "colleague on tax.py:3:\nRound",
        "colleague:\nHm",
    ]
    assert len(items) == 6


def test_failed_ci_comes_with_the_end_of_its_log_if_that_can_be_had(github, clone):
    conclusions = ["success", None, "failure", "timed_out", "failure"]
    github.paths = {
        "commits/abc/check-runs": [
            {"id": id, "name": f"job {id}", "conclusion": one} for id, one in enumerate(conclusions)
        ],
        "actions/jobs/2/logs": "2030-01-01T00:00:00.1Z 1 failed\n##[error]Exit 1\nCleaning up\n",
        "commits/abc/status": [{"id": 1, "state": "error", "context": "lint"}],
    }
    items = feedback.find_failures(Api(clone, parse_address(ADDRESS)), "abc", ["run-4"])
    assert [item.text for item in items] == [
        "CI failed: job 2\nThe end of its log:\n1 failed\n##[error]Exit 1",
        "CI failed: job 3",
        "CI failed: lint",
    ]
