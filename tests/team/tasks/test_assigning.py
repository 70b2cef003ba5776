import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from mcp import Client, StdioServerParameters

from panepal.cli.team.lookup import is_running
from panepal.ipc.address import TeamAddress
from tests.mail.talk import entry, unread
from tests.support.command import panepal
from tests.support.hooked_team import bodies
from tests.support.repository import TAX, add_hook, commit, git
from tests.support.teams import shows
from tests.support.waiting import wait_for


def test_a_task_is_a_request_and_its_states_follow_that(shop):
    shop.mail.pause("Wait")
    id = shop.assign("ada", "Fix the tax\nIt rounds twice.")
    assert shop.wait(id, state="queued")["title"] == "Fix the tax"
    shop.mail.unpause()
    assert bodies(shop.ada.next("started")["output"]) == ["Fix the tax\nIt rounds twice."]
    shop.wait(id, state="working", agent="ada", branch=None)
    shop.mail.send("ada", "Which rate?", in_reply_to=id, status="blocked")
    shop.wait(id, state="blocked")
    assert "blocked" in shop.refused("wait", "--task", id, status=1)
    (shop.folder / "tax.py").write_text(TAX + "more\n")
    shop.mail.send("ada", "Fixed", in_reply_to=id)
    shop.ada.finish("Fixed")
    panepal("wait", "--task", "ada")
    (shop.folder / "notes.md").write_text("The person's own\n")
    shop.wait(id, state="done", added=1, removed=0)
    assert "+more" in panepal("diff", id[:4]).stdout and "own" not in panepal("diff", id).stdout
    assert "has no branch" in shop.refused("merge", id, status=2)
    assert "deletes nothing" in shop.refused("discard", id, "--yes", status=2)


def test_a_task_for_any_goes_to_its_reader_and_another_waits_for_it(shop):
    panepal("ada", "--detach")
    first = shop.assign("any", "One")
    second = shop.assign("bob", "Two", "--after", first)
    third = shop.assign("ada", "Three", "--after", second)
    shop.wait(second, state="queued", agent="bob", detail=f"after {first}")
    assert [agent["name"] for agent in shop.ada.team["agents"]] == ["ada"]
    assert shop.work(shop.ada, {}) == ["One"]
    shop.wait(first, state="done", agent="ada")
    wait_for(lambda: shop.bob.log, "bob to be woken")
    shop.wait(second, state="working")
    assert "told bob" in panepal("cancel", second).stderr
    shop.wait(second, state="cancelled")
    shop.wait(third, state="blocked")
    panepal("cancel", third)
    shop.wait(third, state="cancelled")
    assert shop.ada.team["needs_you"] == ["ada: Done."]


@pytest.fixture
def program(shop):
    """That of the harness `late`."""
    program = shop.home / "late-program"
    (shop.home / "harnesses/late.toml").write_text(f'command = ["{program}"]')
    install(program)
    return program


def install(program):
    program.write_text("#!/bin/sh\nexec cat")
    program.chmod(0o755)


def test_a_task_that_fails_to_start_when_it_is_due_is_started_by_a_restart(shop, program):
    (shop.folder / ".env").write_text("KEY=1")
    (shop.folder / ".worktreeinclude").write_text(".env")
    first = shop.assign("ada", "One")
    second = shop.assign("late", "Two", "--worktree", "--after", first)
    program.unlink()
    shop.work(shop.ada, {})
    assert "panepal restart late" in shop.wait(second, state="blocked")["detail"]
    assert "was not found" in shop.refused("restart", "late", status=2)
    install(program)
    panepal("restart", "late")
    assert Path(shop.wait(second, state="queued")["folder"], ".env").read_text() == "KEY=1"
    assert [agent["name"] for agent in shop.ada.team["agents"]] == ["ada", "late"]


def test_a_restart_starts_such_a_task_after_the_host_has_ended(shop, program):
    first = shop.done(shop.ada, "One", {"a.py": "a\n"})
    second = shop.assign("late", "Two", "--worktree", "--after", first)
    program.unlink()
    panepal("merge", first)
    wait_for(lambda: not is_running(TeamAddress(shop.home, "shop")), "the host to end")
    install(program)
    panepal("restart", "late")
    assert Path(shop.wait(second, state="queued")["folder"], "a.py").exists()


