import pytest

from panepal.team.view_state import ViewState
from panepal.window.columns import beside_list


@pytest.mark.parametrize(
    ("width", "view", "panes", "expected"),
    [
        (80, ViewState(), 1, (32, 0)),
        (120, ViewState(), 1, (38, 0)),
        (200, ViewState(), 1, (50, 56)),
        (200, ViewState(), 2, (50, 0)),
        (200, ViewState(sidebar_shown=False), 1, (50, 0)),
        (200, ViewState(zoomed=True), 1, (0, 56)),
        (120, ViewState(sidebar_shown=True), 1, (0, 33)),
        (40, ViewState(), 1, (0, 0)),
    ],
)
def test_the_pane_is_served_before_the_list_and_the_list_before_the_sidebar(
    width, view, panes, expected
):
    assert beside_list(view, width, panes, is_writing=False) == expected


@pytest.mark.parametrize("width", range(60, 300, 7))
def test_writing_a_message_shows_the_sidebar_and_resizes_no_pane(width):
    before, during = (beside_list(ViewState(), width, 1, is_writing=one) for one in (False, True))
    assert during.sidebar
    assert sum(during) == sum(before)
