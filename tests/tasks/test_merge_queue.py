import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from panepal.git.command import GitError
from panepal.git.diffs import diff_between
from panepal.tasks import merge_queue, trash
from panepal.tasks.committing import FilesHeld, MergeConflict
from panepal.tasks.merge_queue import CheckFailed
from panepal.tasks.snapshots import with_store
from tests.support.programs import needs
from tests.support.repository import (
    TAX,
    add_hook,
    add_submodule,
    bump_submodule,
    commit,
    git,
    make_repository,
    state_of,
    write,
)


@pytest.fixture
def task(new_task):
    task = new_task()
    write(task.folder, {"a.py": "a\n"})
    return task


def parents(shop):
    return len(git(shop, "rev-parse", "main^@").split())


def test_the_check_sees_the_commit_and_what_copy_and_setup_make_and_nothing_else(
    shop, new_task, tmp_path
):
    write(shop, {".env": "A=1", "users.log": "", "untracked": ""})
    seen = tmp_path / "seen"
    settings = {
        "copy": (".env",),
        "setup": "touch made.log; echo rewritten > notes.md",
        "check": f"(ls -A; cat notes.md) > {seen}; touch left-over; echo x >> tax.py",
    }
    for name in ("a.py", "b.py"):
        task = new_task()
        write(task.folder, {name: "new\n", "agents.log": ""})
        task.merge(**settings)
    expected = ".env .git .gitignore a.py b.py made.log notes.md tax.py Notes"
    assert sorted(seen.read_text().split()) == sorted(expected.split())
    assert (shop / "tax.py").read_text() == TAX and (shop / "notes.md").read_text() == "Notes\n"


def test_a_tree_that_has_passed_is_not_checked_again_but_a_failure_is(shop, task, tmp_path):
    runs, mended = tmp_path / "runs", tmp_path / "mended"
    check = f"! test -e a.py || {{ echo >> {runs}; test -e {mended}; }}"
    with pytest.raises(CheckFailed) as failure:
        task.merge(check=check)
    assert not failure.value.checked.fails_on_target
    mended.touch()
    write(shop, {"a.py": "In the way"})
    with pytest.raises(GitError, match="uncommitted changes"):
        task.merge(check=check)
    (shop / "a.py").unlink()
    task.merge(check=check)
    assert runs.read_text() == "\n\n"


def test_a_target_that_moves_during_the_check_gets_a_new_merge_and_check(shop, task):
    sneak = f"cd {shop} && touch theirs.py && git add theirs.py && git commit -qm Theirs"
    with pytest.raises(CheckFailed):
        task.merge(check=f"if test -e theirs.py; then ! test -e a.py; else {sneak}; fi")
    assert git(shop, "log", "--format=%s") == "Theirs\nBegin"


def test_what_a_check_does_with_git_stays_in_the_scratch_checkout(shop, task):
    git(shop, "tag", "-am", "One", "v1")
    task.merge(check="git describe && git tag -d v1 && git config user.name Other && git gc -q")
    assert git(shop, "tag") == "v1" and git(shop, "config", "user.name") == "Test User"
    assert len(git(shop, "worktree", "list").split("\n")) == 2
    git(shop, "fsck", "--full")


def test_what_a_hook_changes_in_the_merge_is_checked_and_hooks_have_the_setup(shop, task):
    commit(shop, {"other.py": "other\n"})
    work = task.commit()
    add_hook(shop, "pre-commit", "test -e tool.log && echo bad > a.py && git add a.py")
    with pytest.raises(CheckFailed):
        task.merge(
            work=work, squash=True, setup="touch tool.log", check="! grep -r bad --include=*.py"
        )
    task.merge(work=work, squash=True, setup="touch tool.log")
    assert (shop / "a.py").read_text() == "bad\n"


@pytest.mark.parametrize(
    ("key", "value", "subject", "count"),
    [
        ("merge.ff", "no", "Merge branch", 2),
        ("branch.main.mergeOptions", "--no-ff", "Merge branch", 2),
        ("branch.main.mergeOptions", "--no-ff --no-commit", "Merge branch", 2),
        ("branch.main.mergeOptions", "--squash", "The task", 1),
        ("merge.ff", "only", "The task", 1),
    ],
)
def test_git_reads_its_own_settings(shop, task, key, value, subject, count):
    git(shop, "config", key, value)
    task.merge()
    assert git(shop, "log", "-1", "--format=%s").startswith(subject) and parents(shop) == count
    assert (shop / "a.py").exists() and git(shop, "status", "-s") == ""


def test_a_target_that_takes_only_fast_forwards_takes_a_squash(shop, task):
    git(shop, "config", "merge.ff", "only")
    commit(shop, {"other.py": "other\n"})
    with pytest.raises(GitError, match="Try --squash"):
        task.merge()
    task.merge(squash=True)
    assert parents(shop) == 1 and (shop / "a.py").exists()


