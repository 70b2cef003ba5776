"""Several teams from one terminal: the overview, the one queue, the recap and the alerts."""

import json
import os
import re
import shutil
import signal
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.support.command import panepal
from tests.support.hooked_team import HookedAgent
from tests.support.repository import commit, make_repository
from tests.support.screen import PREFIX
from tests.support.teams import assert_restored, shows, status
from tests.support.waiting import wait_for

DOWN, FOCUS_IN, FOCUS_OUT = "\x1b[B", "\x1b[I", "\x1b[O"
DIALOG = "\r\nAllow this? (y/n)\x1b]7501;state=blocked\a"


@pytest.fixture
def blog(project, probes, start):
    """Another project, whose team is running with the agent `bob`."""
    folder = project.with_name("blog")
    folder.mkdir()
    panepal("bob=agent", "--detach", cwd=folder)
    shows("bob", ">", "--channel", "blog")
    return folder


def test_a_dialog_in_one_project_is_answered_from_the_window_of_another(start, probes, blog):
    user = start("ada=agent")
    user.sees("1 ada")
    probes.print("bob", DIALOG)
    user.sees("1 needs you", "In blog: bob has a dialog open")
    counts = {
        one["channel"]: one["needs_you"] for one in json.loads(panepal("ls", "--json").stdout)
    }
    assert counts == {"blog": 1, "shop": 0}

    user.type(f"{PREFIX}ny")  # The answer is typed ahead, and must reach that pane alone.
    user.sees("1 bob", "Allow this?")
    wait_for(lambda: probes.typed("bob") == b"y", lambda: probes.typed("bob"))
    assert probes.typed("ada") == b""

    user.type(f"{PREFIX}o")
    user.sees("blog · this window", "ada", "▲ bob")
    user.type(f"{DOWN}\rback")
    wait_for(lambda: probes.typed("ada") == b"back", lambda: user.text)
    user.type(f"{PREFIX}d")
    assert user.exit_status() == 0
    user.sees("panepal attach shop")
    assert_restored(user)


