import os
import subprocess
from pathlib import Path

import psutil

from panepal.ipc.client import connect
from panepal.tasks.operations import tasks
from tests.support.command import PANEPAL, panepal
from tests.support.repository import TAX, commit, git
from tests.support.teams import running
from tests.support.waiting import wait_for


def test_diff_is_a_patch_that_git_applies_whatever_the_files_and_the_users_config(shop, tmp_path):
    for setting in ("diff.noprefix=true", "color.ui=always", "diff.external=false"):
        git(shop.folder, "config", *setting.split("="))
    id = shop.done(shop.ada, "Fix", {})
    folder = Path(shop.task(id)["folder"])
    commit(folder, {"committed.py": "one\n"})
    (folder / "tax.py").rename(folder / "tax é\x1b[2J.py")
    (folder / "notes.md").unlink()
    (folder / "image.bin").write_bytes(bytes(range(256)))
    (folder / "dos.txt").write_bytes(b"caf\xe9\r\nend")
    (folder / "ignored.log").write_text("x")
    before = git(folder, "status", "--porcelain")
    patch = subprocess.check_output([PANEPAL, "diff", id])
    git(shop.folder, "apply", input=patch)
    assert git(folder, "status", "--porcelain") == before
    names = set(os.listdir(folder)) - {".git", "ignored.log"}
    assert names == set(os.listdir(shop.folder)) - {".git"}
    assert all((folder / name).read_bytes() == (shop.folder / name).read_bytes() for name in names)
    assert "\x1b" not in panepal("diff", id, "--stat").stdout


def test_comments_go_as_one_request_and_an_approval_goes_stale(shop):
    id = shop.done(shop.ada, "Fix", {"tax.py": TAX + "more\n"})
    panepal("approve", id)
    assert shop.task(id)["approval"] == {
        "passed": True,
        "stale": False,
        "by": "human",
        "output": "",
    }
    assert "no comments" in shop.refused("comment", id, "--send", status=2)
    assert "needs a place" in shop.refused("comment", id, "tax.py", "Why?", status=2)
    panepal("comment", id, "tax.py:31", "Why?")
    panepal("comment", id, "tax.py:9", "Never mind")
    panepal("comment", id, "tax.py:9", "")
    panepal("restart", "ada")
    panepal("comment", id, "tax.py:2", "Rename", "it", "--send")
    shop.wait(id, state="working", comments=0)
    (mail,) = shop.work(shop.ada, {"tax.py": TAX + "less\n"})
    assert mail.endswith("\n\ntax.py:2\n> line 2\nRename it\n\ntax.py:31\n> more\nWhy?")
    assert shop.wait(id, state="done")["approval"]["stale"]
    Path(shop.task(id)["folder"], "tax.py").write_text(TAX + "more\n")
    assert not shop.task(id)["approval"]["stale"]
    panepal("cancel", id)
    Path(shop.task(id)["folder"], "tax.py").write_text("Unseen\n")
    assert shop.task(id)["approval"]["stale"]


def test_a_comment_can_be_on_a_range(shop):
    id = shop.done(shop.ada, "Fix", {"tax.py": TAX + "more\n"})
    assert "ends before it begins" in shop.refused("comment", id, "tax.py:9-3", "Why?", status=2)
    panepal("comment", id, "tax.py:12-12", "One line")
    panepal("comment", id, "tax.py:3-9", "Seven lines", "--send")
    (mail,) = shop.work(shop.ada, {})
    assert mail.endswith(
        "\n\ntax.py:3-9\n> line 3\n> …\n> line 9\nSeven lines\n\ntax.py:12\n> line 12\nOne line"
    )
    assert [one["end_line"] for one in shop.task(id)["findings"]] == [9, None]


def test_a_failed_check_goes_back_three_times_at_most_and_a_pass_goes_stale(shop):
    shop.configure(check="grep good new.py || { echo 'no good'; exit 1; }")
    id = shop.assign("ada", "Fix", "--worktree", "--trust")
    shop.work(shop.ada, {"new.py": "bad\n"})
    for number in (1, 2, 3):
        (mail,) = shop.work(shop.ada, {"new.py": f"bad {number}\n"})
        assert f"try {number} of 3" in mail and "\nno good\n" in mail
    assert "still fails" in shop.refused("wait", "--task", id, status=1)
    assert {one.message.recipient for one in shop.mail.page(99, sender="ada")} == {"human"}
    assert panepal("check", id, check=False).returncode == 1
    new = Path(shop.task(id)["folder"], "new.py")
    new.write_text("good\n")
    assert panepal("check", id).stdout == "good\n"
    assert not shop.wait(id, state="done")["check"]["stale"]
    new.write_text("worse\n")
    assert "stale: check passed" in panepal("tasks").stdout


