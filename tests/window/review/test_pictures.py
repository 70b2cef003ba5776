"""Pictures of the diff view. `--snapshot-update` renews them; look at each."""

import asyncio
import re

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from panepal.tasks.model import Comment
from panepal.tasks.operations import review
from panepal.team.operations import window_state


class Svg(SingleFileSnapshotExtension):
    file_extension = "svg"
    _write_mode = WriteMode.TEXT


@pytest.mark.parametrize(
    ("size", "theme", "keys", "awaited"),
    [
        ((80, 24), "dark", "", "Task: Each line"),
        ((120, 36), "light", "/\0\x1b[200~whole\x1b[201~", "1 of 1 line"),
        ((200, 50), "paper", "ftax.py\rnjVjjj", "comment on these lines"),
    ],
    ids=["80", "120", "200"],
)
async def test_thirty_files(show, shop, snapshot, size, theme, keys, awaited):
    await window_state.choose_theme(shop.session, theme)
    window = await show(size)
    comment = Comment("src/shop/tax.py", 19, "Use CENT here.", end_line=21)
    await review.set_comment(shop.session, "ada", comment)
    readme = (await review.read_diff(shop.session, "ada")).files[0]
    await review.mark_file_seen(shop.session, "ada", readme.stat.path, readme.version)
    await window.sees("· done", "1 seen", "1 unsent comment")
    first, has_field, pasted = keys.partition("\0")
    window.type(first)
    if has_field:  # Where a match comes to stand depends on the room that the field leaves.
        await window.sees("Search the change")
        window.type(pasted)
    await window.sees(awaited)
    app = window.app
    await window.until(lambda: window.is_at_rest and app.actions.tasks.view.is_ready, "the colours")
    taken = asyncio.get_running_loop().create_future()

    def hide_status_and_take():
        app.query_one("#status").visible = False
        app.call_after_refresh(lambda: taken.set_result(app.export_screenshot(simplify=True)))

    app.call_later(hide_status_and_take)
    svg = re.sub(r"\bterminal-\d+-", "terminal-", await taken)
    assert snapshot.use_extension(Svg) == svg.replace(shop.task("ada").id, "a1a1a1a1")
