"""Panes outlive a crash of their host, and a reload."""

import json
import os
import stat
import sys

import psutil
import pytest

from panepal.ipc.address import TeamAddress
from panepal.ipc.client import keeper_state
from panepal.ipc.live_hosts import live_hosts
from tests.support.command import panepal
from tests.support.screen import PREFIX
from tests.support.teams import (
    assert_restored,
    crash_host,
    family_of,
    keeper_of,
    kill,
    kill_host,
    running,
    shows,
    status,
    without_host,
)
from tests.support.waiting import wait_for

pytestmark = pytest.mark.usefixtures("start")

# It turns two modes on in the middle of 100 MB, and then shows how keys reach it.
FLOOD = r"""
import os, sys, tty
tty.setraw(0)
os.write(1, b"waiting\r\n")
open(sys.argv[1]).read()
for number in range(1000):
    sys.stdout.buffer.write(b"\x1b[?1h\x1b]2;halfway\a" if number == 500 else b"")
    sys.stdout.buffer.write((b"x" * 98 + b"\r\n") * 1000)
print("the end", end="\r\n", flush=True)
open(sys.argv[2], "w").close()
while True:
    print(os.read(0, 9), end="\r\n", flush=True)
"""


def pids():
    return {agent["name"]: agent["pid"] for agent in status()["agents"]}


def crash():
    crash_host(status()["host_pid"])


def reload():
    panepal("reload")


def start_program(home, name, *command):
    (home / "harnesses").mkdir(parents=True, exist_ok=True)
    (home / f"harnesses/{name}.toml").write_text(f"command = {json.dumps(list(map(str, command)))}")
    panepal(name, "-d")


@pytest.mark.parametrize("replace_host", [crash, reload])
def test_agents_keep_their_pids_screens_and_modes(home, probes, replace_host):
    panepal("a=probe", "b=probe", "-d")
    shows("a", "probe ready")
    probes.print("a", "\x1b[?1h\x1b[31mred\x1b[m")
    shows("a", "red")
    before = status()["host_pid"], pids(), panepal("capture", "a", "--ansi").stdout
    replace_host()
    assert status()["host_pid"] != before[0]
    assert (pids(), panepal("capture", "a", "--ansi").stdout) == before[1:]
    panepal("keys", "a", "Up")
    wait_for(lambda: probes.typed("a") == b"\x1bOA", "the key in the mode that was set")
    family = family_of(status())
    panepal("stop")
    assert running(family) == []
    assert (home / "teams/shop/host.log").read_text() == ""


def test_a_new_host_starts_with_no_command_and_restarts_with_the_same_environment(home, probes):
    panepal("a=probe", "-d", env={"A_SECRET": "made-up-secret"})
    old = status()["host_pid"]
    crash_host(old)
    wait_for(lambda: keeper_state(TeamAddress(home, "shop")) == "attached", "a new host")
    assert [host.process.pid for host in live_hosts(home)] == [status()["host_pid"]] != [old]
    panepal("restart", "a")
    assert psutil.Process(pids()["a"]).environ()["A_SECRET"] == "made-up-secret"
    files = (path for path in home.rglob("*") if path.is_file() and not path.is_symlink())
    assert not any(b"made-up-secret" in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    ("replace_host", "news"), [(crash, "ended unexpectedly"), (reload, "is reloading")]
)
def test_an_attached_terminal_says_what_happened_and_comes_back(start, probes, replace_host, news):
    user = start("a=probe")
    user.sees("probe ready")
    received = []
    receive = user.screen.receive
    user.screen.receive = lambda data: (received.append(data), receive(data))
    replace_host()
    probes.print("a", "still here")
    user.sees("still here")
    assert news.encode() in b"".join(received)
    user.type("x")
    wait_for(lambda: probes.typed("a").endswith(b"x"), "the key")
    user.type(f"{PREFIX}d")
    assert user.exit_status() == 0
    assert_restored(user)


@pytest.mark.parametrize("replace_host", [crash, reload])
def test_typing_goes_on_in_the_composer_and_never_reaches_a_pane(start, probes, replace_host):
    user = start("a=probe", size=(160, 40))
    user.sees("probe ready")
    user.type(f"{PREFIX}mfirst half")
    user.sees("first half")
    replace_host()
    user.type(" and the rest")
    user.sees("and the rest")
    user.type(f"\r{PREFIX}?")
    user.sees("Detach")
    replace_host()
    user.type("rm -rf\r")
    user.sees("Press Esc to go on")
    user.type("\x1b[27u")
    user.type(f"{PREFIX}1x")
    wait_for(lambda: probes.typed("a").endswith(b"x"), "the key")
    assert b"rest" not in probes.typed("a") and b"rm" not in probes.typed("a")


@pytest.mark.parametrize("replace_host", [crash, reload])
def test_a_paste_that_is_still_being_read_gets_its_end(start, home, tmp_path, replace_host):
    go, read = tmp_path / "go", tmp_path / "read"
    os.mkfifo(go)
    script = f"stty raw -echo; printf '\\033[?2004hup'; head -c1 >/dev/null; echo ' busy'; cat {go}"
    start_program(home, "slow", "sh", "-c", f"{script}; exec cat >{read}")
    user = start("attach")
    user.sees("up")
    user.type(f"\x1b[200~{'x' * 200_000}\x1b[201~")
    shows("slow", "busy")
    replace_host()
    status()
    go.write_text("")
    wait_for(lambda: read.exists() and read.read_bytes().endswith(b"\x1b[201~"), "the paste's end")
    assert replace_host is crash or read.read_bytes().count(b"x") == 200_000


