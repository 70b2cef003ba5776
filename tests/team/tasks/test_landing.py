import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.command import PANEPAL, panepal
from tests.support.hooked_team import bodies
from tests.support.repository import TAX, add_hook, commit, git, state_of
from tests.support.teams import kill_host, running
from tests.support.waiting import wait_for

FIXED = TAX.replace("line 5\n", "fixed\n")


def trashed(said):
    return Path(re.search(r"at (\S+/trash/\S+)\.", said)[1])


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
    assert "still working" in shop.refused("merge", id, status=1)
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
        kill_host(host)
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
        kill_host(host)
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
    kill_host(shop.ada.team["host_pid"])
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


def test_a_worktree_with_a_repository_inside_goes_to_the_trash_whole(shop):
    id = shop.done(shop.ada, "Fix", {})
    inner = Path(shop.task(id)["folder"], "vendor")
    git(shop.folder, "clone", "-q", ".", str(inner))
    assert "repository of its own" in shop.refused("merge", id, status=2)
    (inner.parent / ".gitignore").write_text("vendor\n")
    said = panepal("discard", id, "--yes").stdout
    assert "vendor" in said and git(trashed(said) / "vendor", "log", "--format=%s") == "Begin"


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


def test_a_file_that_the_user_has_deleted_is_not_brought_back(shop):
    id = shop.done(shop.ada, "Fix", {"tax.py": FIXED})
    (shop.folder / "tax.py").unlink()
    assert "uncommitted changes to tax.py" in shop.refused("merge", id, status=1)


def test_two_tasks_that_pass_alone_and_fail_together_never_break_the_target(shop):
    commit(shop.folder, {"price.py": "rate = 1\n"})
    shop.configure(check=f"for f in p*.py; do {sys.executable} -B $f || exit; done")
    one = shop.done(shop.ada, "Rename", {"price.py": "tax_rate = 1\n"}, "--trust")
    two = shop.done(shop.bob, "Use", {"pay.py": "from price import rate\n"})
    shop.wait(one, breaks_with=[two])
    assert shop.task(two)["breaks_with"] == [one] and shop.task(two)["check"]["passed"]
    panepal("merge", one)
    assert shop.task(two)["breaks_with"] == []
    wait_for(lambda: not shop.task(two)["check"]["passed"], "the check ahead to fail")
    before = state_of(shop.folder)
    refusal = panepal("merge", two, check=False)
    assert refusal.returncode == 1 and "cannot import name 'rate'" in refusal.stdout
    assert "cannot import" in refusal.stderr and "--ask-agent" in refusal.stderr
    assert state_of(shop.folder) == before
    assert "check failed" in panepal("tasks").stdout and "stale" not in panepal("tasks").stdout
    panepal("merge", two, "--ask-agent")
    (mail,) = shop.work(shop.bob, {"pay.py": "from price import tax_rate\n"})
    assert "cannot import name 'rate'" in mail
    panepal("wait", "--task", two)
    tip = git(shop.folder, "rev-parse", "HEAD")
    panepal("merge", two)
    assert git(shop.folder, "rev-parse", "HEAD^1") == tip
    assert listed()[1]["commit"] == git(shop.folder, "rev-parse", "HEAD")


def test_a_task_that_is_behind_is_checked_as_it_would_land(shop):
    shop.configure(check="! { grep -q bad a.py && test -e theirs.py; }")
    id = shop.assign("ada", "Fix", "--worktree", "--trust")
    commit(shop.folder, {"theirs.py": "theirs\n"})
    shop.work(shop.ada, {"a.py": "bad\n"})
    assert "merged with the newer commits of main" in shop.work(shop.ada, {"a.py": "good\n"})[0]
    panepal("wait", "--task", id)
    check = shop.task(id)["check"]
    assert check["passed"] and not check["stale"]
    assert "Running the check" not in panepal("merge", id).stdout


def test_a_target_that_fails_by_itself_is_blamed_and_no_check_lands_on_record(shop):
    shop.configure(check="! test -e broken")
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"}, "--trust")
    commit(shop.folder, {"broken": ""})
    said = shop.refused("merge", id, status=1)
    assert "also fails on main without this task" in said and "ada" not in said
    assert "check was skipped" in panepal("merge", id, "--no-check").stderr
    assert (listed()[0]["state"], listed()[0]["detail"]) == ("merged", "merged without its check")