def test_a_check_ends_with_its_task_and_with_all_that_it_started(shop):
    sign = shop.home / "pid"
    shop.configure(check=f"sleep 600 & echo $! > {sign}.new; mv {sign}.new {sign}; wait")
    id = shop.assign("ada", "Fix", "--worktree", "--trust")
    shop.work(shop.ada, {"new.py": "new\n"})
    wait_for(sign.exists, "the check")
    sleeper = psutil.Process(int(sign.read_text()))
    assert "its check is running" in shop.refused("merge", id, status=1)
    panepal("discard", id, "--yes")
    assert running([sleeper]) == []


def test_a_check_that_is_added_later_waits_for_consent_and_then_runs_for_every_task(shop):
    ids = [shop.assign(name, "Fix", "--worktree") for name in ("ada", "bob")]
    shop.configure(check="test -e a.py")
    shop.work(shop.ada, {"a.py": "a\n"})
    shop.work(shop.bob, {"b.py": "b\n"})
    for id in ids:
        assert "run its check" in shop.wait(id, state="blocked")["detail"]
    panepal("check", "ada", "--trust")
    assert shop.wait(ids[0], state="done")["check"]["passed"]
    assert "failed on your change" in shop.work(shop.bob, {"a.py": "a\n"})[0]


def test_a_tasks_answer_is_part_of_its_entry_to_review_and_goes_with_it(shop):
    def needs():
        return shop.bob.team["needs_you"]

    shop.assign("bob", "Keep the team running")
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"})
    wait_for(lambda: needs() == ["“Fix” is ready for review: Done."], needs)
    shop.mail.send("ada", "Shall I add a test?", to="human", thread=id)
    wait_for(lambda: "ada: Shall I add a test?" in needs(), needs)
    panepal("merge", id)
    wait_for(lambda: needs() == [], needs)
    assert "Shall I add a test?" in panepal("inbox").stdout


def test_an_answer_needs_nobody_while_it_is_checked_or_once_it_is_sent_back(shop):
    shop.configure(check=f"until test -e {shop.home}/go; do sleep 0.05; done; false")
    id = shop.assign("ada", "Fix", "--worktree", "--trust")
    shop.work(shop.ada, {"a.py": "a\n"})
    shop.wait(id, detail="its check is running")
    assert shop.ada.team["needs_you"] == []
    (shop.home / "go").touch()
    shop.wait(id, state="working")
    assert shop.ada.team["needs_you"] == []


def test_a_task_is_not_done_until_it_is_checked_even_if_its_team_stops(shop):
    shop.configure(check=f"until test -e {shop.home}/go; do sleep 0.05; done")
    id = shop.assign("ada", "Fix", "--worktree", "--trust")
    shop.work(shop.ada, {"a.py": "a\n"})
    shop.wait(id, state="working", detail="its check is running")
    panepal("stop")
    assert "panepal resume" in shop.refused("wait", "--task", id, status=3)
    (shop.home / "go").touch()
    panepal("resume", "--detach")
    panepal("wait", "--task", id)
    assert shop.task(id)["check"]["passed"]


def test_a_check_that_clears_its_environment_still_ends_with_its_task(shop):
    """To macOS, every program of the system's looks like this."""
    sign = shop.home / "pid"
    orphan = f"(env -i /bin/sleep 600 & echo $! > {sign}.new); mv {sign}.new {sign}"
    shop.configure(check=f"{orphan}; exec env -i /bin/sleep 600")
    id = shop.assign("ada", "Fix", "--worktree", "--trust")
    shop.work(shop.ada, {"new.py": "new\n"})
    wait_for(sign.exists, "the check")
    sleeper = psutil.Process(int(sign.read_text()))
    panepal("discard", id, "--yes")
    assert running([sleeper]) == []


def test_a_pass_goes_stale_unasked_when_the_user_moves_the_target(shop):
    shop.configure(check="true")
    shop.done(shop.ada, "Fix", {"a.py": "a\n"}, "--trust")

    def is_stale():
        with connect(shop.ada.address) as client:
            (task,) = tasks.task_views.ask(client, False)
        return task["tip"] != task["change"]["base"]

    assert not is_stale()
    commit(shop.folder, {"other.py": "other\n"})
    wait_for(is_stale, "the host to notice")


def test_files_that_the_check_writes_do_not_make_it_stale_and_do_not_land(shop):
    shop.configure(check="mkdir -p out; date +%N > out/report; date +%N > coverage")
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"}, "--trust")
    panepal("check", id)
    assert (shop.task(id)["added"], shop.task(id)["check"]["stale"]) == (1, False)
    Path(shop.task(id)["folder"], "coverage").write_text("The agent's own\n")
    said = panepal("merge", id).stderr
    assert "no part of the change: out/report." in said
    assert "has not landed" not in said
    assert git(shop.folder, "diff", "--name-only", "HEAD~").split() == ["a.py", "coverage"]


def test_in_a_shared_folder_a_large_file_is_named_only_if_the_task_has_written_it(shop):
    large = "x" * 6_000_000
    (shop.folder / "old.csv").write_text(large)
    id = shop.assign("ada", "Fix")
    shop.work(shop.ada, {"new.csv": large})
    said = panepal("diff", id).stderr
    assert "new.csv" in said and "old.csv" not in said
