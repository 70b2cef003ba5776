"""What the keeper costs, how soon a host is back, and how soon a team starts.

The start and a key's echo are compared with two earlier commits, which are run from git's history
with this environment's dependencies.
"""

import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.window import Outer, Panepal, print_figures, time_keys
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import try_connect
from panepal.ipc.live_hosts import live_keepers
from panepal.views.operations import overview

CHECKOUT = Path(__file__).parents[1]
EARLIER_RELEASE = "5282766"
BEFORE_THE_KEEPER = "525e012"
PANES, RUNS, STARTS, KEYS, ECHO_ROUNDS = 8, 5, 9, 10, 30
COMMAND = [sys.executable, "-P", "-m", "panepal"]


def unpack(commit, folder):
    """Returns the variables that make Python run that commit."""
    archive = subprocess.check_output(["git", "-C", CHECKOUT, "archive", commit, "src", "themes"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / commit, filter="data")
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder / commit], check=True)
    return {"PYTHONPATH": str(folder / commit / "src")}


def new_home(folder, variables):
    panepal = Panepal(Path(tempfile.mkdtemp(dir=folder)))
    panepal.env |= variables | {"SHELL": "/bin/sh"}
    return panepal


def seconds_of(panepal, *words):
    began = time.perf_counter()
    subprocess.run([*COMMAND, *words], env=panepal.env, check=True, capture_output=True)
    return time.perf_counter() - began


def start_seconds(panepal):
    seconds = seconds_of(panepal, "shell", "--detach")
    seconds_of(panepal, "stop")
    return seconds


def median_echoes(*homes):
    """In milliseconds. The windows take turns, so that they meet the same load."""
    outers = [Outer([*COMMAND, "echo"], panepal.env) for panepal in homes]
    times = [[] for _ in homes]
    try:
        for outer in outers:
            outer.read_until("Ready")
            outer.read_for(1)
        for _ in range(ECHO_ROUNDS):
            for outer, own in zip(outers, times, strict=True):
                own += time_keys(outer, KEYS)
    finally:
        for outer, panepal in zip(outers, homes, strict=True):
            outer.process.close()
            seconds_of(panepal, "stop")
    return map(statistics.median, times)


def host_of(address):
    """Waits for one, and never starts it."""
    while not (client := try_connect(address)):
        time.sleep(0.01)
    with client:
        return psutil.Process(overview.status.ask(client)["host_pid"])


def recovery_seconds(address):
    host = host_of(address)
    began = time.perf_counter()
    host.kill()
    assert host_of(address) != host
    return time.perf_counter() - began


def team_figures(panepal):
    home = Path(panepal.env["PANEPAL_HOME"])
    address = TeamAddress(home, "c")
    command = json.dumps(["sh", "-c", "seq -f '%080g' 10000; echo Full; exec cat"])
    (home / "harnesses/full.toml").write_text(f"command = {command}")
    names = [f"pane{number}" for number in range(PANES)]
    panepal.run(*(f"{name}=full" for name in names), "--detach")
    try:
        while not all(b"Full" in panepal.run("capture", name) for name in names):
            time.sleep(0.1)
        has_window = "textual" in " ".join(loaded_by_a_host(panepal))
        reloads = [seconds_of(panepal, "reload") for _ in range(RUNS)]
        recoveries = [recovery_seconds(address) for _ in range(RUNS)]
        (keeper,) = live_keepers(home)
        megabytes = keeper.process.memory_info().rss / 1e6
    finally:
        panepal.stop()
    return (
        (f"The keeper's resident memory, {PANES} panes", megabytes, "MB", 12),
        (f"`reload`, {PANES} full scrollbacks, median", statistics.median(reloads), "s", 1.5),
        ("From `kill -9` to a host that answers, worst", max(recoveries), "s", 2),
        ("Imports of Textual by a host with no window", has_window, "", 0),
    )


def loaded_by_a_host(panepal):
    env = panepal.env | {"PYTHONPROFILEIMPORTTIME": "1", "PANEPAL_CHANNEL": "imports"}
    for words in (["shell", "--detach"], ["stop"]):
        subprocess.run([*COMMAND, *words], env=env, check=True, capture_output=True)
    return TeamAddress(Path(env["PANEPAL_HOME"]), "imports").log.read_text().split()


def main():
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours = new_home(folder, {})
        release = new_home(folder, unpack(EARLIER_RELEASE, folder))
        before = new_home(folder, unpack(BEFORE_THE_KEEPER, folder))
        pairs = [(start_seconds(ours), start_seconds(release)) for _ in range(STARTS)]
        start, earlier_start = map(statistics.median, zip(*pairs, strict=True))
        echo, earlier_echo = median_echoes(ours, before)
        print_figures(
            *team_figures(new_home(folder, {})),
            (
                f"`shell --detach`: {start:.2f} s, against {earlier_start:.2f} s",
                100 * start / earlier_start,
                f"% of {EARLIER_RELEASE}",
                60,
            ),
            ("A key's echo, median, against no keeper", echo, "ms", round(earlier_echo, 3)),
        )


if __name__ == "__main__":
    main()
