"""From `assign` through a plan and a review to a merge. `ada` writes, and `bob` reviews."""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
import pytest
from mcp import Client, StdioServerParameters

from panepal.ipc.address import TeamAddress
from panepal.tasks.model import Attempt, Discarded, Task
from panepal.tasks.record import TasksRecord, load_tasks, save_tasks
from tests.support.command import PANEPAL, panepal
from tests.support.hooked_team import HookedAgent, bodies
from tests.support.repository import commit, git, state_of, write
from tests.support.teams import kill_host
from tests.support.waiting import wait_for

CHECK = 'for test in tests/*.sh; do sh "$test" || exit 1; done'
TEST = {"tests/half.sh": "grep -q 'half up' round.py || { echo 'rounds down'; exit 1; }\n"}
FINDING = ("round.py:1", "2.5 becomes 2", "--test", "tests/half.sh")
MESSAGE = "Round half up\n\nTotals were a cent short."


@pytest.fixture
def shop(shop):
    shop.configure(check=CHECK)
    commit(shop.folder, {"tests/base.sh": "true\n"})
    return shop


def environ_of(agent):
    return psutil.Process(agent.status["pid"]).environ()


def in_pane(agent, *words):
    """Runs panepal as the agent would. `TASK` stands for its variable."""
    environ = environ_of(agent)
    words = [environ["PANEPAL_TASK"] if word == "TASK" else word for word in words]
    return subprocess.run(["env", PANEPAL, *words], env=environ, capture_output=True, text=True)


def begin_round(shop):
    """Returns the reviewer's request."""
    wait_for(lambda: shop.bob.log[shop.bob._heard :], lambda: f"a review: {shop.ada.team}")
    (request,) = bodies(shop.bob.next("started")["output"])
    return request


def end_round(shop, *verdict):
    done = in_pane(shop.bob, *verdict)
    assert done.returncode == 0, done.stderr
    shop.bob.finish("Reviewed.")


def report(shop, files=TEST, finding=FINDING):
    write(shop.bob.status["folder"], files)
    end_round(shop, "comment", "TASK", *finding, "--send")


def in_review(shop, *flags):
    id = shop.assign("ada", "Fix the rounding", "--review", "bob", "--trust", *flags)
    shop.work(shop.ada, {"round.py": "half down\n"})
    return id, begin_round(shop)


def proofs(shop, id):
    return [finding["proof"] for finding in shop.task(id)["findings"]]


def record(id):
    return json.loads(panepal("log", id, "--json").stdout)


def test_a_finding_is_reproduced_and_fixed_and_its_test_lands_with_the_change(shop):
    id, request = in_review(shop, "--merge")
    assert all(part in request for part in ("Fix the rounding", "+half down", "has passed"))
    task = shop.task(id)
    assert (task["state"], task["stage"]) == ("working", "reviewing")
    copy = Path(shop.bob.status["folder"])
    assert str(copy) != task["folder"]
    assert git(copy, "status", "--short") == "?? round.py"
    first_conversation = shop.bob.status["pid"]
    report(shop, TEST | {"round.py": "the reviewer's own\n"})

    wait_for(lambda: proofs(shop, id) == ["reproduced"], lambda: shop.task(id))
    assert Path(task["folder"], "round.py").read_text() == "half down\n"
    answer = f"Now half up.\n\n```commit\n{MESSAGE}\n```"
    (findings,) = shop.work(shop.ada, {"round.py": "half up\n"}, answer)
    assert all(part in findings for part in ("2.5 becomes 2", "Reproduced", "rounds down"))

    request = begin_round(shop)
    assert shop.bob.status["pid"] != first_conversation
    assert all(part in request for part in ("-half down", "Now half up.", "fixed: tests/half.sh"))
    assert in_pane(shop.bob, "approve", "TASK").returncode == 0
    assert json.loads(panepal("wait", "--task", id, "--json").stdout)["state"] == "merged"
    assert git(shop.folder, "log", "-1", "--format=%B") == MESSAGE
    assert git(shop.folder, "show", "--name-only", "--format=").split() == ["round.py", *TEST]
    assert len(git(shop.folder, "worktree", "list").splitlines()) == 1

    logged = record(id)
    assert logged["commit"] == git(shop.folder, "rev-parse", "main")
    assert logged["check"]["tree"] == git(shop.folder, "rev-parse", "main^{tree}")
    assert (logged["approval"]["by"], logged["approval"]["stale"]) == ("bob", False)
    assert [(one["by"], one["proof"]) for one in logged["findings"]] == [("bob", "fixed")]
    assert (logged["harness"], logged["turns"], logged["usage"]["input_tokens"]) == ("ada", 2, 300)
    assert "approved by bob; 1 finding, 1 fixed" in panepal("log").stdout


