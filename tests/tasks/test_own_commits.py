import pytest

from panepal.tasks.committing import MergeConflict
from tests.support.repository import TAX, commit, git, write


def history_of(folder, branch="main"):
    return git(folder, "log", "--patch", "-m", branch)


def subjects(folder):
    return git(folder, "log", "--format=%s").split("\n")


def amend_the_key_away(shop):
    git(shop, "rm", "-q", "key.txt")
    git(shop, "commit", "-q", "--amend", "--no-edit")


def reset_the_key_away(shop):
    git(shop, "reset", "-q", "--hard", "HEAD~")


def expire_the_reflog_too(shop):
    amend_the_key_away(shop)
    git(shop, "reflog", "expire", "--expire=now", "--all")


@pytest.mark.parametrize("user", [amend_the_key_away, reset_the_key_away, expire_the_reflog_too])
@pytest.mark.parametrize("agent", ["", "rebase -q main", "merge -q --no-edit main"])
def test_what_the_target_has_lost_does_not_come_back(shop, new_task, user, agent):
    commit(shop, {"key.txt": "swordfish\n", "kept.py": "kept\n"}, "With a key")
    task = new_task()
    commit(task.folder, {"a.py": "a\n"}, "First")
    user(shop)
    commit(shop, {"later.py": "later\n"}, "Later")
    if agent:
        git(task.folder, *agent.split())
    write(task.folder, {"b.py": "b\n"})
    assert task.paths() == ["a.py", "b.py"]
    task.merge()
    assert "swordfish" not in history_of(shop)
    assert all((shop / name).exists() for name in ("a.py", "b.py", "later.py"))
    assert ("First" in subjects(shop)) is not agent.startswith("merge")


def test_a_lost_commit_that_the_agent_had_merged_does_not_come_back(shop, new_task):
    task = new_task()
    commit(task.folder, {"a.py": "a\n"})
    commit(shop, {"key.txt": "swordfish\n", "kept.py": "kept\n"})
    git(task.folder, "merge", "-q", "--no-edit", "main")
    amend_the_key_away(shop)
    assert task.paths() == ["a.py"]
    task.merge()
    assert "swordfish" not in history_of(shop) and (shop / "a.py").exists()


def test_an_agent_that_amends_the_users_commit_lands_only_its_own_part(shop, new_task):
    commit(shop, {"key.txt": "swordfish\n", "kept.py": "kept\n"})
    task = new_task()
    write(task.folder, {"notes.md": "By the agent\n"})
    git(task.folder, "commit", "-qa", "--amend", "--no-edit")
    amend_the_key_away(shop)
    assert task.paths() == ["notes.md"]
    task.merge()
    assert "swordfish" not in history_of(shop) and "By the agent" in history_of(shop)


def test_a_conflict_with_an_amended_target_goes_to_the_agent_without_what_was_lost(shop, new_task):
    commit(shop, {"key.txt": "swordfish\n", "kept.py": "kept\n"})
    task = new_task()
    commit(task.folder, {"tax.py": TAX.replace("line 5\n", "ours\n")})
    amend_the_key_away(shop)
    commit(shop, {"tax.py": TAX.replace("line 5\n", "theirs\n")})
    assert task.look().conflicts == ("tax.py",)
    with pytest.raises(MergeConflict):
        task.merge()
    assert task.bring_in_target() == ["tax.py"]
    assert not (task.folder / "key.txt").exists()
    write(task.folder, {"tax.py": TAX.replace("line 5\n", "both\n")})
    task.merge()
    assert "swordfish" not in history_of(shop) and "both" in (shop / "tax.py").read_text()


def test_work_that_the_user_has_merged_by_hand_and_undone_is_still_the_tasks(shop, new_task):
    task = new_task()
    commit(task.folder, {"a.py": "a\n"})
    git(shop, "merge", "-q", task.worktree.branch)
    git(shop, "reset", "-q", "--hard", "HEAD~")
    assert task.paths() == ["a.py"]


