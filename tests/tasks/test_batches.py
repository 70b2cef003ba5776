from dataclasses import replace

import pytest

from panepal.tasks.checkout import UncommittedChanges
from panepal.tasks.committing import MergeConflict
from panepal.tasks.merge_queue import CheckFailed, Landed
from tests.support.repository import add_hook, commit, git, write


@pytest.fixture
def land(new_task, tmp_path):
    """Lands a task for each set of files. Returns the results, and the trees that were checked."""

    def land(*changes, check="true", squash=False):
        tasks = [new_task() for _ in changes]
        for task, files in zip(tasks, changes, strict=True):
            write(task.folder, files)
        merges = [task.wanted(squash=squash) for task in tasks]
        runs = tmp_path / "runs"
        results = tasks[0].land(merges, check=f"git rev-parse HEAD^{{tree}} >> {runs}; {check}")
        return results, runs.read_text().split()

    return land


def kinds(results):
    return [type(result) for result in results]


@pytest.mark.parametrize("squash", [False, True])
def test_a_batch_is_checked_once_and_the_target_moves_once(shop, land, squash):
    results, trees = land({"a": "a"}, {"b": "b"}, {"c": "c"}, squash=squash)
    assert trees == [git(shop, "rev-parse", "main^{tree}")]
    assert {result.commit for result in results} == {git(shop, "rev-parse", "main")}
    assert git(shop, "rev-list", "--first-parent", "--count", "main") == "4"
    assert len(git(shop, "reflog", "main").split("\n")) == 2


def test_the_good_ones_land_and_the_rest_are_judged_on_the_final_target(shop, land):
    changes = [{"a": "a"}, {"bad": ""}, {"a": "other"}, {"b": "b"}, {"mine": "theirs"}]
    write(shop, {"mine": "uncommitted"})
    results, trees = land(*changes, check="! test -e bad")
    assert kinds(results) == [Landed, CheckFailed, MergeConflict, Landed, UncommittedChanges]
    assert results[1].checked.tip == git(shop, "rev-parse", "main")
    for tip in git(shop, "reflog", "--format=%T", "main").split():
        assert tip in trees


def test_a_conflict_with_a_task_that_fails_does_not_keep_a_task_back(shop, land):
    results, _ = land({"a": "bad"}, {"a": "good"}, check="! grep bad a")
    assert kinds(results) == [MergeConflict, Landed] and (shop / "a").read_text() == "good"


def test_a_target_that_fails_by_itself_is_not_searched_for_a_culprit(land):
    results, trees = land({"a": ""}, {"b": ""}, {"c": ""}, check="false")
    assert len(trees) == 2 and all("without any of these" in str(one) for one in results)


def test_a_hook_that_refuses_one_merge_leaves_a_checked_rest(shop, land):
    add_hook(shop, "pre-merge-commit", "! test -e b")
    results, trees = land({"a": ""}, {"b": ""}, {"c": ""})
    assert [isinstance(one, Landed) for one in results] == [True, False, True]
    assert git(shop, "rev-parse", "main^{tree}") in trees


def test_a_message_for_committed_work_gets_a_merge_commit_or_a_refusal(shop, new_task):
    task = new_task()
    commit(task.folder, {"a": "a"})
    wanted = replace(task.wanted(), message="Mine", needs_message=True)
    git(shop, "config", "merge.ff", "only")
    assert "your message" in str(task.land([wanted])[0])
    git(shop, "config", "--unset", "merge.ff")
    task.land([wanted])
    assert git(shop, "log", "-1", "--format=%s") == "Mine"