async def test_a_reviewer_has_two_more_tools_and_a_test_that_passes_proves_nothing(shop):
    shop.configure(check=CHECK, check_file="sh")
    id, _ = in_review(shop)
    write(shop.bob.status["folder"], {"tests/fine.sh": "grep -q half round.py\n", "round.py": ""})
    environ = environ_of(shop.bob)
    program, *args = json.loads(environ["SERVER"])
    async with Client(StdioServerParameters(command=program, args=args, env=environ)) as client:
        assert len((await client.list_tools()).tools) == 14
        finding = {"path": "round.py", "line": 1, "text": "Empty", "test": "tests/fine.sh"}
        assert not (await client.call_tool("comment_on_change", finding)).is_error
        verdict = await client.call_tool("submit_review", {"approve": True})
    assert verdict.structured_content == {"approved": False, "findings_sent": 1}
    assert "Not reproduced" in shop.work(shop.ada, {})[0]
    task = shop.task(id)
    assert (proofs(shop, id), task["approval"]) == (["not_reproduced"], None)
    assert not Path(task["folder"], "tests/fine.sh").exists()


def test_only_a_test_that_adds_to_the_tests_counts_and_only_the_reviewer_judges(shop, tmp_path):
    id, _ = in_review(shop)
    copy = Path(shop.bob.status["folder"])
    write(copy, {"tests/base.sh": "false\n", "round.py": "half down\nraise\n", "tests/a.log": "x"})
    write(tmp_path, {"test_outside.sh": "false\n"})
    (copy / "tests/link.sh").symlink_to(tmp_path / "test_outside.sh")
    for path, why in {
        "../test_outside.sh": "is outside",
        "tests/link.sh": "is outside",
        "tests/none.sh": "no file",
        "tests/base.sh": "changes or removes lines",
        "tests/a.log": "git ignores",
        "round.py": "is not a test",
    }.items():
        done = in_pane(shop.bob, "comment", "TASK", "round.py:1", "Wrong", "--test", path)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert why in done.stderr
    for agent, words in ((shop.ada, ["approve", id]), (shop.bob, ["merge", id])):
        assert in_pane(agent, *words).returncode
    assert shop.task(id)["stage"] == "reviewing"


def test_a_writer_that_edits_a_findings_test_is_shown_up_and_does_not_land(shop):
    id, _ = in_review(shop, "--merge")
    report(shop)
    shop.work(shop.ada, {"tests/half.sh": "true\n"})
    assert "fails as it was written, and the writer has edited it" in begin_round(shop)
    end_round(shop, "approve", "TASK")
    assert "has not passed its review" in shop.wait(id, state="blocked")["detail"]
    assert "a finding's test was edited" in panepal("tasks").stdout
    assert proofs(shop, id) == ["reproduced"]
    assert not (shop.folder / "round.py").exists()


def test_after_three_rounds_the_user_gets_both_sides_and_decides(shop):
    id, _ = in_review(shop, "--merge")
    for round in (1, 2, 3):
        if round > 1:
            assert "The law says so." in begin_round(shop)
        report(shop, {}, ("round.py:1", "Why down?"))
        shop.work(shop.ada, {}, "The law says so.")
    assert "has not passed its review" in shop.refused("wait", "--task", id, status=1)
    for shown in (panepal("log", id).stdout, panepal("read").stdout):
        assert "Why down?" in shown and "The law says so." in shown
    assert len(shop.task(id)["findings"]) == 1
    panepal("approve", id)
    assert shop.wait(id, state="merged")["approval"]["by"] == "human"


