"""`v1-tasks/` is the home that a killed host left in the middle of three merges. Never rewrite it.

`v1-tasks-git.tar.xz` has its project and worktrees. A bundle would lack their indexes, the merge in
progress, and the trees that only `tasks.json` points to. Locks, FIFOs and indexes are left out.
"""

import json
import os
import shutil
import subprocess
import time
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import pytest

from panepal.config.consent import give_consent
from tests.hub.web.rig import RunningConsole
from tests.support.command import panepal
from tests.support.hooked_team import HookedAgent, bodies
from tests.support.repository import TAX, git
from tests.support.teams import status
from tests.support.waiting import wait_for

STORED = Path(__file__).with_name("v1-tasks")
RECORDED_IN = "/tmp/panepal-stored"

MERGED = "742133fc"
DISCARDED = "c0a77365"
OPEN = "e166fa19"
QUEUED = "ebbff59e"
IN_SHARED_FOLDER = "f7934b57"
KILLED_ON_DETACHED_TARGET = "4ce4a452"
KILLED_BEFORE_FAST_FORWARD = "6abe262f"
KILLED_AFTER_FAST_FORWARD = "80ad2720"
HALF_MERGED = {
    KILLED_ON_DETACHED_TARGET: "gus",
    KILLED_BEFORE_FAST_FORWARD: "hal",
    KILLED_AFTER_FAST_FORWARD: "ivy",
}
LOGINS = {
    "default": "2fbabfad64251c39c5c69a7cde5f924c7d3fb65b",
    "north": "north.f0033b578b3234d1addc40511b3a6a754af43989",
}
ROUNDED = TAX.replace("line 3\n", "rounded 3\n").replace("line 20\n", "rounded 20\n")
UNCOMMITTED_NOTES = "Notes\nMore notes\n"


@pytest.fixture(autouse=True)
def agents(home, project, tmp_path):
    """Restores it all in the test's own folders, and gives the agents that the test plays."""
    subprocess.run(["tar", "-xof", f"{STORED}-git.tar.xz", "-C", tmp_path], check=True)
    shutil.copytree(STORED, home)
    shutil.move(tmp_path / "home/worktrees", home)
    with_paths = [
        *home.glob("teams/shop/*.json"),
        *home.glob("consent/*.json"),
        *home.glob("worktrees/shop/*/.git"),
        *project.glob(".git/worktrees/*/gitdir"),
        home / "projects/shop",
    ]
    for path in with_paths:
        text = path.read_text().replace(f"{RECORDED_IN}/home", str(home))
        path.write_text(text.replace(f"{RECORDED_IN}/shop", str(project)))
    # A receipt's name is a hash of the project's path.
    (receipt,) = (json.loads(path.read_text()) for path in home.glob("consent/*.json"))
    give_consent(home, Path(receipt["file"]), receipt["commands"])
    names = ("ada", "bob", "cy", "dee", *HALF_MERGED.values())
    yield {name: HookedAgent(home, name) for name in names}
    panepal("stop", check=False)


def as_json(*words):
    return json.loads(panepal(*words, "--json").stdout)


def task(id):
    return next(one for one in as_json("tasks") if one["id"] == id)


def on_main(project, name):
    return git(project, "show", f"main:{name}") + "\n"


def merge_unless_merged(id):
    if task(id)["state"] != "merged":
        panepal("merge", id)
    assert task(id)["state"] == "merged"


def assert_only_the_notes_are_uncommitted(project):
    assert git(project, "status", "--short", "--branch") == "## main\n M notes.md"
    assert (project / "notes.md").read_text() == UNCOMMITTED_NOTES


def test_every_task_keeps_its_title_its_agent_and_its_state(project):
    found = {one["id"]: (one["title"], one["agent"], one["state"]) for one in as_json("tasks")}
    assert found[MERGED] == ("Add the receipt", "eve", "merged")
    assert found[DISCARDED] == ("Try coupons", "fay", "discarded")
    assert found[OPEN] == ("Fix the rounding", "ada", "done")
    assert found[QUEUED] == ("Document the rounding", "bob", "queued")
    assert found[IN_SHARED_FOLDER] == ("Extend the notes", "cy", "done")
    assert found[KILLED_AFTER_FAST_FORWARD] == ("Add ivy.py", "ivy", "merged")
    assert {id: found[id][1] for id in HALF_MERGED} == HALF_MERGED
    assert (task(MERGED)["added"], task(DISCARDED)["added"]) == (1, 1)
    assert git(project, "show", f"refs/panepal/discarded/{DISCARDED}:coupons.py") == "coupons"


