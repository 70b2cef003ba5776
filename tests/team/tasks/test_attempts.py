"""Going back a turn, handing a task over, and racing."""

import json
import shlex
from pathlib import Path

import pytest

from panepal.ipc.address import TeamAddress
from panepal.mail.model.types import Conflict
from panepal.mail.operations import reservations
from panepal.tasks import model, trash
from panepal.tasks.record import load_tasks, save_tasks
from tests.support.command import panepal
from tests.support.hooked_team import HookedAgent
from tests.support.repository import commit, git, state_of, write
from tests.support.teams import kill_host
from tests.support.waiting import wait_for
from tests.team.tasks.test_pipeline import begin_round, end_round, in_pane, record

LIMIT = "429 You have hit your usage limit. Try again in 2 hours."


def another_turn(shop, agent, prompt, files, answer="Done."):
    panepal("send", "--to", agent.name, prompt)
    return shop.work(agent, files, answer)


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".git")
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


def changed_in(*words):
    return [one["path"] for one in json.loads(panepal("diff", *words, "--json").stdout)["files"]]


def test_each_turn_has_a_checkpoint_and_a_rewind_can_be_undone(shop, home, monkeypatch):
    id = shop.done(shop.ada, "Add a", {"a.py": "good\n"})
    folder = Path(shop.task(id)["folder"])
    after_one = files_in(folder)
    panepal("send", "--to", "ada", "Add b")
    shop.ada.next("started")
    assert "still working" in shop.refused("rewind", id, "1", status=1)
    commit(folder, {"a.py": "ruined\n", "deep/b.py": "b\n"}, "Ruin it")
    (folder / "notes.md").unlink()
    shop.ada.finish("Added b.")
    shop.ada.wait_turn(state="done")
    assert changed_in(id, "--turn", "1") == ["a.py"]
    second = json.loads(panepal("diff", id, "--turn", "2", "--json").stdout)
    assert (second["prompt"], second["answer"]) == ("Add b", "Added b.")
    assert "-good\n+ruined" in panepal("diff", id, "--turn", "2").stdout
    assert "from 1 to 2" in shop.refused("rewind", id, "3", status=3)
    assert "not a turn" in shop.refused("rewind", id, "two", status=2)

    write(folder, {"mine.py": "by hand\n", "run.log": "ignored\n"})
    before = files_in(folder), git(folder, "rev-parse", "HEAD"), state_of(shop.folder)
    said = panepal("rewind", id, "1").stdout
    assert "4 files and 1 commit" in said
    assert files_in(folder) == after_one | {"run.log": "ignored\n"}
    assert git(folder, "log", "--format=%s") == "Begin"
    panepal(*shlex.split(said.partition("run: panepal")[2]))
    assert (files_in(folder), git(folder, "rev-parse", "HEAD"), state_of(shop.folder)) == before

    panepal("rewind", id, "0")
    assert shop.task(id)["added"] == 0
    mail = another_turn(shop, shop.ada, "Again", {"c.py": "c\n"})
    assert "back to its start" in mail[-2] and '"a.py"' in mail[-2]
    assert changed_in(id, "--turn", "3") == ["c.py"]
    panepal("merge", id)
    assert git(shop.folder, "diff", "--name-only", "HEAD~") == "c.py"
    assert changed_in(id, "--turn", "1") == ["a.py"]
    monkeypatch.setattr(trash, "DAYS_KEPT", -1)
    trash.empty_old(home, 0)
    assert "gone with its trash" in shop.refused("diff", id, "--turn", "1", status=3)


def test_a_rewind_leaves_an_ignored_file_and_puts_an_unfinished_merge_back(shop):
    id = shop.done(shop.ada, "Notes", {"notes.md": "Theirs\n", "data.db": "first\n"})
    folder = Path(shop.task(id)["folder"])
    commit(shop.folder, {"notes.md": "Mine\n"})
    panepal("merge", id, "--ask-agent")
    shop.work(shop.ada, {"notes.md": "Both\n"})
    panepal("wait", "--task", id)
    assert changed_in(id, "--turn", "2") == ["notes.md"]
    git(folder, "rm", "-q", "--cached", "data.db")
    another_turn(shop, shop.ada, "Go on", {".gitignore": "data.db\n", "data.db": "precious\n"})
    assert "no checkpoint has them: data.db" in panepal("rewind", id, "1").stdout
    assert (folder / "data.db").read_text() == "precious\n"
    assert shop.task(id)["would_conflict"] == ["notes.md"]
    panepal("rewind", id, "2")
    panepal("merge", id)
    assert (shop.folder / "notes.md").read_text() == "Both\n"


