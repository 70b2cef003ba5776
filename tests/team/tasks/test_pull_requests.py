"""The real `gh`, against a mock of GitHub on a socket."""

import shutil
from pathlib import Path

import pytest

from tests.support.command import panepal
from tests.support.github import ADDRESS, mock_github
from tests.support.programs import needs
from tests.support.repository import commit, git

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
    id = shop.done(shop.ada, "-Fix $(it)\n\nBecause.", {"a.py": "a\n"})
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
