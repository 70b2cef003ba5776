import os
import tracemalloc

from panepal.config.settings import TaskSettings
from panepal.git.diffs import diff_between
from panepal.paths import size_of
from panepal.tasks import merge_queue, snapshots
from panepal.tasks.snapshots import LARGE_FILE
from tests.support.repository import commit, git, write


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_looking_and_checking_write_nothing_into_the_repository(shop, new_task):
    git(shop, "config", "core.splitIndex", "true")
    task = new_task()
    commit(shop, {"other.py": "other\n"})
    before = files_of(shop)
    write(task.folder, {"key": "swordfish", "tax.py": "new\n", "big": "x" * (LARGE_FILE + 1)})
    look = task.look()
    assert [(one.path, one.is_only_named) for one in look.change.files] == [
        ("key", False),
        ("tax.py", False),
        ("big", True),
    ]
    (task.folder / "big").unlink()
    settings = TaskSettings(check="test -e key && test -e other.py && git status")
    given = (task.repository, task.worktree, task.look(), settings, task.job)
    assert merge_queue.check_merged(*given).outcome.passed
    assert files_of(shop) == before


def test_a_file_that_keeps_changing_does_not_fill_the_store(new_task):
    task = new_task()
    write(task.folder, {"a.py": "seen\n"})
    seen = task.look().change.tree
    for _ in range(12):
        (task.folder / "data").write_bytes(os.urandom(LARGE_FILE - 1))
        look = task.look()
        snapshots.drop_old_snapshots(task.worktree, [look.commit, seen])
    assert size_of(task.worktree.store) < 7 * LARGE_FILE
    reader = snapshots.with_store(task.worktree.git, task.worktree.store)
    assert [one.stat.path for one in diff_between(reader, seen, look.commit).files] == ["data"]
    assert reader.run("show", f"{seen}:a.py") == "seen"


def test_the_memory_for_a_diff_does_not_follow_the_size_of_its_files(new_task):
    task = new_task()
    rows = "1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20\n" * 90_000
    write(task.folder, {"one-line.js": "x" * 4_000_000, "a.csv": rows, "b.csv": rows * 3})
    git(task.folder, "add", ".")
    change = task.look().change
    reader = snapshots.with_store(task.worktree.git, task.worktree.store)
    tracemalloc.start()
    try:
        diff = diff_between(reader, change.base, change.tree)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [len(file.lines) for file in diff.files] == [0, 0, 3] and peak < 6_000_000