def test_a_frozen_team_is_named_and_gets_no_keys(start, probes, blog):
    user = start("ada=agent")
    probes.print("bob", DIALOG)
    user.sees("In blog: bob has a dialog open")
    pid = status("blog")["host_pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        user.type(f"{PREFIX}ny")
        user.sees("The host of 'blog' does not answer", "were discarded")
        user.type("z")
        wait_for(lambda: probes.typed("ada") == b"z", lambda: probes.typed("ada"))
        user.type(f"{PREFIX}o")
        user.sees("this window", " The host of 'blog' does not answer")
        assert re.search(r"blog +running .* \?\n", panepal("ls").stdout)
        assert "Trouble: blog" in panepal("status", "--all").stdout
    finally:
        os.kill(pid, signal.SIGCONT)
    assert probes.typed("bob") == b""


def test_any_teams_entry_can_be_dismissed(start, probes, blog):
    user = start("ada=agent")
    user.sees("1 ada")
    probes.print("bob", DIALOG)
    panepal("send", "--as", "ada", "--to", "human", "Which title?")
    user.sees("2 need you")
    user.type(f"{PREFIX}N")
    user.sees("Dismissed: bob has a dialog open")
    wait_for(lambda: status("blog")["needs_you"] == [], "the dialog to leave the queue")
    user.sees("1 needs you")  # The overview opens on the first need that this window knows of.
    user.type(f"{PREFIX}o")
    user.sees("▲ ada", "Which title?", "x dismiss")
    x, y = user.screen.place_of("dismiss")
    user.type(f"\x1b[<0;{x + 1};{y + 1}M\x1b[<0;{x + 1};{y + 1}m")
    user.sees("● ada", "this window", "Dismissed: ada: Which title?")


def test_a_team_is_resumed_and_another_started_from_the_overview(start, probes, blog):
    panepal("stop", "blog")
    (docs := blog.with_name("docs site")).mkdir()
    (docs / "panepal.toml").write_text('[[agents]]\nname = "cy"\nharness = "agent"\nargs = ["x"]')
    blog.with_name("empty").mkdir()
    user = start("ada=agent")
    user.sees("1 ada")
    user.type(f"{PREFIX}o")
    user.sees("Stopped", "■ blog")
    user.type(f"{DOWN}\r")
    user.sees("1 bob")

    user.type(f"{PREFIX}oanowhere\r")
    user.sees("nowhere is not a")
    user.type("\x15empty\r")
    user.sees("Start a team", "space select")
    user.type("\x1b")  # Cancelling the launcher leads back.
    user.sees("1 bob")

    user.type(f"{PREFIX}oado\t\r")
    user.sees("asks to run", "Allow it?")
    user.type("y\r")
    user.sees("1 cy")
    teams = json.loads(panepal("status", "--all", "--json").stdout)
    assert [[agent["name"] for agent in team["agents"]] for team in teams] == [
        ["bob"],
        ["cy"],
        ["ada"],
    ]


def test_the_recap_tells_what_happened_while_the_person_was_away(home, project, start, probes):
    make_repository(project)
    ada = HookedAgent(home, "ada")
    user = start("ada", "bob=agent")
    user.sees("1 ada", "2 bob")
    user.type(f"{PREFIX}d")
    user.exit_status()
    assert "nothing has happened" in panepal("recap", "--since", "2099-01-01").stdout

    panepal("send", "--to", "ada", "Round the total.")
    ada.next("started")
    commit(project, {"cart.py": "round\n"})
    ada.finish("It is \x1b[31mrounded.")
    ada.wait_turn(state="done")
    probes.print("bob", DIALOG)
    wait_for(lambda: "Blocked" in panepal("recap").stdout, "the dialog")
    text = panepal("recap").stdout
    assert re.search(r"Blocked\n +since \d\d:\d\d: bob has a dialog open", text)
    assert re.search(r"ada: 1 done .*It is ␛\[31mrounded", text)
    assert re.search(r"Commits\n +[0-9a-f]{7} .* \(main\)", text)
    (recap,) = json.loads(panepal("recap", "--all", "--json").stdout)
    assert [turn["state"] for turn in recap["agents"][0]["turns"]] == ["done"]
    assert re.search(r"shop +ada +done +now +- +main", panepal("status", "--all").stdout)

    panepal("stop")
    notes = home / "teams/shop/team.json"
    notes.write_text(json.dumps(json.loads(notes.read_text()) | {"looked_at": time.time() - 3600}))
    user = start("resume")
    user.sees("Recap of shop since", "ada: 1 done")
    user.type("\r")
    user.sees("── new ──")
    assert probes.typed("bob") == b""


def test_the_recap_refuses_what_it_cannot_use(project):
    assert "has never had a team" in panepal("recap", check=False).stderr
    assert "is not a date" in panepal("recap", "--since", "soon", check=False).stderr
    assert "--all cannot be used with" in panepal("recap", "x", "--all", check=False).stderr


def set_alert(home, command):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(f"alert_command = {json.dumps(command)}\nalert_after = 2")


def test_a_burst_in_two_teams_is_one_alert_and_only_once_no_window_has_the_focus(
    home, project, probes, start, tmp_path, request
):
    calls = tmp_path / "calls"
    calls.touch()
    set_alert(home, ["sh", "-c", f"cat >> {calls}; sleep 1000"])
    request.getfixturevalue("blog")
    user = start("ada=agent")
    user.sees("1 ada")
    user.type(FOCUS_IN)
    probes.print("bob", DIALOG)
    panepal("send", "--as", "ada", "--to", "human", "$(touch oops) `touch oops`")
    user.sees("2 need you")
    left_at = time.time()
    user.type(FOCUS_OUT)
    wait_for(lambda: calls.read_text().endswith("\n"), "the alert")
    assert calls.stat().st_mtime >= left_at + 1.9
    (event,) = map(json.loads, calls.read_text().splitlines())
    assert event["text"] == "blog: bob has a dialog open\nshop: ada: $(touch oops) `touch oops`"
    assert [(one["channel"], one["kind"]) for one in event["needs"]] == [
        ("blog", "dialog"),
        ("shop", "message"),
    ]
    user.type("still typing")  # The command has not ended.
    wait_for(lambda: probes.typed("ada") == b"still typing", "the keys")
    panepal("stop", "blog")
    panepal("stop", "shop")
    assert len(calls.read_text().splitlines()) == 1


def test_a_failing_alert_command_is_reported_in_the_sidebar(home, project, probes, start):
    set_alert(home, ["false"])
    panepal("ada=agent", "--detach")
    probes.print("ada", DIALOG)
    wait_for(lambda: "alert_command exited with status 1" in panepal("tail").stdout, "the note")
    assert status()["needs_you"] == ["ada has a dialog open"]


@pytest.mark.parametrize(
    ("file", "line", "fix"),
    [
        ("shop/panepal.toml", 'alert_command = ["x"]', "runs a program. Move it to"),
        ("config.toml", 'alert_command = "notify me"', "Give a list of words"),
    ],
)
def test_an_alert_command_is_a_list_in_the_users_own_file(home, project, file, line, fix):
    home.mkdir(exist_ok=True)
    (project.parent / file if "/" in file else home / file).write_text(line)
    assert fix in panepal("shell", "--detach", check=False).stderr


@pytest.mark.skipif(not (shutil.which("jq") and shutil.which("curl")), reason="needs jq and curl")
def test_the_manuals_alert_commands_post_the_text(home, project, probes, start):
    posted = []

    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(self.rfile.read(int(self.headers["content-length"])).decode())
            self.send_response(200)
            self.end_headers()

    page = (Path(__file__).parents[2] / "docs/projects.md").read_text()
    with HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for count, example in enumerate(re.findall(r"```toml\n(.*?)```", page, re.S), 1):
            local = re.sub(r"https://[\w./-]+", f"http://127.0.0.1:{server.server_port}", example)
            (home / "config.toml").write_text(f"alert_after = 1\n{local}")
            panepal("ada=agent", "--detach", "--channel", f"c{count}")
            panepal("send", "--channel", f"c{count}", "--as", "ada", "--to", "human", "<!here> &")
            wait_for(lambda count=count: len(posted) == count, "the post")
            panepal("stop", f"c{count}")
        server.shutdown()
    assert posted[0] == "c1: ada: <!here> &\n"
    assert json.loads(posted[1]) == {"text": "c2: ada: &lt;!here&gt; &amp;"}


def test_a_shell_opens_in_the_agents_folder_and_leaves_no_trace(start, probes, project):
    (project / "server").mkdir()
    user = start("bob=agent", "--detach")
    user.exit_status()
    user = start("ada=agent", "--cwd", "server", env={"SHELL": "/bin/sh"}, size=(200, 40))
    user.sees("2 ada")
    send = f"{sys.executable} -m panepal send --no-wake --to bob Hello"
    user.type(f"{PREFIX}2{PREFIX}!echo in-$(basename $PWD); {send}\r")
    user.sees("3 shell", "in-server", "human → bob")
    assert [agent["name"] for agent in status()["agents"]] == ["bob", "ada"]
    assert "shell" not in panepal("agents").stdout
    user.type("exit 3\r")
    wait_for(lambda: "3 shell" not in user.text, lambda: user.text)
    user.type("next")
    wait_for(lambda: probes.typed("ada") == b"next", lambda: user.text)
    assert status()["needs_you"] == []
