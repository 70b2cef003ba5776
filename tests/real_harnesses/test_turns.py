"""Steering each harness's turns, and knowing how they end."""

import json
import time
from datetime import datetime

import pytest

from panepal.harness.turn_events import EventKind
from tests.real_harnesses.fixture import write
from tests.real_harnesses.worker import Worker

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]

TWO_HOURS = 7200


@pytest.fixture
def name(harness, team):
    team.set_up(harness.name)
    return harness.name


@pytest.fixture
def model(team, name):
    team.model.script = Worker(team.project)
    yield team.model.script
    team.model.script.go_on.set()


def has_rule(harness, kind):
    turns = harness.harness.turns
    return any(rule.kind is kind for rule in (*turns.hooks, *turns.transcript))


def send(team, name, text, *flags):
    return team.run("send", "--to", name, text, *flags).strip()


def start_turn(team, name, text, *flags):
    id = send(team, name, text, *flags)
    team.wait(name, lambda: team.asked(id), text)
    return id


def wait_answer(team, name, word):
    answer = (name, f"The word is {word}.")
    team.wait(
        name, lambda: answer in team.messages(from_pane=True), lambda: (answer, team.turn(name))
    )
    team.wait_turn(name, state="done")


@pytest.mark.where(holds=lambda harness: harness.harness.turns.hooks)
@pytest.mark.shows("Answer", "Tokens", "Mail with its wake", "Word in mid-turn", "Your hooks")
@pytest.mark.core
def test_answers_come_from_the_pane_and_the_user_steers_a_turn(
    team, harness, name, model, record_property
):
    own_hook_ran, turns = team.home / "own-hook-ran", harness.harness.turns
    harness.add_own_hook(team, f"touch {own_hook_ran}")
    team.run(name, "--detach")
    team.run("register", "--as", "bob")
    requests, fetches = team.model.requests, not turns.hands_over_at(EventKind.STARTED)

    assert team.run("ask", name, "answer apple") == "The word is apple.\n"
    team.wait_turn(name, state="done", answer="The word is apple.")
    searches = fetches and harness.searches_for_our_tools
    assert len(requests) == 1 + fetches + searches and "answer apple" in team.screen(name)
    assert team.messages(from_pane=True) == [(name, "The word is apple.")]
    team.wait(name, own_hook_ran.exists, "the user's own hook")
    record_property("Mail with its wake", "no, it is fetched" if fetches else "yes")
    record_property("Tokens", "yes" if harness.gives_tokens else "no")
    if harness.gives_tokens:
        team.wait(
            name,
            lambda: (team.status(name)["usage"] or {}).get("output_tokens") == 5 * len(requests),
            "tokens",
        )
    (turn,) = json.loads(team.run("turns", name, "--json"))
    assert turn["prompt"].startswith("answer apple")
    assert (turn["usage"] or {}).get("input_tokens", 0) == 10 * len(requests) * harness.gives_tokens

    if turns.hands_over_at(EventKind.STEP):
        takes_a_word_in_mid_turn(team, name, model, fetches)
    else:
        record_property("Word in mid-turn", "no")
    answers = len(team.messages(from_pane=True))
    done = len(json.loads(team.run("turns", name, "--json")))

    model.go_on.clear()
    start_turn(team, name, "talk endlessly")
    team.run("interrupt", name)
    assert team.turn(name)["state"] == "interrupted"

    # Before any answer, a harness may put the notice back into its box.
    start_turn(team, name, "think endlessly")
    send(team, name, "answer instead", "--interrupt")
    wait_answer(team, name, "instead")
    states = [turn["state"] for turn in json.loads(team.run("turns", name, "--json"))]
    assert states == ["done"] * done + ["interrupted"] * 2 + ["done"]
    assert team.status(name)["unread"] == 0 and len(team.messages(from_pane=True)) == answers + 1


def takes_a_word_in_mid_turn(team, name, model, fetches):
    """The user's word comes with the next request. Another agent's waits for the turn's end."""
    requests = team.model.requests
    start_turn(team, name, "work wrong")
    send(team, name, "answer right")
    send(team, name, "send later", "--as", "bob")
    team.wait_status(name, unread=2)
    before = len(requests)
    model.go_on.set()
    wait_answer(team, name, "right")
    assert "answer right" in requests[before].raw and "send later" not in requests[before].raw
    team.wait_message(name, "later")
    team.wait_turn(name, state="done", answer="The word is later.")
    assert len(requests) == before + 1 + 2 + fetches
    assert team.status(name)["unread"] == 0 and len(team.messages(from_pane=True)) == 2
    assert len(json.loads(team.run("turns", name, "--json"))) == 3


@pytest.mark.where(holds=lambda harness: harness.harness.turns.hooks and harness.usage_is_optional)
def test_mail_arrives_once_from_a_provider_that_reports_no_tokens(team, harness, name, model):
    team.model.usage = None
    team.run(name, "--detach")
    assert team.run("ask", name, "answer apple") == "The word is apple.\n"
    words = ["apple"]
    if harness.harness.turns.hands_over_at(EventKind.STEP):
        start_turn(team, name, "work wrong")
        send(team, name, "answer right")
        team.wait_status(name, unread=1)
        model.go_on.set()
        wait_answer(team, name, "right")
        words.append("right")
    team.run("wait", "--agent", name)
    answers = [turn["answer"] for turn in json.loads(team.run("turns", name, "--json"))]
    assert answers == [f"The word is {word}." for word in words]
    assert team.status(name)["unread"] == 0


