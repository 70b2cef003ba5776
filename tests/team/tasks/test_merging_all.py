"""Checks ahead, `merge --all` and `merge --edit`, through a host."""

import signal
import subprocess

import psutil
import pytest

from tests.support.command import PANEPAL, panepal
from tests.support.hooked_team import HookedAgent
from tests.support.repository import add_hook, commit, git, state_of
from tests.support.teams import kill_host, running
from tests.support.waiting import wait_for


def in_scratch(script):
    return f'case "$PWD" in *-scratch-*) {script};; esac'


@pytest.fixture
def hanging_check(shop):
    """A ready task whose check ahead hangs, and that check's process. Later checks pass."""
    sign = shop.home / "check"
    hang = f"echo $$ > {sign}.new; mv {sign}.new {sign}; exec sleep 600"
    shop.configure(check=in_scratch(f"test -e {sign} || {{ {hang}; }}"))
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"}, "--trust")
    wait_for(sign.exists, "the check ahead")
    return id, psutil.Process(int(sign.read_text()))


def test_a_task_that_was_checked_ahead_merges_with_no_further_check(shop):
    shop.configure(check="echo edited >> tax.py; git checkout -q tax.py")
    id = shop.assign("ada", "Fix", "--worktree", "--trust")
    before = state_of(shop.folder)
    shop.work(shop.ada, {"a.py": "a\n"})
    wait_for(lambda: list(shop.home.glob("repositories/*/passed/*")), "the check ahead")
    assert state_of(shop.folder) == before
    assert "Running the check" not in panepal("merge", id).stdout


def test_a_check_ahead_that_hangs_gives_way_to_a_merge(shop, hanging_check):
    id, check = hanging_check
    assert "Running the check" in panepal("merge", id).stdout and not running([check])


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_check_ahead_does_not_outlive_its_team(shop, hanging_check, is_killed):
    _, check = hanging_check
    if is_killed:
        kill_host(shop.ada.team["host_pid"])
        panepal("tasks")
    else:
        panepal("stop")
    wait_for(lambda: not running([check]), "the check to end")


def test_merge_all_lands_the_good_hands_back_the_bad_and_names_the_rest(shop):
    shop.configure(check="! test -e a.py || ! test -e b.py || { echo Not both; false; }")
    eve, kim = HookedAgent(shop.home, "eve"), HookedAgent(shop.home, "kim")
    good = shop.done(shop.ada, "Good", {"a.py": "a\n"}, "--trust")
    bad = shop.done(shop.bob, "Bad", {"b.py": "b\n"})
    held = shop.done(eve, "Held", {"prod.env": "x\n"})
    last = shop.done(kim, "Last", {"c.py": "c\n"})
    done = panepal("merge", "--all", "--squash", check=False)
    assert done.returncode == 1 and f"Not merged: {bad}, {held}." in done.stderr
    assert "prod.env looks like a secret" in done.stderr
    assert git(shop.folder, "log", "--format=%s") == "Last\nGood\nBegin"
    states = [shop.task(id)["state"] for id in (good, bad, held, last)]
    assert states == ["merged", "working", "done", "merged"]
    assert "Not both" in shop.work(shop.bob, {})[0]


def test_ctrl_c_stops_merge_all_and_a_killed_host_is_recovered(shop):
    ids = [shop.done(agent, "Add", {agent.name: "\n"}) for agent in (shop.ada, shop.bob)]
    sign = shop.home / "in-hook"
    wait = f"echo $$ > {sign}.new; mv {sign}.new {sign}; exec sleep 600"
    hook = add_hook(shop.folder, "pre-merge-commit", wait)
    with subprocess.Popen([PANEPAL, "merge", "--all"], stderr=subprocess.PIPE, text=True) as merge:
        wait_for(sign.exists, "the hook")
        merge.send_signal(signal.SIGINT)
        assert "Merged 0 of 2" in merge.communicate()[1]
    assert [shop.task(id)["state"] for id in ids] == ["done", "done"]
    sign.unlink()
    hook.unlink()
    add_hook(shop.folder, "post-merge", wait)
    host = shop.ada.team["host_pid"]
    with subprocess.Popen([PANEPAL, "merge", "--all"], stderr=subprocess.DEVNULL):
        wait_for(sign.exists, "the hook")
        kill_host(host)
        psutil.Process(int(sign.read_text())).kill()
    assert panepal("tasks", "--json").stdout.count('"state": "merged"') == 2
    assert "No task is ready" in panepal("merge", "--all").stderr


def test_the_edited_message_lands_though_all_is_committed(shop):
    id = shop.done(shop.ada, "Fix", {})
    commit(shop.task(id)["folder"], {"a.py": "a\n"})
    for editor, said in (("false", "editor 'false' failed"), (": >", "message is empty")):
        assert said in shop.refused("merge", id, "-e", status=2, env={"GIT_EDITOR": editor})
    assert "Leave out --edit" in shop.refused("merge", "--all", "-e", status=2)
    assert "Name one task" in shop.refused("merge", status=2)
    panepal("merge", id, "-e", env={"GIT_EDITOR": "perl -pi -e 's/^Fix$/Fix it\\n\\n## Why/'"})
    assert git(shop.folder, "log", "-1", "--format=%B") == "Fix it\n\n## Why"


def test_merge_all_lands_each_task_on_its_own_target(shop):
    git(shop.folder, "branch", "release")
    shop.done(shop.ada, "One", {"a.py": "a\n"})
    shop.done(shop.bob, "Two", {"b.py": "b\n"}, "--from", "release")
    panepal("merge", "--all")
    subjects = [git(shop.folder, "log", "--format=%s", one) for one in ("main", "release")]
    assert subjects == ["One\nBegin", "Two\nBegin"]
