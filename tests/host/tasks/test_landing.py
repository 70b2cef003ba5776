import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support.command import PANEPAL, panepal
from tests.support.repository import TAX, add_hook, commit, git, state_of
from tests.support.teams import running
from tests.support.waiting import wait_for

FIXED = TAX.replace("line 5\n", "fixed\n")


def listed():
    return json.loads(panepal("tasks", "--json").stdout)


def test_merge_commits_with_the_users_identity_and_hooks_and_leaves_their_work_alone(shop):
    id = shop.done(shop.ada, "Fix the tax", {"tax.py": FIXED, "new.py": "new\n"})
    later = shop.assign("bob", "Then this", "--worktree", "--after", "ada")
    folder = Path(shop.task(id)["folder"])
    wait_for(
        lambda: "“Fix the tax” is ready for review: Done." in shop.ada.team["needs_you"], "the need"
    )
    commit(shop.folder, {"other.py": "other\n"})
    (shop.folder / "notes.md").write_text("Staged\n")
    git(shop.folder, "add", "notes.md")
    (shop.folder / "new.py").write_text("The person's own\n")
    before = state_of(shop.folder)
    hook = add_hook(shop.folder, "pre-commit", "echo Not today >&2; exit 1")
    assert "Not today" in shop.refused("merge", id, status=1)
    hook.unlink()
    add_hook(shop.folder, "commit-msg", 'printf "\\nHooked" >> "$1"')
    assert "new.py" in shop.refused("merge", id, status=1)
    assert state_of(shop.folder) == before

    (shop.folder / "new.py").unlink()
    panepal("merge", "ada")
    assert (shop.folder / "tax.py").read_text() == FIXED and git(
        shop.folder, "status", "-s"
    ) == "M  notes.md"
    for name, subject in (("HEAD", "Merge branch"), ("HEAD^2", "Fix the tax")):
        said = git(shop.folder, "log", "-1", "--format=%an %B", name)
        assert said.startswith(f"Test User {subject}") and said.endswith("Hooked")
    assert not folder.exists() and id not in git(shop.folder, "for-each-ref")
    assert (listed()[0]["state"], listed()[0]["added"]) == ("merged", 2)
    assert [agent["name"] for agent in shop.bob.team["agents"]] == ["bob"]
    assert Path(shop.task(later)["folder"], "tax.py").read_text() == FIXED
    assert "has been merged" in shop.refused("merge", id, status=2)


def test_a_conflict_leaves_the_checkout_as_it_was_and_goes_to_the_agent(shop):
    id = shop.done(shop.ada, "Fix", {"tax.py": FIXED})
    commit(shop.folder, {"tax.py": TAX.replace("line 5\n", "theirs\n"), "other.py": "other\n"})
    (shop.folder / "notes.md").write_text("Unsaved\n")
    before = state_of(shop.folder)
    assert "conflicts in tax.py" in shop.refused("merge", id, status=1)
    panepal("merge", id, "--ask-agent")
    shop.wait(id, state="working")
    assert "still at work" in shop.refused("merge", id, status=1)
    assert '["tax.py"]' in shop.work(shop.ada, {})[0]
    assert "conflicts in tax.py" in shop.refused("merge", id, status=1)
    assert state_of(shop.folder) == before
    panepal("merge", id, "--ask-agent")
    shop.work(shop.ada, {"tax.py": TAX.replace("line 5\n", "both\n")})
    shop.wait(id, state="done", added=1, removed=1)
    said = panepal("merge", id, "--squash", "-m", "fix: both").stderr
    assert git(shop.folder, "log", "--format=%s").split("\n") == ["fix: both", "Change", "Begin"]
    assert "both" in (shop.folder / "tax.py").read_text() and "git branch" in said


