"""The console with a real host behind it."""

import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from html import unescape
from itertools import islice
from pathlib import Path

import pytest

from panepal.hub.web.screen_rows import choices_in
from tests.hub.web.rig import RunningConsole, hidden
from tests.support.command import panepal
from tests.support.repository import commit, git
from tests.support.teams import shows, status
from tests.support.waiting import wait_for
from tests.team.tasks.conftest import Shop
from tests.team.tasks.test_pipeline import CHECK, in_review, report

FIXTURES = Path(__file__).parents[2] / "real_harnesses/fixtures"


@pytest.fixture
def person(home, project):
    with RunningConsole(home, "web", "--control") as console, closing(console.log_in()) as client:
        yield client
    panepal("stop", check=False)


def test_a_key_is_sent_only_while_the_pane_shows_the_dialog_that_was_seen(person, probes):
    def show(text):
        probes.print("agent", f"\x1b[H\x1b[2J{text}\r\n1. Yes\r\n2. No")
        shows("agent", text)
        return wait_for(lambda: hidden(person.get("/agents/shop/agent").text, "dialog"), "a dialog")

    def press(dialog, key):
        return person.act("/agents/shop/agent/dialog", dialog=dialog, press=key)

    panepal("agent", "--detach")
    shows("agent", ">")
    assert press("", "9").status_code == 409
    probes.report("agent", "blocked")
    first, second = show("Run sleep 5s?"), show("Run sleep 500s?")
    assert "no longer shows that dialog" in press(first, "1").json()["error"]

    # Someone at the desk has moved the choice, which changes no word.
    panepal("keys", "agent", "C-g")
    assert press(second, "Enter").status_code == 409

    # A spinner and a clock go on beside the dialog. Of two presses, the second is too late.
    third = show("⠋ Waiting (9s) Run ls?")
    show("⠙ Waiting (10s) Run ls?")
    assert [press(third, "2").status_code for _ in range(2)] == [200, 409]

    fourth = show("Run pwd?")
    probes.report("agent", "idle")
    wait_for(lambda: status()["agents"][0]["state"] != "dialog", "the dialog to close")
    assert press(fourth, "1").status_code == 409
    panepal("keys", "agent", "x")
    wait_for(lambda: probes.typed("agent").endswith(b"x"), "the last key")
    assert probes.typed("agent") == b"\x072x"


def test_a_frozen_host_is_named_and_stalls_no_page(person, probes):
    panepal("agent", "--detach")
    wait_for(lambda: "1 team running" in person.get("/").text, "the team")
    host = status()["host_pid"]
    os.kill(host, signal.SIGSTOP)
    try:
        wait_for(lambda: "does not answer" in person.get("/").text, "the trouble")
        assert "Nothing needs you" not in person.get("/").text
        for path in ("/agents", "/agents/shop/agent", "/tasks"):
            assert "does not answer" in person.get(path).text
        assert person.act("/conversation/shop/send", body="Hello").status_code == 200
    finally:
        os.kill(host, signal.SIGCONT)


def test_a_stopped_teams_task_is_merged_only_with_the_content_that_was_seen(home, project, person):
    shop = Shop(home, project)
    id = shop.done(shop.ada, "Add notes", {"new.txt": "seen\n"})
    folder, path = Path(shop.task(id)["folder"]), f"/tasks/shop/{id}"
    panepal("stop")
    wait_for(lambda: '/tasks/shop"' in person.get("/tasks").text, "the stopped team")
    seen = hidden(person.get(path).text, "tree")
    (folder / "new.txt").write_text("not seen\n")
    assert person.act(f"{path}/merge", tree=seen).status_code >= 400
    assert person.act(f"{path}/merge").status_code == 400
    assert not (project / "new.txt").exists()
    page = person.get(path).text
    assert "not seen" in unescape(page)
    assert person.act(f"{path}/merge", tree=hidden(page, "tree")).status_code == 200
    assert git(project, "show", "HEAD:new.txt") == "not seen"


