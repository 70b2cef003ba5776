import re

import pytest

from panepal.harness import find_harness
from panepal.paths import tools_sign
from tests.real_harnesses.install import PINS
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]


def test_claude_and_codex_hold_a_conversation_in_one_window_with_no_key_pressed(team):
    team.set_up("claude")
    team.set_up("codex")
    task = "claude begins: count 0 of 6"
    team.open_window("claude", "codex", "--task", task, cols=200, rows=50)
    team.wait_message("codex", "count 6 of 6")
    talk = [(("codex", "claude")[number % 2], f"count {number} of 6") for number in range(1, 7)]
    for name in ("claude", "codex"):
        team.wait_status(name, state="ready", unread=0)
    assert team.messages() == [("human", task), *talk]
    wait_for(lambda: "count 6 of 6" in team.window_text(), team.window_text)


@pytest.mark.parametrize("name", PINS)
def test_two_agents_in_one_folder_keep_their_identities_and_conversations(team, name):
    team.set_up(name)
    words = {"ada": "aardvark", "bob": "bandicoot"}
    # Each joins once the other has spoken, for the limits of Codex and Gemini in the docs.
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


@pytest.mark.parametrize("name", PINS)
def test_an_agent_that_had_said_nothing_resumes_afresh_with_its_arguments(team, name):
    team.set_up(name)
    flags = {
        "claude": ["--model", "own-model"],
        "codex": ["--model", "own-model"],
        "gemini": ["--model", "own-model"],
        "opencode": ["--agent", "plan"],
        "vibe": ["--agent", "ask"],
    }[name]
    team.run(name, "--detach", "--", *flags)
    team.wait_status(name, state="ready")
    team.run("stop")
    team.run("resume", "--detach")
    if find_harness(team.home, name).box.expects_tools:  # Or each start would wait in vain.
        team.wait(name, tools_sign(team.home / ".panepal", "project", name).exists, "the tools")
    team.run("send", "count 1 of 2")
    team.wait_message(name, "count 2 of 2")
    assert re.search(rf"\b{flags[1]}\b", team.screen(name).lower())
