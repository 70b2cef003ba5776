"""From two parallel tasks to merged code, with a model that really edits files."""

import json
import re
from pathlib import Path

import pytest

from tests.real_harnesses.model_apis import Call, Say
from tests.real_harnesses.script import attached_mail
from tests.support.repository import TAX, git, make_repository

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]

MARKERS = re.compile(r"^(?:<{7}|={7}|>{7}).*\n", re.M)


class Editor:
    """Obeys `replace OLD with NEW`, and resolves a conflict by keeping both sides."""

    def __init__(self, team):
        self.team = team

    def __call__(self, request):
        order, steps = "", 0
        for turn in request.turns:
            if mail := attached_mail(turn.text):
                order, steps = "\n".join(message["body"] for message in mail), 0
            steps += turn.role == "result"
        is_codex = "functions.exec" in request.tools
        (folder,) = self.team.home.glob(
            f".panepal/worktrees/project/{'codex' if is_codex else 'claude'}.*"
        )
        path = folder / "tax.py"
        if wanted := re.search(r"replace (.+) with (.+)", order):
            text = path.read_text().replace(f"{wanted[1]}\n", f"{wanted[2]}\n")
        elif "Resolve the conflicts" in order:
            text = MARKERS.sub("", path.read_text())
        else:
            return Say("Noted.")
        calls = self._with_a_patch(text) if is_codex else self._with_a_write(path, text)
        return calls[steps] if steps < len(calls) else Say("Edited.")

    @staticmethod
    def _with_a_write(path, text):
        return [
            Call("Read", {"file_path": str(path)}),
            Call("Write", {"file_path": str(path), "content": text}),
        ]

    @staticmethod
    def _with_a_patch(text):
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        patch = json.dumps(f"*** Begin Patch\n*** Add File: tax.py\n{lines}*** End Patch")
        return [Call("functions.exec", f"text(await tools.apply_patch({patch}))")]


def test_two_tasks_go_through_a_comment_an_overlap_and_a_conflict_to_being_merged(team):
    team.set_up("claude")
    team.set_up("codex")
    make_repository(team.project)
    team.model.script = Editor(team)

    def task(name):
        return next(one for one in json.loads(team.run("tasks", "--json")) if one["agent"] == name)

    def comes_to_rest(name, line):
        def has_line():
            return f"\n{line}\n" in Path(task(name)["folder"], "tax.py").read_text()

        team.wait(name, lambda: task(name)["state"] == "done" and has_line(), line)
        team.run("wait", "--agent", name)

    team.run("reserve", "tax.py")
    for name in ("claude", "codex"):
        team.run("assign", name, f"replace line 5 with by {name}", "--worktree")
    for name in ("claude", "codex"):
        comes_to_rest(name, f"by {name}")
        assert task(name)["added"] == 1
    assert task("claude")["overlaps"] == task("codex")["would_conflict"] == ["tax.py"]
    team.wait(
        "claude", lambda: [who for who, _ in team.messages()].count("panepal") == 2, "notices"
    )
    assert {"functions.exec" in one.tools for one in team.asked("human has reserved")} == {
        True,
        False,
    }

    team.run("comment", "claude", "tax.py:20", "replace line 20 with as asked", "--send")
    comes_to_rest("claude", "as asked")
    assert team.asked("tax.py:20")
    team.run("merge", "claude")

    team.run("wait", "--agent", "codex")
    merged = (team.project / "tax.py").read_text()
    team.run("merge", "codex", check=False)
    assert task("codex")["state"] == "done" and (team.project / "tax.py").read_text() == merged
    team.run("merge", "codex", "--ask-agent")
    comes_to_rest("codex", "by codex\nby claude")
    team.run("merge", "codex")
    assert team.asked("codex is changing some") and team.asked("claude is changing some")

    both = TAX.replace("line 5\n", "by codex\nby claude\n").replace("line 20\n", "as asked\n")
    assert (team.project / "tax.py").read_text() == both
    assert [task(name)["state"] for name in ("claude", "codex")] == ["merged"] * 2
    assert git(team.project, "status", "-s") == "" and git(team.project, "branch") == "* main"
