import pytest

from panepal.tasks.operations import review
from panepal.team.operations import window_state
from panepal.team.view_state import ViewState
from tests.window.review import thirty_files


@pytest.fixture
def show(shop, attach):
    """Opens a window on the change of 30 files."""

    async def show(size=(140, 40), has_sidebar=False, **environ):
        thirty_files.commit_base(shop.folder)
        await shop.assign("ada", thirty_files.TEXT, {})
        thirty_files.write_change(shop.task("ada").folder)
        shop.answer("ada", thirty_files.ANSWER)
        await review.find_change(shop.session, "ada")
        await window_state.save_view(shop.session, ViewState(sidebar_shown=has_sidebar))
        window = await attach(size=size, environ=environ)
        window.command("g")
        await window.sees("30 files", "Answer: Totals")
        return window

    return show