def test_no_other_agent_gets_the_name_of_a_waiting_task(shop, program):
    first = shop.assign("ada", "One")
    second = shop.assign("late", "Two", "--worktree", "--after", first)
    assert "another task" in shop.refused("late=late", "--detach", status=2)
    panepal("late", "--detach")
    shop.work(shop.ada, {})
    wait_for(lambda: unread(shop.mail, "late") == ["Two"], "the request")
    folders = {agent["name"]: agent["folder"] for agent in shop.ada.team["agents"]}
    assert (folders["late-2"], folders["late"]) == (str(shop.folder), shop.task(second)["folder"])


def test_a_task_goes_on_after_its_agent_has_failed_to_start_behind_the_setup(shop, program):
    shop.configure(setup=f"rm {program}")
    id = shop.assign("late", "One", "--worktree", "--trust")
    assert "was not found" in shop.wait(id, state="blocked")["detail"]
    install(program)
    panepal("restart", "late")
    wait_for(lambda: unread(shop.mail, "late") == ["One"], "the request")


def test_a_fresh_agent_gets_no_mail_that_was_for_an_earlier_one(shop):
    shop.assign("bob", "Keep the team running")
    first = shop.assign("ada", "One", "--worktree")
    shop.ada.next("started")
    panepal("discard", first, "--yes")
    second = shop.assign("ada", "Two", "--worktree")
    assert shop.work(shop.ada, {}) == ["Two"]
    shop.mail.pause("Wait")
    shop.mail.send("human", "Also undo the second part", to="ada")
    panepal("discard", second, "--yes")
    assert shop.task(shop.assign("ada", "Three", "--worktree"))["agent"] == "ada-2"
    panepal("ada", "--detach")
    assert [agent["name"] for agent in shop.bob.team["agents"]] == ["bob", "ada-2", "ada-3"]
    assert unread(shop.mail, "ada") == ["Also undo the second part"]


def test_a_restart_brings_a_tasks_agent_back_after_another_team_has_replaced_it(shop):
    id = shop.assign("ada", "One", "--worktree")
    panepal("stop")
    panepal("bob", "--detach")
    assert "panepal restart ada" in shop.wait(id, state="blocked")["detail"]
    assert "panepal restart ada" in shop.refused("ada=ada", "--detach", status=2)
    panepal("restart", "ada")
    assert shop.ada.status["folder"] == shop.task(id)["folder"]


def test_a_restart_brings_a_cancelled_tasks_agent_back_after_the_host_has_ended(shop):
    id = shop.assign("ada", "One", "--worktree")
    panepal("cancel", id)
    folder = shop.wait(id, state="cancelled")["folder"]
    panepal("remove", "ada")
    wait_for(lambda: not is_running(TeamAddress(shop.home, "shop")), "the host to end")
    panepal("restart", "ada")
    assert shop.ada.status["folder"] == folder


def test_commands_that_change_hold_each_task_only_until_they_are_agreed_to(shop, program):
    (shop.folder / ".git/info/exclude").write_text("panepal.toml")
    shop.assign("bob", "One")
    setup = f"until test -e {shop.home}/go; do sleep 0.05; done"
    shop.configure(setup=setup)
    first = shop.assign("ada", "Two", "--worktree", "--trust")
    second = shop.assign("cy=late", "Three", "--after", "bob")
    shop.configure(setup=setup, check="true")
    (shop.home / "go").touch()
    shop.work(shop.bob, {})
    for id in (first, second):
        assert "commands have changed" in shop.wait(id, state="blocked")["detail"]
    panepal("restart", "bob", "--trust")
    assert shop.work(shop.ada, {}) == ["Two"]
    wait_for(lambda: unread(shop.mail, "cy") == ["Three"], "the request")