def test_a_rewind_neither_lands_nor_deletes_what_was_ignored_and_loses_no_commit(shop):
    id = shop.done(shop.ada, "Add", {"a.py": "a\n"})
    folder = Path(shop.task(id)["folder"])
    commit(folder, {"left.py": "left behind\n"}, "Left behind")
    git(folder, "checkout", "-q", "--detach", "HEAD~")
    another_turn(shop, shop.ada, "More", {".gitignore": "data/\n", "data/dev.db": "precious\n"})
    assert "left out of the change until edited: data/dev.db" in panepal("rewind", id, "1").stdout
    assert changed_in(id) == ["a.py"]
    assert "Left behind" in git(folder, "log", "--format=%s", f"refs/panepal/rewound/{id}")
    panepal("rewind", id, "u1")
    assert (folder / "data/dev.db").read_text() == "precious\n"


def test_a_rewind_that_a_killed_host_has_left_half_done_is_finished(shop, home):
    id = shop.done(shop.ada, "Add", {"a.py": "1\n"})
    another_turn(shop, shop.ada, "More", {"a.py": "2\n", "b.py": "2\n"})
    assert changed_in(id, "--turn", "2") == ["a.py", "b.py"]
    folder = Path(shop.task(id)["folder"])
    kill_host(shop.ada.team["host_pid"])
    address = TeamAddress(home, "shop")
    stored = load_tasks(address)
    attempt = stored.tasks[0].attempt
    first, second = attempt.checkpoints
    stage = model.Rewinding(attempt.stage, first, "the end of turn 1")
    stored.tasks[0] = stored.tasks[0].with_attempt(stage=stage, rewinds=(second,))
    save_tasks(address, stored)
    (folder / "b.py").unlink()
    write(folder, {"exposed.db": "It was ignored until a moment ago.\n"})
    assert changed_in(id) == ["a.py"]
    assert (folder / "exposed.db").exists()
    assert (folder / "a.py").read_text() == "1\n"
    panepal("rewind", id, "u1")
    assert changed_in(id) == ["a.py", "b.py"]


def test_a_turn_whose_checkpoint_cannot_be_written_keeps_its_number_and_its_answer(shop, home):
    id = shop.assign("ada", "Add", "--worktree")
    shop.ada.next("started")
    shop.task(id)
    store = home / "snapshots/shop" / id
    store.rename(store.with_name("away"))
    store.write_text("")
    shop.ada.finish("Done.")
    wait_for(lambda: "Turn 1 of task" in panepal("tail").stdout, "the notice")
    store.unlink()
    store.with_name("away").rename(store)
    another_turn(shop, shop.ada, "More", {"a.py": "a\n"})
    assert "has no checkpoint" in shop.refused("rewind", id, "1", status=3)
    assert changed_in(id, "--turn", "2") == ["a.py"]


def test_the_users_own_checkout_is_never_rewound(shop):
    id = shop.assign("ada", "Add")
    shop.work(shop.ada, {"a.py": "a\n"})
    assert changed_in(id, "--turn", "1") == ["a.py"]
    assert "panepal changes nothing there" in shop.refused("rewind", id, "0", status=2)


