"""Whether the sidebar is shown, and how wide it is."""

from panepal.team.view_state import ViewState

_USUAL_SHARE = 0.28
_NARROWEST_USUAL = 32
_WIDEST_USUAL = 64
_NARROWEST_WINDOW_WITH_SIDEBAR = 72
_NARROWEST_SIDEBAR = 24
_NARROWEST_STAGE = 20
_NARROWEST_STAGE_IN_A_SHRUNK_WINDOW = 12


def shows_sidebar(view_state: ViewState, window_width: int) -> bool:
    if view_state.sidebar_shown is None:
        return window_width >= _NARROWEST_WINDOW_WITH_SIDEBAR
    return view_state.sidebar_shown


def sidebar_width(view_state: ViewState, window_width: int) -> int:
    usual = max(_NARROWEST_USUAL, min(int(window_width * _USUAL_SHARE), _WIDEST_USUAL))
    room = max(window_width - _NARROWEST_STAGE_IN_A_SHRUNK_WINDOW, 1)
    return min(view_state.sidebar_width or usual, room)


def allowed_width(wanted: int, window_width: int) -> int:
    """The nearest width that the person may choose."""
    return max(_NARROWEST_SIDEBAR, min(wanted, window_width - _NARROWEST_STAGE))