def test_a_worktree_is_fresh_has_the_named_ignored_files_and_is_set_up_in_view(shop):
    for name in (".env", "keys.log", "other.log", "untracked.txt"):
        (shop.folder / name).write_text(name)
    (shop.folder / ".worktreeinclude").write_text("keys.log\r\n")
    shop.configure(copy=[".env", "*.txt"], setup=f"echo installing; test -e {shop.home}/mended")
    assert "not agreed" in shop.refused("assign", "ada", "Fix", "--worktree", status=2)
    id = shop.assign("ada", "Fix", "--worktree", "--trust")
    folder = Path(
        shop.wait(
            id, state="blocked", detail="its setup failed; fix it, then run 'panepal restart ada'"
        )["folder"]
    )
    shows("ada", "installing")
    assert {path.name for path in folder.iterdir()} == {
        ".git",
        ".gitignore",
        ".env",
        "keys.log",
        "tax.py",
        "notes.md",
    }
    assert unread(shop.mail, "ada") == []
    (shop.home / "mended").touch()
    panepal("restart", "ada")
    assert shop.work(shop.ada, {"new.py": "new\n"}) == ["Fix"]
    shop.wait(id, state="done", added=1)

    commit(shop.folder, {"later.py": "later\n"})
    second = shop.task(shop.assign("ada", "More", "--worktree"))
    assert second["agent"] == "ada-2" and second["branch"] != shop.task(id)["branch"]
    assert (
        Path(second["folder"], "later.py").exists()
        and not Path(second["folder"], "new.py").exists()
    )


def test_a_task_that_cannot_start_says_why_and_leaves_nothing(shop, tmp_path):
    def refused(*words, status=2, **options):
        said = shop.refused("assign", *words, status=status, **options)
        assert json.loads(panepal("tasks", "--json").stdout) == []
        return said

    assert "not a known harness" in refused("nobody", "Fix")
    assert "empty" in refused("ada", " ")
    assert "No agent is running" in refused("any", "Fix")
    assert "No task has" in refused("ada", "Fix", "--after", "abc", status=3)
    assert "needs git" in refused("ada", "Fix", "--worktree", env={"PATH": str(tmp_path)})
    hook = add_hook(shop.folder, "post-checkout", "echo Not here; exit 1")
    assert "Not here" in refused("ada", "Fix", "--worktree")
    hook.unlink()
    assert list(shop.home.glob("worktrees/shop/*")) == []
    git(shop.folder, "checkout", "-q", "--detach")
    assert "detached HEAD" in refused("ada", "Fix", "--worktree")
    shutil.rmtree(shop.folder / ".git")
    assert "git init" in refused("ada", "Fix", "--worktree")
    git(shop.folder, "init", "-q")
    assert "Commit something" in refused("ada", "Fix", "--worktree")


def test_overlaps_are_shown_with_their_outcome_and_told_once(shop):
    one = shop.done(shop.ada, "One", {"tax.py": TAX.replace("line 1\n", "first\n")})
    two = shop.done(shop.bob, "Two", {"b.py": "b"})
    # An overlap that is found while bob works would wake it.
    Path(shop.task(two)["folder"], "tax.py").write_text(TAX.replace("line 30\n", "last\n"))
    for id, agent in ((one, shop.ada), (two, shop.bob)):
        shop.wait(id, overlaps=["tax.py"], would_conflict=[])
        (told,) = wait_for(lambda agent=agent: unread(shop.mail, agent.name), "the notice")
        assert '["tax.py"]. They would merge cleanly' in told
    Path(shop.task(two)["folder"], "tax.py").write_text("All new\n")
    shop.wait(one, would_conflict=["tax.py"])
    assert "would conflict in tax.py" in panepal("tasks").stdout
    assert len(shop.mail.page(99, sender="panepal")) == 2
    panepal("discard", "bob", "--yes")
    shop.wait(one, overlaps=[])


