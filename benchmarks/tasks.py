"""Opening a large change, typing meanwhile, idle tasks and merges, among 50,000 files.

The merges of ready tasks are also timed among 1,000 files.
"""

import json
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.window import Panepal, print_figures, time_keys
from tests.support.command import PANEPAL
from tests.support.repository import commit, git
from tests.support.waiting import wait_for

FOLDERS, FILES_IN_A_FOLDER = 500, 100
CHANGED_FILES, LINES_IN_A_CHANGED_FILE = 50, 100
TASKS, OPENINGS, KEYS, IDLE_SECONDS = 4, 5, 200, 10
FILES_IN_A_MERGE = 10
FOLDERS_IN_A_SMALL_PROJECT = 10
TASKS_CHECKED_AHEAD, TASKS_IN_A_BATCH, SLOW_CHECK_SECONDS = 3, 10, 10
PREFIX, FIRST_LINE = "\x1d", "first_changed_line"


def make_repository(folder, folders):
    git(folder, "init", "-qb", "main")
    stream = ["commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\n"]
    for number in range(folders * FILES_IN_A_FOLDER):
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
        command(panepal, project, "assign", f"a{number}=echo", f"Task {number}", "--worktree")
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
        seconds.append(timed(panepal, project, "merge", task["id"], "--trust"))
    return seconds


def command(panepal, project, *words):
    done = subprocess.run([PANEPAL, *words], env=panepal.env, cwd=project, capture_output=True)
    assert not done.returncode, done.stderr
    return done.stdout.decode().strip()


def timed(panepal, project, *words):
    began = time.perf_counter()
    command(panepal, project, *words)
    return time.perf_counter() - began


def make_ready(panepal, project, count, check, first_file):
    """Each task has uncommitted changes, and a running agent that has answered."""
    Path(project, "panepal.toml").write_text(f'[tasks]\ncheck = "{check}"\nparallel = {count}\n')
    ids = []
    for file in range(first_file, first_file + count):
        id = command(panepal, project, "assign", f"b{file}=echo", "Change", "--worktree", "--trust")
        (folder,) = Path(panepal.env["PANEPAL_HOME"]).glob(f"worktrees/*/*.{id}")
        for number in range(FILES_IN_A_MERGE):
            (folder / f"p{number:03}/m{file:02}.py").write_text("changed\n")
        command(panepal, project, "reply", id, "Done.", "--as", f"b{file}")
        ids.append(id)
    for id in ids:
        command(panepal, project, "wait", "--task", id)
    return ids


def time_merges_checked_ahead(panepal, project):
    """The target has moved since each task was made, so each needs a merge commit."""

    def are_checked():
        tasks = [one for one in json.loads(panepal.run("tasks", "--json")) if one["id"] in ids]
        return not any(one["state"] == "done" and one["check"]["stale"] for one in tasks)

    ids = make_ready(panepal, project, TASKS_CHECKED_AHEAD, "sleep 2", first_file=10)
    commit(project, {"moved": "once\n"})
    seconds = []
    for id in ids:
        wait_for(are_checked, "the checks ahead", timeout=300)
        began = time.perf_counter()
        said = command(panepal, project, "merge", id)
        seconds.append(time.perf_counter() - began)
        assert "Running the check" not in said
    return statistics.median(seconds)


def time_batch(panepal, project):
    """The target moves just before, so that no check ahead helps."""
    make_ready(panepal, project, TASKS_IN_A_BATCH, f"sleep {SLOW_CHECK_SECONDS}", first_file=20)
    commit(project, {"moved": "twice\n"})
    return timed(panepal, project, "merge", "--all")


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


def print_landing(panepal, project, folders):
    among = f"among {folders * FILES_IN_A_FOLDER:,} files"
    ahead = time_merges_checked_ahead(panepal, project)
    batch = f"{TASKS_IN_A_BATCH} ready tasks with a check of {SLOW_CHECK_SECONDS} s"
    print_figures(
        (
            f"A merge that was checked ahead, {among}, median of {TASKS_CHECKED_AHEAD}",
            ahead,
            "s",
            1,
        ),
        (f"{batch}, {among}", time_batch(panepal, project), "s", 25),
    )


@contextmanager
def team_in_a_project(folders):
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as project:
        make_repository(project, folders)
        panepal = Panepal(Path(home))
        try:
            yield panepal, project
        finally:
            panepal.stop()
            remove_worktrees(Path(home))


def main():
    with team_in_a_project(FOLDERS) as team:
        print_table(*measure(*team), time_merges(*team))
    for folders in (FOLDERS_IN_A_SMALL_PROJECT, FOLDERS):
        with team_in_a_project(folders) as team:
            print_landing(*team, folders)


if __name__ == "__main__":
    main()