def test_a_reviewer_that_says_nothing_or_ends_has_not_approved(shop):
    id, _ = in_review(shop, "--merge")
    shop.bob.finish("Looks good to me. APPROVED")
    assert "no verdict" in begin_round(shop)
    shop.bob.finish("APPROVED")
    assert "bob has given no verdict" in shop.wait(id, state="blocked")["detail"]
    panepal("restart", "bob")
    assert "+half down" in begin_round(shop)
    os.kill(shop.bob.status["pid"], 9)
    task = shop.wait(id, state="blocked")
    assert "run 'panepal restart bob'" in task["detail"]
    assert task["approval"] is None
    panepal("discard", id, "--yes")
    assert len(git(shop.folder, "worktree", "list").splitlines()) == 1


def test_a_review_that_a_killed_host_has_cut_off_begins_again(shop):
    id, _ = in_review(shop, "--merge")
    kill_host(shop.ada.team["host_pid"])
    panepal("resume", "--detach")
    assert "(round 1)" in begin_round(shop)
    assert in_pane(shop.bob, "approve", "TASK").returncode == 0
    shop.wait(id, state="merged")


def test_an_agent_may_address_its_answer_to_panepal_which_has_asked(shop):
    id, _ = in_review(shop)
    report(shop, {}, ("round.py:1", "Why down?"))
    shop.ada.next("started")
    request = shop.mail.page(limit=1, sender="panepal", agent="ada")[0].message
    assert shop.mail.send("ada", "Because.", to="panepal", in_reply_to=request.id).addressees
    shop.ada.finish("Sent.")
    assert "Because." in begin_round(shop)
    assert shop.task(id)["findings"][0]["answer"] == "Because."


def test_the_review_play_is_a_task_with_a_reviewer(shop):
    panepal("ada", "bob", "--detach", "--trust", "--play", "review", "--task", "Fix")
    assert shop.work(shop.ada, {"round.py": "long\n" * 3000}) == ["Fix"]
    assert "Read it in .panepal-review/change.diff" in begin_round(shop)
    copy = Path(shop.bob.status["folder"])
    assert (copy / ".panepal-review/change.diff").read_text().count("+long") == 3000
    assert shop.ada.team["play"] == "review: reviewing, waiting for bob"
    end_round(shop, "approve", "TASK")
    panepal("wait", "--play")
    (task,) = json.loads(panepal("tasks", "--json").stdout)
    assert (task["stage"], task["approval"]["by"]) == ("ready", "bob")
    write(task["folder"], {"round.py": "changed since\n"})
    assert shop.task(task["id"])["approval"]["stale"]


def test_work_begins_once_the_plan_is_approved(shop):
    id = shop.assign("ada", "Fix the rounding", "--plan", "--merge", "--trust")
    assert "no plan to approve" in shop.refused("approve", id, status=1)
    assert "Answer with your plan" in shop.work(shop.ada, {}, "1. Round down.")[0]
    assert shop.wait(id, state="blocked")["stage"] == "planning"
    assert "has a plan for you: 1. Round down." in shop.ada.team["needs_you"][0]
    panepal("comment", id, "Round up instead", "--send")
    assert "Round up instead" in shop.work(shop.ada, {}, "1. Round up.")[0]
    shop.wait(id, state="blocked")
    assert "1. Round up." in panepal("log", id).stdout
    panepal("approve", id)
    assert "is approved" in bodies(shop.ada.next("started")["output"])[0]
    write(shop.ada.status["folder"], {"round.py": "up\n"})
    shop.ada.finish("Done.")
    assert shop.wait(id, state="merged")["findings"] == []
    assert git(shop.folder, "log", "-1", "--format=%B") == "Fix the rounding"


def test_an_automatic_merge_hands_a_conflict_back_and_leaves_a_secret_to_the_user(shop):
    id = shop.assign("ada", "Extend the notes", "--merge", "--trust")
    commit(shop.folder, {"notes.md": "Mine\n"})
    before = state_of(shop.folder)
    shop.work(shop.ada, {"notes.md": "Theirs\n"})
    assert "conflicts with main" in shop.work(shop.ada, {"notes.md": "Both\n", "id_rsa": "k"})[0]
    assert "id_rsa looks like a secret" in shop.wait(id, state="blocked")["detail"]
    assert state_of(shop.folder) == before


