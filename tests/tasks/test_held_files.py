import pytest

from panepal.tasks import trash
from panepal.tasks.committing import FilesHeld, MergeConflict
from panepal.tasks.held_files import has_secret_name
from panepal.tasks.snapshots import LARGE_FILE
from tests.support.repository import (
    TAX,
    add_hook,
    add_submodule,
    bump_submodule,
    commit,
    git,
    write,
)

KEY = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n"
MARKED = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"


def held(task, **choices):
    with pytest.raises(FilesHeld) as refusal:
        task.commit(**choices)
    return {file.path: file.reason.name for file in refusal.value.files}


def test_which_names_look_like_secrets():
    secrets = [".env", "api/.env.local", "prod.env", "id_ed25519", "tls.KEY", "credentials.json"]
    others = [".env.example", "id_rsa.pub", "keys.py", "env.py", "secrets.sample.yml", ".envrc"]
    assert list(filter(has_secret_name, secrets + others)) == secrets


@pytest.mark.parametrize("state", ["untracked", "staged", "committed"])
def test_new_secrets_and_large_files_hold_the_merge_and_only_those_included_land(
    shop, new_task, state
):
    task = new_task()
    files = {"a.py": "a\n", "deploy": KEY, "big.csv": "x" * (LARGE_FILE + 1), "dev.env": "A=1"}
    write(task.folder, files)
    if state != "untracked":
        git(task.folder, "add", ".")
    if state == "committed":
        git(task.folder, "commit", "-qm", "All of it")
    assert held(task) == {"deploy": "SECRET", "big.csv": "LARGE", "dev.env": "SECRET"}
    assert held(task, include=["big.csv"], exclude=["deploy"]) == {"dev.env": "SECRET"}
    task.merge(work=task.commit(include=["big.csv"], exclude=["deploy", "dev.env"]))
    landed = git(shop, "log", "--name-only", "--format=", "-m", "main").split()
    assert sorted(landed) == [".gitignore", "a.py", "big.csv", "notes.md", "tax.py"]
    assert (task.folder / "deploy").read_text() == KEY


def test_a_secret_that_only_the_tasks_history_has_is_held_too(shop, new_task):
    task = new_task()
    commit(task.folder, {"deploy": KEY, "a.py": "a\n"})
    git(task.folder, "rm", "-q", "deploy")
    git(task.folder, "commit", "-qm", "Oops")
    assert held(task) == {"deploy": "SECRET"}
    task.merge(work=task.commit(exclude=["deploy"]))
    assert "PRIVATE" not in git(shop, "log", "--patch", "main") and (shop / "a.py").exists()


def test_a_file_that_the_repository_has_is_not_held_when_it_changes_or_moves(shop, new_task):
    commit(shop, {"test.key": KEY, "dev.env": "A=1\n"})
    task = new_task()
    git(task.folder, "mv", "test.key", "other.key")
    write(task.folder, {"dev.env": "A=2\n"})
    task.merge()
    assert (shop / "other.key").exists()


def test_a_file_that_appears_after_the_look_does_not_land(shop, new_task):
    task = new_task()
    write(task.folder, {"a.py": "a\n"})
    seen = task.look()
    task.look = lambda: seen
    write(task.folder, {"dev.env": "A=1"})
    task.merge()
    assert not (shop / "dev.env").exists()


def test_a_file_that_changes_after_the_look_stops_the_commit(new_task):
    task = new_task()
    write(task.folder, {"a.py": "a\n"})
    seen = task.look()
    task.look = lambda: seen
    write(task.folder, {"a.py": "unseen\n"})
    with pytest.raises(Exception, match=r"a\.py has just changed"):
        task.commit()