def test_a_merge_commit_has_the_identity_that_the_user_has_for_this_folder(shop, task, tmp_path):
    git(shop, "config", "--unset", "user.email")
    git(shop, "config", "--global", "user.email", "home@example.com")
    git(shop, "config", "--file", tmp_path / "work", "user.email", "work@example.com")
    git(shop, "config", "--global", f"includeIf.gitdir:{shop}/.path", tmp_path / "work")
    git(shop, "config", 'odd.a "b\\.c.key', 'a "quoted" \\ value\n# of two lines')
    commit(shop, {"other.py": "other\n"})
    task.merge()
    assert git(shop, "log", "-1", "--format=%ae %ce") == "work@example.com work@example.com"


def test_after_a_resolved_conflict_the_first_parent_is_the_target(shop, task):
    write(task.folder, {"notes.md": "Ours\n"})
    commit(shop, {"notes.md": "Theirs\n"})
    tip = git(shop, "rev-parse", "main")
    assert task.bring_in_target() == ["notes.md"]
    write(task.folder, {"notes.md": "Both\n"})
    task.merge()
    assert git(shop, "rev-parse", "main^1") == tip and (shop / "notes.md").read_text() == "Both\n"


@needs("ssh-agent")
def test_a_key_with_a_passphrase_gets_advice_that_works(shop, task, tmp_path, monkeypatch):
    key = tmp_path / "signing key"
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "open sesame", "-f", key], check=True)
    for setting in ("gpg.format=ssh", f"user.signingKey={key}.pub", "commit.gpgSign=true"):
        git(shop, "config", *setting.split("="))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "never")
    monkeypatch.setenv("SSH_AUTH_SOCK", str(Path.home() / "agent"))
    words = ["ssh-agent", "-Da", os.environ["SSH_AUTH_SOCK"]]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            with pytest.raises(GitError, match="passphrase") as refusal:
                task.merge()
            typist = add_hook(shop, "typist", "echo open sesame")
            typing = {"SSH_ASKPASS": str(typist), "SSH_ASKPASS_REQUIRE": "force"}
            advice = shlex.split(str(refusal.value).partition("run: ")[2])
            subprocess.run(advice, env=os.environ | typing, check=True)
            git(shop, "config", "merge.ff", "no")
            task.merge()
        finally:
            agent.terminate()
    assert all("gpgsig" in git(shop, "cat-file", "commit", one) for one in ("main", "main^2"))


def test_git_submodule_update_in_a_task_leaves_the_users_submodule_alone(shop, new_task, tmp_path):
    add_submodule(shop, tmp_path / "origin")
    before = state_of(shop), state_of(shop / "vendor"), git(shop / "vendor", "config", "-l")
    task = new_task()
    git(task.folder, "submodule", "update", "--init", "--force")
    assert (task.folder / "vendor/tax.py").exists() and task.paths() == []
    trash.move_to_trash(task.repository, task.worktree)
    assert before == (
        state_of(shop),
        state_of(shop / "vendor"),
        git(shop / "vendor", "config", "-l"),
    )


@pytest.mark.parametrize("how", ["", "by panepal", "merge", "rebase"])
def test_the_users_bump_of_a_submodule_stays(shop, new_task, tmp_path, how):
    add_submodule(shop, tmp_path / "origin")
    task = new_task()
    commit(task.folder, {"a.py": "a\n"})
    bumped = bump_submodule(shop, {"new.py": "new\n"})
    if how == "by panepal":
        task.bring_in_target()
        assert (task.folder / "vendor/new.py").exists()
    elif how:
        git(task.folder, how, "-q", "main")
    assert task.paths() == ["a.py"]
    task.merge(check="test -e vendor/new.py")
    assert git(shop, "rev-parse", "main:vendor") == bumped


def test_a_tasks_work_in_a_submodule_lands_only_committed_and_outlives_it(shop, new_task, tmp_path):
    add_submodule(shop, tmp_path / "origin")
    task = new_task()
    write(task.folder, {"vendor/new.py": "new\n", "a.py": "a\n"})
    with pytest.raises(FilesHeld, match="vendor is a submodule with uncommitted"):
        task.commit()
    commit(task.folder / "vendor", {"new.py": "new\n"})
    task.merge(check="test -e vendor/new.py")
    git(shop / "vendor", "gc", "-q", "--prune=now")
    git(shop, "submodule", "update", "--no-fetch")
    assert (shop / "vendor/new.py").exists()


