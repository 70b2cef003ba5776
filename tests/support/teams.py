"""Looks at a team that runs in a real host."""

import json

import psutil

from tests.support.command import panepal
from tests.support.waiting import wait_for


def status(*args):
    return json.loads(panepal("status", "--json", *args).stdout)


def shows(name, text, *args):
    def screen():
        return panepal("capture", name, *args).stdout

    wait_for(lambda: text in screen(), lambda: f"{text!r} in:\n{screen()}")


def family_of(team):
    host = psutil.Process(team["host_pid"])
    return [host, *host.children(recursive=True)]


def running(processes):
    def is_running(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_running, processes))


def kill_host(pid):
    """Returns once it has closed its socket and freed its lock."""
    host = psutil.Process(pid)
    host.kill()

    def is_gone():
        try:
            return not running([host]) and host.num_threads() == 1
        except psutil.NoSuchProcess:
            return True

    wait_for(is_gone, "the host to die")


def assert_restored(user):
    terminal = user.screen.terminal
    assert not terminal.alternate
    assert terminal.cursor_state.visible
    assert terminal.modes == type(terminal)(80, 24).modes
    assert not user.is_raw