def test_a_new_agent_goes_on_with_a_brief_the_requests_and_the_reservations(shop, home):
    write(home, {"harnesses/gone.toml": 'command = ["no-such-program"]\n'})
    id = shop.assign("ada", "Fix the rounding\n" + "Details. " * 2000, "--worktree", "--", "-v")
    shop.ada.next("started")
    shop.mail.mark_read("ada", [one.id for one in shop.mail.unread("ada").messages])
    reservations.reserve(shop.mail.of("ada"), ["tax.py"])
    write(shop.ada.status["folder"], {"half.py": "half done\n"})
    said = shop.mail.send("human", "Keep the old API", to="ada").message
    shop.mail.mark_read("ada", [said.id])
    question = shop.mail.send("cy", "Which rate?", to="ada", request=True, wake=False).message
    assert "was not found" in shop.refused("handoff", id, "gone", status=2)
    before = shop.task(id)

    panepal("handoff", id, "bob")
    assert [one["name"] for one in shop.bob.team["agents"]] == ["bob"]
    assert shop.bob.status["folder"] == before["folder"]
    assert [one.holder for one in reservations.reservations(shop.mail.of("bob"))] == ["bob"]
    mail = shop.work(shop.bob, {"rest.py": "rest\n"})
    (brief,) = (text for text in mail if text != "Which rate?")
    assert len(mail) == 2
    wanted = ("Fix the rounding", "Keep the old API", '["half.py"]', f"panepal log {id}")
    assert all(part in brief for part in wanted)
    assert shop.wait(id, state="done")["agent"] == "bob"
    assert shop.mail.page(limit=1, sender="bob", agent="cy")[0].message.in_reply_to == question.id
    assert (changed_in(id, "--turn", "1"), changed_in(id, "--turn", "2")) == (
        ["half.py"],
        ["rest.py"],
    )
    assert not [one for one in shop.mail.page(limit=20) if one.request == "open"]
    panepal("merge", id)
    assert (record(id)["harness"], record(id)["earlier_agents"]) == ("bob", ["ada"])


def test_a_harness_that_fails_to_start_leaves_the_task_for_another(shop, home):
    write(home, {"harnesses/broken.toml": 'command = ["sh", "-c", "exit 3"]\n'})
    id = shop.done(shop.ada, "Add", {"a.py": "a\n"})
    panepal("handoff", id, "broken")
    assert "exited with status 3" in shop.wait(id, state="blocked")["detail"]
    panepal("handoff", id, "bob")
    assert "a.py" in shop.work(shop.bob, {})[-1]
    assert shop.wait(id, state="done")["added"] == 1


def set_fallback(home, *harnesses):
    config = home / "config.toml"
    config.write_text(f"fallback = {json.dumps(harnesses)}\n{config.read_text()}")


def hit_limit(agent):
    wait_for(lambda: agent.log[agent._heard :], "a prompt")
    agent.next("started")
    agent.tell("failed", error=LIMIT)
    agent.next("failed")


def test_at_a_limit_the_task_moves_on_once_to_each_harness_that_is_free(shop, home):
    cy = HookedAgent(home, "cy")
    set_fallback(home, "ada", "missing", "cy", "broken", "bob")
    write(home, {"harnesses/broken.toml": 'command = ["sh", "-c", "exit 3"]\n'})
    write(home, {"limits/cy.json": '{"version": 1, "until": 99999999999}'})
    id = shop.assign("ada", "Add", "--worktree", "--", "-v")
    hit_limit(shop.ada)
    hit_limit(shop.bob)
    task = shop.wait(id, state="blocked", agent="bob")
    assert "usage limit" in task["detail"]
    told = panepal("read").stdout
    assert "ada has hit a usage limit" in told and "failed to start, so bob has task" in told
    assert load_tasks(TeamAddress(home, "shop")).tasks[0].attempt.spec.args == []
    wait_for(lambda: "handoff bob HARNESS" in str(shop.bob.team["needs_you"]), "the offer")
    assert cy.log == []


def test_a_reviewer_at_its_limit_is_replaced_unless_the_team_is_paused(shop, home):
    cy = HookedAgent(home, "cy")
    set_fallback(home, "bob")
    id = shop.assign("ada", "Add", "--review", "cy")
    shop.work(shop.ada, {"a.py": "a\n"})
    wait_for(lambda: cy.log, "the review")
    panepal("pause")
    hit_limit(cy)
    assert "cy has stopped on a usage limit" in shop.wait(id, state="blocked")["detail"]
    panepal("unpause")
    assert "(round 1)" in begin_round(shop)
    end_round(shop, "approve", "TASK")
    assert shop.wait(id, state="done")["approval"]["by"] == "bob"


