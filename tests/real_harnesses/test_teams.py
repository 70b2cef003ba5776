import re
import shutil
from pathlib import Path

import pytest

from panepal.paths import tools_sign
from tests.real_harnesses.fixture import KEY

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]


@pytest.mark.shows("Resumes")
@pytest.mark.core
def test_two_agents_in_one_folder_keep_their_identities_and_conversations(team, harness):
    name = harness.name
    team.set_up(name)
    words = {"ada": "aardvark", "bob": "bandicoot"}
    # Each joins once the other has spoken, as some harnesses cannot start twice at once.
    for agent, word in words.items():
        team.run(f"{agent}={name}", "--detach")
        team.prompt(agent, f"say {word}")
        team.run("send", "--to", agent, f"{agent} begins: count 1 of 2")
        team.wait_message(agent, "count 2 of 2")
    for agent in words:
        team.wait_status(agent, state="ready", unread=0)
    team.run("stop")

    team.run("resume", "--detach")
    for agent, word in words.items():
        team.prompt(agent, f"say {agent} is back")
        (request, *_) = team.asked(f"say {agent} is back")
        assert [one for one in words.values() if one in request.raw] == [word]
    team.run("send", "--to", "bob", "bob begins: count 3 of 4")
    team.wait_message("bob", "count 4 of 4")


@pytest.mark.shows("Resumes")
def test_an_agent_keeps_its_account_when_another_shell_resumes_it(team, harness, tmp_path):
    name = harness.name
    team.set_up(name)
    variable, default_folder = harness.account_folder
    other_home = shutil.copytree(team.home, tmp_path / "other-home")
    account = other_home / default_folder
    account.mkdir(parents=True, exist_ok=True)
    # A file beside the default folder belongs inside a folder that the user has named.
    for file in filter(Path.is_file, team.home.iterdir()):
        shutil.copy(file, account)
    team.env[variable] = str(account)
    team.run(name, "--detach")
    team.prompt(name, "say aardvark")
    team.wait_turn(name, state="done")
    team.run("stop")

    del team.env[variable]
    team.run("resume", "--detach")
    team.prompt(name, "say it is back")
    assert "aardvark" in team.asked("say it is back")[0].raw
    stored = [path for path in (team.home / ".panepal").rglob("*") if path.is_file()]
    assert not [path for path in stored if KEY.encode() in path.read_bytes()]


@pytest.mark.shows("Resumes")
def test_an_agent_that_had_said_nothing_resumes_afresh_with_its_arguments(team, harness):
    name = harness.name
    team.set_up(name)
    flags = harness.own_flags
    team.run(name, "--detach", "--", *flags)
    team.wait_status(name, state="ready")
    team.run("stop")
    team.run("resume", "--detach")
    if harness.harness.box.expects_tools:  # Or each start would wait in vain.
        team.wait(name, tools_sign(team.home / ".panepal", "project", name).exists, "the tools")
    team.run("send", "count 1 of 2")
    team.wait_message(name, "count 2 of 2")
    assert re.search(rf"\b{flags[1]}\b", team.screen(name).lower())