def test_a_stopped_teams_task_can_be_read_and_merged_into_a_branch_that_is_not_checked_out(shop):
    id = shop.done(shop.ada, "Fix", {"tax.py": FIXED})
    panepal("bob", "--detach")
    panepal("stop")
    git(shop.folder, "switch", "-qc", "elsewhere")
    assert listed()[0]["state"] == "done" and "tax.py | 2" in panepal("diff", id, "--stat").stdout
    panepal("merge", id)
    assert (
        "fixed" in git(shop.folder, "show", "main:tax.py")
        and (shop.folder / "tax.py").read_text() == TAX
    )
    panepal("resume", "--detach")
    assert [agent["name"] for agent in shop.bob.team["agents"]] == ["bob"]


@pytest.mark.parametrize("hook", ["pre-merge-commit", "post-merge"])
def test_a_kill_in_the_middle_of_a_merge_loses_nothing(shop, hook):
    id = shop.done(shop.ada, "Fix", {"tax.py": FIXED})
    commit(shop.folder, {"other.py": "other\n"})
    sign = shop.home / "in-hook"
    only_in_checkout = f'[ "$PWD" = {shop.folder} ] || exit 0' if hook == "post-merge" else ""
    script = add_hook(
        shop.folder,
        hook,
        f"{only_in_checkout}\necho $$ > {sign}.new; mv {sign}.new {sign}; exec sleep 600",
    )
    host = shop.ada.team["host_pid"]
    with subprocess.Popen([PANEPAL, "merge", id], stderr=subprocess.DEVNULL):
        wait_for(sign.exists, "the hook")
        os.kill(host, signal.SIGKILL)
        os.killpg(os.getpgid(int(sign.read_text())), signal.SIGKILL)
    script.unlink()
    assert git(shop.folder, "status", "-s") == ""
    if hook == "pre-merge-commit":
        assert listed()[0]["state"] == "done" and (shop.folder / "tax.py").read_text() == TAX
        panepal("merge", id)
    assert listed()[0]["state"] == "merged" and (shop.folder / "tax.py").read_text() == FIXED
    assert list(shop.home.glob("worktrees/shop/*")) == []


def test_a_branch_that_cannot_be_moved_leaves_the_checkout_as_it_was(shop):
    id = shop.done(shop.ada, "Fix", {"tax.py": FIXED, "new.py": "new\n"})
    (shop.folder / "mine.py").write_text("mine\n")
    git(shop.folder, "add", "mine.py")
    (lock := shop.folder / ".git/refs/heads/main.lock").touch()
    assert "Nothing was merged" in shop.refused("merge", id, status=1)
    assert git(shop.folder, "status", "-s") == "A  mine.py"
    lock.unlink()
    panepal("merge", id)
    assert (shop.folder / "tax.py").read_text() == FIXED


def test_ending_a_task_closes_all_of_its_requests(shop):
    id = shop.assign("ada", "Fix", "--worktree")
    shop.ada.next("started")
    Path(shop.task(id)["folder"], "tax.py").write_text(FIXED)
    panepal("comment", id, "tax.py:1", "Why?", "--send")
    assert len(shop.mail.overview([]).requests) == 2
    panepal("discard", id, "--yes")
    assert shop.mail.overview([]).requests == ()


def test_a_cancelled_task_with_no_worktree_is_not_credited_with_later_changes(shop):
    id = shop.assign("ada", "Fix")
    shop.ada.next("started")
    panepal("cancel", id)
    (shop.folder / "tax.py").write_text(FIXED)
    assert panepal("diff", id).stdout == ""


def test_deleting_a_tasks_request_cancels_it_and_takes_its_text_away(shop):
    id = shop.assign("ada", "The password is swordfish", "--worktree")
    shop.ada.next("started")
    panepal("stop")
    panepal("delete", id)
    panepal("resume", "--detach")
    shop.wait(id, state="cancelled", title="(deleted)")
    assert "swordfish" not in (shop.home / "teams/shop/tasks.json").read_text()


