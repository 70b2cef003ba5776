import os

import pytest

from panepal.git.changes import commits_since
from panepal.git.command import Git
from tests.support.repository import commit, git, make_repository


def branches(folder):
    return {one.subject: one.branch for one in commits_since(Git(folder, os.environ), 0)}


@pytest.mark.parametrize("trunk", ["main", "trunk"])
def test_a_merged_commit_is_listed_under_the_branch_that_it_landed_on(project, tmp_path, trunk):
    make_repository(project)
    git(project, "branch", "-M", trunk)
    own, later = tmp_path / "own", tmp_path / "later"
    git(project, "worktree", "add", "-b", "panepal/shop/ada", own)
    commit(own, {"a": "a"}, "Landed")
    git(project, "merge", "panepal/shop/ada")
    git(project, "branch", "backup")
    git(project, "worktree", "add", "-b", "panepal/shop/bob-1", later)
    commit(later, {"b": "b"}, "Still open")
    wanted = {"Begin": trunk, "Landed": trunk, "Still open": "panepal/shop/bob-1"}
    assert branches(project) == branches(later) == wanted


def test_the_trunk_keeps_its_commits_while_another_branch_is_checked_out(project):
    make_repository(project)
    git(project, "switch", "-c", "feature")
    commit(project, {"a": "a"}, "Mine")
    assert branches(project) == {"Begin": "main", "Mine": "feature"}


def test_a_folder_that_is_no_repository_has_no_commits(project):
    assert branches(project) == {}
