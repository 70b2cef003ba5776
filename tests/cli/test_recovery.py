"""What the team commands do when a folder, a socket, a login or the host itself has gone."""

import fcntl
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import panepal as package
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import connect, connect_or_start
from panepal.ipc.protocol import VERSION, frame
from panepal.mail.store.layout import Layout
from panepal.team.operations import lifecycle
from panepal.team.record import load_record
from panepal.views.operations import overview
from tests.support.channel import Channel
from tests.support.command import panepal
from tests.support.fuzzing import damaged
from tests.support.screen import PREFIX
from tests.support.teams import assert_restored, family_of, kill_host, running, shows, status
from tests.support.waiting import wait_for

pytestmark = pytest.mark.usefixtures("start")


def listed(*args):
    teams = json.loads(panepal("ls", "--json", *args).stdout)
    return [(team["channel"], team["running"], team["agents"]) for team in teams]


def test_resume_starts_the_others_and_shows_why_one_cannot_start(home, project, probes):
    (project / "sub").mkdir()
    shutil.copy(home / "harnesses/probe.toml", home / "harnesses/mine.toml")
    panepal("a=probe", "c=mine", "-d")
    panepal("b=probe", "--cwd", "sub", "-d")
    panepal("stop")
    (project / "sub").rmdir()
    (home / "harnesses/mine.toml").unlink()
    assert "b did not start. The folder of b" in panepal("resume", "-d").stderr
    shows("a", "probe ready")
    shows("b", "The folder of b")
    shows("c", "'mine' is not a known harness")
    panepal("remove", "c")
    assert "does not exist" in panepal("restart", "b", check=False).stderr
    (project / "sub").mkdir()
    panepal("restart", "b")
    assert psutil.Process(status()["agents"][1]["pid"]).cwd() == str(project / "sub")


def test_a_saved_team_that_is_replaced_can_be_brought_back(home, probes):
    panepal("a=probe", "b=probe", "-d")
    panepal("stop")
    assert "resume --previous" in panepal("c=probe", "-d").stderr
    assert Channel(home, "shop").send("human", "To all.").addressees == ("c",)
    assert "panepal stop" in panepal("resume", "--previous", "-d", check=False).stderr
    panepal("stop")
    assert "drop --previous" in panepal("resume", "--previous", check=False).stderr
    assert "a, b" in panepal("resume", "-d").stderr
    assert Channel(home, "shop").send("human", "To all.").addressees == ("a", "b")


def test_a_project_that_was_renamed_is_resumed_in_its_new_place(project, probes, monkeypatch):
    (project / "sub").mkdir()
    panepal("a=probe", "--cwd", "sub", "-d")
    panepal("stop")
    moved = project.rename(project.with_name("store"))
    refused = panepal("resume", "shop", "-d", cwd=project.parent, check=False)
    assert "resume shop --cwd" in refused.stderr
    monkeypatch.chdir(moved)
    panepal("resume", "-d")
    assert status()["agents"][0]["folder"] == str(moved / "sub")


def test_a_new_folder_with_a_deleted_projects_inode_is_not_that_project(project, probes):
    (project / "old.py").touch()
    panepal("a=probe", "-d")
    panepal("stop")
    other = project.rename(project.with_name("other"))
    (other / "old.py").unlink()
    (other / "new.py").touch()
    assert "no team to resume" in panepal("resume", "-d", cwd=other, check=False).stderr


def test_paths_are_relative_to_where_the_command_was_typed(project, probes):
    (project / "mine.toml").write_text('roles.one = ""\n[[steps]]\nsay = "Go."\n')
    (project / "lb.toml").write_text('[harness.probe]\ndefault_args = ["--mine"]\n')
    words = ("a=probe", "--play", "./mine.toml", "--task", "t", "-d")
    panepal(*words, env={"LETTERBOX_CONFIG": "lb.toml"})
    assert status()["play"] == "mine: under way, waiting for a"
    wait_for(lambda: probes.starts("a") == ["['--mine']"], "the arguments")


