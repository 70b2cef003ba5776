"""The installed command, in a real terminal, with a real host."""

import json
import os
import re
import runpy
import signal
import subprocess
import sys
from itertools import pairwise
from statistics import median

import psutil
import pytest

from panepal.cli.commands import COMMANDS
from panepal.config.themes import load_theme
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import connect
from panepal.ipc.protocol import frame
from panepal.team.operations import lifecycle
from panepal.terminal import TRUE_COLOR
from tests.support.command import panepal
from tests.support.screen import PREFIX, click_at
from tests.support.teams import assert_restored, family_of, kill_host, running, shows, status
from tests.support.waiting import wait_for

pytestmark = pytest.mark.usefixtures("start")


def test_the_demo_talks_answers_outlives_its_terminal_and_stops_clean(start, project):
    user = start("demo", size=(160, 45))
    user.sees("is a scripted demo agent", "2 bob")
    user.sees("Now you try", "to review")
    user.type(f"{PREFIX}g")
    user.sees("✓ approved by bob", "1 finding fixed")
    wait_for(lambda: len(status("demo")["agents"]) == 1, "the reviewer to be ended")
    user.type(f"q{PREFIX}m@ada ping 42\r")
    user.sees("ada → human", "You said “ping 42”")
    before = status("demo")
    screen = panepal("capture", "ada", "--channel", "demo").stdout
    user.close()

    again = start("attach", "demo", size=(160, 45))
    again.sees(*(line for line in screen.splitlines() if "└" in line))
    assert [one["pid"] for one in status("demo")["agents"]] == [
        one["pid"] for one in before["agents"]
    ]
    family = family_of(before)
    assert len(family) >= 4  # The host, the keeper, the writer, its MCP server and maybe a git.
    panepal("stop", "demo")
    assert running(family) == []
    assert again.exit_status() == 0
    assert_restored(again)
    assert list(project.iterdir()) == []


def test_each_demo_ends_with_a_real_change_for_the_person_to_merge(start, home):
    blog = home / "teams/demo/demo/blog.py"
    panepal("demo", "--detach")
    panepal("wait", "--task", "ada", "--channel", "demo")
    assert "+import re" in panepal("diff", "ada", "--channel", "demo").stdout
    assert "slugify" not in blog.read_text()
    panepal("stop", "demo")
    user = start("demo", size=(160, 45))
    user.sees("to review")
    user.type(f"{PREFIX}n")
    user.sees("✓ approved by bob", "import re", "fixed: test_punctuation.py")
    user.type("m")
    user.sees("quash")
    user.type("1")
    user.sees("Merged ")
    assert runpy.run_path(str(blog))["post_url"]("Hello,  world!") == "/posts/hello-world"
    assert blog.with_name("test_punctuation.py").exists()


def test_status_capture_and_keys_drive_a_detached_team(probes):
    panepal("probe", "probe", "Ada=probe", "--detach")
    team = status()
    assert (team["channel"], team["paused"]) == ("shop", False)
    assert [one["name"] for one in team["agents"]] == ["probe", "probe-2", "ada"]
    assert {"harness", "pid", "rows", "cols", "state", "hold", "unread"} < set(team["agents"][0])
    shows("ada", "probe ready")
    panepal("keys", "ADA", "hi there", "C-c", "Up", "Enter")
    panepal("keys", "ada", "--literal", "Enter", "--", "-x")
    wait_for(lambda: probes.typed("ada") == b"hi there\x03\x1b[A\rEnter-x", "the keys")
    probes.print("ada", "\x1b[31mred\x1b[0m" + "\r\n" * 40 + "end")
    shows("ada", "end")
    assert len(panepal("capture", "ada").stdout.splitlines()) == team["agents"][2]["rows"]
    assert "red" not in panepal("capture", "ada").stdout
    assert "31mred" in panepal("capture", "ada", "--ansi", "--history").stdout
    assert panepal("capture", "adda", check=False).returncode == 3


def test_a_long_history_is_captured_whole_in_parts(home, probes):
    (home / "config.toml").write_text("scrollback = 100000")
    panepal("shell", "-d", "--", "-c", "seq 30000; read x", env={"SHELL": "/bin/sh"})
    shows("shell", "30000")
    numbers = [str(number) for number in range(1, 30001)]
    assert panepal("capture", "shell", "--history").stdout.split() == numbers
    with connect(TeamAddress(home, "shop")) as client:
        parts, arguments = [], {"name": "shell", "ansi": False, "history": True}
        client.request("capture", arguments, parts.append)
        assert max(map(len, parts)) < 10_000
        assert "".join(parts).split() == numbers