def test_an_ignored_source_file_is_missed_by_the_check_named_and_kept(shop):
    commit(shop.folder, {".gitignore": "lib/\n"})
    shop.configure(check="! test -e uses.py || test -e lib/tax.py")
    id = shop.done(shop.ada, "Fix", {"uses.py": "", "lib/tax.py": "only copy"}, "--trust")
    assert "ignored files: lib/" in shop.refused("merge", id, status=1)
    said = panepal("merge", id, "--no-check").stderr
    assert (
        "git ignores them: lib/" in said
        and (trashed(said) / "lib/tax.py").read_text() == "only copy"
    )


def test_with_no_check_merge_says_so_once_and_suggests_one(shop):
    commit(shop.folder, {"Cargo.toml": ""})
    one = shop.done(shop.ada, "One", {"a.py": "a\n"})
    two = shop.done(shop.bob, "Two", {"b.py": "b\n"})
    assert 'Nothing was checked. To check every merge, add check = "cargo test"' in (
        panepal("merge", one).stderr
    )
    assert "checked" not in panepal("merge", two).stderr


def test_a_check_that_has_changed_needs_consent_before_a_merge_runs_it(shop):
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"})
    shop.configure(check=f"touch {shop.home}/ran")
    assert "not agreed" in shop.refused("merge", id, status=2)
    assert not (shop.home / "ran").exists()
    panepal("merge", id, "--trust")
    assert (shop.home / "ran").exists()


def test_a_secret_holds_the_merge_until_it_is_included_or_excluded(shop):
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n", "prod.env": "A=1", "test.key": "sample"})
    said = shop.refused("merge", id, status=2)
    assert "prod.env looks like a secret; test.key looks" in said
    assert "not one of the held files" in shop.refused("merge", id, "--exclude", "a.py", status=2)
    said = panepal("merge", id, "--exclude", "./prod.env", "--include", "test.key").stderr
    assert (shop.folder / "test.key").exists() and (trashed(said) / "prod.env").exists()
    assert "prod.env" not in git(shop.folder, "log", "--all", "--name-only")


def test_after_one_of_two_conflicting_tasks_is_merged_the_other_still_says_so(shop):
    one = shop.done(shop.ada, "One", {"tax.py": FIXED})
    two = shop.done(shop.bob, "Two", {})
    Path(shop.task(two)["folder"], "tax.py").write_text(TAX.replace("line 5\n", "other\n"))
    shop.wait(two, overlaps=["tax.py"])
    panepal("merge", one)
    shop.wait(two, overlaps=[], would_conflict=["tax.py"])


def test_for_a_lost_target_the_user_names_another(shop):
    git(shop.folder, "switch", "-qc", "feature")
    commit(shop.folder, {"dropped.py": "dropped\n"})
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"})
    git(shop.folder, "switch", "-q", "main")
    git(shop.folder, "branch", "-qD", "feature")
    assert f"merge {id} --into BRANCH" in shop.refused("merge", id, status=2)
    assert "no branch" in shop.refused("merge", id, "--into", "mian", status=2)
    panepal("merge", id, "--into", "main")
    assert (shop.folder / "a.py").exists() and not (shop.folder / "dropped.py").exists()