def test_a_suspended_host_is_named_lets_the_terminal_go_and_is_stopped(start, probes):
    user = start("probe")
    user.sees("probe ready")
    family = family_of(status())
    family[0].suspend()
    named = f"(pid {family[0].pid}) is suspended"
    user.type(f"{PREFIX}d")
    result = panepal("status", check=False)
    assert (result.returncode, named in result.stderr) == (1, True)
    assert user.exit_status() == 1
    assert_restored(user)
    assert named in user.text
    assert named in panepal("doctor", check=False, env={"PATH": "/nowhere"}).stdout
    panepal("stop")
    assert running(family) == []


def test_a_slow_verb_of_a_healthy_host_does_not_time_out(home, probes, monkeypatch):
    stubborn = ["sh", "-c", "trap '' HUP TERM; echo stubborn; while :; do sleep 1; done"]
    (home / "harnesses/stubborn.toml").write_text(f"command = {json.dumps(stubborn)}")
    panepal("stubborn", "-d")
    shows("stubborn", "stubborn")
    monkeypatch.setattr("panepal.ipc.client._ANY_ANSWER_WITHIN", 2)
    with connect(TeamAddress(home, "shop")) as client:
        lifecycle.remove.ask(client, name="stubborn")  # Ending it takes longer than that.
        assert overview.status.ask(client)["agents"] == []


def test_a_command_is_never_left_with_a_host_that_is_ending(home, project):
    address = TeamAddress(home, "shop")
    for _ in range(20):  # Each connects just as the host loses its only client.
        with connect_or_start(address, os.environ, project) as client:
            pid = overview.status.ask(client)["host_pid"]
            with connect(address) as second:  # The console asks on a connection of its own.
                assert overview.status.ask(second)["host_pid"] == pid


@pytest.mark.parametrize("accident", ["socket deleted", "home deleted", "home moved"])
def test_ls_and_stop_find_a_host_without_its_files(home, probes, accident):
    panepal("a=probe", "-d")
    family, options = family_of(status()), []
    try:
        if accident == "socket deleted":
            TeamAddress(home, "shop").socket.unlink()
        elif accident == "home deleted":
            shutil.rmtree(home)
        else:
            options = ["--home", home.rename(home.with_name("moved"))]
        assert listed(*options) == [("shop", True, ["a"])]
        assert listed("--home", home.with_name("other")) == []
        panepal("stop", *options)
        assert running(family) == []
    finally:
        for process in running(family):
            process.kill()


def test_a_command_waits_for_a_deleted_socket_to_come_back(home, probes):
    panepal("a=probe", "-d")
    TeamAddress(home, "shop").socket.unlink()
    assert status()["channel"] == "shop"


def test_panes_reach_the_newest_logins_ssh_agent_and_a_restart_gets_its_variables(start, probes):
    def pane_environ():
        return psutil.Process(status()["agents"][0]["pid"]).environ()

    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as agent:
        panepal("a=probe", "-d", env={"SSH_AUTH_SOCK": f"{folder}/old", "DISPLAY": ":1"})
        agent.bind(f"{folder}/new")
        agent.listen()
        start("attach", env={"SSH_AUTH_SOCK": f"{folder}/new", "DISPLAY": ":2"}).sees("probe ready")
        before = pane_environ()
        with socket.socket(socket.AF_UNIX) as ssh:
            ssh.connect(before["SSH_AUTH_SOCK"])
    panepal("restart", "a")
    assert (before["DISPLAY"], pane_environ()["DISPLAY"]) == (":1", ":2")
    panepal("stop")
    assert not os.path.lexists(before["SSH_AUTH_SOCK"])


