"""Steering each harness's turns, and knowing how they end."""

import json
import time
from datetime import datetime

import pytest

from tests.real_harnesses.headless import trust_codex_hooks
from tests.real_harnesses.install import PINS
from tests.real_harnesses.model_apis import Refuse
from tests.real_harnesses.worker import Worker, usage_limit

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]

# Vibe has no hook at the start of a turn, so it fetches the mail of a wake.
FETCHES = {"vibe": 1}
TWO_HOURS = 7200


@pytest.fixture(params=PINS)
def name(request, team):
    team.set_up(request.param)
    return request.param


@pytest.fixture
def model(team, name):
    team.model.script = Worker(name, team.project)
    yield team.model.script
    team.model.script.go_on.set()


def add_own_hook(team, name):
    """Returns the file that the hook writes at the end of each turn."""
    sign = team.home / "own-hook-ran"
    command = f"touch {sign}"
    hooks = [{"hooks": [{"type": "command", "command": command}]}]
    path, text = {
        "claude": (".claude/settings.json", json.dumps({"hooks": {"Stop": hooks}})),
        "codex": (".codex/hooks.json", json.dumps({"hooks": {"Stop": hooks}})),
        "gemini": (".gemini/settings.json", json.dumps({"hooks": {"AfterAgent": hooks}})),
        "vibe": (
            ".vibe/hooks.toml",
            f'[[hooks]]\nname = "own"\ntype = "post_agent"\ncommand = "{command}"',
        ),
        "opencode": (
            ".config/opencode/plugins/own.js",
            f'export const Own = async ({{ $ }}) => ({{ "chat.message": () => $`{command}` }});',
        ),
    }[name]
    file = team.home / path
    if name == "gemini":
        text = json.dumps(json.loads(file.read_text().partition("\n")[2]) | json.loads(text))
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)
    if name == "codex":
        trust_codex_hooks(team)
    return sign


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


def test_answers_come_from_the_pane_and_the_person_steers_a_turn(team, name, model):
    own_hook_ran = add_own_hook(team, name)
    team.run(name, "--detach")
    team.run("register", "--as", "bob")
    requests, fetches = team.model.requests, FETCHES.get(name, 0)

    assert team.run("ask", name, "answer apple") == "The word is apple.\n"
    team.wait_turn(name, state="done", answer="The word is apple.")
    assert len(requests) == 1 + fetches and "answer apple" in team.screen(name)
    assert team.messages(from_pane=True) == [(name, "The word is apple.")]
    assert own_hook_ran.exists()
    team.wait(
        name,
        lambda: (team.status(name)["usage"] or {}).get("output_tokens") == 5 * len(requests),
        "tokens",
    )
    (turn,) = json.loads(team.run("turns", name, "--json"))
    assert turn["prompt"].startswith("answer apple") and turn["usage"]["input_tokens"] == 10 * len(
        requests
    )

    # The person's word comes with the next request. Another agent's waits for the end of the turn.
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

    model.go_on.clear()
    start_turn(team, name, "talk endlessly")
    team.run("interrupt", name)
    assert team.turn(name)["state"] == "interrupted"

    # Before any answer, Claude Code puts the notice back into its box.
    start_turn(team, name, "think endlessly")
    send(team, name, "answer instead", "--interrupt")
    wait_answer(team, name, "instead")
    states = [turn["state"] for turn in json.loads(team.run("turns", name, "--json"))]
    assert states == ["done"] * 3 + ["interrupted"] * 2 + ["done"]
    assert team.status(name)["unread"] == 0 and len(team.messages(from_pane=True)) == 3


def end_limit(team, name, model):
    """The person's own part, where the harness waits on the limit by itself."""
    model.refusal = model.refusal_after_step = None
    if name == "gemini":
        team.run("keys", name, "2")
    team.run("continue", name)


def test_a_429_before_and_after_the_mail_was_read(team, name, model):
    team.run(name, "--detach")
    team.run("register", "--as", "bob")
    limit = usage_limit(name, TWO_HOURS)
    if name == "opencode":  # It gives up only if it is told to try again at once.
        limit = Refuse(429, limit.body, {"retry-after": 0})

    model.refusal = limit
    send(team, name, "answer early", "--request", "--as", "bob")
    team.wait_turn(name, state="failed", error_kind="limit")
    team.wait_status(name, unread=1, blocked=True)
    assert "usage limit" in json.loads(team.run("status", "--json"))["needs_you"][0]
    team.wait(name, lambda: "usage limit" in team.run("inbox", "--as", "bob"), "bob to be told")
    asked, end = len(team.model.requests), time.monotonic() + 5  # A second wake would come in 3 s.
    while time.monotonic() < end:
        assert team.status(name)["unread"] == 1 and len(team.model.requests) == asked
    end_limit(team, name, model)
    wait_answer(team, name, "early")

    model.refusal_after_step = limit
    model.go_on.set()
    send(team, name, "work late", "--request", "--as", "bob")
    team.wait_turn(name, state="failed", error_kind="limit")
    team.wait_status(name, unread=0, blocked=True)
    end_limit(team, name, model)
    wait_answer(team, name, "late")
    team.wait(
        name, lambda: team.run("inbox", "--as", "bob").count("The word is") == 2, "both replies"
    )


@pytest.mark.parametrize("name", [name for name in PINS if name != "vibe"], indirect=True)
def test_the_time_at_which_a_limit_lifts_is_known(team, name, model):
    if name == "claude":  # Only a subscription has such limits.
        team.env["CLAUDE_CODE_OAUTH_TOKEN"] = team.env.pop("ANTHROPIC_API_KEY")
    team.run(name, "--detach")
    team.wait_status(name, state="ready")
    model.refusal, lifts_at = usage_limit(name, TWO_HOURS), time.time() + TWO_HOURS
    send(team, name, "answer never")
    team.wait(name, lambda: team.turn(name).get("lifts_at"), lambda: team.turn(name))
    team.wait_status(name, unread=1, blocked=True)
    assert abs(datetime.fromisoformat(team.turn(name)["lifts_at"]).timestamp() - lifts_at) < 120


def test_with_hooks_off_mail_comes_by_the_tool_and_turns_by_the_screen(team, name, model):
    team.run(name, "--detach", "--no-hooks")
    team.run("register", "--as", "bob")
    send(team, name, "send plain")
    team.wait_message(name, "plain")
    team.wait_turn(name, state="done", answer=None)
    assert len(team.model.requests) == 3 and team.status(name)["usage"] is None
    start_turn(team, name, "talk endlessly")
    team.run("interrupt", name)
    assert team.turn(name)["state"] == "interrupted"
