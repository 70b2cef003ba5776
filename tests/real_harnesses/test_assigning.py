"""A new agent's first prompt is the user's task, and nothing in it is taken for a command."""

import json

import pytest

from panepal.harness.turn_events import EventKind
from tests.real_harnesses.model_apis import Say
from tests.real_harnesses.script import mcp_call

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]

REST = " (the whole task is in your panepal mail)"
ODD_TASKS = [
    ("!touch made.txt", f"touch made.txt{REST}"),
    ("/clear @tax.py $now\\", f"clear tax.py now{REST}"),
    ("# Round\x1b[201~\x03 it\n\n- up\n- down", f"Round [201~ it{REST}"),
    ("exit", f"exit{REST}"),
    ("修复结算系统的税额", "修复结算系统的税额"),
]


def answer(request):
    is_announced = any("mail is waiting for you" in turn.text for turn in request.turns)
    if is_announced and not any(turn.role == "result" for turn in request.turns):
        return mcp_call(request, "panepal", "check_messages")
    return Say("It is fixed.")


def carry_out(team, name, harness, text):
    """Returns the first prompt, and the model's requests."""
    team.model.script = answer
    before = len(team.model.requests)
    id = team.run("assign", f"{name}={harness.name}", text).strip()

    def state():
        return next(one for one in json.loads(team.run("tasks", "--json")) if one["id"] == id)

    team.wait(name, lambda: state()["state"] == "done", state)
    team.run("wait", "--agent", name)
    assert team.messages(from_pane=True).count((name, "It is fixed.")) == 1
    assert team.status(name)["unread"] == 0
    (turn,) = json.loads(team.run("turns", name, "--json"))
    return turn["prompt"].strip(), team.model.requests[before:]


def brings_mail(fixture):
    return fixture.harness.turns.hands_over_at(EventKind.STARTED)


@pytest.mark.core
@pytest.mark.where(holds=brings_mail)
def test_the_first_prompt_is_the_task_and_costs_one_request(team, harness):
    team.set_up(harness.name)
    prompt, (request,) = carry_out(team, "ada", harness, "Fix the rounding in tax.py")
    assert prompt == "Fix the rounding in tax.py"
    assert "End of the mail" in request.raw


@pytest.mark.where(holds=lambda one: one.is_core)
def test_an_odd_task_stays_text_and_arrives_whole(team, harness):
    team.set_up(harness.name)
    for number, (text, typed) in enumerate(ODD_TASKS):
        prompt, (request,) = carry_out(team, f"agent{number}", harness, text)
        assert prompt == typed
        assert any(json.dumps(text, ensure_ascii=False) in turn.text for turn in request.turns)
    assert not (team.project / "made.txt").exists()

    long_task = "Fix these\n" + "a wrong total\n" * 7000
    prompt, (_, fetched) = carry_out(team, "ada", harness, long_task)
    assert prompt == f"Fix these{REST}"
    assert "a wrong total" in fetched.raw


@pytest.mark.where(holds=lambda one: one.own_flags[0] == "--model")
def test_an_agent_keeps_its_model_when_it_is_restarted(team, harness):
    team.set_up(harness.name)
    team.model.script = answer
    team.run("assign", f"ada={harness.name}", "Fix the rounding", "--model", "own-model")
    team.wait_turn("ada", state="done")
    team.run("restart", "ada")
    team.run("ask", "ada", "Is it fixed?")
    assert "own-model" in team.screen("ada").lower()
