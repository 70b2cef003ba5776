import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from panepal.agent_spec import AgentSpec
from panepal.agents.record import AgentRecord
from panepal.errors import BadInput
from panepal.team.record import TeamRecord
from panepal.team.saved_teams import end_marked
from panepal.terminal import Key, capture, parse_key
from tests.support.waiting import until
from tests.support.window import start_agents

STUBBORN_FAMILY = """
import os, signal, sys, time
for number in (signal.SIGHUP, signal.SIGTERM):
    signal.signal(number, signal.SIG_IGN)

def child(prepare):
    if not os.fork():
        prepare()
        os.write(1, b"pid %d\\n" % os.getpid())
        os.execve("/bin/sh", ["sh", "-c", "while :; do sleep 1; done"], os.environ)

def orphan():
    if os.fork():
        os._exit(0)

child(lambda: None)
child(lambda: (os.setsid(), orphan()))
child(lambda: (os.environ.clear(), orphan()))
child(lambda: (os.environ.clear(), os.setsid()))
time.sleep(600)
"""
SERVICE_AND_JOBS = """
import subprocess, time

def start(script, name):
    subprocess.Popen(["sh", "-c", script, name], start_new_session=True)

start("sleep 600 & echo job $!; echo service $$; wait", "the-service")
start("OWN_JOB=1 sleep 600 & echo orphan $!", "gone")
start("echo child $$; exec sleep 600", "plain")
time.sleep(600)
"""
SUSPENDS_ITSELF = """
import os, signal, sys, tty
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCONT])
tty.setraw(0)
print("up", flush=True)
os.read(0, 1)
os.kill(0, signal.{})
signal.sigwait([signal.SIGCONT])
print("back", flush=True)
os.read(0, 1)
"""


async def run(team, home, *command, more=""):
    (home / "harnesses/mine.toml").write_text(f"command = {json.dumps(command)}\n{more}")
    await start_agents(team, "mine=mine")
    return team.agents["mine"]


async def shows(agent, text):
    await until(lambda: text in capture(agent.terminal), lambda: capture(agent.terminal))


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_children_that_ignore_hangups_are_ended_and_no_other_process_is(team, home):
    bystander = subprocess.Popen(["sleep", "600"])
    try:
        agent = await run(team, home, sys.executable, "-c", STUBBORN_FAMILY)
        await until(lambda: capture(agent.terminal).count("pid") == 4, "four children")
        children = [psutil.Process(int(n)) for n in capture(agent.terminal).split()[1::2]]
        await team.agents.remove("mine")
        assert [is_gone(child) for child in children] == [True] * 4
        assert bystander.poll() is None
    finally:
        bystander.kill()
        bystander.wait()


def test_leftovers_are_known_by_their_mark_and_never_by_a_stale_pid(home):
    ours, theirs = (
        subprocess.Popen(["sleep", "600"], env={**os.environ, "PANEPAL_PANE": mark})
        for mark in (f"ours-{os.getpid()}", "theirs")
    )
    try:
        end_marked(
            TeamRecord("/", seats=[AgentRecord("ada", "probe", "/", mark=f"ours-{os.getpid()}")]),
            home,
        )
        assert (ours.wait(10) < 0, theirs.poll()) == (True, None)
    finally:
        for process in (ours, theirs):
            process.kill()
            process.wait()


@pytest.fixture
def marked():
    """A process that a killed host left, and that host's record."""
    mark = os.urandom(12).hex()
    process = subprocess.Popen(["sleep", "600"], env={**os.environ, "PANEPAL_PANE": mark})
    yield process, TeamRecord("/", seats=[AgentRecord("ada", "probe", "/", mark=mark)])
    process.kill()
    process.wait()


def fail_to_read_environment(monkeypatch, pid):
    real = psutil.Process.environ

    def environ(process):
        if process.pid == pid:
            raise SystemError(
                "<built-in function proc_environ> returned a result with an error set"
            )
        return real(process)

    monkeypatch.setattr(psutil.Process, "environ", environ)


def test_a_process_whose_environment_psutil_cannot_read_is_ended_anyway(marked, home, monkeypatch):
    process, record = marked
    fail_to_read_environment(monkeypatch, process.pid)
    assert end_marked(record, home) == []
    assert process.wait(10) < 0


def test_a_process_that_nothing_can_check_is_named_and_tried_again(marked, home, monkeypatch):
    process, record = marked
    with monkeypatch.context() as broken:
        fail_to_read_environment(broken, process.pid)
        broken.setenv("PATH", "/nonexistent")
        assert end_marked(record, home) == [
            f"pid {process.pid} (sleep), which could not be checked"
        ]
    assert process.poll() is None
    assert end_marked(record, home) == []
    assert process.wait(10) < 0


