"""Opening a large change, typing meanwhile, idle tasks and merges, among 50,000 files."""

import json
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import psutil

from benchmarks.window import Panepal, print_figures, time_keys
from tests.support.command import PANEPAL
from tests.support.repository import git

FOLDERS, FILES_IN_A_FOLDER = 500, 100
CHANGED_FILES, LINES_IN_A_CHANGED_FILE = 50, 100
TASKS, OPENINGS, KEYS, IDLE_SECONDS = 4, 5, 200, 10
FILES_IN_A_MERGE = 10
PREFIX, FIRST_LINE = "\x1d", "first_changed_line"


def make_repository(folder):
    git(folder, "init", "-qb", "main")
    stream = ["commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\n"]
    for number in range(FOLDERS * FILES_IN_A_FOLDER):
        text = f"value = {number}\n"
        path = f"p{number // FILES_IN_A_FOLDER:03}/m{number % FILES_IN_A_FOLDER:02}.py"
        stream.append(f"M 100644 inline {path}\ndata {len(text)}\n{text}")
    git(folder, "fast-import", "--quiet", input="".join(stream).encode())
    for setting in ("checkout.workers=0", "user.name=A", "user.email=a@example.com"):
        git(folder, "config", *setting.split("="))
    git(folder, "reset", "-q", "--hard")


def make_change(folder):
    for number in range(CHANGED_FILES):
        lines = [
            f"total_{line} = round(price * {number}, 2) + len('tax')  # In cents.\n"
            for line in range(LINES_IN_A_CHANGED_FILE - 1)
        ]
        (folder / f"p{number:03}/m00.py").write_text("".join([f"{FIRST_LINE}\n", *lines]))


def open_and_close(outer):
    """Returns the seconds from the key until the first changed line shows."""
    seconds = outer.round_trip(f"{PREFIX}g", FIRST_LINE) / 1000
    outer.read_for(0.2)
    outer.type("q")
    outer.read_for(0.3)
    return seconds


def echo_times(typist, reader):
    """The view covers its own window's panes, so a second window opens it again and again."""
    is_done = threading.Event()

    def keep_opening():
        while not is_done.is_set():
            open_and_close(reader)

    opener = threading.Thread(target=keep_opening)
    opener.start()
    try:
        return time_keys(typist, KEYS)
    finally:
        is_done.set()
        opener.join()


def idle_share(host, outer):
    """In percent of a core, with the git processes that the host has waited for."""
    before, began = sum(host.cpu_times()[:4]), time.perf_counter()
    outer.read_for(IDLE_SECONDS)
    return 100 * (sum(host.cpu_times()[:4]) - before) / (time.perf_counter() - began)


def measure(panepal, project):
    for number in range(TASKS):
        words = [PANEPAL, "assign", f"a{number}=echo", f"Task {number}", "--worktree"]
        subprocess.run(words, env=panepal.env, cwd=project, check=True, capture_output=True)
    make_change(Path(json.loads(panepal.run("tasks", "--json"))[0]["folder"]))
    reader = panepal.attach()
    reader.read_until("Ready")
    reader.type(f"{PREFIX}1")
    openings = [open_and_close(reader) for _ in range(OPENINGS)]
    typist = panepal.attach()
    typist.read_until("Ready")
    echoes = echo_times(typist, reader)
    # The host looks once more after a pane's last output, and rests five times as long as a look.
    typist.read_for(2 + 8 * max(openings))
    idle = idle_share(psutil.Process(panepal.server_pid()), typist)
    for outer in (reader, typist):
        outer.process.close()
    return openings[0], statistics.median(openings), statistics.quantiles(echoes, n=100)[98], idle


def time_merges(panepal, project):
    """Each is the whole command, with a setup and a check that do nothing."""
    Path(project, "panepal.toml").write_text('[tasks]\nsetup = "true"\ncheck = "true"\n')
    git(project, "status")
    seconds = []
    for task in json.loads(panepal.run("tasks", "--json")):
        for number in range(FILES_IN_A_MERGE):
            Path(task["folder"], f"p{number:03}/m{len(seconds) + 1:02}.py").write_text("changed\n")
        Path(task["folder"], f"new-{task['id']}.py").write_text("new\n")
        began = time.perf_counter()
        words = [PANEPAL, "merge", task["id"], "--trust"]
        subprocess.run(words, env=panepal.env, cwd=project, check=True, capture_output=True)
        seconds.append(time.perf_counter() - began)
    return seconds


def remove_worktrees(home):
    folders = [*home.glob("worktrees/*/*"), *home.glob("trash/*"), *home.glob("repositories/*")]
    for removal in [subprocess.Popen(["rm", "-rf", one]) for one in folders]:
        removal.wait()


def print_table(first, median, echo, idle, merges):
    lines = CHANGED_FILES * LINES_IN_A_CHANGED_FILE
    print_figures(
        (f"Open a change of {lines:,} lines, the first time", first, "s", 1),
        (f"The same, median of {OPENINGS}", median, "s", 1),
        ("Key to echo while another window opens it, p99", echo, "ms", 100),
        (f"Idle, {TASKS} tasks, with git", idle, "% of a core", 1),
        (f"A merge, median of {len(merges) - 1}", statistics.median(merges[1:]), "s", 2),
    )
    print(f"The first merge, which makes the scratch checkout, takes {merges[0]:.1f} s.")


def main():
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as project:
        make_repository(project)
        panepal = Panepal(Path(home))
        try:
            print_table(*measure(panepal, project), time_merges(panepal, project))
        finally:
            panepal.stop()
            remove_worktrees(Path(home))


if __name__ == "__main__":
    main()