def test_an_agent_is_told_once_of_a_reserved_file_until_the_holders_task_ends(shop):
    id = shop.assign("ada", "One", "--worktree")
    shop.ada.next("started")
    shop.assign("bob", "Two", "--worktree")
    shop.bob.next("started")
    panepal("reserve", "*.py", "--as", "ada")
    assert "ada has reserved *.py too" in panepal("reserve", "tax.py").stderr
    panepal("reserve", "--release")
    folder = shop.bob.status["folder"]
    assert shop.bob.step(file="cat notes.md") == "" == shop.ada.step(file="tax.py")
    assert 'ada has reserved "tax.py"' in shop.bob.step(file=f"{folder}/tax.py")
    assert shop.bob.step(file="*** Update File: tax.py") == ""
    shop.ada.finish("Done.")
    shop.wait(id, state="done")
    panepal("reserve", "notes.md", "--as", "ada")
    panepal("reserve", "gone.md", "--as", "bob", "--ttl", "0.001")
    assert [one["pattern"] for one in json.loads(panepal("reserve", "--json").stdout)] == [
        "notes.md"
    ]
    panepal("restart", "bob")
    panepal("stop")
    panepal("resume", "--detach")
    assert json.loads(panepal("reserve", "--json").stdout) == []


def server_of(agent):
    """Its MCP server, with the environment that makes it that agent."""
    environ = psutil.Process(agent.status["pid"]).environ()
    program, *args = json.loads(environ["SERVER"])
    return Client(StdioServerParameters(command=program, args=args, env=environ))


async def test_a_lead_starts_a_limited_number_of_workers_and_hears_of_each(shop):
    shop.configure(workers=1)
    panepal("ada", "--detach", "--lead", "ada", "--loop-guard", "2")
    async with server_of(shop.ada) as lead:

        async def assign(agent, **more):
            result = await lead.call_tool("assign_task", {"agent": agent, "text": "Part", **more})
            return result.content[0].text if result.is_error else result.structured_content

        assert "cannot start 'shell'" in await assign("shell")
        assert "not a known harness" in await assign("/bin/sh")
        task = await assign("bob", worktree=True)
        assert "which is the limit" in await assign("cy=bob")
        async with server_of(shop.bob) as worker:
            names = [tool.name for tool in (await worker.list_tools()).tools]
        assert "reserve_files" in names and "assign_task" not in names
        for agent, words, why in (
            (shop.bob, ("assign", "ada", "More"), "not the lead"),
            (shop.bob, ("cy=bob", "--detach"), "A worker starts no agents"),
            (shop.ada, ("cy=bob", "--detach", "--", "--flag"), "only with assign_task"),
            (shop.ada, ("merge", "bob"), "Only the user"),
            (shop.ada, ("discard", "bob", "--yes"), "Only the user"),
        ):
            assert why in shop.refused(
                *words, status=1, env=psutil.Process(agent.status["pid"]).environ()
            )
        shop.work(shop.bob, {"b.py": "b\n"}, "Part done.")
        assert bodies(shop.ada.next("started")["output"]) == ["Part done."]
        assert (
            not shop.ada.team["paused"]
            and entry(shop.mail, shop.mail.get(task["id"]).id).message.sender == "ada"
        )
        (listed,) = (await lead.call_tool("list_tasks")).structured_content["tasks"]
        assert (listed["state"], listed["added"]) == ("done", 1)

        await assign("bob")
        shop.bob.next("started")
        psutil.Process(shop.bob.status["pid"]).kill()
        wait_for(
            lambda: any("is blocked" in body for body in unread(shop.mail, "ada")),
            "the lead to be told",
        )
        panepal("cancel", (await assign("cy=bob"))["id"])
        assert "which is the limit" in await assign("di=bob")


@pytest.mark.parametrize("name", ["panepal", "panepal/shop"])
def test_a_branch_of_the_users_that_is_in_the_way_gets_the_task_another_name(shop, name):
    git(shop.folder, "branch", name)
    id = shop.done(shop.ada, "Fix", {"a.py": "a\n"})
    assert shop.task(id)["branch"] == f"panepal-shop-ada-{id}"
    panepal("bob", "--worktree", "--detach")
    Path(shop.bob.status["folder"], "b.py").touch()
    panepal("merge", "bob")
    assert (shop.folder / "b.py").exists()


