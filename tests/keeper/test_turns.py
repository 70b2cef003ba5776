"""Turns, mail and tasks go on across a change of host."""

import json
import os

import pytest

from tests.support.command import panepal
from tests.support.hooked_team import HookedAgent, bodies
from tests.support.teams import crash_host, without_host
from tests.support.waiting import wait_for

pytestmark = pytest.mark.usefixtures("start")


@pytest.fixture
def ada(home, project):
    ada = HookedAgent(home, "ada")
    (home / "config.toml").write_text("[prices.unheard-of]\ninput = 0\noutput = 0\n")
    panepal("ada", "--detach")
    ada.wait(state="ready")
    return ada


def said_by_ada():
    messages = map(json.loads, panepal("tail", "--json").stdout.splitlines())
    return [one["body"] for one in messages if one["sender"] == "ada"]


def test_a_turn_that_ends_with_no_host_is_answered_once(home, ada):
    panepal("send", "--to", "ada", "What is the total?")
    assert bodies(ada.next("started")["output"]) == ["What is the total?"]
    with without_host(home):
        ada.finish("It is 42.")
        assert (ada.log[-1]["status"], ada.log[-1]["stderr"]) == (0, "")
    ada.wait_turn(state="done", answer="It is 42.")
    panepal("wait", "--agent", "ada")
    crash_host(ada.team["host_pid"])
    panepal("wait", "--agent", "ada")
    assert said_by_ada() == ["It is 42."]
    assert (ada.status["unread"], ada.status["cut_off"]) == (0, False)
    assert [entry["event"] for entry in ada.log] == ["started", "done"]
    (turn,) = json.loads(panepal("turns", "ada", "--json").stdout)
    assert turn["usage"]["input_tokens"] == 100


def test_a_task_that_was_typed_whole_is_not_given_again_if_its_hook_found_no_host(home, ada):
    hook, gate = home / "teams/shop/installed/hook.py", home / "gate"
    os.mkfifo(gate)
    script = hook.read_text()
    hook.write_text(f"open({str(gate)!r}).read()\n{script}")
    id = panepal("assign", "ada", "Append one line").stdout.strip()
    with open(gate, "w") as waiting_hook, without_host(home):
        hook.write_text(script)
        waiting_hook.close()
        assert ada.next("started")["output"] == ""
        ada.finish("Appended.")
    panepal("wait", "--task", id)
    assert said_by_ada() == ["Appended."]
    assert [entry["event"] for entry in ada.log] == ["started", "done"]


def test_mail_that_a_hook_has_brought_is_not_brought_again(ada):
    panepal("send", "--to", "ada", "First.")
    ada.next("started")
    crash_host(ada.team["host_pid"])
    ada.wait_turn(state="running")
    panepal("send", "--to", "ada", "Second.")
    wait_for(lambda: ada.status["unread"], "the host to see it")
    assert bodies(ada.step()) == ["Second."]
    ada.finish("Both are done.")
    panepal("wait", "--agent", "ada")
    assert (said_by_ada(), ada.status["unread"]) == (["Both are done."], 0)


def test_a_draft_and_a_dialog_still_hold_a_wake(home, ada):
    panepal("keys", "ada", "--literal", "half a thought")
    panepal("send", "--to", "ada", "Hello.")
    ada.wait(hold="you have a draft in ada")
    crash_host(ada.team["host_pid"])
    ada.wait(hold="you have a draft in ada")
    assert panepal("capture", "ada").stdout.strip() == "you> half a thought"
    with without_host(home):
        ada.tell("dialog")
    ada.wait(hold="ada has a dialog open")
    assert ada.log == []


@pytest.mark.parametrize("after_writing", [False, True])
def test_a_crash_at_the_very_paste_of_a_notice_delivers_it_once(home, tmp_path, after_writing):
    armed = tmp_path / "armed"
    (tmp_path / "sitecustomize.py").write_text(
        "import os\n"
        "write = os.write\n"
        "def write_or_die(fd, data):\n"
        f"    if b'panepal: mail' in data and os.path.exists('{armed}'):\n"
        f"        os.unlink('{armed}')\n"
        f"        {after_writing} and write(fd, data)\n"
        "        os.kill(os.getpid(), 9)\n"
        "    return write(fd, data)\n"
        "os.write = write_or_die\n"
    )
    ada = HookedAgent(home, "ada")
    panepal("ada", "--detach", env={"PYTHONPATH": str(tmp_path)})
    ada.wait(state="ready")
    armed.touch()
    panepal("send", "--to", "ada", "Hello.")
    wait_for(lambda: ada.log, "the wake")
    assert not armed.exists()
    assert ada.next("started")["prompt"].count("panepal: mail") == 1


def test_a_usage_limit_still_holds_the_mail(ada):
    panepal("send", "--to", "ada", "Go.")
    ada.next("started")
    ada.fail("You have hit your usage limit.")
    panepal("reload")
    assert ada.status["blocked"]
    assert "usage limit" in wait_for(lambda: ada.status["hold"], "the hold")


def test_an_agent_stays_present_and_keeps_its_reserved_files(home, ada):
    panepal("reserve", "tax.py", "--as", "ada")
    with without_host(home):
        assert "tax.py" in panepal("reserve").stdout
    ada.wait(state="ready")
    assert "tax.py" in panepal("reserve").stdout


def test_a_command_that_waits_goes_on_with_the_next_host(start, ada):
    panepal("send", "--to", "ada", "Go.")
    ada.next("started")
    waiting = start("wait", "--agent", "ada")
    ada.step()
    panepal("reload")
    ada.finish("It is done.")
    assert (waiting.exit_status(), waiting.text.strip()) == (0, "It is done.")