def test_the_next_host_waits_for_the_git_of_a_killed_one(shop):
    id = shop.done(shop.ada, "Fix", {"tax.py": FIXED})
    sign, go_on = shop.home / "in-hook", shop.home / "go-on"
    os.mkfifo(go_on)
    in_checkout = f'[ "$1 $PWD" = "prepared {shop.folder}" ] && grep -q heads/main || exit 0'
    add_hook(shop.folder, "reference-transaction", f"{in_checkout}\ntouch {sign}; cat {go_on}")
    host = shop.ada.team["host_pid"]
    with subprocess.Popen([PANEPAL, "merge", id], stderr=subprocess.DEVNULL):
        wait_for(sign.exists, "the hook")
        os.kill(host, signal.SIGKILL)
    with subprocess.Popen([PANEPAL, "tasks", "--json"], stdout=subprocess.PIPE) as listing:
        # `ls` shows a question mark for a host that has kept it waiting for two seconds.
        wait_for(lambda: panepal("ls").stdout.endswith("?\n"), "the next host to wait")
        go_on.write_text("")
        assert json.load(listing.stdout)[0]["state"] == "merged"
    assert (shop.folder / "tax.py").read_text() == FIXED and git(shop.folder, "status", "-s") == ""


def test_the_next_host_ends_the_check_of_a_killed_one(shop):
    pid_file = shop.home / "check"
    shop.configure(check=f"echo $$ > {pid_file}.new; mv {pid_file}.new {pid_file}; exec sleep 600")
    shop.assign("ada", "Fix", "--worktree", "--trust")
    shop.work(shop.ada, {"tax.py": FIXED})
    wait_for(pid_file.exists, "the check")
    check = psutil.Process(int(pid_file.read_text()))
    os.kill(shop.ada.team["host_pid"], signal.SIGKILL)
    assert running([check])
    panepal("resume", "--detach")
    assert not running([check])


def test_discard_asks_first_and_prints_how_to_get_the_work_back(shop):
    id = shop.assign("ada", "Fix", "--worktree")
    shop.ada.next("started")
    folder, pane = Path(shop.task(id)["folder"]), psutil.Process(shop.ada.status["pid"])
    commit(folder, {"tax.py": FIXED})
    (folder / "untracked.py").write_text("mine\n")
    assert "--yes" in shop.refused("discard", id, status=2) and folder.exists()
    command = re.search("git (branch .*)", panepal("discard", id, "--yes").stdout)[1].split()
    assert not folder.exists() and not pane.is_running() and listed()[0]["state"] == "discarded"
    git(shop.folder, *command)
    assert git(shop.folder, "diff", "--name-only", "main", command[1]).split() == [
        "tax.py",
        "untracked.py",
    ]


def test_a_worktree_with_a_repository_inside_is_never_deleted(shop):
    id = shop.done(shop.ada, "Fix", {})
    inner = Path(shop.task(id)["folder"], "vendor")
    git(shop.folder, "clone", "-q", ".", str(inner))
    assert "repository of its own" in shop.refused("merge", id, status=2)
    (inner.parent / ".gitignore").write_text("vendor\n")
    assert "is kept" in panepal("discard", id, "--yes").stdout and (inner / "tax.py").exists()


def test_pr_pushes_the_branch_and_calls_gh_once(shop, tmp_path):
    id = shop.done(shop.ada, "-Fix $(it)\n\nBecause.", {"tax.py": FIXED})
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    assert "needs gh" in shop.refused(
        "merge", id, "--pr", status=2, env={"PATH": str(tmp_path / "bin")}
    )
    gh = tmp_path / "bin/gh"
    gh.write_text(
        f'#!/bin/sh\nprintf "%s\\n" "$@" "$(cat)" >> {tmp_path}/asked; echo https://example.com/pull/1'
    )
    gh.chmod(0o755)
    env = {"PATH": f"{gh.parent}:{os.environ['PATH']}"}
    assert "origin" in shop.refused("merge", id, "--pr", status=1, env=env)
    git(tmp_path, "init", "-q", "--bare", "remote")
    git(shop.folder, "remote", "add", "origin", "../remote")
    for _ in range(2):
        assert panepal("merge", id, "--pr", env=env).stdout == "https://example.com/pull/1\n"
    branch = shop.wait(id, state="done")["branch"]
    assert "fixed" in git(tmp_path / "remote", "show", f"{branch}:tax.py")
    asked = f"pr|create|--head={branch}|--base=main|--title=-Fix $(it)|--body-file=-|Because.|"
    assert (tmp_path / "asked").read_text().replace("\n", "|") == asked


