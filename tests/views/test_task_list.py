import json
from dataclasses import replace
from pathlib import Path

import pytest

from panepal.tasks.status import TaskState, TaskView
from panepal.team.needs import Need
from panepal.views.reading import question_on, step_in_brief
from panepal.views.task_list import lines_of
from panepal.views.team_view import AgentView, TeamView

SCREENS = Path(__file__).parents[1] / "real_harnesses/fixtures"


def task(id, state, agent, **facts):
    return TaskView(id, f"Task {id}", TaskState(state), agent, branch=f"b/{id}", **facts)


def agent(name, status, task=None, **facts):
    return AgentView(name, "harness", "/", status, 1.0, task=task, **facts)


def listed(tasks=(), agents=(), needs=()):
    team = TeamView("shop", "/", {one.name: one for one in agents}, tuple(tasks), tuple(needs))
    return [(one.group, one.title, one.stage.text, one.doing) for one in lines_of(team)]


def test_each_task_and_each_other_agent_stands_once_in_its_group():
    ready = task("a", "done", "ada", stage="ready")
    busy = task("b", "working", "bob")
    queued = task("c", "queued", "cy", stage="queued", detail="after b")
    blocked = task("d", "blocked", "di", detail="its check still fails")
    agents = [
        agent("ada", "done", ready, answer="It works."),
        agent("bob", "busy", busy, activity="make test"),
        agent("eve", "busy"),
    ]
    assert listed([ready, busy, queued, blocked, task("e", "merged", "fay")], agents) == [
        ("Needs you", "Task d", "blocked", "its check still fails"),
        ("Working", "Task b", "writing", "make test"),
        ("Working", "eve", "busy", ""),
        ("Ready", "Task a", "done", "It works."),
        ("Queued", "Task c", "queued", "after “Task b”"),
    ]


def test_a_reviewer_follows_its_task_and_its_dialog_brings_both_to_the_top():
    first = task("a", "working", "ada")
    reviewed = task("b", "working", "bob", stage="reviewing", reviewers=("cy",))
    agents = [
        agent("ada", "busy", first),
        agent("bob", "done", reviewed),
        agent("cy", "dialog", reviewed, activity="Run the tests?"),
    ]
    assert listed([first, reviewed], agents, [Need("dialog", "cy has a dialog open", "cy")]) == [
        ("Needs you", "Task b", "reviewing", ""),
        ("Needs you", "cy reviews", "dialog", "Run the tests?"),
        ("Working", "Task a", "writing", ""),
    ]


def test_what_only_waits_to_be_read_moves_no_line():
    agents = [agent("ada", "done"), agent("bob", "done", answer="Done.")]
    assert listed([], agents, [Need("done", "bob is done: Done.", "bob")]) == listed([], agents)


def test_a_question_is_on_its_senders_line_and_any_other_need_has_its_own():
    asked = Need("message", "ada: Which?", message_id="1", is_question=True, sender="ada", since=1)
    from_afar = replace(asked, text="blog/zed: Here?", message_id="2", sender="blog/zed", since=2)
    needs = [Need("loop", "Delivery was paused"), asked, from_afar]
    assert listed([], [agent("ada", "done")], needs) == [
        ("Needs you", "panepal", "paused", "Delivery was paused"),
        ("Needs you", "ada", "done", "Which?"),
        ("Needs you", "blog/zed", "message", "Here?"),
    ]


def test_an_agent_with_two_tasks_is_busy_with_only_one():
    first, second = task("a", "working", "ada"), task("b", "queued", "ada", stage="queued")
    assert listed([first, second], [agent("ada", "busy", first, activity="ls")]) == [
        ("Working", "Task a", "writing", "ls"),
        ("Queued", "Task b", "queued", ""),
    ]


@pytest.mark.parametrize(
    ("harness", "screen", "question"),
    [
        ("claude", "permission dialog", "Do you want to proceed?"),
        ("codex", "permission dialog", "Would you like to run the following command?"),
        ("gemini", "trust prompt", "Do you trust the files in this folder?"),
        ("claude", "model menu", None),
    ],
)
def test_a_dialogs_question_is_read_and_an_earlier_one_is_not(harness, screen, question):
    rows = json.loads((SCREENS / harness / "screens/80.json").read_text())["screens"][screen][
        "rows"
    ]
    texts = [row if isinstance(row, str) else row["text"] for row in rows]
    assert question_on("\n".join(["Shall I go on?", *["More talk"] * 12, *texts])) == question


def test_a_step_is_told_by_its_file_or_its_command():
    patch = "*** Begin Patch\n*** Update File: /shop/cart.py\n@@\n"
    steps = ("/shop/src/tax.py", "cd /shop/src &&\n  make", patch)
    told = [step_in_brief(one, "/shop") for one in steps]
    assert told == ["src/tax.py", "cd src &&   make", "Update File: cart.py"]
