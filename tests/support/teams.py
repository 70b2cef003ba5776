"""Looks at a team that runs in a real host."""

import json
from contextlib import contextmanager
from pathlib import Path

import psutil

from panepal.ipc.address import TeamAddress
from panepal.ipc.client import keeper_state
from panepal.ipc.live_hosts import live_keepers
from tests.support.command import panepal
from tests.support.waiting import wait_for


def status(*args):
    return json.loads(panepal("status", "--json", *args).stdout)


def shows(name, text, *args):
    def screen():
        return panepal("capture", name, *args).stdout

    wait_for(lambda: text in screen(), lambda: f"{text!r} in:\n{screen()}")


def keeper_of(team):
    (keeper,) = _keepers_of(psutil.Process(team["host_pid"]))
    return keeper


def family_of(team):
    """The host comes first. It is the keeper's parent, or else its child."""
    host = psutil.Process(team["host_pid"])
    keepers = _keepers_of(host)
    below = [child for one in (host, *keepers) for child in one.children(recursive=True)]
    return list(dict.fromkeys([host, *keepers, *below]))


def _keepers_of(host):
    options = json.loads(host.cmdline()[-1])
    return [one.process for one in live_keepers(Path(options["home"]), options["channel"])]


def running(processes):
    def is_running(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_running, processes))


def kill_host(pid):
    """Its keeper dies with it, as in a power cut, so that the team is dead."""
    host = psutil.Process(pid)
    host.suspend()
    for keeper in _keepers_of(host):
        kill(keeper)
    kill(host)


def crash_host(pid):
    """The keeper starts another."""
    kill(psutil.Process(pid))


@contextmanager
def without_host(home, channel="shop"):
    """Kills the host, and lets none start until the block ends."""
    config = home / "config.toml"
    before = config.read_text() if config.exists() else ""
    host = status("--channel", channel)["host_pid"]
    config.write_text("not TOML")
    crash_host(host)
    wait_for(lambda: keeper_state(TeamAddress(home, channel)) == "failed", "the keeper to give up")
    try:
        yield
    finally:
        config.write_text(before)


def kill(process):
    """Returns once it has closed its sockets and freed its locks."""
    process.kill()

    def is_gone():
        try:
            return not running([process]) and process.num_threads() == 1
        except psutil.NoSuchProcess:
            return True

    wait_for(is_gone, "the process to die")


def assert_restored(user):
    terminal = user.screen.terminal
    assert not terminal.alternate
    assert terminal.cursor_state.visible
    assert terminal.modes == type(terminal)(80, 24).modes
    assert not user.is_raw
