"""A morning's work in a small shop: twelve tasks on Claude Code and Codex, in every state."""

import json
import re
from collections import Counter
from threading import Event
from typing import NamedTuple

from tests.real_harnesses.fixtures.codex.test_tasks_beside_claude import Editor
from tests.real_harnesses.model_apis import Call, Say
from tests.real_harnesses.script import mcp_call
from tests.support.repository import commit, make_repository
from tests.support.waiting import wait_for

_FOLDER = re.compile(r"/[\w/.-]+/\.panepal/worktrees/[\w-]+/[\w.-]*\w")
_MAKEFILE = 'test:\n\t@for test in test_*.py; do python3 -B "$$test" || exit 1; done\n'
_FINDING = {"path": "cents.py", "line": 5, "text": "2.5 becomes 2.", "test": "test_half.py"}
_HALF = "from cents import rounded\n\nassert rounded(2.5) == 3\n"
_CENTS = '"""Prices are whole cents."""\n\n\ndef rounded(cents):\n    return {}\n'


class Work(NamedTuple):
    harness: str
    file: str
    lines: int
    ending: str
    """The answer, or `…` for one that does not come, or a command after `$`."""
    options: tuple[str, ...] = ()


ROUNDING = "Fix the rounding bug"
TASKS = {
    ROUNDING: Work("claude", "cents.py", 0, "It rounds now.", ("--review", "codex")),
    "Add a CSV export": Work("codex", "export.py", 48, "`export()` writes one row for each order."),
    "Speed up the search": Work("claude", "search.py", 31, "…"),
    "Retry failed payments": Work("codex", "payments.py", 64, "…"),
    "Drop the old coupons": Work("codex", "coupons.py", 9, "Should unused coupons be refunded?"),
    "Log slow queries": Work("claude", "slow.py", 17, "Queries over 200 ms are logged."),
    "Upgrade the mail library": Work("claude", "mail.py", 6, "$touch ../mail.lock"),
    "Translate the checkout": Work("codex", "messages.py", 112, "…"),
    "Validate postcodes": Work("claude", "postcodes.py", 23, "Postcodes are checked by country."),
    "Cache the catalogue": Work("codex", "cache.py", 27, "…"),
    "Document the export": Work("claude", "export.md", 12, "Done.", ("--after", "codex-2")),
    "Add refunds": Work("codex", "refunds.py", 40, "Done.", ("--after", "claude")),
}


def make_shop(team):
    team.set_up("claude")
    team.set_up("codex")
    make_repository(team.project)
    files = {"cents.py": _CENTS.format("int(cents)"), "test_whole.py": "import cents\n"}
    commit(team.project, files | {"Makefile": _MAKEFILE})


def run_until_settled(team):
    """Five are then finished, five have changed a file and go on, and two are queued."""
    make_shop(team)
    commit(team.project, {"panepal.toml": '[tasks]\ncheck = "make -s test"\nparallel = 12\n'})
    for title, work in TASKS.items():
        team.run("assign", work.harness, title, "--worktree", "--trust", *work.options)

    def counts():
        tasks = json.loads(team.run("tasks", "--json"))
        return Counter(task["stage"] for task in tasks if task["added"] or not task["branch"])

    wait_for(lambda: counts() == {"ready": 5, "writing": 5, "queued": 2}, counts, timeout=240)


class Models:
    """Plays both models. Each does what the last request that it has seen asks for."""

    def __init__(self):
        self.go_on = Event()

    def __call__(self, request):
        if not any("send_message" in tool for tool in request.tools):
            return Say("A title")
        # Later words win, since each of those requests also quotes the task.
        words = [*TASKS, "(round 1). What", "Reproduced", "fixed: test_half.py passes"]
        asked, done = None, 0
        for turn in request.turns:
            if turn.role != "result" and (found := [one for one in words if one in turn.text]):
                asked, done = found[-1], 0
            done += turn.role == "result"
        steps = self._steps(request, asked) if asked else [Say("Noted.")]
        return steps[min(done, len(steps) - 1)]

    def _steps(self, request, asked):
        def review(tool, **arguments):
            return mcp_call(request, "panepal", tool, **arguments)

        def write(name, text):
            if request.harness.name == "codex":
                return Editor.with_a_patch(name, text)
            path = f"{_FOLDER.search(request.raw)[0]}/{name}"
            read = [Call("Read", {"file_path": path})] if name == "cents.py" else []
            return [*read, Call("Write", {"file_path": path, "content": text})]

        if asked == "(round 1). What":
            findings = (
                review("comment_on_change", **_FINDING),
                review("submit_review", approve=False),
            )
            return [*write("test_half.py", _HALF), *findings, Say("Sent.")]
        if asked == "Reproduced":
            fixed = write("cents.py", _CENTS.format("int(cents + 0.5)"))
            return [*fixed, Say("Fixed: half a cent now rounds up.")]
        if asked not in TASKS:
            return [review("submit_review", approve=True), Say("Approved.")]
        work = TASKS[asked]
        text = "".join(f"STEP_{number} = {number}\n" for number in range(work.lines))
        steps = write(work.file, text or _CENTS.format("round(cents)"))
        if work.ending == "…":
            return [*steps, Say("Now the tests.\n\n", until=self.go_on)]
        if work.ending.startswith("$"):
            return [*steps, request.harness.shell_call(request, work.ending[1:]), Say("Done.")]
        return [*steps, Say(work.ending)]