def test_the_open_task_keeps_its_work_its_check_and_its_approval():
    found = task(OPEN)
    assert found["branch"] == f"panepal/shop/ada-{OPEN}"
    assert (found["added"], found["removed"], found["comments"]) == (3, 2, 2)
    assert found["check"]["passed"]
    assert (found["approval"]["passed"], found["approval"]["stale"]) == (True, False)
    assert Path(found["folder"], "debug.log").read_text() == "ignored\n"
    added = [line for line in panepal("diff", OPEN).stdout.splitlines() if line[:1] == "+"]
    assert added == ["+++ b/rounding.py", "+half up", "+++ b/tax.py", "+rounded 3", "+rounded 20"]


def test_the_unsent_comments_reach_the_agent(agents):
    panepal("resume", "--detach")
    panepal("comment", OPEN, "--send")
    mail = "\n".join(bodies(agents["ada"].next("started")["output"]))
    for text in ("tax.py", "Why half up?", "rounding.py", "Name the rule."):
        assert text in mail


@pytest.mark.parametrize("is_running", [False, True])
def test_the_open_task_lands_and_the_queued_one_starts_from_it(agents, project, is_running):
    if is_running:
        panepal("resume", "--detach")
    panepal("merge", OPEN)
    assert (on_main(project, "tax.py"), on_main(project, "rounding.py")) == (ROUNDED, "half up\n")
    assert "Round each line" in git(project, "log", "--format=%s", "main").splitlines()
    assert_only_the_notes_are_uncommitted(project)
    if not is_running:
        panepal("resume", "--detach")
    assert bodies(agents["bob"].next("started")["output"]) == ["Document the rounding"]
    assert Path(task(QUEUED)["folder"], "tax.py").read_text() == ROUNDED


def test_each_half_merged_task_lands_once_and_all_the_work_lands_in_one_branch(project):
    for id, name in HALF_MERGED.items():
        merge_unless_merged(id)
        assert (project / f"{name}.py").read_text() == on_main(project, f"{name}.py") == f"{name}\n"
        assert git(project, "log", "--format=%s", "main").splitlines().count(f"Add {name}.py") == 1
        assert f"{name}.{id}" not in git(project, "worktree", "list")
    panepal("merge", OPEN)
    panepal("merge", "dee")
    assert set(git(project, "ls-tree", "--name-only", "main").split()) == {
        *(".gitignore", "notes.md", "panepal.toml", "tax.py", "receipt.py", "rounding.py"),
        *("gus.py", "hal.py", "ivy.py", "export.py", "export.md"),
    }
    assert_only_the_notes_are_uncommitted(project)


def test_a_task_in_the_shared_folder_shows_only_its_own_change():
    added = [line for line in panepal("diff", "cy").stdout.splitlines() if line[:1] == "+"]
    assert added == ["+++ b/notes.md", "+More notes"]


def test_an_agents_own_worktree_lands_and_the_agent_stays_in_it(agents, home, project):
    panepal("resume", "--detach")
    assert "+draft" in panepal("diff", "dee").stdout
    panepal("merge", "dee")
    assert (on_main(project, "export.py"), on_main(project, "export.md")) == ("export\n", "draft\n")
    assert agents["dee"].status["folder"] == str(home / "worktrees/shop/dee")
    assert (home / "worktrees/shop/dee/export.md").exists()


def test_the_team_resumes_with_its_tokens_and_its_cut_off_turn():
    assert "dee" in panepal("resume", "--detach").stderr
    found = {one["name"]: one for one in status()["agents"]}
    assert {"ada", "cy", "dee"} <= found.keys()
    assert found.keys().isdisjoint({"eve", "fay", "bob"})
    assert found["ada"]["usage"]["input_tokens"] == 100
    wait_for(lambda: "ivy" not in {one["name"] for one in status()["agents"]}, "ivy to have ended")


def test_the_turn_logs_keep_their_answers_and_their_tokens():
    for name, answer in (("ada", "Rounded per line."), ("eve", "Done.")):
        (turn,) = as_json("turns", name)
        assert (turn["state"], turn["answer"]) == ("done", answer)
        assert turn["usage"]["output_tokens"] == 10


@pytest.mark.parametrize(
    ("workspace", "channel", "text"),
    [("default", "shop", "Sketch the export."), ("north", "billing", "Hello from the north")],
)
def test_a_login_opens_its_workspace_until_it_is_revoked(home, workspace, channel, text):
    for path in home.glob("**/hub/logins/*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"expires": time.time() + 3600}))
    (listed,) = as_json("web", "list", "--workspace", workspace)
    assert listed["browser"] == "Firefox on Linux"
    cookie = f"panepal-{sha256(os.fsencode(home.resolve())).hexdigest()[:8]}"
    with RunningConsole(home) as console, closing(console.client()) as browser:
        browser.cookies.set(cookie, LOGINS[workspace], "127.0.0.1")
        page = browser.get(f"/conversation/{channel}", follow_redirects=True)
        assert page.status_code == 200
        assert text in page.text
        (listed,) = as_json("web", "list", "--workspace", workspace)
        panepal("web", "revoke", listed["id"], "--workspace", workspace)
        assert browser.get(page.url).status_code == 401
