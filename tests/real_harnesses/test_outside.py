"""The documented ways to use a harness with no pane: the hub's line, the hook and the skill."""

import json
import re
from pathlib import Path

import pytest

from tests.real_harnesses.fixture import write
from tests.real_harnesses.hub_lines import ANSWER_MAIL, connect, printed_line

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]

PAGE = (Path(__file__).parents[2] / "docs" / "outside.md").read_text()


@pytest.mark.where(holds=lambda harness: harness.one_prompt)
def test_the_printed_line_connects_it_to_a_hub(team, hub, far, harness):
    far.set_up(harness.name)
    line = printed_line(team, harness.name)
    team.run("send", "--to", "far", "count 0 of 1")
    output = far.run_once(harness.name, ANSWER_MAIL, set_up=connect(far, harness, line))
    assert ("far", "count 1 of 1") in team.messages(), output


@pytest.mark.where(holds=lambda harness: harness.start_hook_file)
def test_the_documented_hook_tells_the_model_of_its_mail(team, harness):
    team.set_up(harness.name)
    assert f"`~/{harness.start_hook_file}`" in PAGE
    path, hook = team.home / harness.start_hook_file, re.search(r"(?s)```json(.*?)```", PAGE)[1]
    settings = json.loads(re.sub(r"\A//.*", "", path.read_text())) if path.exists() else {}
    write(path, settings | json.loads(hook))
    name = re.search(r"--as (\w+)", hook)[1]
    team.run("send", "--to", name, "--force", "aardvark")
    harness.trust_hooks(team)
    output = team.run_once(harness.name, "say hello")
    assert team.asked(f"1 unread message for {name}"), output


@pytest.mark.where(holds=lambda harness: harness.one_prompt)
def test_the_skill_is_found_in_the_documented_folder(team, harness):
    team.set_up(harness.name)
    write(team.home / harness.skills_folder / "panepal/SKILL.md", team.run("hook", "--skill"))
    output = team.run_once(harness.name, "say hello")
    assert team.asked("Read, answer and send panepal mail") or team.asked("panepal/SKILL"), output
