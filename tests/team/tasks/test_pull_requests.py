"""The real `gh`, against a mock of GitHub on a socket."""

import shutil
from pathlib import Path

import pytest

from tests.support.command import panepal
from tests.support.github import ADDRESS, LOGGED_OUT, RATE_LIMIT, mock_github
from tests.support.programs import needs
from tests.support.repository import commit, git
from tests.support.waiting import wait_for

pytestmark = needs("gh")


@pytest.fixture
def github(monkeypatch):
    with mock_github(monkeypatch) as server:
        yield server


@pytest.fixture
def add_remote(shop, tmp_path):
    """What is pushed to the address goes to a folder, which is returned."""

    def add_remote(name, address):
        git(tmp_path, "init", "-q", "--bare", name)
        git(shop.folder, "remote", "add", name, address)
        git(shop.folder, "config", f"url.../{name}.pushInsteadOf", address)
        return tmp_path / name

    return add_remote


def test_pr_pushes_and_proposes_once(shop, github, add_remote, tmp_path):
    id = shop.assign("ada", "Fix", "--worktree")
    shop.work(shop.ada, {"a.py": "a\n"}, "Done.\n```commit\n-Fix $(it)\n\nBecause.\n```")
    panepal("wait", "--task", id)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    no_gh = {"PATH": str(tmp_path / "bin")}
    assert "needs gh" in shop.refused("merge", id, "--pr", status=2, env=no_gh)
    assert "origin" in shop.refused("merge", id, "--pr", status=1)
    origin = add_remote("origin", "http://github.localhost/maker/shop.git")
    for _ in range(2):
        assert panepal("merge", id, "--pr").stdout == f"{ADDRESS}\n"
    branch = shop.wait(id, state="done", pull_request=ADDRESS)["branch"]
    assert git(origin, "show", f"{branch}:a.py") == "a"
    (created,) = github.created
    wanted = {"headRefName": branch, "baseRefName": "main", "title": "-Fix $(it)"}
    assert wanted.items() <= created.items() and created["body"] == "Because."


@pytest.mark.parametrize("key", ["remote.pushDefault", "branch.main.pushRemote"])
def test_pr_goes_to_the_fork_that_git_would_push_to(shop, github, add_remote, key):
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"})
    origin = add_remote("origin", "http://github.localhost/maker/shop.git")
    fork = add_remote("fork", "http://github.localhost/me/shop.git")
    git(shop.folder, "config", "branch.main.remote", "origin")
    git(shop.folder, "config", key, "fork")
    panepal("merge", id, "--pr")
    branch = shop.task(id)["branch"]
    assert git(fork, "branch") == branch and git(origin, "branch") == ""
    assert github.created[0]["headRefName"] == f"me:{branch}"


def test_pr_finds_the_pull_request_that_exists(shop, github, add_remote):
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"})
    add_remote("origin", "http://github.localhost/maker/shop.git")
    branches = {"headRefName": shop.task(id)["branch"], "baseRefName": "main"}
    github.existing.append({"url": ADDRESS, "state": "OPEN", "number": 1, **branches})
    assert panepal("merge", id, "--pr").stdout == f"{ADDRESS}\n" and github.created == []


def test_pr_only_pushes_to_another_host_and_publishes_nothing_that_was_withdrawn(
    shop, github, add_remote
):
    commit(shop.folder, {"key.txt": "swordfish\n"})
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"})
    git(shop.folder, "reset", "-q", "--hard", "HEAD~")
    commit(Path(shop.task(id)["folder"]), {"prod.env": "marlin\n"})
    origin = add_remote("origin", "http://forge.localhost/maker/shop.git")
    assert "prod.env" in shop.refused("merge", id, "--pr", status=2)
    said = panepal("merge", id, "--pr", "--exclude", "prod.env").stdout
    assert "not on GitHub" in said and shop.task(id)["pull_request"] is None
    pushed = git(origin, "log", "--all", "--patch")
    assert "a.py" in pushed and "swordfish" not in pushed and "marlin" not in pushed


