"""Holds the bodies that are laid out. That work is done off the loop, so no message stalls keys."""

from collections.abc import Iterable
from typing import NamedTuple

from rich.segment import Segment

from panepal.mail.model.bodies import Markup, markup_of
from panepal.mail.model.message import Message
from panepal.window.sidebar.body import Lines, body_lines

FOLDED_CHARACTERS = 3000

_MOST_KEPT = 400
_NOT_YET: Lines = [[Segment("…")]]


class BodyView(NamedTuple):
    id: str
    text: str
    markup: Markup
    width: int


def view_of(message: Message, width: int, *, whole: bool = False, source: bool = False) -> BodyView:
    """No more of a long body is laid out than a folded card can show."""
    text = message.body if whole or source else message.body[:FOLDED_CHARACTERS]
    return BodyView(message.id, text, "none" if source else markup_of(message), width)


class BodyCache:
    def __init__(self) -> None:
        self.missing: set[BodyView] = set()
        self._laid_out: dict[tuple[str, int], tuple[BodyView, Lines]] = {}

    def get(self, view: BodyView) -> Lines:
        """Until `lay_out` has been given what is `missing`, an earlier layout stands in."""
        found = self._laid_out.get(_key(view))
        if not found or found[0] != view:
            self.missing.add(view)
            found = found or self._laid_out.get((view.id, FOLDED_CHARACTERS))
        return found[1] if found else _NOT_YET

    def lay_out(self, views: Iterable[BodyView]) -> None:
        """Call this from one worker thread at a time."""
        for view in views:
            found = self._laid_out.get(_key(view))
            if not found or found[0] != view:
                self._laid_out[_key(view)] = view, body_lines(view.text, view.markup, view.width)

    def keep_only(self, ids: set[str]) -> None:
        if len(self._laid_out) > _MOST_KEPT:
            self._laid_out = {key: one for key, one in self._laid_out.items() if key[0] in ids}


def _key(view: BodyView) -> tuple[str, int]:
    return view.id, len(view.text)
