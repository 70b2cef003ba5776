import json

import pytest

from tests.hub.rig import RunningHub
from tests.real_harnesses.headless import always_allow, run_line, run_once
from tests.real_harnesses.install import PINS
from tests.real_harnesses.team import Team

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]

ANSWER_MAIL = "panepal: mail from someone"


@pytest.fixture
def hub(team):
    team.project.mkdir()
    team.home.mkdir()
    with RunningHub(team.home / ".panepal") as running:
        yield running


@pytest.fixture
def far(team, tmp_path):
    """Another machine: a home of its own, with no way to the hub's files."""
    other = Team(tmp_path / "far", team.model)
    yield other
    other.close()


def printed_line(team, harness):
    return team.run("token", "add", "project/far").split(f"# {harness}\n")[1].splitlines()[0]


def connect(far, harness, line):
    """Pastes the line twice, in another folder than the project. Returns its `export`."""
    for _ in range(1 if harness in ("claude", "vibe") else 2):  # Those two refuse a second time.
        run_line(far, line, far.home)
    always_allow(far, harness, "check_messages", "send_message")
    return line.partition(";")[0] if line.startswith("export ") else "true"


def test_claude_code_over_http_exchanges_messages_with_an_agent_in_a_pane(team, hub, far):
    team.set_up("claude")
    far.set_up("claude")
    team.run("near=claude", "--detach")
    team.wait_status("near", state="ready")
    line = printed_line(team, "claude")
    team.run("send", "--to", "far", "count 0 of 3")
    connect(far, "claude", line)
    run_once(far, "claude", ANSWER_MAIL)
    team.wait_message("near", "count 2 of 3")
    run_once(far, "claude", ANSWER_MAIL)
    talk = [(m["sender"], m["body"], m["remote"]) for m in json.loads(team.run("export", "--json"))]
    assert talk[1:] == [
        ("far", "count 1 of 3", True),
        ("near", "count 2 of 3", False),
        ("far", "count 3 of 3", True),
    ]


@pytest.mark.parametrize("name", [name for name in PINS if name != "claude"])
def test_the_other_printed_lines_connect_their_harnesses(team, hub, far, name):
    far.set_up(name)
    line = printed_line(team, name)
    team.run("send", "--to", "far", "count 0 of 1")
    output = run_once(far, name, ANSWER_MAIL, set_up=connect(far, name, line))
    assert ("far", "count 1 of 1") in team.messages(), output


def test_claude_code_in_a_pane_on_a_joined_machine_is_woken(team, hub, far):
    far.set_up("claude")
    far.run(*team.run("token", "invite", "project/far").split()[1:])
    far.run("claude", "--as", "far", "--detach", "--task", "count 0 of 1")
    far.wait_message("far", "count 1 of 1")
    hub.kill()
    team.run("send", "count 2 of 3")
    hub.start()
    far.wait_message("far", "count 3 of 3")
    assert [sender for sender, _ in team.messages()] == ["person-at-far", "far", "human", "far"]
