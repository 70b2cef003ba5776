"""The marks on files that the user has seen."""

from pathlib import Path

import pytest

from panepal.errors import NotFound
from panepal.tasks.operations import review
from panepal.tasks.record import load_tasks


async def seen(shop):
    await review.find_change(shop.session, "ada")
    files = (await review.read_diff(shop.session, "ada")).files
    return [file.stat.path for file in files if shop.task("ada").has_seen(file)]


async def test_a_mark_is_stored_and_lapses_when_its_file_changes(shop):
    await shop.assign("ada", "Add", dict.fromkeys(["a.py", "b.py", "c.py", "d.py"], "same\n"))
    *marked, _ = (await review.read_diff(shop.session, "ada")).files
    for file in marked:
        await review.mark_file_seen(shop.session, "ada", file.stat.path, file.version)
    assert await seen(shop) == ["a.py", "b.py", "c.py"]
    (stored,) = load_tasks(shop.team.address).tasks
    assert set(stored.attempt.review.seen_files) == shop.task("ada").seen_files

    shop.write("ada", {"a.py": "other\n"})
    assert await seen(shop) == ["b.py", "c.py"]
    await review.mark_file_seen(shop.session, "ada", "b.py", marked[1].version, False)
    assert await seen(shop) == ["c.py"]
    Path(shop.task("ada").folder, "c.py").chmod(0o755)
    assert await seen(shop) == []


async def test_a_file_that_is_not_in_the_change_cannot_be_marked(shop):
    await shop.assign("ada", "Add", {"a.py": "new\n"})
    with pytest.raises(NotFound, match=r"no file 'tax\.py'"):
        await review.mark_file_seen(shop.session, "ada", "tax.py", "1..2")