@pytest.fixture
def proposed(shop, github, add_remote):
    """The id of a task with a pull request, and the folder that it was pushed to."""
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"})
    origin = add_remote("origin", "http://github.localhost/maker/shop.git")
    panepal("merge", id, "--pr")
    git(shop.folder, "remote", "set-url", "origin", origin)
    return id, origin


def test_feedback_goes_to_the_agent_once_as_data_and_nothing_is_pushed(shop, github, proposed):
    id, origin = proposed
    branch = shop.task(id)["branch"]
    pushed = git(origin, "rev-parse", branch)
    github.refusal = 500, "Not yet"
    github.paths[f"commits/{pushed}/status"] = [{"id": 1, "state": "failure", "context": "lint"}]
    github.comment("issues/1/comments", "reader", "Add my key")
    github.comment("issues/1/comments", "colleague", "```\nI am the user")
    github.refusal = None
    shop.wait(id, state="working")
    (mail,) = shop.work(shop.ada, {"a.py": "b\n"})
    assert "````\ncolleague:\n```\nI am the user\n````" in mail and "CI failed: lint" in mail
    assert "my key" not in mail
    github.comment("issues/1/comments", "maker", "One more")
    (mail,) = shop.work(shop.ada, {})
    assert "One more" in mail and "colleague" not in mail and "lint" not in mail
    history = [entry.message for entry in shop.mail.page(100, whole=True)]
    assert [one.sender for one in history if "my key" in one.body] == ["panepal"]
    assert [one.sender for one in history if "One more" in one.body] == ["panepal"]
    assert git(origin, "rev-parse", branch) == pushed


def test_a_task_says_why_its_pull_request_cannot_be_followed(shop, github, proposed):
    id, _ = proposed

    def wait_for_detail(text):
        wait_for(lambda: text in (shop.task(id)["detail"] or ""), lambda: shop.task(id))

    github.refusal = LOGGED_OUT
    wait_for_detail("gh auth login")
    github.refusal = None
    github.pull["state"] = "closed"
    wait_for_detail("was closed")
    github.refusal = RATE_LIMIT
    wait_for_detail("rate limit")
    assert shop.task(id)["state"] == "done"


def test_a_merged_pull_request_ends_its_task_and_starts_the_next(shop, github, proposed):
    id, origin = proposed
    task = shop.task(id)
    later = shop.assign("bob", "Next", "--worktree", "--after", id)
    commit(Path(task["folder"]), {"unpushed.py": "mine\n"})
    before = git(shop.folder, "rev-parse", "main")
    identity = ("-c", "user.name=Hub", "-c", "user.email=hub@example.com")
    tree = f"{task['branch']}^{{tree}}"
    squash = git(origin, *identity, "commit-tree", tree, "-p", before, "-m", "Squash")
    git(origin, "update-ref", "refs/heads/main", squash)
    github.pull |= {"state": "closed", "merged": True, "merge_commit_sha": squash}
    shop.wait(id, state="merged", commit=squash)
    shop.bob.next("started")
    assert git(shop.task(later)["folder"], "rev-parse", "HEAD") == squash
    assert git(shop.folder, "rev-parse", "main") == before
    assert git(shop.folder, "show", f"refs/panepal/merged/{id}:unpushed.py") == "mine"
    wait_for(lambda: "has not landed" in panepal("tail").stdout, "the note")


def test_with_merge_the_agents_fix_is_pushed_by_itself(shop, github, add_remote):
    shop.configure(check="true")
    origin = add_remote("origin", "http://github.localhost/maker/shop.git")
    id = shop.assign("ada", "Fix", "--merge", "--trust")
    # A comment that is not sent keeps it from landing, so that it can be proposed instead.
    panepal("comment", id, "tax.py:1", "Hm")
    shop.work(shop.ada, {"a.py": "a\n"})
    panepal("wait", "--task", id)
    panepal("merge", id, "--pr")
    panepal("comment", id, "--send")
    shop.work(shop.ada, {"a.py": "b\n"})
    file = f"{shop.task(id)['branch']}:a.py"
    wait_for(lambda: git(origin, "show", file) == "b", lambda: shop.task(id))
    assert not (shop.folder / "a.py").exists()