def test_a_flood_with_no_host_is_not_blocked_and_keeps_its_modes(home, tmp_path):
    go, done = tmp_path / "go", tmp_path / "done"
    os.mkfifo(go)
    start_program(home, "flood", sys.executable, "-c", FLOOD, go, done)
    shows("flood", "waiting")
    with without_host(home):
        go.write_text("")
        wait_for(done.exists, "the flood to end")
    shows("flood", "the end")
    assert json.loads(panepal("explain", "flood", "--json").stdout)["title"] == "halfway"
    panepal("keys", "flood", "Up")
    shows("flood", r"b'\x1bOA'")


def test_an_exit_with_no_host_keeps_its_status_and_its_last_words(home, tmp_path):
    os.mkfifo(go := tmp_path / "go")
    start_program(home, "brief", "sh", "-c", f"cat {go}; exit 7")
    program = psutil.Process(pids()["brief"])
    with without_host(home):
        go.write_text("goodbye")
        wait_for(lambda: not running([program]), "the program to end")
    wait_for(lambda: status()["agents"][0]["state"] == "exited", "the exit")
    assert status()["agents"][0]["exit_status"] == 7
    shows("brief", "goodbye")


def test_a_reload_keeps_the_whole_scrollback_and_reads_the_settings_again(home):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text("scrollback = 50000")
    start_program(home, "long", "sh", "-c", "seq 30000; echo done; exec sleep 600")
    shows("long", "done")
    before = panepal("capture", "long", "--history").stdout
    assert before.startswith("1\n2\n")
    reload()
    assert panepal("capture", "long", "--history").stdout == before
    (home / "config.toml").write_text("scrollback = 10")
    assert "Reloaded 'shop'" in panepal("reload", "--all").stderr
    assert len(panepal("capture", "long", "--history").stdout.split()) < 100


def test_a_reload_with_bad_settings_leaves_the_old_host(home, probes):
    panepal("a=probe", "-d")
    host = status()["host_pid"]
    (home / "config.toml").write_text("scrollback = 'much'")
    refused = panepal("reload", check=False)
    assert (refused.returncode, "scrollback" in refused.stderr) == (2, True)
    assert status()["host_pid"] == host


def test_a_host_that_cannot_start_leaves_the_agents_and_shows_why(start, home, probes):
    user = start("a=probe", size=(400, 40))
    user.sees("probe ready")
    before = pids()
    with without_host(home):
        assert user.exit_status() == 1
        assert_restored(user)
        assert "agents are still running" in user.text and "config.toml" in user.text
        assert json.loads(panepal("ls", "--json").stdout)[0]["running"]
        assert "config.toml" in panepal("status", check=False).stderr
    reload()
    assert pids() == before


def test_a_host_that_keeps_crashing_is_not_restarted_for_ever(home, probes):
    panepal("a=probe", "-d")
    before, address, crashes = pids(), TeamAddress(home, "shop"), 0
    while keeper_state(address) != "failed":
        crash()
        crashes += 1
        assert crashes < 20
    assert live_hosts(home) == []
    assert "has ended 15 times" in address.log.read_text()
    assert pids() == before


def test_stop_with_no_host_ends_everything(home):
    start_program(home, "deaf", "sh", "-c", "trap '' HUP; echo up; exec env -i sleep 600")
    shows("deaf", "up")
    family = family_of(status())
    with without_host(home):
        panepal("stop")
    assert running(family) == []
    assert not TeamAddress(home, "shop").keeper_socket.exists()


def test_a_killed_keeper_leaves_nothing_running_and_the_team_resumes(home):
    start_program(home, "deaf", "sh", "-c", "trap '' HUP; echo up; sleep 600")
    shows("deaf", "up")
    team = status()
    family = family_of(team)
    kill(keeper_of(team))
    wait_for(lambda: not running(family), "the team to end")
    panepal("resume", "-d")
    shows("deaf", "up")


def test_only_the_user_can_reach_the_keeper(home, probes):
    panepal("a=probe", "-d")
    path = TeamAddress(home, "shop").keeper_socket
    assert [stat.S_IMODE(one.stat().st_mode) for one in (path, path.parent)] == [0o600, 0o700]


def test_a_bare_command_resumes_after_a_reboot_but_not_after_a_stop(probes):
    panepal("a=probe", "-d")
    kill_host(status()["host_pid"])
    assert "Running on 'shop': a." in panepal("-d").stderr
    panepal("stop")
    assert "No agent was given" in panepal("-d", check=False).stderr


def test_an_agent_does_not_start_a_host_that_has_been_given_up(home, probes):
    panepal("a=probe", "-d")
    environ = psutil.Process(pids()["a"]).environ()
    with without_host(home):
        pass
    assert "Ask the user" in panepal("status", env=environ, check=False).stderr
    assert live_hosts(home) == []


def test_an_agent_cannot_reload_its_team(home, probes):
    script = f"{sys.executable} -m panepal reload; sleep 600"
    start_program(home, "sly", "sh", "-c", script)
    shows("sly", "Only the user may use 'reload'")