def test_an_agents_own_worktree_says_what_is_old_and_stays_after_a_merge(shop):
    assert "worktree of" not in panepal("ada", "--worktree", "--detach").stderr
    folder = Path(shop.ada.status["folder"])
    (folder / "tax.py").write_text(FIXED)
    panepal("stop")
    commit(shop.folder, {"other.py": "other\n"})
    said = panepal("ada", "--worktree", "--detach").stderr
    assert "is 1 commit behind main and has uncommitted work from before" in said
    assert listed() == [] and "+fixed" in panepal("diff", "ada").stdout
    assert "refs/panepal/merged" in panepal("merge", "ada", "--squash").stderr
    assert (shop.folder / "tax.py").read_text() == FIXED and (folder / "other.py").exists()
    assert shop.ada.status["exit_status"] is None and panepal("diff", "ada").stdout == ""


def test_a_copied_file_is_never_committed(shop):
    (shop.folder / ".worktreeinclude").write_text("secret\n")
    (shop.folder / "secret").write_text("key")
    (shop.folder / ".gitignore").write_text("secret\n")
    assert "would commit it" in shop.refused("assign", "ada", "Fix", "--worktree", status=2)
    git(shop.folder, "commit", "-qam", "Ignore it")
    id = shop.done(shop.ada, "Fix", {".gitignore": ""})
    assert "secret was copied" in shop.refused("merge", id, status=2)


def test_a_conflict_is_not_merged_unresolved_though_it_has_no_markers_or_is_committed(shop):
    id = shop.done(shop.ada, "Fix", {"tax.py": FIXED, "notes.md": "Changed\n"})
    folder = Path(shop.task(id)["folder"])
    git(shop.folder, "rm", "-q", "notes.md")
    commit(shop.folder, {"tax.py": "Theirs\n"})
    shop.mail.pause("Wait")
    panepal("merge", id, "--ask-agent")
    assert "has not said" in shop.refused("merge", id, status=1)
    git(folder, "commit", "-qam", "With markers")
    shop.mail.unpause()
    assert 'is to hold: ["notes.md"]' in shop.work(shop.ada, {})[0]
    assert "conflicts in tax.py" in shop.refused("merge", id, status=1)


def test_hooks_in_an_ignored_folder_run_and_what_they_leave_running_is_not_waited_for(shop):
    id = shop.done(shop.ada, "Fix", {"tax.py": FIXED})
    hook = add_hook(
        shop.folder, "pre-commit", f"sleep 600 & echo $! > {shop.home}/pid; echo Husky; exit 1"
    )
    (shop.folder / "hooks.log").mkdir()
    hook.rename(shop.folder / "hooks.log/pre-commit")
    git(shop.folder, "config", "core.hooksPath", "hooks.log")
    assert "Husky" in shop.refused("merge", id, status=1)
    os.kill(int((shop.home / "pid").read_text()), signal.SIGKILL)


def test_a_merge_that_fails_loses_nothing_in_the_worktree_or_the_checkout(shop):
    id = shop.done(
        shop.ada, "Fix", {"tax.py": FIXED, ".gitignore": "notes.md\n", "notes.md": "Local"}
    )
    folder = Path(shop.task(id)["folder"])
    git(folder, "rm", "-q", "--cached", "notes.md")
    commit(shop.folder, {"other.py": "other\n"})
    assert "notes.md" in shop.refused("merge", id, status=1)
    assert (folder / "notes.md").read_text() == "Local"
    (folder / "notes.md").unlink()
    hook = add_hook(shop.folder, "pre-merge-commit", "echo saved >> tax.py; exit 1")
    ref = re.search(r"refs/\S+\w", shop.refused("merge", id, status=1))[0]
    assert git(shop.folder, "show", f"{ref}:tax.py").endswith("saved")
    hook.unlink()
    (shop.folder / "tax.py").unlink()
    assert "uncommitted changes to tax.py" in shop.refused("merge", id, status=1)
