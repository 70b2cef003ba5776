import json
import re
from pathlib import Path

import pytest

from tests.real_harnesses.headless import run_once, trust_codex_hooks
from tests.real_harnesses.install import PINS

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]

PAGE = (Path(__file__).parents[2] / "docs" / "outside.md").read_text()


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_the_documented_hook_tells_the_model_of_its_mail(team, name):
    team.set_up(name)
    path = team.home / re.search(rf"`~/(\.{name}/\w+\.json)`", PAGE)[1]
    settings = json.loads(re.sub(r"\A//.*", "", path.read_text())) if path.exists() else {}
    path.write_text(json.dumps(settings | json.loads(re.search(r"(?s)```json(.*?)```", PAGE)[1])))
    team.run("send", "--to", "claude", "--force", "aardvark")
    if name == "codex":
        trust_codex_hooks(team)
    output = run_once(team, name, "say hello")
    assert team.asked("1 unread message for claude"), output


@pytest.mark.parametrize("name", PINS)
def test_the_skill_is_found_in_the_documented_folder(team, name):
    team.set_up(name)
    folder = team.home / (".claude" if name == "claude" else ".agents") / "skills/panepal"
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text(team.run("hook", "--skill"))
    output = run_once(team, name, "say hello")
    assert team.asked("Read, answer and send panepal mail") or team.asked("panepal/SKILL"), output
