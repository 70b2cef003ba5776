from datetime import UTC, datetime, timedelta

from panepal.tasks import trash
from tests.support.repository import commit, git, write


def add_entry(home, name, days_old, size):
    ended = datetime.now(UTC) - timedelta(days=days_old)
    write(home / "trash" / f"{ended:%Y%m%dT%H%M%SZ}-{name}", {"inner/file": "x" * size})


def names(home):
    return sorted(path.name.partition("-")[2] for path in home.glob("trash/[!.]*"))


def test_entries_go_after_seven_days_and_past_the_limit_the_oldest_first(home):
    for name, days_old in (("expired", 7.1), ("old", 6.9), ("middle", 2), ("new", 1)):
        add_entry(home, name, days_old, 1_000_000)
    write(home / "trash/not-ours", {"file": ""})
    trash.empty_old(home, 10_000_000)
    assert names(home) == ["middle", "new", "old", "ours"]
    trash.empty_old(home, 2_500_000)
    assert names(home) == ["middle", "new", "ours"]
    trash.empty_old(home, 0)
    assert names(home) == ["new", "ours"]


def test_putting_a_worktree_away_again_after_a_crash_keeps_what_was_kept(shop, new_task):
    task = new_task()
    commit(task.folder, {"on-branch.py": ""})
    git(task.folder, "switch", "-q", "--detach", "HEAD~")
    commit(task.folder, {"abandoned.py": ""})
    git(task.folder, "switch", "-q", "--detach", "HEAD~")
    commit(task.folder, {"detached.py": ""})
    write(task.folder, {"uncommitted.py": "", "ignored.log": ""})
    trash.keep_work(task.repository, task.worktree, "discarded")
    places = []
    for _ in range(2):
        trash.keep_work(task.repository, task.worktree, "discarded")
        places.append(trash.move_to_trash(task.repository, task.worktree))
    kept = git(shop, "log", "-m", "--name-only", task.worktree.ref("discarded"))
    assert all(name in kept for name in ("on-branch", "abandoned", "detached", "uncommitted"))
    assert places[0] == places[1] and (places[0] / "ignored.log").exists()
    assert git(shop, "branch") == "* main" and "\n" not in git(shop, "worktree", "list")