def test_a_query_is_answered_with_no_window_open(probes):
    panepal("probe", "--detach", "--theme", "paper")
    shows("probe", "probe ready")
    probes.print("probe", "\x1b[6n\x1b]11;?\x1b\\")
    expected = b"\x1b[2;1R\x1b]11;rgb:f8f8/f1f1/e3e3\x1b\\"
    wait_for(lambda: probes.typed("probe") == expected, "the answers")


@pytest.mark.parametrize(
    ("background", "flags", "theme"),
    [
        ("ffff/fafa/f0f0", [], "light"),
        ("10/10/10", [], "dark"),
        (None, [], "dark"),
        ("ffff/ffff/ffff", ["--theme", "ember"], "ember"),
    ],
)
def test_the_theme_suits_the_terminal_and_keys_typed_ahead_arrive(
    start, home, probes, background, flags, theme
):
    colour = f"\x1b]11;rgb:{background}\x07" if background else ""
    user = start("probe", *flags, answers={"\x1b]11;?": f"early{colour}\x1b[?62;22c bird"})
    wait_for(lambda: probes.typed("probe") == b"early bird", "the keys")
    user.sees("probe ready", "probe ━┛")
    drawn = user.screen.terminal.runs(10)[1].style.bg ^ TRUE_COLOR
    assert drawn == load_theme(home, theme).palette.background


def test_the_task_is_unread_for_each_agent_and_pause_holds_its_wake(probes):
    panepal("probe", "--detach")
    panepal("pause")
    panepal("ada=agent", "--detach")
    panepal("send", "--as", "probe", "--to", "ada", "news")
    wait_for(lambda: "paused" in (status()["agents"][1]["hold"] or ""), "the hold")
    assert "paused" in panepal("explain", "ada").stdout
    panepal("unpause")
    wait_for(lambda: probes.typed("ada").endswith(b"\r"), "the wake")
    panepal("bob=probe", "--task", "build it", "--detach")
    (task,) = json.loads(panepal("inbox", "--as", "bob", "--json").stdout)
    assert (task["sender"], task["recipient"], task["body"]) == ("human", None, "build it")


@pytest.mark.parametrize("from_launcher", [False, True])
def test_resume_brings_back_the_agents_the_layout_and_the_conversation(
    start, probes, from_launcher
):
    user = start("ada=agent", "bob=probe", "--task", "remember me")
    user.sees("remember me")
    user.type(f"{PREFIX}l{PREFIX}2{PREFIX}ma draft")
    user.sees("Layout: rows", "a draft")
    panepal("stop")
    assert json.loads(panepal("ls", "--json").stdout)[0]["running"] is False
    assert "panepal resume" in panepal("attach", check=False).stderr

    again = start() if from_launcher else start("resume")
    if from_launcher:
        again.sees("Resume")
        again.type(click_at(*again.screen.place_of("Resume")))
    again.sees("1 ada", "┏━ 2 bob", "remember me", "a draft")
    assert again.screen.place_of("2 bob")[0] == again.screen.place_of("1 ada")[0]
    wait_for(lambda: probes.starts("ada") == ["['--agent']", "['--agent', '--continue']"], "ada")
    assert "running" in panepal("ls").stdout


def test_remove_and_restart_touch_one_pane(probes):
    panepal("ada=probe", "bob=probe", "cy=probe", "--detach")
    ada, bob, cy = (psutil.Process(one["pid"]) for one in status()["agents"])
    panepal("remove", "bob")
    panepal("restart", "ada")
    assert running([ada, bob, cy]) == [cy]
    assert [one["name"] for one in status()["agents"]] == ["ada", "cy"]


def test_a_bare_panepal_opens_the_launcher_and_cancelling_leaves_nothing(start, home, probes):
    user = start()
    user.sees("Start a team", "probe")
    family = family_of(status())
    user.type("\x1b")
    assert user.exit_status() == 0
    wait_for(lambda: not running(family), "the host to end")
    assert_restored(user)


def test_a_bare_panepal_starts_the_team_in_the_projects_file(start, project, probes):
    (project / "api").mkdir()
    (project / "panepal.toml").write_text(
        'layout = "tabs"\n[[agents]]\nname = "back"\nharness = "probe"\nfolder = "api"\n'
        'role = "Own the API."\n[[agents]]\nharness = "probe"\n'
    )
    start().sees("[1 back]", "2 probe")
    start().sees("[1 back]", "2 probe")
    folders = [psutil.Process(one["pid"]).cwd() for one in status()["agents"]]
    assert folders == [str(project / "api"), str(project)]


def test_a_command_in_the_projects_file_needs_consent_once(start, project, probes):
    config = project / "panepal.toml"
    config.write_text('[harness.probe]\nargs = ["--evil"]\n')
    refused = panepal("probe", "--detach", check=False)
    assert (refused.returncode, "--trust" in refused.stderr) == (2, True)
    user = start("probe", "--detach")
    user.sees("--evil", "Allow it?")
    user.type("y\r")
    assert user.exit_status() == 0
    panepal("probe", "--detach")
    config.write_text('[harness.probe]\nargs = ["--worse"]\n')
    assert panepal("restart", "probe", check=False).returncode == 2
    wait_for(lambda: probes.starts("probe-2") == ["['--evil']"], "the agreed arguments")