def test_a_hand_over_by_a_reviewers_name_replaces_the_reviewer(shop, home):
    cy = HookedAgent(home, "cy")
    id = shop.assign("ada", "Add", "--review", "cy")
    shop.work(shop.ada, {"a.py": "a\n"})
    hit_limit(cy)
    wait_for(lambda: "handoff cy HARNESS" in str(shop.ada.team["needs_you"]), "the offer")
    panepal("handoff", "cy", "bob")
    assert "+a" in begin_round(shop)
    assert (shop.task(id)["agent"], len(shop.ada.team["agents"])) == ("ada", 2)


def test_rivals_work_apart_from_the_same_commit_and_merging_one_ends_the_other(shop):
    shop.configure(check="grep -q good tax.py", parallel=1)
    first, second = shop.assign("ada,bob", "Fix", "--trust").split()
    later = shop.assign("cy=ada", "Next", "--worktree", "--after", second)
    start = git(shop.folder, "rev-parse", "HEAD")
    commit(shop.folder, {"notes.md": "Moved on\n"})
    shop.work(shop.ada, {"tax.py": "good, by ada\n"})
    shop.bob.next("started")
    assert git(shop.bob.status["folder"], "rev-parse", "HEAD") == start
    assert "ada" not in shop.mail.send("bob", "My idea").addressees
    with pytest.raises(Conflict, match="in a race with ada"):
        shop.mail.send("bob", "My idea", to="ada")
    assert not shop.mail.page(limit=9, viewer="ada", query="idea")
    write(shop.bob.status["folder"], {"tax.py": "good, by bob\n", "more.py": "more\n"})
    request = shop.mail.page(limit=9, agent="bob", sender="human")[0].message
    shop.mail.send("bob", "Done.", in_reply_to=request.id)
    shop.bob.finish("Done.")
    task = shop.wait(second, state="done")
    assert (task["race"], task["overlaps"]) == (shop.task(first)["race"], [])
    assert shop.mail.unread("ada").messages == ()

    rivals = json.loads(panepal("compare", first, "--json").stdout)
    assert [(one["harness"], len(one["files"]), one["turns"]) for one in rivals] == [
        ("ada", 1, 1),
        ("bob", 2, 1),
    ]
    shown = panepal("compare", second).stdout.splitlines()
    assert any("+good, by ada" in line and "+good, by bob" in line for line in shown)
    assert "-good, by bob\n+good, by ada" in panepal("diff", first, "--against", second).stdout
    assert "No task is ready" in panepal("merge", "--all").stderr

    assert f"refs/panepal/discarded/{second}" in panepal("merge", first).stderr
    assert shop.task(second)["state"] == "discarded"
    assert git(shop.folder, "show", f"refs/panepal/discarded/{second}:more.py") == "more"
    shop.wait(later, stage="writing")
    rows = json.loads(panepal("log", "--by", "harness", "--json").stdout)
    assert [(one["harness"], one["races"], one["wins"], one["timed_tasks"]) for one in rows] == [
        ("ada", 1, 1, 1),
        ("bob", 1, 0, 0),
    ]
    assert "1 of 1 race" in panepal("log", "--by", "harness").stdout


def test_the_judge_of_a_race_is_not_told_who_wrote_and_the_first_to_pass_lands(shop, home):
    HookedAgent(home, "cy")
    shop.configure(check="pwd")
    first, second = shop.assign("ada,cy", "Fix", "--review", "bob", "--merge", "--trust").split()
    shop.work(shop.ada, {"tax.py": "good\n"})
    assert "ada" not in begin_round(shop)
    assert not shop.mail.page(limit=9, viewer="bob", sender="ada")
    assert in_pane(shop.bob, "approve", "TASK").returncode == 0
    shop.wait(first, state="merged")
    shop.wait(second, state="discarded")


@pytest.mark.parametrize(
    ("agents", "said"),
    [("ada,", "needs 2 to 9"), ("ada,nobody", "nobody"), ("ada,bob:", "not a model's name")],
)
def test_a_race_that_cannot_be_run_leaves_nothing(shop, home, agents, said):
    assert said in shop.refused("assign", agents, "Fix", status=2)
    assert load_tasks(TeamAddress(home, "shop")).tasks == []