@pytest.mark.parametrize("then", ["", "add .", "commit -qam Markers"])
def test_the_markers_of_a_stash_that_conflicts_do_not_land(new_task, then):
    task = new_task()
    write(task.folder, {"tax.py": TAX.replace("line 5\n", "stashed\n")})
    git(task.folder, "stash", "-q")
    commit(task.folder, {"tax.py": TAX.replace("line 5\n", "committed\n")})
    git(task.folder, "stash", "pop", check=False)
    if then:
        git(task.folder, *then.split())
    with pytest.raises(MergeConflict, match=r"in tax\.py\.$"):
        task.commit()
    write(task.folder, {"tax.py": TAX.replace("line 5\n", "both\n")})
    task.merge()


def test_a_conflict_with_no_markers_does_not_land_unresolved(new_task):
    task = new_task()
    write(task.folder, {"notes.md": "Stashed\n"})
    git(task.folder, "stash", "-q")
    git(task.folder, "rm", "-q", "notes.md")
    git(task.folder, "commit", "-qm", "Remove")
    git(task.folder, "stash", "pop", check=False)
    with pytest.raises(MergeConflict, match=r"notes\.md"):
        task.commit()


def test_markers_that_are_meant_can_land(shop, new_task):
    commit(shop, {"old.txt": MARKED})
    task = new_task()
    write(task.folder, {"old.txt": f"More\n{MARKED}", "new.txt": MARKED})
    with pytest.raises(MergeConflict, match=r"in new\.txt\.$"):
        task.commit()
    task.merge(work=task.commit(include=["new.txt"]))
    assert (shop / "new.txt").read_text() == MARKED


def test_a_hook_that_stages_everything_does_not_land_an_excluded_file(shop, new_task):
    task = new_task()
    add_hook(shop, "pre-commit", "git add --all")
    write(task.folder, {"a.py": "a\n", "dev.env": "A=1"})
    task.merge(work=task.commit(exclude=["dev.env"]))
    assert "dev.env" not in git(shop, "log", "--name-only", "main") and (shop / "a.py").exists()


def test_a_new_submodule_at_a_commit_that_only_the_task_has_is_held_and_kept(new_task, tmp_path):
    task = new_task()
    add_submodule(task.folder, tmp_path / "origin")
    task.commit()
    bumped = bump_submodule(task.folder, {"new.py": "new\n"})
    assert held(task) == {"vendor": "UNPUSHED"}
    place = trash.move_to_trash(task.repository, task.worktree)
    kept = ("--git-dir", place / ".git-modules/vendor", "--work-tree", place / "vendor")
    assert git(tmp_path, *kept, "show", f"{bumped}:new.py") == "new"


def test_a_key_that_came_and_went_in_a_new_files_history_is_held(new_task):
    task = new_task()
    for text in ("one\n", KEY, "two\n"):
        commit(task.folder, {"a.py": text})
    assert held(task) == {"a.py": "SECRET"}


@pytest.mark.parametrize("is_committed", [False, True])
def test_excluding_what_has_replaced_a_link_keeps_the_link(shop, new_task, is_committed):
    (shop / "dev.env").symlink_to("notes.md")
    git(shop, "add", ".")
    git(shop, "commit", "-qm", "Link")
    task = new_task()
    (task.folder / "dev.env").unlink()
    (commit if is_committed else write)(task.folder, {"dev.env": "swordfish", "a.py": "a\n"})
    task.merge(work=task.commit(exclude=["dev.env"]))
    assert (shop / "dev.env").is_symlink() and "swordfish" not in git(shop, "log", "-p", "main")


def test_a_large_file_that_is_only_moved_is_not_held(shop, new_task):
    commit(shop, {"big": "x" * (LARGE_FILE + 1)})
    task = new_task()
    (task.folder / "big").rename(task.folder / "moved")
    task.merge()
    assert (shop / "moved").exists()


def test_a_file_that_a_hook_adds_does_not_land_unseen(shop, new_task):
    task = new_task()
    add_hook(shop, "pre-commit", "touch generated; git add generated")
    write(task.folder, {"a.py": "a\n"})
    with pytest.raises(Exception, match="A hook has added generated"):
        task.commit()
    assert task.paths() == ["a.py", "generated"]