@pytest.mark.parametrize(
    ("words", "state"),
    [
        (["cancel", "ID"], "cancelled"),
        (["comment", "ID", "a.py:1", "Wrong", "--send"], "working"),
        (["rewind", "ID", "0"], "blocked"),
        (["send", "--to", "ada", "Stop, that is wrong"], "done"),
        (["pause"], "done"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_the_user_can_stop_a_task_that_is_landing_by_itself(shop, tmp_path, words, state):
    began, gate = tmp_path / "began", tmp_path / "gate"
    waits = f"touch {began}; until test -e {gate}; do sleep 0.05; done"
    shop.configure(check=f"case $PWD in *scratch*) {waits};; esac")
    id = shop.assign("ada", "Add", "--merge", "--trust")
    shop.work(shop.ada, {"a.py": "a\n"})
    wait_for(began.exists, "the check of the merge")
    panepal(*(id if word == "ID" else word for word in words))
    if words[0] == "send":
        wait_for(lambda: shop.ada.status["unread"], "the host to see the message")
    gate.touch()
    wait_for(lambda: shop.task(id)["stage"] != "landing", "the merge to end")
    assert shop.task(id)["state"] == state
    assert not (shop.folder / "a.py").exists()


def test_a_turn_that_asks_or_is_cut_off_does_not_land_by_itself(shop):
    id = shop.assign("ada", "Add", "--merge", "--trust")
    shop.work(shop.ada, {"a.py": "stub\n"}, "It is a stub. Half up, or half even?")
    assert "ada has asked you something" in shop.wait(id, stage="ready")["detail"]
    assert "ada has asked" in panepal("merge", "--all", check=False).stderr
    panepal("send", "--to", "ada", "Half up")
    shop.ada.next("started")
    write(shop.ada.status["folder"], {"a.py": "half done\n"})
    panepal("interrupt", "ada")
    shop.ada.next("key")
    shop.wait(id, detail="it waits for your merge, as the last turn of ada was cut off")
    panepal("continue", "ada")
    shop.work(shop.ada, {"a.py": "whole\n"}, "```commit\nRound half up\n```\nAnything else?")
    shop.wait(id, state="merged")
    assert git(shop.folder, "log", "-1", "--format=%s") == "Round half up"
    assert (shop.folder / "a.py").read_text() == "whole\n"


def test_each_finding_is_kept_and_a_mark_holds_only_for_the_content_that_was_tested(shop):
    shop.configure(check="true", check_file="sh")
    id, _ = in_review(shop)
    write(shop.bob.status["folder"], TEST)
    assert in_pane(shop.bob, "comment", "TASK", *FINDING).returncode == 0
    twice = in_pane(shop.bob, "comment", "TASK", "tax.py:1", "Too", *FINDING[2:])
    assert "Another comment has the test" in twice.stderr
    end_round(shop, "comment", "TASK", "round.py:1", "Also negative amounts", "--send")
    shop.work(shop.ada, {"round.py": "half up\n"})
    begin_round(shop)
    assert proofs(shop, id) == ["fixed", None]
    report(shop, {}, ("tax.py:2", "Something else", *FINDING[2:]))
    shop.work(shop.ada, {"round.py": "half down again\n"})
    begin_round(shop)
    assert proofs(shop, id) == ["reproduced", None, "not_reproduced"]


def test_a_check_file_that_cannot_run_any_test_proves_nothing(shop):
    shop.configure(check=CHECK, check_file="no-such-runner")
    id, _ = in_review(shop)
    report(shop)
    assert "could not be run" in shop.work(shop.ada, {})[0]
    assert proofs(shop, id) == [None]


def test_a_reviewer_gets_none_of_a_running_agents_arguments(shop):
    panepal("bob", "--detach", "--trust", "--", "--skip-prompts")
    shop.assign("ada", "Fix", "--review", "bob")
    (spec,) = load_tasks(shop.ada.address).tasks[0].options.reviewers
    assert (spec.name, spec.args) == ("bob-2", [])


def test_a_backlog_waits_with_no_process_and_no_worktree(shop, home):
    shop.configure(parallel=1)
    attached = shop.folder / "spec.log"
    attached.write_text("As it was")
    git(shop.folder, "branch", "release")
    cy = HookedAgent(home, "cy")
    first = shop.assign("ada", "One", "--worktree")
    second = shop.assign("bob", "Two", "--from", "release", "--attach", attached, "--", "-v")
    third = shop.assign("cy", "Three", "--worktree")
    attached.unlink()
    assert [one["name"] for one in shop.ada.team["agents"]] == ["ada"]
    assert (shop.task(second)["stage"], shop.task(second)["folder"]) == ("queued", None)
    assert len({shop.task(id)["port"] for id in (first, second, third)}) == 3

    shop.work(shop.ada, {"one.py": "1\n"})
    shop.wait(second, stage="writing")
    lines = shop.bob.next("started")["output"].splitlines()
    (mail,) = (json.loads(line) for line in lines if line.startswith("{"))
    assert [(one["name"], one["size"]) for one in mail["attachments"]] == [("spec.log", 9)]
    assert psutil.Process(shop.bob.status["pid"]).cmdline()[-1] == "-v"
    assert shop.task(third)["stage"] == "queued"
    write(shop.bob.status["folder"], {"two.py": "2\n"})
    shop.bob.finish("Done.")
    shop.wait(third, stage="writing")
    assert environ_of(cy)["PANEPAL_PORT"] == str(shop.task(third)["port"])
    panepal("merge", second)
    assert git(shop.folder, "show", "release:two.py") == "2"
    assert not (shop.folder / "two.py").exists()


def test_each_task_serves_its_own_files_until_it_ends(shop):
    shop.configure(run=f"{sys.executable} -m http.server --bind 127.0.0.1 $PANEPAL_PORT")
    ids = [
        shop.done(agent, "Add", {"who": agent.name}, "--trust") for agent in (shop.ada, shop.bob)
    ]
    addresses = [panepal("run", id).stdout.strip() for id in ids]

    def served(address):
        try:
            with urllib.request.urlopen(f"{address}/who", timeout=5) as page:
                return page.read().decode()
        except OSError:
            return None

    wait_for(lambda: list(map(served, addresses)) == ["ada", "bob"], "both servers")
    assert panepal("run", ids[0]).stdout.strip() == addresses[0]
    assert addresses[0] in panepal("tasks").stdout
    panepal("discard", ids[0], "--yes")
    assert list(map(served, addresses)) == [None, "bob"]
    kill_host(shop.ada.team["host_pid"])
    assert addresses[1] not in panepal("tasks").stdout
    assert served(addresses[1]) is None
    shop.configure(run="echo 'no such module'; exit 3")
    panepal("resume", "--detach", "--trust")
    assert "status 3: no such module" in shop.refused("run", ids[1], status=1)


@pytest.mark.parametrize(
    ("settings", "flags", "said"),
    [
        ({}, ["--merge"], "needs a check or a review"),
        ({}, ["--review", "gone"], "'no-such-program' was not found"),
        ({}, ["--review", "shell"], "reads no mail"),
        ({}, ["--from", "nowhere"], "no such branch"),
        ({}, ["--attach", "none.png"], "Cannot attach"),
        ({}, ["--issue", "7"], "--issue gives the task its text"),
        ({"merge": True}, [], "cannot be set by a project"),
        ({"review": "bob"}, [], "have not agreed"),
    ],
)
def test_an_order_that_cannot_be_carried_out_leaves_nothing(shop, home, settings, flags, said):
    write(home, {"harnesses/gone.toml": 'command = ["no-such-program"]\n'})
    shop.configure(**settings)
    assert said in shop.refused("assign", "ada", "Fix", *flags, status=2)
    assert load_tasks(TeamAddress(home, "shop")).tasks == []
    assert len(git(shop.folder, "worktree", "list").splitlines()) == 1


def test_a_lead_cannot_have_a_task_merged(shop):
    panepal("bob", "--lead", "bob", "--detach", "--trust")
    assert "Only the user" in in_pane(shop.bob, "assign", "ada", "Fix", "--merge").stderr


def test_the_log_has_every_task_that_has_ended(shop, home):
    old = [Task(f"{n:08x}", f"Old {n}", (Attempt(Discarded(), "cy"),)) for n in range(120)]
    address = TeamAddress(home, "shop")
    save_tasks(address, TasksRecord(old))
    id = shop.assign("ada", "New", "--worktree", "--trust")
    panepal("discard", id, "--yes")
    assert len(load_tasks(address).tasks) == 100
    titles = [one["title"] for one in json.loads(panepal("log", "--json").stdout)]
    assert titles == ["New", *(task.text for task in reversed(old))]
    assert record("00000000")["state"] == "discarded"