def test_merging_all_leaves_out_a_task_that_has_changed_since_it_was_listed(home, project, person):
    shop = Shop(home, project)
    first = shop.done(shop.ada, "Add a", {"a.py": "listed\n"})
    shop.done(shop.bob, "Add b", {"b.py": "listed\n"})
    listed = wait_for(lambda: hidden(person.get("/tasks").text, "tasks"), "the button")
    Path(shop.task(first)["folder"], "a.py").write_text("not listed\n")
    notice = person.act("/tasks/shop/merge-all", tasks=listed).json()["notice"]
    assert notice.startswith(f"Merged 1 of 2.\n“Add a”: Task {first} has changed since")
    assert [(project / name).exists() for name in ("a.py", "b.py")] == [False, True]


def test_a_task_is_assigned_once_and_only_control_approves_one_that_lands(home, project, person):
    shop = Shop(home, project)
    panepal("shell", "--detach")
    form = {
        "agent": "ada",
        "body": "Add a",
        "reviewer": "bob",
        "merge": "on",
        "key": "1",
        "worktree": "on",
    }
    id = person.act("/assign/shop", **form).json()["goTo"].rpartition("/")[2]
    assert "assigned already" in person.act("/assign/shop", **form).json()["notice"]
    assert [one["id"] for one in json.loads(panepal("tasks", "--json").stdout)] == [id]
    shop.work(shop.ada, {"a.py": "one\n"})
    shop.wait(id, stage="reviewing")
    tree = hidden(person.get(f"/tasks/shop/{id}").text, "tree")
    with RunningConsole(home) as console, closing(console.log_in()) as reader:
        assert reader.act(f"/tasks/shop/{id}/approve", tree=tree).status_code == 403
    assert shop.task(id)["approval"] is None


def test_only_control_removes_the_comment_that_keeps_a_task_from_landing(home, project, person):
    shop = Shop(home, project)
    shop.configure(check="true")
    id = shop.assign("ada", "Add a", "--worktree", "--merge", "--trust")
    shop.ada.next("started")
    panepal("comment", id, "notes.md:1", "Wait")
    form = {"path": "notes.md", "line": "1"}
    with RunningConsole(home) as console, closing(console.log_in()) as reader:
        assert reader.act(f"/tasks/shop/{id}/comment", **form, body="Edited").status_code == 200
        assert reader.act(f"/tasks/shop/{id}/comment", **form).status_code == 403
    assert shop.task(id)["comments"] == 1


def test_a_stopped_teams_open_page_shows_what_a_command_does(home, project, person):
    shop = Shop(home, project)
    id = shop.done(shop.ada, "Add a", {"a.py": "one\n"})
    panepal("stop")
    wait_for(lambda: "Resume" in person.get(f"/tasks/shop/{id}").text, "the stopped team")
    with person.events(f"/tasks/shop/{id}") as lines:
        assert next(lines) == "event: main"
        panepal("comment", id, "a.py:1", "Why?")
        assert any("1 comment not sent yet" in line for line in islice(lines, 30))


def test_a_tasks_page_has_its_attachment_and_all_of_a_long_answer(home, project, person):
    shop = Shop(home, project)
    panepal("shell", "--detach")
    form = {"agent": "ada", "body": "Plan it", "worktree": "on", "plan": "on"}
    path = person.act("/assign/shop", {"files": ("bill.txt", b"2.5")}, **form).json()["goTo"]
    id = path.rpartition("/")[2]
    shop.work(shop.ada, {}, "1. Round.")
    wait_for(lambda: "read it below" in person.get(path).text, "the plan")
    panepal("approve", id)
    shop.work(shop.ada, {"a.py": "one\n"}, f"It begins. {'More. ' * 1500}It ends.")
    panepal("wait", "--task", id)
    page = person.get(path).text
    assert "It begins." in page and "It ends." in page
    assert person.get(re.search(r'href="([^"]*/attachments/0)"', page)[1]).content == b"2.5"


