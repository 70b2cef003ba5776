"""How the window's width is shared between the list, the panes and the sidebar."""

from typing import NamedTuple

from panepal.team.view_state import ViewState

ROOMY_PANE = 82
"""80 columns and a frame. Harnesses work in fewer, but are made for that many."""
_SIDEBAR_SHARE = 0.28
_NARROWEST_USUAL = 32
_WIDEST_SIDEBAR = 64
_NARROWEST_WINDOW_WITH_SIDEBAR = 72
_NARROWEST_SIDEBAR = 24
_NARROWEST_STAGE = 20
_NARROWEST_STAGE_IN_A_SHRUNK_WINDOW = 12
_LIST_SHARE = 0.25
_USUAL_LIST = 40
_WIDEST_LIST = 56
_NARROWEST_BETWEEN_BOTH = 62


class Columns(NamedTuple):
    """What is hidden has no width."""

    list: int
    sidebar: int


def beside_tiles(view: ViewState, width: int, *, is_writing: bool = False) -> Columns:
    """Hiding the sidebar while the user writes there would send the rest of the text to a pane."""
    is_shown = view.sidebar_shown
    if is_shown is None:
        is_shown = width >= _NARROWEST_WINDOW_WITH_SIDEBAR
    return Columns(0, sidebar_width(view, width) if is_shown or is_writing else 0)


def beside_list(view: ViewState, width: int, panes: int, *, is_writing: bool) -> Columns:
    """The panes come first, then the list. The sidebar shows by itself only if room is left."""
    wanted = min(max(int(width * _LIST_SHARE), _USUAL_LIST), _WIDEST_LIST)
    of_list = max(min(wanted, width - ROOMY_PANE), _NARROWEST_USUAL)
    of_sidebar = sidebar_width(view, width)
    between = width - of_list - of_sidebar
    if view.sidebar_shown is None and between >= ROOMY_PANE * panes:
        columns = Columns(of_list, of_sidebar)
    elif view.sidebar_shown:
        columns = Columns(of_list if between >= _NARROWEST_BETWEEN_BOTH else 0, of_sidebar)
    elif is_writing:  # It takes the list's place, so that no pane is resized for a message.
        columns = Columns(0, of_sidebar if view.zoomed else of_list)
    else:
        columns = Columns(of_list, 0)
    if view.zoomed or width - of_list < _NARROWEST_STAGE:
        return Columns(0, min(columns.sidebar, _room_for_sidebar(width)))
    return columns


def sidebar_width(view: ViewState, window_width: int) -> int:
    usual = max(_NARROWEST_USUAL, min(int(window_width * _SIDEBAR_SHARE), _WIDEST_SIDEBAR))
    return min(view.sidebar_width or usual, _room_for_sidebar(window_width))


def allowed_sidebar_width(wanted: int, window_width: int) -> int:
    """The nearest width that the user may choose."""
    return max(_NARROWEST_SIDEBAR, min(wanted, window_width - _NARROWEST_STAGE))


def _room_for_sidebar(window_width: int) -> int:
    return max(window_width - _NARROWEST_STAGE_IN_A_SHRUNK_WINDOW, 1)
