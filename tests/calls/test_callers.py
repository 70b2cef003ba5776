"""What a command may do from a harness's pane, whatever it does to its environment."""

import json
import shlex

import pytest

from tests.support.channel import Channel
from tests.support.command import PANEPAL, panepal
from tests.support.waiting import wait_for

HARNESS = """
command = ["sh", "-c", 'while read -r line; do eval "$line"; done']
launch.yolo = ["--skip-prompts"]
"""
UNSET = "env -u PANEPAL_NAME -u PANEPAL_PANE"


@pytest.fixture
def run_in(home, project, probes, tmp_path):
    """`ada` is an agent that runs what is typed into it, and `bob` one that can show a dialog."""
    (home / "harnesses/runner.toml").write_text(HARNESS)
    panepal("ada=runner", "bob=agent", "--detach")

    def run_in(name, words, before=UNSET):
        output = tmp_path / "output"
        output.write_text("")
        line = f'{before} {PANEPAL} {words} >>{output} 2>&1 </dev/null; echo "status $?" >>{output}'
        panepal("keys", name, "--literal", line + "\r")
        wait_for(lambda: "status " in output.read_text(), output.read_text)
        said, _, status = output.read_text().rpartition("status ")
        return int(status), said

    yield run_in
    for folder in home.glob("teams/*"):
        panepal("stop", folder.name, check=False)


def talk(home, channel="shop"):
    return [(one.message.sender, one.message.body) for one in Channel(home, channel).page(99)]


def status():
    return json.loads(panepal("status", "--json").stdout)


def test_a_task_from_a_pane_is_that_agents_also_on_another_channel(run_in, home):
    assert run_in("ada", "c=shell --detach --task Build")[0] == 0
    assert talk(home) == [("ada", "Build"), ("panepal", "ada started c.")]
    assert run_in("ada", "d=shell --detach --task Test --channel lab")[0] == 0
    assert talk(home, "lab") == [("shop/ada", "Test"), ("panepal", "shop/ada started d.")]
    run_in("ada", "send Hello", before="env -u PANEPAL_NAME")
    assert talk(home)[-1] == ("ada", "Hello")


def test_only_the_person_interrupts_and_continues(run_in, home):
    for words in ("interrupt bob", "interrupt --all", "continue bob", "send --interrupt Stop"):
        code, said = run_in("ada", words)
        assert code == 1 and "Only the user" in said
    assert talk(home) == [] and not status()["paused"]


def test_an_agent_can_pause_but_not_unpause_with_or_without_a_host(run_in, home):
    assert run_in("ada", "pause")[0] == 0
    Channel(home, "lab").pause("Lunch")
    for before in (UNSET, f"env -i HOME=$HOME PANEPAL_HOME={shlex.quote(str(home))}"):
        for channel in ("shop", "lab"):
            code, said = run_in("ada", f"unpause {channel}", before)
            assert (code, "Only the user" in said) == (1, True)
    assert status()["pause_reason"] == "ada paused message delivery."
    assert Channel(home, "lab").overview([]).pause


def test_an_agent_types_into_a_pane_but_never_into_its_dialog(run_in, home, probes):
    for words in ("keys bob x", "shell --detach", "keys bob y"):
        assert run_in("ada", words)[0] == 0
    probes.report("bob", "blocked")
    wait_for(lambda: status()["agents"][1]["state"] == "dialog", "the dialog")
    code, said = run_in("ada", "keys bob Enter")
    assert (code, "dialog" in said) == (1, True)
    panepal("keys", "bob", "z")
    wait_for(lambda: probes.typed("bob") == b"xyz", lambda: probes.typed("bob"))
    assert talk(home) == [("panepal", "ada typed into bob."), ("panepal", "ada started shell.")]


def test_only_an_agent_without_prompts_can_pass_that_on(run_in, project):
    granting = ("runner --yolo", "runner -- --skip-prompts", "shell --trust")
    for words in (*granting, "runner --yolo --channel lab"):
        assert run_in("ada", f"--detach {words}")[0] == 1, words
    assert len(status()["agents"]) == 2
    panepal("eve=runner", "--detach", "--yolo")
    for words in granting:
        assert run_in("eve", f"--detach {words}")[0] == 0, words
    panepal("eve=runner", "--detach", "--yolo", "--channel", "lab")
    panepal("fay=runner", "--detach", "--channel", "lab")
    panepal("stop", "lab")
    for words in ("resume lab --detach", "restart eve --channel lab"):
        assert "--yolo" in run_in("ada", words)[1], words
    (project / "panepal.toml").write_text('harness.runner.args = ["x"]')
    assert "Only the user can allow" in run_in("ada", "runner --detach --trust")[1]
    assert "not agreed" in panepal("runner", "--detach", check=False).stderr


def test_the_sidebar_says_who_restarted_or_removed_without_calling_the_person(run_in, home):
    panepal("restart", "bob")
    assert run_in("ada", "restart bob")[0] == run_in("ada", "remove bob")[0] == 0
    assert talk(home) == [("panepal", "ada restarted bob."), ("panepal", "ada removed bob.")]
    assert status()["needs_you"] == [] and not Channel(home, "shop").unread("human").messages


def test_a_shell_pane_is_the_persons_but_its_mail_keeps_its_name(run_in, home):
    panepal("sh=shell", "--detach", env={"SHELL": "/bin/sh"})
    panepal("pause")
    for words in ("unpause", "runner --detach --yolo --task Build", "send Hello"):
        assert run_in("sh", words, before="")[0] == 0
    assert talk(home) == [("human", "Build"), ("sh", "Hello")]


def test_an_agent_opens_no_window_but_is_the_person_of_a_home_of_its_own(run_in, tmp_path):
    panepal("shell", "--detach", "--channel", "lab")
    panepal("keys", "ada", "--literal", f"{UNSET} {PANEPAL} attach lab\r")
    wait_for(lambda: "Only the user" in panepal("capture", "ada").stdout, "the refusal")
    assert run_in("ada", f"unpause --home {tmp_path}/other")[0] == 0
