"""Ten idle teams with a window on one of them, and going from one team to another."""

import json
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.window import Panepal, print_figures

TEAMS, SWITCHES, IDLE_SECONDS = 10, 20, 30
PREFIX, DOWN = "\x1d", "\x1b[B"
OWN_AGENTS = 2


def channel(number):
    return f"team{number}"


def start_teams(panepal, home):
    """Each pane prints a word that the overview does not have, which tells whose window it is."""
    script = "stty -icanon -echo; echo Pane_of_$PANEPAL_CHANNEL; printf '>'; exec cat"
    command = json.dumps(["sh", "-c", script])
    rules = "[input]\nbox = '^>(?P<text>.*)'"
    (home / "harnesses/idle.toml").write_text(f"command = {command}\n{rules}")
    for number in range(TEAMS):
        panepal.run("a=idle", "b=idle", "--detach", "--channel", channel(number))


def idle_share(panepal, outer):
    """In percent of a core: every host, and the relay."""
    statuses = (panepal.run("status", channel(number), "--json") for number in range(TEAMS))
    pids = [outer.process.pid, *(json.loads(status)["host_pid"] for status in statuses)]
    processes = list(map(psutil.Process, pids))
    outer.read_for(15)
    before, began = sum(sum(one.cpu_times()[:4]) for one in processes), time.perf_counter()
    outer.read_for(IDLE_SECONDS)
    used = sum(sum(one.cpu_times()[:4]) for one in processes) - before
    return 100 * used / (time.perf_counter() - began)


def switch_times(outer):
    """The overview has the window's own agents first, and then the other teams by name."""
    times = []
    for number in range(1, SWITCHES + 1):
        target = number % TEAMS
        teams_before = max(target - 1, 0)
        outer.round_trip(f"{PREFIX}o", "another folder")
        outer.read_for(0.5)
        outer.type(DOWN * OWN_AGENTS * (1 + teams_before))
        outer.read_for(0.5)
        times.append(outer.round_trip("\r", f"Pane_of_{channel(target)}") / 1000)
        outer.read_for(0.5)
    return times


def main():
    with tempfile.TemporaryDirectory() as home:
        panepal = Panepal(Path(home))
        panepal.env["PANEPAL_CHANNEL"] = channel(0)
        try:
            start_teams(panepal, Path(home))
            outer = panepal.attach()
            outer.read_until("Pane_of_")
            times = switch_times(outer)
            idle = idle_share(panepal, outer)
            outer.process.close()
        finally:
            for number in range(TEAMS):
                panepal.run("stop", channel(number))
    first, later = times[: TEAMS - 1], times[TEAMS - 1 :]
    print_figures(
        ("Enter to a team's first window, median", statistics.median(first), "s", 0.3),
        ("Enter to a team that has had a window, median", statistics.median(later), "s", 0.3),
        (f"Idle, {TEAMS} teams of two, with one window", idle, "% of a core", 2),
    )


if __name__ == "__main__":
    main()