@pytest.mark.where(holds=lambda harness: harness.own_command)
def test_your_own_slash_command_runs_and_an_agents_does_not(team, harness, name):
    path, text = harness.own_command
    write(team.home / path, text)
    team.run(name, "--detach", "--task", "/tidy tax.py")
    team.wait_turn(name, state="done")
    assert team.asked("Neaten tax.py")
    team.wait_status(name, state="ready", unread=0)
    task = json.loads(team.run("assign", name, "/tidy cart.py", "--json"))
    team.run("wait", "--task", task["id"])
    assert team.asked("Neaten cart.py")
    send(team, name, "/tidy")
    team.wait(name, lambda: team.asked("Neaten  now"), "the command with no arguments")
    team.wait_status(name, state="ready", unread=0)

    team.run("register", "--as", "bob")
    send(team, name, "/tidy secrets.py", "--as", "bob")
    team.wait(name, lambda: team.asked("/tidy secrets.py"), "the agent's message")
    assert not team.asked("Neaten secrets.py")


@pytest.mark.where(holds=lambda harness: harness.subagent_call)
def test_a_sub_agents_tokens_are_counted(team, harness, name):
    script = team.model.script
    calls = [harness.subagent_call]
    team.model.script = lambda request: calls.pop() if calls else script(request)
    harness.agree_to_yolo(team)
    team.run(name, "--detach", "--yolo")
    team.prompt(name, "Have a sub-agent speak.")
    team.wait_turn(name, state="done")
    requests = team.model.requests
    team.wait(name, lambda: len(team.asked("Have a sub-agent")) < len(requests), "the sub-agent")
    team.wait(
        name,
        lambda: (team.status(name)["usage"] or {}).get("output_tokens") == 5 * len(requests),
        lambda: (len(requests), team.status(name)["usage"]),
    )


def end_limit(team, harness, model):
    model.refusal = model.refusal_after_step = None
    harness.close_limit_dialog(team)
    team.run("continue", harness.name)


@pytest.mark.where(holds=lambda harness: has_rule(harness, EventKind.FAILED))
@pytest.mark.shows("Usage limit")
def test_a_429_before_and_after_the_mail_was_read(team, harness, name, model):
    team.run(name, "--detach")
    team.run("register", "--as", "bob")
    limit = harness.lasting_limit(TWO_HOURS)

    model.refusal = limit
    send(team, name, "answer early", "--request", "--as", "bob")
    team.wait_turn(name, state="failed", error_kind="limit")
    team.wait_status(name, unread=1, blocked=True)
    assert "usage limit" in json.loads(team.run("status", "--json"))["needs_you"][0]
    team.wait(name, lambda: "usage limit" in team.run("inbox", "--as", "bob"), "bob to be told")
    asked, end = len(team.model.requests), time.monotonic() + 5  # A second wake would come in 3 s.
    while time.monotonic() < end:
        assert team.status(name)["unread"] == 1 and len(team.model.requests) == asked
    end_limit(team, harness, model)
    wait_answer(team, name, "early")

    model.refusal_after_step = limit
    model.go_on.set()
    send(team, name, "work late", "--request", "--as", "bob")
    team.wait_turn(name, state="failed", error_kind="limit")
    team.wait_status(name, unread=0, blocked=True)
    end_limit(team, harness, model)
    wait_answer(team, name, "late")
    team.wait(
        name, lambda: team.run("inbox", "--as", "bob").count("The word is") == 2, "both replies"
    )


@pytest.mark.where(holds=lambda harness: harness.tells_when_a_limit_lifts)
@pytest.mark.shows("When it lifts")
def test_the_time_at_which_a_limit_lifts_is_known(team, harness, name, model):
    harness.prepare_for_limit(team)
    team.run(name, "--detach")
    team.wait_status(name, state="ready")
    model.refusal, lifts_at = harness.usage_limit(TWO_HOURS), time.time() + TWO_HOURS
    send(team, name, "answer never")
    team.wait(name, lambda: team.turn(name).get("lifts_at"), lambda: team.turn(name))
    team.wait_status(name, unread=1, blocked=True)
    assert abs(datetime.fromisoformat(team.turn(name)["lifts_at"]).timestamp() - lifts_at) < 120


@pytest.mark.shows("Interrupt")
def test_with_hooks_off_mail_comes_by_the_tool_and_turns_by_the_screen(team, harness, name, model):
    team.run(name, "--detach", "--no-hooks")
    team.run("register", "--as", "bob")
    send(team, name, "send plain")
    team.wait_message(name, "plain")
    team.wait_turn(name, state="done", answer=None)
    assert len(team.model.requests) == 3 + harness.searches_for_our_tools
    assert team.status(name)["usage"] is None
    start_turn(team, name, "talk endlessly")
    team.run("interrupt", name)
    assert team.turn(name)["state"] == "interrupted"