def test_an_agent_starts_in_the_subfolder_and_with_no_path_into_the_users_checkout(shop):
    commit(shop.folder, {"services/api/main.py": "", ".gitignore": ".venv\nenv.*\n"})
    (shop.folder / ".venv/bin").mkdir(parents=True)
    shop.configure(setup="env > env.setup", check="env > env.check")
    env = {
        "VIRTUAL_ENV": str(shop.folder / ".venv"),
        "PATH": f"{shop.folder}/.venv/bin:{os.environ['PATH']}",
        "PYTHONPATH": str(shop.folder / "services"),
    }
    inside = shop.folder / "services/api"
    id = panepal(
        "assign", "ada", "Fix", "--worktree", "--trust", cwd=inside, env=env
    ).stdout.strip()
    shop.work(shop.ada, {"new.py": ""})
    panepal("wait", "--task", id)
    root = Path(shop.task(id)["folder"])
    agent = psutil.Process(shop.ada.status["pid"])
    assert agent.cwd() == str(root / "services/api")
    of_agent = "".join(f"{name}={value}\n" for name, value in agent.environ().items())
    for seen in (of_agent, (root / "env.setup").read_text(), (root / "env.check").read_text()):
        assert str(shop.folder) not in seen and f"PYTHONPATH={root}/services\n" in seen


def test_many_tasks_on_one_file_bring_each_agent_one_notice(shop, program):
    for number in range(4):
        id = shop.assign(f"a{number}=late", "Fix", "--worktree")
        Path(shop.task(id)["folder"], "tax.py").write_text(f"{number}\n")
        shop.wait(id, overlaps=["tax.py"] if number else [])
    told = [one.message.recipient for one in shop.mail.page(99, sender="panepal")]
    assert sorted(told) == ["a0", "a1", "a2", "a3"]


@pytest.mark.parametrize("way", ["mail", "pane", "tool"])
def test_a_task_is_done_after_an_interrupt_and_a_correction(shop, way):
    id = shop.assign("ada", "Fix", "--worktree")
    shop.ada.next("started")
    shop.ada.step()
    shop.wait(id, state="working")
    panepal("interrupt", "ada")
    shop.ada.next("key")
    shop.ada.wait_turn(state="interrupted")
    if way == "pane":
        panepal("keys", "ada", "Use cents", "Enter")
    else:
        panepal("send", "--to", "ada", "Use cents")
    if way == "tool":
        shop.ada.next("started")
        correction = shop.mail.page(1, sender="human")[0].message.id
        shop.mail.send("ada", "It uses cents now.", in_reply_to=correction)
        shop.ada.finish("Sent.")
    shop.work(shop.ada, {"a.py": "a\n"})
    shop.wait(id, state="done")


def test_an_agents_own_worktree_gets_the_copies_and_the_setup_once(shop):
    (shop.folder / ".env").write_text("KEY=1")
    shop.configure(copy=[".env"], setup="echo ran >> setup.log")
    panepal("ada", "--worktree", "--detach", "--trust", "--task", "Fix")
    assert bodies(shop.ada.next("started")["output"]) == ["Fix"]
    folder = Path(shop.ada.status["folder"])
    assert (folder / ".env").read_text() == "KEY=1"
    (folder / ".env").write_text("KEY=2")
    panepal("stop")
    panepal("ada", "--worktree", "--detach")
    wait_for(lambda: shop.ada.status["state"] != "starting", "the agent to start")
    assert [(folder / name).read_text() for name in (".env", "setup.log")] == ["KEY=2", "ran\n"]


def test_tasks_that_are_assigned_at_once_get_different_agents(shop, program):
    panepal("discard", shop.assign("late", "Gone", "--worktree"), "--yes")
    first = shop.assign("ada", "One")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: shop.assign("late", "Two", "--after", first), range(4)))
    waiting = json.loads(panepal("tasks", "--json").stdout)[2:]
    assert len({task["agent"] for task in waiting}) == 4