@needs("git-crypt")
def test_git_crypt_files_are_clear_in_the_worktree_and_encrypted_in_commits(shop, new_task):
    secret = "swordfish, in a file that is longer than the header of git-crypt"
    git(shop, "crypt", "init")
    commit(shop, {".gitattributes": "*.vault filter=git-crypt diff=git-crypt\n", "a.vault": "one"})
    task = new_task()
    assert (task.folder / "a.vault").read_text() == "one" and task.paths() == []
    write(task.folder, {"b.vault": secret})
    commit(shop, {"other.py": "other\n"})
    write(task.folder, {"a.vault": f"<<<<<<< ours\n{secret}"})
    change = task.look().change
    reader = with_store(task.worktree.git, task.worktree.store)
    assert diff_between(reader, change.base, change.tree).files[1].lines[1].text == secret
    with pytest.raises(MergeConflict, match=r"a\.vault"):
        task.commit()
    write(task.folder, {"a.vault": "two"})
    task.merge(check="grep swordfish b.vault")
    assert (shop / "b.vault").read_text() == secret
    assert git(shop, "cat-file", "blob", "main:b.vault").startswith("\0GITCRYPT")


@needs("git-lfs")
def test_lfs_files_are_whole_in_the_check_and_a_look_stores_none(shop, new_task):
    git(shop, "lfs", "install")
    git(shop, "lfs", "track", "*.bin")
    write(shop, {"a.bin": "one"})
    git(shop, "add", ".")
    git(shop, "commit", "-qm", "Track")
    task = new_task()
    write(task.folder, {"b.bin": "two"})
    commit(shop, {"other.py": "other\n"})
    stored = set(shop.glob(".git/lfs/objects/*/*/*"))
    settings = merge_queue.TaskSettings(check='test "$(cat a.bin b.bin)" = onetwo')
    given = (task.repository, task.worktree, task.look(), settings, task.job)
    assert merge_queue.check_merged(*given).outcome.passed
    assert set(shop.glob(".git/lfs/objects/*/*/*")) == stored
    task.merge(check=f"{settings.check}; exit")
    assert (shop / "b.bin").read_text() == "two"


def test_a_shallow_clone_can_be_merged_into(shop, new_task):
    commit(shop, {"second.py": ""})
    (shop / ".git/shallow").write_text(git(shop, "rev-parse", "HEAD") + "\n")
    git(shop, "reflog", "expire", "--expire=now", "--all")
    git(shop, "gc", "-q", "--prune=now")
    task = new_task()
    write(task.folder, {"a.py": "a\n"})
    commit(shop, {"other.py": "other\n"})
    task.merge(check="git log")
    assert parents(shop) == 2


def test_a_setup_that_deletes_the_git_folder_harms_no_repository_around_the_home(home, shop, task):
    dotfiles = make_repository(home.parent)
    write(dotfiles, {"notes.md": "Unsaved\n"})
    work = task.commit()
    git(dotfiles, "fetch", "-q", shop, work.head)
    with pytest.raises(GitError, match="not a git repository"):
        task.merge(work=work, setup="rm -rf .git", check="true")
    assert (dotfiles / "notes.md").read_text() == "Unsaved\n"
    task.merge(check="true")


def test_a_hook_that_stages_everything_lands_nothing_of_the_checks(shop, task):
    commit(shop, {"other.py": "other\n"})
    add_hook(shop, "pre-commit", "git add --all")
    task.merge(squash=True, check="touch coverage")
    assert (shop / "a.py").exists() and not (shop / "coverage").exists()


def test_files_folders_and_links_can_take_each_others_place(shop, new_task):
    names = [f"n{number}" for number in range(6)]
    commit(shop, {"HEAD": "", **dict.fromkeys(names, ""), "folder/a": "a", "plain/a": "b"})
    task = new_task()
    for name in names:
        (task.folder / name).unlink()
    for name in ("folder", "plain"):
        shutil.rmtree(task.folder / name)
    (task.folder / "folder").symlink_to("n0")
    write(task.folder, {**{f"{name}/a": name for name in names}, "plain": "A file"})
    tree = task.look().change.tree
    task.merge()
    assert git(shop, "rev-parse", "main^{tree}") == tree and git(shop, "status", "-s") == ""


def test_a_target_whose_worktree_is_gone_is_refused_with_the_fix(shop, task):
    git(shop, "switch", "-qc", "other")
    git(shop, "worktree", "add", "-q", "linked", "main")
    (shop / "linked/.git").unlink()
    with pytest.raises(GitError, match="git worktree prune"):
        task.merge()
    git(shop, "worktree", "prune")
    task.merge()


def test_a_commit_in_a_nested_submodule_outlives_the_task(shop, new_task, tmp_path):
    add_submodule(shop, tmp_path / "outer")
    add_submodule(shop / "vendor", tmp_path / "inner")
    git(shop, "commit", "-qam", "Nest")
    task = new_task()
    bump_submodule(task.folder / "vendor", {"new.py": "new\n"})
    task.merge(check="test -e vendor/vendor/new.py")
    git(shop, "submodule", "update", "--recursive", "--no-fetch")
    assert (shop / "vendor/vendor/new.py").exists()