def test_a_package_that_is_moved_under_its_host_is_reloaded(start, probes, tmp_path):
    source, copy = Path(package.__file__).parent, tmp_path / "installed/panepal"
    shutil.copytree(source, copy)
    shutil.copytree(source.parents[1] / "themes", copy / "themes")
    env = {**os.environ, "PYTHONPATH": str(copy.parent)}
    subprocess.run([sys.executable, "-m", "panepal", "probe", "-d"], env=env, check=True)
    copy.rename(tmp_path / "elsewhere")
    start("attach").sees("probe ready")


def test_doctor_names_a_truncated_team_file_and_its_team_can_still_be_stopped(home, probes):
    panepal("a=probe", "-d")
    family, file = family_of(status()), home / "teams/shop/team.json"
    file.write_bytes(file.read_bytes()[:50])
    found = panepal("doctor", check=False, env={"PATH": "/nowhere"})
    assert (found.returncode, str(file) in found.stdout) == (1, True)
    assert listed() == [("shop", True, ["a"])]
    panepal("stop")
    assert running(family) == []


def test_a_turn_that_a_killed_host_cut_off_is_named_too(home, probes):
    panepal("a=agent", "-d")
    wait_for(lambda: status()["agents"][0]["state"] == "ready", "the agent to have started")
    probes.report("a", "working")
    wait_for(lambda: load_record(TeamAddress(home, "shop")).busy == ["a"], "the note")
    host = family_of(status())[0]
    kill_host(host.pid)
    wait_for(lambda: not running([host]), "the host to die")
    assert "a's last turn was cut off" in panepal("resume", "-d").stderr


def test_stop_names_a_process_that_it_could_not_end(probes, tmp_path):
    """The host is refused its signals, as it is for a process that has gone through sudo."""
    (tmp_path / "sitecustomize.py").write_text(
        "import psutil\n"
        "def refuse(process, number): raise psutil.AccessDenied(process.pid)\n"
        "psutil.Process.send_signal = refuse\n"
    )
    script = "trap '' HUP; echo up; exec env -i sleep 600"
    panepal(
        "shell", "-d", "--", "-c", script, env={"SHELL": "/bin/sh", "PYTHONPATH": str(tmp_path)}
    )
    shows("shell", "up")
    survivor = psutil.Process(status()["agents"][0]["pid"])
    try:
        result = panepal("stop", check=False)
        assert (result.returncode, f"pid {survivor.pid} (sleep)" in result.stderr) == (1, True)
    finally:
        survivor.kill()


def test_a_damaged_request_gets_one_line_and_harms_no_agent(home, probes):
    panepal("a=probe", "-d")
    before = status()["agents"][0]["pid"]
    requests = [
        ("capture", {"name": "a", "ansi": True, "history": True}),
        ("keys", {"name": "a", "words": ["Up", "x"], "literal": False}),
        ("explain", {"name": "a"}),
        ("suit_terminal", {"background": 0}),
        ("attach", {"size": [80, 24], "solo": "nobody", "environ": {"A": "b"}}),
        ("add", {"agents": [{"harness": "none", "args": ["x"]}], "environ": {}, "task": "t"}),
    ]
    errors = []
    for seed in range(300):
        chance = random.Random(seed)
        verb, arguments = chance.choice(requests)
        request = json.dumps({"version": VERSION, "verb": verb, "arguments": arguments}).encode()
        with connect(TeamAddress(home, "shop")) as client:
            client.socket.sendall(b"C" + frame(damaged(chance, request))[1:])
            answer = next(one for one in client.frames() if isinstance(one, dict))
        assert "failed with" not in answer.get("error", ""), seed
        errors.append(answer.get("error", ""))
    assert "" in errors and any("malformed" in error for error in errors)
    assert status()["agents"][0]["pid"] == before
    assert (home / "teams/shop/host.log").read_text() == ""


def test_status_and_stop_work_while_a_process_holds_the_channels_lock(home, probes):
    panepal("a=probe", "b=probe", "c=probe", "-d", "--play", "debate", "--task", "t")
    family = family_of(status())
    with open(Layout(home, "shop").write_lock) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert len(status()["agents"]) == 3
        panepal("stop")
    assert running(family) == []