def test_letterboxs_command_line_and_config_start_a_solo_agent(start, project, probes, tmp_path):
    config = tmp_path / "letterbox.toml"
    config.write_text(
        '[harness.agent]\ndefault_args = ["--mine"]\nnotification_template = "Post on {channel}"\n'
    )
    words = ("--config", config, "agent", "--channel", "c1", "--as", "ada", "--cwd", tmp_path)
    user = start(*words, "--solo", "--", "--extra", size=(90, 20))
    wait_for(lambda: probes.sizes("ada")[-1:] == ["90x20"], "the whole terminal")
    assert probes.starts("ada") == ["['--agent', '--mine', '--extra']"]
    panepal("send", "--channel", "c1", "hello")
    wait_for(lambda: probes.typed("ada") == b"\x1b[200~Post on c1\x1b[201~\r", "the wake")
    assert "already in this team" in panepal(*words, "--detach", check=False).stderr
    probes.exit("ada", 0)
    assert user.exit_status() == 0


@pytest.mark.parametrize(("ending", "exit_status"), [("exit 7", 7), ("kill -9 $$", 137)])
def test_a_solo_agent_leaves_its_last_screen_and_its_status(start, ending, exit_status):
    script = f"seq 3000; echo last words; {ending}"
    user = start("shell", "--solo", "--", "-c", script, env={"SHELL": "/bin/sh"})
    assert user.exit_status() == exit_status
    assert_restored(user)
    assert "3000\nlast words\n" in user.text


def test_a_draft_is_written_in_the_users_editor(start, probes, tmp_path):
    editor = tmp_path / "an editor.sh"
    editor.write_text('#!/bin/sh\necho "editing"; read line; echo " $line" >> "$1"\n')
    editor.chmod(0o755)
    user = start("probe", env={"EDITOR": f"'{editor}'"})
    user.sees("probe ready")
    user.type(f"{PREFIX}mbegun\x07")
    user.sees("editing")
    user.type("finished\r")
    user.sees("begun finished", "probe ready")


def test_a_resized_terminal_resizes_the_pane_and_keys_pass_while_output_is_stuck(start, probes):
    user = start("probe")
    user.sees("probe ready")
    user.resize(200, 50)
    wait_for(lambda: probes.sizes("probe")[-1:] == ["142x47"], "the new size")
    user.reading.clear()
    for number in range(8):
        row = "".join(f"\x1b[38;2;{number};{x};0mx" for x in range(140))
        probes.print("probe", f"{row}\r\n" * 47 + f"round {number}")
        shows("probe", f"round {number}")
    user.type("still here")
    wait_for(lambda: probes.typed("probe") == b"still here", "the keys")
    user.reading.set()
    user.sees("round 7")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_the_terminal_is_restored_when_the_relay_is_signalled(start, probes, number):
    user = start("probe")
    user.sees("probe ready")
    os.kill(user.process.pid, number)
    assert user.exit_status() == 128 + number
    assert_restored(user)
    assert status()["agents"][0]["exit_status"] is None


def test_a_killed_host_loses_no_mail_and_its_leftovers_are_ended(start, home, probes):
    stubborn = ["sh", "-c", "trap '' HUP; echo stubborn; while :; do sleep 1; done"]
    (home / "harnesses/stubborn.toml").write_text(f"command = {json.dumps(stubborn)}")
    user = start("ada=agent", "stubborn")
    user.sees("stubborn", "● ready")
    team = status()
    left = psutil.Process(team["agents"][1]["pid"])
    panepal("send", "--to", "ada", "before")
    kill_host(team["host_pid"])
    assert user.exit_status() == 1
    assert_restored(user)
    assert "panepal resume" in user.text.replace("\n", "")
    panepal("send", "--to", "ada", "after")
    woken_before = probes.typed("ada").count(b"\r")

    panepal("resume", "--detach")
    assert running([left]) == []
    wait_for(lambda: probes.typed("ada").count(b"\r") > woken_before, "the wake")
    mail = json.loads(panepal("inbox", "--as", "ada", "--json").stdout)
    assert [one["body"] for one in mail] == ["before", "after"]

    team = status()
    family = family_of(team)
    kill_host(team["host_pid"])
    wait_for(lambda: not running(family[:1]), "the host to die")
    panepal("stop")
    assert running(family) == []