@pytest.mark.parametrize("host_died", [False, True])
async def test_a_shared_service_and_its_jobs_outlive_the_pane(team, home, monkeypatch, host_died):
    monkeypatch.setenv("OWN_JOB", "panepal itself was started by a job")
    shared = 'shared = { commands = ["^sh .* the-service$"], variables = ["OWN_JOB"] }'
    agent = await run(team, home, sys.executable, "-c", SERVICE_AND_JOBS, more=shared)
    await until(lambda: len(capture(agent.terminal).split()) == 8, "four processes")
    lines = map(str.split, capture(agent.terminal).strip().splitlines())
    processes = {name: psutil.Process(int(pid)) for name, pid in lines}
    try:
        await until(lambda: processes["orphan"].name() == "sleep", "the job to start")
        left = end_marked(team.record, home) if host_died else await agent.close()
        assert left == []
        assert [name for name, process in processes.items() if is_gone(process)] == ["child"]
    finally:
        for process in processes.values():
            with suppress(psutil.NoSuchProcess):
                process.kill()


async def test_no_python_code_runs_between_fork_and_exec(team, home, tmp_path):
    sign = tmp_path / "forked"
    armed = [sign]
    os.register_at_fork(after_in_child=lambda: [path.touch() for path in armed])
    try:
        await shows(await run(team, home, "sh", "-c", "echo on $(tty) >/dev/tty"), "on /dev/")
    finally:
        armed.clear()
    assert not sign.exists()


async def test_a_program_gets_its_exact_environment_and_no_ignored_signal(team, home, monkeypatch):
    monkeypatch.setenv("not.a-name%%", "kept")
    await shows(await run(team, home, "printenv", "not.a-name%%"), "kept")
    await team.agents.remove("mine")
    before = signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    try:
        agent = await run(team, home, "sh", "-c", "echo up; kill -USR1 $$")
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert f"signal {signal.SIGUSR1.value}" in await until(lambda: agent.ending, "its end")


async def test_a_program_that_cannot_be_run_is_refused_with_the_cause(team, home, tmp_path):
    (tmp_path / "broken").write_bytes(b"\0not a program")
    (tmp_path / "broken").chmod(0o755)
    with pytest.raises(BadInput, match=r"Cannot start .*broken: Exec format error"):
        await run(team, home, str(tmp_path / "broken"))


@pytest.mark.parametrize("name", ["SIGTSTP", "SIGSTOP"])
async def test_ctrl_z_with_no_shell_underneath_does_not_hang_the_pane(team, home, name):
    agent = await run(team, home, sys.executable, "-c", SUSPENDS_ITSELF.format(name))
    agent.send_input(parse_key("C-z"))
    await shows(agent, "back")


async def test_a_program_starts_as_it_would_from_a_shell(team, home):
    script = 'echo "$PANEPAL_NAME $PANEPAL_CHANNEL $COLORTERM"; yes | head -1; stty -a; read x'
    agent = await run(team, home, "sh", "-c", script)
    await shows(agent, "iutf8")
    screen = capture(agent.terminal)
    assert screen.startswith("mine shop truecolor\ny\n")
    assert "Broken pipe" not in screen
    assert "-iutf8" not in screen


async def test_a_program_that_does_not_read_blocks_nobody(team, home, probes):
    agent = await run(team, home, "sh", "-c", "stty raw; echo deaf; exec sleep 600")
    agent.delivery.user_typed(b"x" * 5_000_000)
    await start_agents(team, "ada=probe")
    team.agents["ada"].send_input(Key("a", text="a"))
    await until(lambda: probes.typed("ada") == b"a", "the other pane's key")


async def test_a_flood_starves_no_other_pane_and_ctrl_c_ends_it(team, home, probes):
    flood = await run(team, home, shutil.which("yes"))
    await start_agents(team, "ada=probe")
    probes.print("ada", "still served")
    await shows(team.agents["ada"], "still served")
    flood.send_input(parse_key("C-c"))
    await until(lambda: flood.ending, "the flood to end")
    assert "signal 2" in flood.ending


async def test_the_shell_harness_is_the_users_shell_and_is_never_woken(team, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/sh")
    await start_agents(team, "sh=shell", task="echo $((40+2))")
    agent = team.agents["sh"]
    await until(lambda: agent.delivery.hold, "the hold")
    agent.delivery.user_typed(b"echo $((6*9))\r")
    await shows(agent, "54")
    assert "panepal:" not in capture(agent.terminal)
    assert team.needs == []


async def test_each_agent_gets_a_worktree_and_its_work_is_never_deleted(team, project):
    def git(*words):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
        return subprocess.run(["git", *identity, *words], check=True, capture_output=True).stdout

    git("init")
    git("commit", "--allow-empty", "-m", "start")
    plans = [AgentSpec("probe", name, worktree=True) for name in ("ada", "bob")]
    await team.agents.start(plans, os.environ)
    ada, bob = (agent.record.folder for agent in team.agents.values())
    assert len({ada, bob, str(project)}) == 3
    with open(f"{ada}/work.txt", "w") as file:
        file.write("uncommitted")
    await team.agents.remove("ada")
    await team.agents.start(plans[:1], os.environ)
    assert git("-C", team.agents["ada"].record.folder, "status", "--short") == b"?? work.txt\n"
    assert git("status", "--short") == b""