def merging(id, *words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([PANEPAL, "merge", id, *words], **pipes)


def read_until(process, text):
    assert any(text in line for line in process.stdout), process.stderr.read()


def test_a_running_and_a_waiting_merge_show_their_steps_and_ctrl_c_stops_each(shop):
    one = shop.done(shop.ada, "One", {"a.py": "a\n"})
    two = shop.done(shop.bob, "Two", {"b.py": "b\n"})
    shop.configure(check="echo testing in $$; exec sleep 600")
    before = state_of(shop.folder)
    with merging(one, "--trust") as first:
        read_until(first, "Running the check")
        check = psutil.Process(int(first.stdout.readline().split()[-1]))
        with merging(two) as second:
            read_until(second, "Waiting for another merge")
            assert "waiting for another merge" in shop.task(two)["detail"]
            for process in (second, first):
                process.send_signal(signal.SIGINT)
                assert "Nothing was merged" in process.communicate()[1] and process.returncode
    assert not running([check]) and state_of(shop.folder) == before
    assert [task["state"] for task in listed()] == ["done", "done"]


@pytest.mark.parametrize("way", ["ctrl+c", "discard", "stop"])
def test_a_signing_program_that_hangs_can_be_stopped(shop, way):
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"})
    sign = shop.home / "signing"
    signer = add_hook(
        shop.folder, "signer", f"echo $$ > {sign}.new; mv {sign}.new {sign}; sleep 600"
    )
    git(shop.folder, "config", "gpg.program", signer)
    git(shop.folder, "config", "commit.gpgSign", "true")
    with merging(id) as merge:
        wait_for(sign.exists, "the signing program")
        hanging = psutil.Process(int(sign.read_text()))
        if way == "ctrl+c":
            merge.send_signal(signal.SIGINT)
        else:
            panepal(*(["stop"] if way == "stop" else ["discard", id, "--yes"]))
        assert "Nothing was merged" in merge.communicate()[1]
    assert not running([hanging]) and not (shop.folder / "a.py").exists()


def test_ctrl_c_after_the_target_has_moved_says_that_it_had_landed(shop):
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"})
    add_hook(shop.folder, "post-merge", f"echo $PWD >> {shop.home}/in-hook; sleep 600")
    commit(shop.folder, {"other.py": "other\n"})
    with merging(id) as merge:
        wait_for((shop.home / "in-hook").exists, "the hook")
        merge.send_signal(signal.SIGINT)
        assert "It had landed" in merge.communicate()[1] and merge.returncode == 0
    assert (shop.home / "in-hook").read_text() == f"{shop.folder}\n"
    assert listed()[0]["state"] == "merged"


def test_merges_at_once_from_several_teams_all_land_in_turn(shop):
    (shop.home / "harnesses/quiet.toml").write_text('command = ["cat"]')
    shop.configure(check=f"mkdir {shop.home}/checking && sleep 0.1 && rmdir {shop.home}/checking")
    teams = [("--channel", name) for name in ("shop", "shop", "two", "two", "three", "four")]
    try:
        ids = [shop.assign("quiet", "Add", "--worktree", "--trust", *team) for team in teams]
        for folder in shop.home.glob("worktrees/*/*"):
            (folder / f"{folder.suffix[1:]}.py").write_text("new\n")
        merges = [merging(id, *team) for id, team in zip(ids, teams, strict=True)]
        said = [merge.communicate()[1] for merge in merges]
        assert [merge.returncode for merge in merges] == [0] * 6, said
    finally:
        for team in set(teams):
            panepal("stop", *team, check=False)
    assert all((shop.folder / f"{id}.py").exists() for id in ids)
    assert git(shop.folder, "status", "-s") == "?? panepal.toml"


def test_a_discard_that_cannot_keep_the_work_says_so_and_changes_nothing(shop):
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"})
    folder = Path(shop.task(id)["folder"])
    (blocker := shop.folder / ".git/refs/panepal").touch()
    assert "Nothing was discarded" in shop.refused("discard", id, "--yes", status=1)
    assert shop.ada.status["exit_status"] is None
    blocker.unlink()
    (shop.home / "trash").touch()
    assert f"{folder} is unchanged" in shop.refused("discard", id, "--yes", status=1)
    assert (folder / "a.py").exists()
    (shop.home / "trash").unlink()
    assert (trashed(panepal("discard", id, "--yes").stdout) / "a.py").exists()


def everything_in(shop):
    git(shop.folder, "gc", "-q", "--prune=now")
    objects = git(shop.folder, "cat-file", "--batch-all-objects", "--batch")
    places = (shop.home / "teams", shop.home / "repositories", shop.home / "trash", shop.folder)
    files = [path for place in places for path in place.rglob("*") if path.is_file()]
    return objects + "".join(os.fsdecode(path.read_bytes()) for path in files)


@pytest.mark.parametrize("then", ["discard", "nothing", "detached"])
def test_delete_takes_a_tasks_text_out_of_the_commits_that_have_not_landed(shop, then):
    id = shop.done(shop.ada, "Use the key swordfish-42", {"tax.py": FIXED})
    commit(shop.folder, {"tax.py": "theirs\n"})
    if then == "detached":
        git(shop.task(id)["folder"], "switch", "-q", "--detach")
    assert "conflicts" in shop.refused("merge", id, status=1)
    if then == "discard":
        panepal("discard", id, "--yes")
    assert "swordfish" in git(shop.folder, "log", "--all")
    assert "git gc" in panepal("delete", id).stderr
    assert "swordfish" not in everything_in(shop)
    assert "+fixed" in git(shop.folder, "log", "--all", "--patch")


def test_delete_names_the_commit_that_has_landed(shop):
    id = shop.done(shop.ada, "Use the key swordfish-42", {"tax.py": FIXED})
    panepal("merge", id)
    assert git(shop.folder, "rev-parse", "--short", "main") in panepal("delete", id).stderr


def test_the_targets_check_holds_while_the_user_is_on_a_branch_without_it(shop):
    git(shop.folder, "branch", "old")
    shop.configure(check="! test -e bad")
    commit(shop.folder, {"panepal.toml": (shop.folder / "panepal.toml").read_text()})
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"}, "--trust")
    Path(shop.task(id)["folder"], "bad").touch()
    git(shop.folder, "switch", "-q", "old")
    panepal("stop")
    git(shop.folder, "branch", "-m", "main", "trunk")
    assert "the check fails" in shop.refused("merge", id, status=1)
    git(shop.folder, "switch", "-q", "trunk")
    commit(shop.folder, {"panepal.toml": '[tasks]\ncheck = "true"'})
    git(shop.folder, "switch", "-q", "old")
    assert "Switch to trunk" in shop.refused("merge", id, status=2)


def test_a_key_that_was_brought_in_stays_away_though_the_reflog_is_expired(shop):
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"})
    commit(shop.folder, {"key.txt": "swordfish\n"})
    panepal("merge", id, "--ask-agent")
    panepal("stop")
    git(shop.folder, "reset", "-q", "--hard", "HEAD~")
    git(shop.folder, "reflog", "expire", "--expire=now", "--all")
    panepal("merge", id)
    assert (shop.folder / "a.py").exists()
    assert "swordfish" not in git(shop.folder, "log", "--patch", "-m", "main")


def test_a_merge_names_an_edited_copy_and_commits_that_the_agent_has_left(shop):
    (shop.folder / ".env").write_text("A=1")
    (shop.folder / "same.log").write_text("A=1")
    shop.configure(copy=[".env", "same.log"])
    id = shop.done(shop.ada, "Fix", {".env": "A=2"})
    folder = shop.task(id)["folder"]
    commit(folder, {"first.py": ""})
    git(folder, "switch", "-qc", "try", "main")
    commit(folder, {"second.py": ""})
    said = panepal("merge", id).stderr
    assert "git ignores them: .env." in said and "Some of its work has not landed" in said
    assert "first.py" in git(shop.folder, "log", "--name-only", said.split()[-1])


def test_delete_finds_a_later_messages_key_in_comments_and_in_the_agents_commits(shop):
    id = shop.done(shop.ada, "Fix", {})
    message = panepal("send", "--to", "ada", "Use the key swordfish-42").stdout.strip()
    folder = shop.task(id)["folder"]
    commit(folder, {"a.py": "a\n"}, "Use swordfish-42")
    panepal("comment", id, "a.py:1", "Not swordfish-42 here")
    assert git(folder, "rev-parse", "--short", "HEAD") in panepal("delete", message).stderr
    assert "swordfish" not in (shop.home / "teams/shop/tasks.json").read_text()


def test_a_merge_of_an_agents_own_branch_takes_only_the_tasks_that_were_answered_before_it(shop):
    (shop.home / "harnesses/quiet.toml").write_text('command = ["cat"]')
    panepal("own=quiet", "--worktree", "--detach")
    first, earlier, later = (shop.assign("own", text) for text in ("One", "Two", "Three"))
    Path(shop.task(first)["folder"], "one.txt").touch()
    for id in (first, earlier):
        shop.mail.send("own", "Done.", in_reply_to=id)
        panepal("wait", "--task", id)
    shop.configure(check=f"echo waiting; until test -e {shop.home}/go; do sleep 0.05; done")
    with merging(first, "--trust") as merge:
        read_until(merge, "waiting")
        assert f"Task {first} is busy" in shop.refused("merge", earlier, status=1)
        Path(shop.task(later)["folder"], "late.txt").touch()
        shop.mail.send("own", "Done.", in_reply_to=later)
        (shop.home / "go").touch()
        assert merge.wait() == 0
    panepal("wait", "--task", later)
    assert [task["state"] for task in listed()] == ["merged", "merged", "done"]


def test_resume_starts_the_next_task_after_a_stop_in_the_middle_of_a_merge(shop):
    first = shop.done(shop.ada, "One", {"a.py": "a\n"})
    second = shop.assign("bob", "Two", "--worktree", "--after", first)
    add_hook(shop.folder, "post-merge", f"touch {shop.home}/in-hook; sleep 600")
    commit(shop.folder, {"other.py": "other\n"})
    with merging(first):
        wait_for((shop.home / "in-hook").exists, "the hook")
        panepal("stop")
    assert [task["state"] for task in listed()] == ["merged", "queued"]
    panepal("resume", "--detach")
    assert bodies(shop.bob.next("started")["output"]) == ["Two"]
    assert Path(shop.task(second)["folder"], "a.py").exists()