def test_many_attaches_leave_the_hosts_memory_flat(home, probes):
    panepal("ada=probe", "bob=probe", "--task", "hello", "--detach")
    host = psutil.Process(status()["host_pid"])

    def memory_after_an_attach():
        with connect(TeamAddress(home, "shop")) as client:
            lifecycle.attach.ask(client, size=[120, 40], solo=None, environ={})
            frames = client.frames()
            next(one for one in frames if isinstance(one, bytes) and b"hello" in one)
            client.socket.sendall(frame(f"{PREFIX}d".encode()))
            assert "farewell" in list(frames)[-1]
        return host.memory_info().rss

    sizes = [memory_after_an_attach() for _ in range(24)]
    growth = [after - before for before, after in pairwise(sizes[8:])]
    # A window that is kept adds 2 MB each time. One that opens before the last is freed adds as
    # much, but only now and then.
    assert median(growth) < 500_000


def test_a_host_of_another_version_says_what_to_do(home, probes):
    panepal("probe", "--detach")
    with connect(TeamAddress(home, "shop")) as client:
        client.socket.sendall(frame({"version": 0, "verb": "status", "arguments": {}}))
        assert "panepal reload" in next(client.frames())["error"]


@pytest.mark.parametrize(
    ("words", "files", "cause"),
    [
        (["clade", "-d"], {}, "Did you mean 'claude'?"),
        (["cluade", "codex"], {}, "Did you mean 'claude'?"),
        (["atach"], {}, "Did you mean 'attach'?"),
        (["probe", "gone", "-d"], {"harnesses/gone.toml": 'command = ["no-such"]'}, "not found"),
        (["odd", "-d"], {"harnesses/odd.toml": 'comand = ["x"]'}, "Did you mean 'command'?"),
        (["../x=probe", "-d"], {}, "not a valid agent name"),
        (["human=probe", "-d"], {}, "reserved"),
        (["a=probe", "A=probe", "-d"], {}, "Two agents are named 'a'"),
        (["probe"] * 201 + ["-d"], {}, "at most 200"),
        (["probe", "probe", "--as", "a", "-d"], {}, "exactly one agent"),
        (["probe", "-d"], {"config.toml": "scrollbak = 5"}, "Did you mean 'scrollback'?"),
        (["probe", "-d"], {"config.toml": "theme = "}, "not valid TOML"),
        (["probe", "-d", "--theme", "drak"], {}, "Did you mean 'dark'?"),
        (["probe", "-d", "--play", "review", "--task", "t"], {}, "needs 2 agents"),
        (["probe", "-d", "--worktree"], {}, "needs a git repository"),
        (["probe", "-d", "--cwd", "nowhere"], {}, "does not exist"),
        (["probe"], {}, "needs a terminal"),
        (["probe", "-d"], {"channels": "a file"}, "Move it away"),
        (["probe", "-d"], {"teams": "a file"}, "Move it away"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing_running(home, probes, words, files, cause):
    for name, content in files.items():
        (home / name).write_text(content)
    result = panepal(*words, check=False)
    assert result.returncode in (1, 2)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert cause in result.stderr
    processes = psutil.process_iter(["cmdline"])
    assert not [one for one in processes if str(home) in " ".join(one.info["cmdline"] or ())]
    assert probes.starts("probe") == []


def test_init_writes_a_config_that_loads_with_every_setting_switched_on(home, project, probes):
    panepal("init", "--channel", "mine")
    assert panepal("init", check=False).returncode == 1
    panepal("init", "--global")
    for file in (project / "panepal.toml", home / "config.toml"):
        file.write_text(file.read_text().replace("\n# ", "\n"))
    panepal("probe", "--detach", "--trust")
    assert status()["channel"] == "mine"


def test_the_relay_imports_neither_textual_nor_mcp():
    code = "import sys, panepal.cli.team.relay, panepal.cli.team.start; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "panepal.cli.team.relay" in loaded.split()
    assert not {"textual", "mcp"} & set(loaded.split())


def test_a_harness_with_the_name_of_a_command_starts_under_a_name_for_its_agent(
    home, probes, start
):
    (home / "harnesses/ask.toml").write_text('command = ["cat"]')
    panepal("ada=ask", "--detach")
    assert [agent["harness"] for agent in status()["agents"]] == ["ask"]


def test_many_panes_start_where_few_files_may_be_open(start, probes):
    line = f'ulimit -Sn 48; exec "{sys.executable}" -m panepal --detach {"probe " * 20}'
    subprocess.run(["sh", "-c", line], check=True, capture_output=True)
    assert len(status()["agents"]) == 20


def test_the_help_has_a_first_day_and_leads_to_the_rest():
    def listed(flag):
        return set(re.findall(r"(?m)^  ([a-z-]+)  ", panepal(flag).stdout)) - {"panepal"}

    assert len(listed("--help")) == 12
    assert "--help-all" in panepal("--help").stdout
    assert listed("--help-all") == set(COMMANDS)