def test_the_question_before_a_merge_names_a_reproduced_finding(home, project, person):
    shop = Shop(home, project)
    shop.configure(check=CHECK)
    commit(project, {"tests/base.sh": "true\n"})
    id, _ = in_review(shop)
    report(shop)
    shop.ada.next("started")
    question = re.search(r'data-confirm="(Merge into[^"]*)', person.get(f"/tasks/shop/{id}").text)
    assert "1 finding reproduced by a test" in question[1]


def test_a_race_names_a_file_that_is_too_large_to_read(home, project, person):
    shop = Shop(home, project)
    first, _ = shop.assign("ada,bob", "Add a").split()
    shop.work(shop.ada, {"big.bin": "x" * 6_000_000})
    assert "big.bin by ada" in person.get(f"/tasks/shop/{first}/race").text


def test_a_form_that_comes_again_is_carried_out_once(home, project, person):
    def form():
        page = person.get(path).text
        return {"to": "0", "page": path, "known-until": hidden(page, "known-until")}

    def rewind(fields):
        assert person.act(f"{path}/rewind", **fields).status_code == 200

    shop = Shop(home, project)
    path = f"/tasks/shop/{shop.done(shop.ada, 'Add a', {'a.py': 'one'})}"
    first = form()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(rewind, [first] * 3))
    rewind(first)
    assert person.get(path).text.count(">Before rewind") == 1

    # A page that has shown the outcome asks for another one.
    (folder,) = home.glob("worktrees/shop/ada.*")
    (folder / "a.py").write_text("two")
    rewind(form())
    assert person.get(path).text.count(">Before rewind") == 2


def test_an_action_outlasts_its_request_and_leaves_its_outcome_on_the_page(home, project, person):
    shop = Shop(home, project)
    path = f"/tasks/shop/{shop.done(shop.ada, 'Add a', {'a.py': 'one'})}"
    may_end = project.parent / "may-end"
    shop.configure(check=f"until [ -e {may_end} ]; do sleep 0.1; done")
    person.act("/assign/shop/consent", commands=hidden(person.get(path).text, "commands"))
    try:
        answer = person.act(f"{path}/check", page=path)
        assert (answer.status_code, answer.json()) == (202, {"isUnderWay": True})
        assert "Running the check…" in person.get(path).text
    finally:
        may_end.touch()
    wait_for(lambda: "The check passed." in person.get(path).text, "the outcome")
    assert "The check passed." not in person.get("/tasks").text


def test_a_refusal_for_a_field_names_the_field(home, project, person):
    shop = Shop(home, project)
    cancelled = shop.assign("ada", "Add a")
    panepal("cancel", cancelled)
    for fields in ({"after": cancelled}, {"target": "gone"}, {"model": "a b"}, {"merge": "on"}):
        form = {"agent": "bob", "body": "Add b", "worktree": "on", **fields}
        assert "--" not in person.act("/assign/shop", **form).json()["error"]


@pytest.mark.parametrize(
    ("harness", "count", "first"),
    [
        ("claude", 4, "Yes"),
        ("codex", 3, "Yes, proceed (y)"),
        ("gemini", 3, "Allow once"),
        ("vibe", 4, "Allow once"),
    ],
)
def test_a_real_permission_dialogs_choices_are_found(harness, count, first):
    screens = json.loads((FIXTURES / harness / "screens/80.json").read_text())["screens"]
    rows = ["1. A step of a plan", "2. Another", *screens["permission dialog"]["rows"]]
    choices = choices_in(rows)
    assert [one.key for one in choices] == list("1234"[:count])
    assert choices[0].label == first
    assert [one.more for one in choices if one.more] == ["(p)"] * (harness == "codex")


def test_a_numbered_list_above_a_dialog_is_not_taken_for_its_choices():
    screens = json.loads((FIXTURES / "opencode/screens/80.json").read_text())["screens"]
    assert choices_in(["1. Yes", "2. No", *screens["permission dialog"]["rows"]]) == []
