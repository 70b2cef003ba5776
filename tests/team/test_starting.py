import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from panepal.agent_spec import AgentSpec
from panepal.agents.channel_monitor import Throttle
from panepal.calls.callers import Caller
from panepal.errors import BadInput, PanepalError
from panepal.mail.store.layout import Layout
from panepal.team.record import load_record
from tests.support.window import make_team, start_agents


def unread(team, name):
    return [message.body for message in team.channel.unread(name).messages]


async def test_a_start_that_fails_leaves_no_task_behind(team, home):
    (home / "harnesses/odd.toml").write_text('command = ["sh"]\n[launch.env]\nCONFIG = {a = 1}\n')
    plans = [AgentSpec("probe", "ada"), AgentSpec("odd", "bob")]
    with pytest.raises(PanepalError, match="not plain JSON"):
        await team.agents.start(plans, {**os.environ, "CONFIG": "{"}, task="Do it.")
    await team.agents.start(plans, os.environ, task="Do it well.")
    assert unread(team, "ada") == unread(team, "bob") == ["Do it well."]


@pytest.mark.parametrize(
    ("harness", "model", "refusal"),
    [("probe", "opus", "has no flag that chooses a model"), ("own", "--yes", "is not the name")],
)
async def test_a_model_that_cannot_be_passed_on_is_refused(team, home, harness, model, refusal):
    (home / "harnesses/own.toml").write_text('command = ["sh"]\nlaunch.model_flags = ["--model"]')
    with pytest.raises(BadInput, match=refusal):
        await team.agents.start([AgentSpec(harness, model=model)], os.environ)
    assert not team.agents


@pytest.mark.parametrize("play", [None, "review"])
async def test_a_task_that_was_never_read_is_not_given_again(team, home, project, play):
    await start_agents(team, "ada=probe", "bob=probe", task="Do it.", play=play)
    once = unread(team, "ada")
    team.channel.mark_read("bob", [one.id for one in team.channel.unread("bob").messages])
    await team.close()
    again = make_team(home, project, load_record(team.address))
    await again.open()
    try:
        await start_agents(again, "ada=probe", "bob=probe", task="Do it.", play=play)
        assert (unread(again, "ada"), unread(again, "bob")) == (once, ["Do it."])
    finally:
        await again.close()


def git(folder, *words):
    options = ("-c", "user.name=T", "-c", "user.email=t@example.org")
    command = ["git", "-C", folder, *options, "-c", "protocol.file.allow=always", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def make_repository(folder, file):
    folder.mkdir(exist_ok=True)
    (folder / file).write_text(file)
    for words in (["init"], ["add", "."], ["commit", "-m", "start"]):
        git(folder, *words)


async def add_in_worktree(team):
    await team.agents.start([AgentSpec("probe", "ada", worktree=True)], os.environ)
    return Path(team.agents["ada"].record.folder)


async def test_a_worktree_has_the_submodules_and_comes_back_after_it_was_deleted(team, project):
    library = project.with_name("library")
    make_repository(library, "lib.py")
    make_repository(project, "main.py")
    git(project, "submodule", "add", library, "vendor/lib")
    git(project, "commit", "-m", "vendor")
    shutil.rmtree(library)  # Nothing may be fetched.
    tree = await add_in_worktree(team)
    assert (tree / "vendor/lib/lib.py").exists()
    git(tree, "commit", "--allow-empty", "-m", "her work")
    shutil.rmtree(tree)
    await team.agents.restart("ada")
    assert (tree / "main.py").exists()
    await team.agents.remove("ada")
    shutil.rmtree(tree)
    assert await add_in_worktree(team) == tree
    assert (tree / "vendor/lib/lib.py").exists()
    assert "her work" in git(tree, "log", "-1")
    assert git(tree, "status", "--short") == git(project, "status", "--short") == ""


async def test_a_worktree_is_mended_after_its_project_has_moved(team, project):
    make_repository(project, "main.py")
    tree = await add_in_worktree(team)
    team.record.project = str(project.rename(project.with_name("store")))
    await team.agents.restart("ada")
    assert git(tree, "status", "--short") == ""


async def test_gits_own_advice_on_an_unsafe_directory_is_shown(team, project, monkeypatch):
    make_repository(project, "main.py")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    with pytest.raises(BadInput, match=r"git config --global --add safe\.directory"):
        await add_in_worktree(team)


def test_a_throttle_delays_only_a_long_burst_and_recovers(monkeypatch):
    now = 100.0
    monkeypatch.setattr("panepal.agents.channel_monitor.monotonic", lambda: now)
    throttle = Throttle(burst=3, per_second=2)
    assert [throttle.next_delay() for _ in range(5)] == [0, 0, 0, 0.5, 1]
    now += 10
    assert throttle.next_delay() == 0


async def test_a_removed_agent_gets_mail_by_name_but_no_mail_to_everyone(team):
    await start_agents(team, "ada=probe", "bob=probe")
    await team.agents.remove("bob")
    assert team.channel.send("human", "Delete the old folder").addressees == ("ada",)
    team.channel.send("human", "For you.", to="bob")
    await start_agents(team, "bob=probe")
    assert unread(team, "bob") == ["For you."]


async def test_a_removal_that_is_not_stored_says_that_the_agent_has_ended(team, home):
    await start_agents(team, "ada=probe", "bob=probe")
    with open(Layout(home, "shop").write_lock) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(PanepalError, match="bob was ended, but is still on the channel"):
            await team.agents.remove("bob")
    assert list(team.agents) == ["ada"]


async def test_a_second_play_is_refused_until_the_first_has_ended(team):
    await start_agents(team, "ada=probe", "bob=probe", task="Fix it.", play="pair")
    more = [AgentSpec("probe", "cy"), AgentSpec("probe", "di")]
    for caller in (Caller.named("ada"), Caller.named("human")):
        with pytest.raises(PanepalError, match="'pair' is under way"):
            await team.agents.start(more, os.environ, task="Why?", play="debate", caller=caller)
    assert (list(team.agents), team.record.play.name) == (["ada", "bob"], "pair")
    await team.agents.remove("bob")
    await team.agents.start(more, os.environ, task="Why?", play="debate")
    assert team.record.play.name == "debate"
