"""Assigning, reviewing and landing tasks in the window."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from textual.content import Content

from panepal.calls.callers import PERSON
from panepal.git.changes import Change, FileStat
from panepal.mail.operations import reservations
from panepal.tasks.model import Comment
from panepal.tasks.operations import review, tasks
from panepal.tasks.status import TaskState, TaskView
from panepal.window.panes.task_captions import footnote_with_task, title_with_task
from tests.support.repository import TAX, add_hook, commit, git, state_of
from tests.support.screen import PREFIX, click_at, mouse
from tests.support.waiting import until
from tests.support.window import NO_REAL_HARNESS, start_agents

ESCAPE, DOWN = "\x1b[27u", "\x1b[B"
ROUNDED = TAX.replace("line 5\n", "rounded = 5\n")


@pytest.fixture
async def view(shop, attach):
    """A window that shows the change of `ada`, the only agent."""
    await shop.assign("ada", "Fix the rounding", {"tax.py": ROUNDED})
    window = await attach()
    await window.sees("Fix the rounding", "+1 −1")
    window.command("g")
    await window.sees("rounded = 5", "End of the change")
    return window


async def click_number_of(window, text):
    _, y = await window.place_of(text)
    window.type(click_at(3, y))
    await window.sees("Comment on")


def copied(window):
    return [control["copy"] for control in window.controls if "copy" in control]


async def test_a_refused_task_keeps_its_text_and_can_then_be_assigned(shop, attach):
    await start_agents(shop.team, "ada=probe")
    window = await attach(environ=NO_REAL_HARNESS)
    shop.set_check("true", consent=False)
    window.command("TFix the [b]tax\r")
    await window.sees("wants to run", "Allow (y)")
    window.type("n")
    await window.sees("agreed", "Fix the [b]tax")
    window.type(ESCAPE)
    await window.no_longer_sees("What is to be done?")
    shop.set_check("true")
    window.command("T\r")
    await window.sees("┏━ 2 agent", "Fix the [b]tax", "+0 −0")
    assert shop.task("agent").owns_worktree
    window.command("TNext")
    await window.sees("What is to be done?")
    for label in ("▶ More", "Start now", "After: Fix"):
        await window.click(label)
    await window.click("Assign  ")
    await window.sees("○ Next", "after “Fix the [b]tax”")
    assert shop.team.tasks.board.tasks[-1].task.after == shop.task("agent").id


async def test_the_launcher_can_choose_a_lead(team, attach):
    await start_agents(team, "ada=probe")
    window = await attach(environ={"PATH": "/nowhere"})
    window.command("a")
    await window.click("▐ ▌ The first one")
    await window.sees("▐✓▌ The first one")
    await window.click(" Add  ")
    await window.until(lambda: team.tasks.board.lead == "agent", "the lead")


async def test_the_frame_the_list_and_a_need_lead_to_the_change(shop, attach):
    await shop.assign("ada", "Round up", {"tax.py": ROUNDED})
    await shop.assign("bob", "Round down", {"tax.py": TAX.replace("line 5\n", "down\nmore\n")})
    commit(shop.folder, {"notes.md": "More\n"})
    reservations.reserve(shop.team.mail.acting_as(PERSON), ["docs/*"])
    await shop.team.tasks.watch.refresh()
    window = await attach(size=(170, 45))
    await window.click("+2 −1 ↓1 !")
    await window.sees("+ down", "Would conflict with ada in tax.py")
    window.type(f"q{PREFIX}1{PREFIX}G")
    await window.sees("Round up", "would conflict", "docs/* · human")
    window.type(f"{DOWN}g")
    await window.sees("+ down")
    window.command("g")
    await window.sees("┏━ 2 bob")
    await shop.edit("ada", {"new.py": "later\n"})
    await shop.finish("ada")
    window.command("n")
    await window.sees("+ later")
    await window.until(lambda: not shop.task("ada").awaits_review, "the change to be seen")


def test_a_narrow_frame_keeps_the_counts_and_its_warning():
    change = Change("a", "b", (FileStat("tax.py", None, "M", 12, 3),))
    task = TaskView("1", "Fix the rounding", TaskState.WORKING, "ada", change=change, behind=2)
    task = replace(task, branch="panepal/shop/ada-1")

    def note(width, is_pressing=False):
        return footnote_with_task([Content("a note")], task, width, is_pressing=is_pressing)[
            1
        ].plain

    assert [note(width) for width in (60, 30, 17, 9)] == [
        "panepal/shop/ada-1 · +12 −3 · 2 behind · a note",
        "…/ada-1 · +12 −3 · 2 behind",
        "+12 −3 · 2 behind",
        "+12 −3 ↓2",
    ]
    assert [note(width, True) for width in (17, 9)] == ["+12 −3 · a note", "a note"]
    states = [Content("1 ada ready"), Content("1 ada")]
    titles = [title_with_task(states, task, width).plain for width in (24, 15)]
    assert titles == ["1 ada ready · Fix the r…", "1 ada ready"]


async def test_comments_are_written_edited_removed_and_sent(view, shop):
    view.type("njjjjcWhy?\x1b\rTell me\r")
    await view.sees("┃ Why?", "┃ Tell me", "1 unsent comment")
    await click_number_of(view, "rounded = 5")
    view.type("Name it\r")
    await view.click("┃ Name it")
    await view.sees("Comment on tax.py:5 ")
    view.type(f" better\rjcNo{ESCAPE}cWrong\r")
    await view.sees("3 unsent comments", "Name it better")
    await view.click("x remove")
    await view.click("s send 2")
    await view.sees("Sent 2 comments to ada.")
    body = shop.mail_to("ada")[-1].body
    assert "tax.py:5 (a line that you removed)\n> line 5\nWhy?\nTell me" in body
    assert "tax.py:5\n> rounded = 5\nName it better" in body


async def test_an_edit_by_anyone_shows_and_keeps_the_place_and_the_comment(view, shop):
    await click_number_of(view, "rounded = 5")
    view.type("Half")
    await view.sees("Half")
    _, row = await view.place_of("rounded = 5")
    shop.write("ada", {"tax.py": f"import math\n{ROUNDED}", "a.py": "first\n" * 80})
    await view.sees("2 files", "▶  6 + rounded = 5", "Half")
    assert (await view.place_of("rounded = 5"))[1] == row
    view.type(f" written{PREFIX}1")
    (comment,) = await view.until(lambda: shop.task("ada").comments, "the comment")
    assert (comment.line, comment.text) == (6, "Half written")


async def test_it_can_show_only_what_is_new_since_the_last_look(view, shop):
    view.type("u")
    await view.sees("not seen this change")
    view.type("q")
    await view.sees("┏━ 1 ada")
    await shop.edit("ada", {"new.py": "later\n"})
    view.command("g")
    await view.sees("+ later", "+ rounded")
    await view.click("? more")
    await view.sees("Reviewing a change")
    view.type("since\r")
    await view.sees("1 file changed since you last looked", "+ later")
    await view.no_longer_sees("+ rounded")
    view.type("uv")
    await view.sees("│   5 + rounded")
    await view.sees("M tax.py")
    await view.click("5 + rounded")
    view.type("New side\rhcOld side\r")
    await view.sees("┃ New side", "┃ Old side")
    assert (await view.place_of("Old side"))[0] < 40 < (await view.place_of("New side"))[0]


async def test_a_long_change_is_reached_by_keys_the_wheel_and_the_files(view, shop):
    numbers = "".join(f"row {number}.\n" for number in range(1, 300))
    await shop.edit("ada", {"a.txt": numbers, "b.txt": "日" * 1990 + "END\n"})
    await view.sees("3 files")
    view.type("g")
    await view.sees("+ row 1.")
    view.type(mouse(60, 20, 65) * 2)
    await view.sees("▶  5 + row 5.")
    view.type(" ")
    await view.sees("row 60.")
    view.type("]" + "j" * 50)
    await view.sees("END")
    view.type("fa.txt\r")
    await view.sees("+ row 1.")
    await view.click("M tax.py")
    await view.sees("rounded = 5")


async def test_an_approval_and_a_check_go_stale(view, shop):
    shop.set_check("echo [b]Two failed; false")
    view.type("Ar")
    await view.sees("✓ approved by you", "“Fix the rounding” failed.")
    await view.click("✗ check failed")
    await view.sees("$ echo", "│  [b]Two failed")
    view.type(ESCAPE)
    await shop.edit("ada", {"new.py": "later\n"})
    await view.sees("stale: approved by you", "stale: check failed")


async def test_a_new_check_is_shown_from_its_start_and_runs_once_it_is_allowed(view, shop):
    shop.set_check(f"echo first {'word ' * 900} final", consent=False)
    view.type("r")
    await view.sees("wants to run", "echo first", "Allow (y)")
    view.type("\x1b[F")
    await view.sees("final", "Allow (y)")
    await view.no_longer_sees("echo first")
    view.type(ESCAPE)
    await view.sees("You have not agreed")

    shop.set_check("echo [b]new > ../ran", consent=False)
    ran = Path(shop.task("ada").folder, "../ran")
    view.type("r")
    await view.sees("echo [b]new > ../ran")
    view.type(ESCAPE)
    await view.sees("You have not agreed")
    assert not ran.exists()
    view.type("r")
    await view.sees("Allow (y)")
    view.type("y")
    await view.sees("✓ check passed")
    assert ran.exists()


async def test_merging_the_last_agent_leaves_the_result_to_be_read(view, shop):
    view.type("m")
    await view.sees("Merge “Fix the rounding” into main?")
    await shop.edit("ada", {"new.py": "later\n"})
    view.type("1")
    await view.sees("has changed since you looked", "+ later")
    await view.click("m merge")
    await view.click("Squash (2)")
    await view.sees("Merged panepal/", "ada · merged")
    assert git(shop.folder, "log", "--format=%s") == "Fix the rounding\nBegin"
    assert not shop.team.agents
    view.type("q")
    await view.sees("What is to be done?")
    view.type(ESCAPE)
    assert (await view.session)["farewell"].startswith("Merged panepal/")


async def test_a_slow_merge_holds_up_no_key_and_its_result_is_kept(view, shop, probes, tmp_path):
    await start_agents(shop.team, "bob=probe")
    add_hook(shop.folder, "pre-commit", f"until [ -e {tmp_path}/go ]; do sleep 0.1; done")
    try:
        view.type("m1")
        await view.sees("It is being merged: committing what is left")
        view.command("2hello")
        await view.until(lambda: probes.typed("bob") == b"hello", "the keys")
    finally:
        (tmp_path / "go").touch()
    await view.sees("Merged panepal/", "┏━ 1 bob")
    await view.no_longer_sees("Merged panepal/")
    view.command("G")
    await view.sees("Ended")
    view.type(f"{DOWN}\r")
    await view.sees("Merged panepal/", "y copy")


async def test_one_key_hands_a_conflict_to_the_agent(view, shop):
    commit(shop.folder, {"tax.py": TAX.replace("line 5\n", "theirs\n")})
    before = state_of(shop.folder)
    view.type("m1")
    await view.sees("Conflicts in tax.py", "H asks ada to resolve", "y copy")
    assert "--ask-agent" not in view.screen.text
    view.type("H")
    await view.sees("Asked ada to resolve it", "<<<<<<<")
    assert state_of(shop.folder) == before


async def test_a_pull_request_is_opened_and_its_address_can_be_copied(shop, attach, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "remote")
    git(shop.folder, "remote", "add", "origin", tmp_path / "remote")
    (tmp_path / "gh").write_text("#!/bin/sh\necho https://example.com/pull/7\n")
    (tmp_path / "gh").chmod(0o755)
    await shop.assign("ada", "Fix", {"tax.py": ROUNDED})
    window = await attach(environ={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    window.command("g")
    await window.sees("rounded = 5")
    window.type("m3")
    await window.sees("y copy")
    await window.click("https://example.com/pull/7")
    assert await window.until(lambda: copied(window), "the copy") == ["https://example.com/pull/7"]


async def test_discard_asks_first_and_offers_the_way_back(view, shop):
    view.type("D")
    await view.sees("Discard “Fix the rounding”?")
    view.type("\rDy")
    await view.sees("in the trash", "git branch ada-")
    view.type("y")
    (command,) = await view.until(lambda: copied(view), "the copy")
    subprocess.run(command.split(), check=True)
    assert "rounded = 5" in git(shop.folder, "show", f"{command.split()[2]}:tax.py")


async def test_an_approval_takes_no_key_and_the_next_need_shows_it(shop, attach, probes):
    reviewer = await shop.until_review({"tax.py": ROUNDED})
    window = await attach()
    await window.sees("┏━ 1 ada")
    await review.approve(reviewer, "ada")
    await window.sees("to review")
    window.type(f"and{PREFIX}n")
    await window.sees("✓ approved by bob", "rounded = 5", "End of the change")
    assert probes.typed("ada") == b"and"


async def test_a_finding_stands_at_its_line_and_the_message_can_be_edited(shop, attach):
    reviewer = await shop.until_review({"tax.py": ROUNDED})
    await review.set_comment(reviewer, "ada", Comment("tax.py", 5, "Why [b]five?"))
    await review.send_comments(reviewer, "ada")
    await until(lambda: shop.task("ada").findings, "the finding to be sent")
    await shop.edit("ada", {"tax.py": "first\n" + ROUNDED})
    window = await attach()
    window.command("g")
    await window.sees("1 open finding", "bob: Why [b]five?", "(no test; open)", "rounded = 5")
    below = (await window.place_of("bob: Why"))[1] - (await window.place_of("rounded = 5"))[1]
    assert below == 1
    window.type("m")
    await window.sees("Message (e)")
    window.type("eIn 1 step: \r1")
    await window.sees("Merged ")
    assert git(shop.folder, "log", "-1", "--format=%s") == "In 1 step: Fix"


async def test_the_view_steps_through_the_turns_and_rewinds_to_one(shop, attach):
    await shop.assign("ada", "Add both", {"one.py": "first = 1\n"})
    await shop.end_turn("ada")
    await shop.edit("ada", {"two.py": "second = 2\n"})
    await shop.end_turn("ada")
    window = await attach()
    window.command("g")
    await window.sees("first = 1", "second = 2")
    window.type(",")
    await window.sees("Turn 2 of 2", "second = 2")
    assert "first = 1" not in window.screen.text
    window.type(",")
    await window.sees("Turn 1 of 2", "Prompt: Add both", "first = 1")
    window.type("m")
    await window.sees("This is not the whole change")
    window.type("W")
    await window.sees("Put its files back to")
    window.type("\r")
    await window.sees("To undo that", "u1")
    window.type(ESCAPE)
    await window.sees("1 file +1")
    assert not Path(shop.task("ada").folder, "two.py").exists()


async def test_a_race_is_compared_and_a_task_is_handed_over(shop, attach):
    await tasks.assign(shop.session, "ada=probe,bob=probe", "Round", dict(os.environ))
    await shop.edit("ada", {"tax.py": ROUNDED})
    await shop.edit("bob", {"tax.py": ROUNDED.replace("= 5", "= 6")})
    window = await attach(size=(150, 45), environ=os.environ | {"PATH": "/usr/bin:/bin"})
    window.command("g")
    await window.sees("K compare")
    window.type("K")
    await window.sees("The race", "1 file, +1 -1", "+rounded = 5", "+rounded = 6")
    window.type("qo")
    await window.sees("From the files of bob to those of ada", "rounded = 6")
    window.type(ESCAPE + "q")
    await window.sees("2 bob")
    window.command("h")
    await window.sees("End ada, and hand over to")
    window.type("agent\r")
    await window.sees("agent has taken “Round” over.")
    assert list(shop.team.agents) == ["bob", "agent"]


async def test_the_list_merges_all_that_are_ready(shop, attach):
    for name in ("ada", "bob"):
        await shop.assign(name, f"Add {name}", {f"{name}.py": "new\n"})
        await shop.finish(name)
    window = await attach()
    window.command("G")
    await window.click("M merge all")
    await window.sees("Merge 2 tasks?")
    window.type("y")
    await window.sees("Merged panepal/")
    assert git(shop.folder, "ls-files", "ada.py", "bob.py").split() == ["ada.py", "bob.py"]


async def test_a_task_is_assigned_with_options_and_its_plan_is_read_and_approved(shop, attach):
    await start_agents(shop.team, "ada=probe")
    git(shop.folder, "branch", "release")
    window = await attach(environ=NO_REAL_HARNESS)
    window.command("TFix it")
    await window.click("▐ ▌ Plan first")
    await window.click("More")
    await window.click("The branch to start")
    window.type("release\r")
    await window.sees("┏━ 2 agent")
    await until(lambda: shop.mail_to("agent"), "the request")
    assert shop.task("agent").target == "release"
    shop.answer("agent", "1. Look\n2. Leap")
    await window.sees("plan to read")
    window.command("g")
    await window.sees("agent's plan:", "2. Leap", "Approve the plan")
    window.type("cLook twice\rs")
    await window.until(lambda: "Look twice" in shop.mail_to("agent")[-1].body, "the comment")
    shop.answer("agent", "1. Look twice")
    await window.sees("1. Look twice", "Approve the plan")
    window.type("A")
    await window.until(lambda: "is approved" in shop.mail_to("agent")[-1].body, "the approval")


async def test_a_merge_can_be_stopped_and_a_failed_check_goes_to_the_agent_or_is_waived(view, shop):
    shop.set_check("echo '[b]first test'; sleep 600")
    view.type("m1")
    await view.sees("running the check", "[b]first test", "ctrl+c stop")
    view.type("\x03")
    await view.sees("Stopped. Nothing was merged.")
    assert (shop.folder / "tax.py").read_text() == TAX

    shop.set_check("! grep rounded tax.py")
    view.type("m1")
    await view.sees("check failed", "H ask agent")
    view.type("H")
    await view.until(lambda: "fails" in shop.mail_to("ada")[-1].body, "the request")
    await view.sees("Asked ada")
    view.type("m")
    await view.click("▐ ▌ Merge without the check")
    await view.sees("▐✓▌ Merge without")
    view.type("1")
    await view.sees("Merged without its check")
    assert (shop.folder / "tax.py").read_text() == ROUNDED


async def test_held_files_are_chosen_in_the_dialog(view, shop):
    await shop.edit("ada", {"prod.env": "A=1\n", "test.key": "sample\n"})
    await view.sees("sample")
    view.type("m1")
    await view.sees("m lets you choose the files")
    view.type("m")
    await view.click("▐ ▌ test.key looks like a secret")
    await view.sees("▐✓▌ test.key")
    view.type("1")
    await view.sees("Merged ")
    assert (shop.folder / "test.key").exists() and not (shop.folder / "prod.env").exists()


async def test_another_branch_is_chosen_for_a_target_that_is_gone(view, shop):
    git(shop.folder, "switch", "-qc", "trunk")
    git(shop.folder, "branch", "-qD", "main")
    await view.sees("main (gone)")
    view.type("m")
    await view.sees("no longer exists", "trunk")
    view.type("\r")
    await view.sees("into trunk?")
    view.type("1")
    await view.sees("Merged ")
    assert (shop.folder / "tax.py").read_text() == ROUNDED
