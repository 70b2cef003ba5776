"""A window with no team asks what is to be done."""

import os
from pathlib import Path

import pytest

from panepal.tasks.project_check import runnable_check
from panepal.tasks.record import load_tasks
from panepal.team.record import load_record
from tests.support.repository import commit, git
from tests.support.window import NO_REAL_HARNESS, start_agents

ESCAPE = "\x1b[27u"


@pytest.fixture
def shop(shop, project, home):
    agent = (home / "harnesses/agent.toml").read_text()
    (home / "harnesses/other.toml").write_text(agent)
    commit(project, {"Makefile": "test:\n\ttest -e fixed\n"})
    return shop


async def test_enter_gives_a_task_a_worktree_a_reviewer_and_the_projects_tests(shop, attach):
    window = await attach(size=(80, 24), environ=NO_REAL_HARNESS)
    await window.sees("What is to be done?", "New: agent", "Reviewer  other", "make test")
    window.type("Fix it\r")
    await window.sees("┏━ 1 agent")
    task = shop.task("agent")
    assert (task.owns_worktree, task.reviewers, task.lands_by_itself) == (True, ("other",), False)
    await shop.edit("agent", {"a.py": "a\n"})
    await window.until(lambda: shop.mail_to("agent"), "the request")
    shop.answer("agent", "Done.")
    check = await window.until(lambda: shop.task("agent").check, "the check")
    assert (check.by, check.passed) == ("make test", False)
    assert not (shop.folder / "panepal.toml").exists()


async def test_the_next_form_starts_with_the_last_choices(shop, attach):
    window = await attach(environ=NO_REAL_HARNESS)
    window.type("First\t\r\x1b[B\r")
    await window.sees("New: other", "Reviewer  agent")
    await window.click("▐ ▌ Plan first")
    await window.click("make test")
    window.type("\x05\x15\r")
    await window.sees("┏━ 1 other")
    window.command("T")
    await window.sees("New: other", "Reviewer  agent", "▐✓▌ Plan first", "A command that tests")
    await shop.team.record_writer.save()
    choices = load_record(shop.team.address).choices
    assert (choices.harness, choices.reviewer) == ("other", "agent")
    assert load_tasks(shop.team.address).check == ""


async def test_the_projects_own_check_is_shown_and_not_replaced(shop, attach):
    shop.set_check("./verify")
    shop.team.settings = shop.team.consented_settings(os.environ)
    window = await attach(environ=NO_REAL_HARNESS)
    await window.sees("Check     ./verify")
    window.type("Fix it\r")
    await window.sees("┏━ 1 agent")
    assert shop.team.tasks.board.chosen_check is None


async def test_a_refused_task_sets_no_check(shop, attach):
    git(shop.folder, "switch", "-q", "--detach")
    window = await attach(environ=NO_REAL_HARNESS)
    window.type("Fix it\r")
    await window.sees("detached HEAD")
    assert load_tasks(shop.team.address).check is None


async def test_a_form_that_was_left_open_keeps_a_check_that_was_chosen_since(shop, attach):
    window = await attach(environ=NO_REAL_HARNESS)
    await window.sees("make test")
    await shop.assign("ada", "Elsewhere", {}, check="./stricter")
    window.type("Fix it\r")
    await window.sees("┏━ 2 agent")
    assert load_tasks(shop.team.address).check == "./stricter"


async def test_a_task_with_no_worktree_has_no_reviewer_and_the_choice_is_kept(shop, attach):
    window = await attach(environ=NO_REAL_HARNESS)
    window.type("Look around")
    await window.click("▐✓▌ Own worktree")
    await window.no_longer_sees("Reviewer")
    window.type("\r")
    await window.sees("┏━ 1 agent")
    assert (shop.task("agent").reviewers, shop.task("agent").branch) == ((), None)
    window.command("T")
    await window.click("▐ ▌ Own worktree")
    await window.sees("Reviewer  other")


async def test_a_running_agent_gets_the_task_where_it_is(shop, attach):
    await start_agents(shop.team, "ada=agent")
    window = await attach(environ=NO_REAL_HARNESS)
    window.command("TLook around")
    await window.click("New: agent")
    await window.click("Running: ada")
    await window.no_longer_sees("Own worktree")
    await window.click("Look around")
    window.type("\r")
    await window.until(lambda: shop.mail_to("ada"), "the request")
    assert (list(shop.team.agents), shop.team.record.choices.harness) == (["ada"], None)


async def test_a_task_for_an_agent_that_has_left_meanwhile_is_refused(shop, attach):
    await start_agents(shop.team, "agent=agent", "bob=agent")
    window = await attach(environ=NO_REAL_HARNESS)
    window.command("TLook around")
    await window.click("New: agent")
    await window.click("Running: agent")
    await window.no_longer_sees("Own worktree")
    await shop.team.agents.remove("agent")
    await window.click("Look around")
    window.type("\r")
    await window.sees("agent is no longer running")


async def test_agents_can_be_started_with_no_task_and_a_shell_is_not_among_them(shop, attach):
    window = await attach(environ=NO_REAL_HARNESS)
    await window.click("Only start agents…")
    await window.sees("Start a team", "▐ ▌ other")
    assert "shell" not in window.screen.text.lower()
    window.type("\r")
    await window.sees("┏━ 1 agent")


async def test_a_stopped_team_can_be_resumed_instead(shop, attach):
    await start_agents(shop.team, "ada=agent")
    records = list(shop.team.record.seats)
    await shop.team.agents.remove("ada", may_return=True)
    shop.team.record.seats = records
    window = await attach(environ=NO_REAL_HARNESS)
    await window.click("Resume ada")
    await window.sees("┏━ 1 ada")
    assert "What is to be done?" not in window.screen.text


@pytest.mark.parametrize(
    ("files", "programs", "expected"),
    [
        (
            {"package.json": '{"test": "jest"}', "package-lock.json": ""},
            "npm",
            "npm ci && npm test",
        ),
        ({"Makefile": "test:\n", "go.mod": ""}, "go", "go test ./..."),
        ({"Cargo.toml": ""}, "make", None),
        ({"Makefile": "all:\n"}, "make", None),
    ],
)
def test_only_a_check_that_can_run_in_a_clean_checkout_is_offered(
    tmp_path, files, programs, expected
):
    for name, text in files.items():
        Path(tmp_path, name).write_text(text)
    (tmp_path / programs).touch(0o755)
    assert runnable_check(tmp_path, {"PATH": str(tmp_path)}) == expected