@pytest.mark.parametrize("how", ["rebase", "merge"])
def test_upstream_commits_are_the_tasks_only_if_it_has_merged_them(shop, new_task, tmp_path, how):
    git(tmp_path, "clone", "-q", shop, "remote", "-c", "user.name=A", "-c", "user.email=a@b.c")
    commit(tmp_path / "remote", {"upstream.py": "upstream\n"})
    git(shop, "remote", "add", "-f", "origin", tmp_path / "remote")
    git(shop, "branch", "-qu", "origin/main")
    task = new_task()
    commit(task.folder, {"a.py": "a\n"})
    git(task.folder, how, "-q", "origin/main")
    assert task.paths() == (["a.py"] if how == "rebase" else ["a.py", "upstream.py"])
    task.merge()
    assert (shop / "upstream.py").exists() is (how == "merge")


@pytest.mark.parametrize("move", ["switch -q --detach", "branch -m mine", "switch -q users"])
def test_the_work_lands_from_wherever_its_head_is(shop, new_task, move):
    git(shop, "branch", "users")
    task = new_task()
    git(task.folder, *move.split())
    commit(task.folder, {"a.py": "a\n"}, "Committed")
    users = git(shop, "rev-parse", "users")
    write(task.folder, {"b.py": "b\n"})
    task.merge()
    assert subjects(shop) == ["The task", "Committed", "Begin"]
    assert git(shop, "rev-parse", "users") == users


def test_an_agent_that_is_on_the_target_does_not_get_past_the_check(shop, new_task):
    task = new_task()
    git(shop, "switch", "-qc", "elsewhere")
    git(task.folder, "switch", "-q", "main")
    write(task.folder, {"a.py": "a\n"})
    with pytest.raises(Exception, match="fails the check"):
        task.merge(check="! test -e a.py")
    assert "a.py" not in history_of(shop)


def test_a_renamed_target_is_followed(shop, new_task):
    task = new_task()
    write(task.folder, {"a.py": "a\n"})
    git(shop, "branch", "-m", "master")
    git(shop, "branch", "-m", "trunk")
    assert task.merge().target == "trunk" and (shop / "a.py").exists()


def test_half_of_a_rebase_is_not_landed(shop, new_task):
    task = new_task()
    commit(task.folder, {"a.py": "a\n"})
    commit(task.folder, {"b.py": "b\n"})
    git(task.folder, "rebase", "--exec", "false", "main", check=False)
    with pytest.raises(Exception, match="middle of a rebase"):
        task.commit()


def test_amending_its_own_commit_loses_nothing_though_the_reflog_has_gone(shop, new_task):
    task = new_task()
    commit(task.folder, {"a.py": "a\n"})
    git(shop, "reflog", "expire", "--expire=now", "--all")
    git(task.folder, "reset", "-q", "--hard")
    write(task.folder, {"b.py": "b\n"})
    git(task.folder, "add", ".")
    git(task.folder, "commit", "-q", "--amend", "--no-edit")
    assert task.paths() == ["a.py", "b.py"]


@pytest.mark.parametrize(
    ("move", "is_its_work"),
    [("rebase", False), ("switch", False), ("reset --hard", False), ("merge --ff-only", True)],
)
def test_another_branch_is_its_work_only_if_it_has_merged_that(shop, new_task, move, is_its_work):
    git(shop, "switch", "-qc", "wip")
    commit(shop, {"wip.py": "wip\n"})
    git(shop, "switch", "-q", "main")
    task = new_task()
    git(task.folder, *move.split(), "-q", "wip")
    commit(task.folder, {"a.py": "a\n"})
    task.merge()
    assert (shop / "a.py").exists() and (shop / "wip.py").exists() is is_its_work


@pytest.mark.parametrize("first", ["merge", "rebase"])
def test_a_lost_commit_that_a_rebase_has_put_among_the_tasks_own_stays_away(shop, new_task, first):
    task = new_task()
    commit(task.folder, {"a.py": "a\n"})
    for number, how in enumerate((first, "rebase")):
        commit(shop, {f"key-{number}": "swordfish\n"}, f"Key {number}")
        git(task.folder, how, "-q", "main")
        reset_the_key_away(shop)
    commit(task.folder, {"b.py": "b\n"})
    assert task.paths() == ["a.py", "b.py"]
    task.merge()
    assert "swordfish" not in history_of(shop) and (shop / "a.py").exists()
