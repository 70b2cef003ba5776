"""Tasks go on when their host crashes or is reloaded."""

import subprocess
import sys
import urllib.request

import pytest

from panepal.tasks.record import load_tasks
from tests.support.command import PANEPAL, panepal
from tests.support.repository import write
from tests.support.teams import crash_host, kill_host, without_host
from tests.support.waiting import wait_for


def test_a_turn_that_ends_with_no_host_gets_its_checkpoint_and_lands(shop):
    shop.configure(check="test -e new.py")
    id = shop.assign("ada", "Add", "--worktree", "--merge", "--trust")
    shop.ada.next("started")
    write(shop.ada.status["folder"], {"new.py": "new\n"})
    with without_host(shop.home):
        shop.ada.finish("Added.")
    shop.wait(id, state="merged")
    assert (shop.folder / "new.py").read_text() == "new\n"
    (attempt,) = load_tasks(shop.ada.address).tasks[0].attempts
    assert len(attempt.checkpoints) == 1


@pytest.mark.parametrize("how", ["crash", "reload"])
def test_a_merge_that_was_cut_off_in_its_check_is_repeated(shop, tmp_path, how):
    hold, held = tmp_path / "hold", tmp_path / "held"
    shop.configure(check=f"if mv {hold} {held}; then sleep 600; fi")
    id = shop.done(shop.ada, "Add", {"new.py": "new\n"}, "--trust")
    write(shop.ada.status["folder"], {"new.py": "newer\n"})
    hold.touch()
    with subprocess.Popen([PANEPAL, "merge", id], stderr=subprocess.PIPE, text=True) as merge:
        wait_for(lambda: held.exists() and "merg" in str(shop.task(id)), "the check")
        crash_host(shop.ada.team["host_pid"]) if how == "crash" else panepal("reload")
        assert "agents are still running" in merge.communicate()[1]
    shop.wait(id, state="merged")
    assert (shop.folder / "new.py").read_text() == "newer\n"


def test_a_reviewer_goes_on_with_its_turn(shop):
    id = shop.assign("ada", "Add", "--worktree", "--review", "bob")
    shop.work(shop.ada, {"new.py": "new\n"})
    shop.bob.next("started")
    pid = shop.bob.status["pid"]
    crash_host(shop.ada.team["host_pid"])
    shop.bob.step()
    assert (shop.bob.status["pid"], shop.bob.status["turn"]["state"]) == (pid, "running")
    assert shop.task(id)["state"] == "working"


def test_a_server_outlives_a_crash_and_ends_with_the_team(shop):
    shop.configure(run=f"{sys.executable} -m http.server --bind 127.0.0.1 $PANEPAL_PORT")
    id = shop.done(shop.ada, "Add", {"who": "ada"}, "--trust")
    address = panepal("run", id).stdout.strip()

    def served():
        try:
            with urllib.request.urlopen(f"{address}/who", timeout=5) as page:
                return page.read()
        except OSError:
            return None

    wait_for(served, "the server")
    crash_host(shop.ada.team["host_pid"])
    assert address in panepal("tasks").stdout
    assert served() == b"ada"
    with without_host(shop.home):
        panepal("stop")
    assert served() is None


def test_a_bare_command_resumes_a_task_after_a_reboot(shop):
    id = shop.done(shop.ada, "Add a", {"a.py": "one\n"})
    kill_host(shop.ada.team["host_pid"])
    panepal("--detach")
    panepal("comment", id, "a.py:1", "Make it two", "--send")
    assert "Make it two" in shop.work(shop.ada, {"a.py": "two\n"})[-1]
    panepal("wait", "--task", id)
    panepal("merge", id)
    assert (shop.folder / "a.py").read_text() == "two\n"
