"""A diff as a page shows it: in pieces that the browser fetches as they come into view."""

import threading
from collections.abc import Awaitable, Callable, Hashable
from typing import NamedTuple

from panepal.git.diffs import Diff, DiffLine
from panepal.views.syntax import FileSyntax, Part

LINES_IN_A_PIECE = 200
_LINES_WITH_THE_PAGE = 300
_MOST_KEPT = 6


class ColouredDiff:
    def __init__(self, diff: Diff) -> None:
        self.base = diff.base
        self.tree = diff.tree
        self.files = diff.files
        self._syntaxes = [FileSyntax(file) for file in diff.files]
        self._lock = threading.Lock()

    def piece(self, place: int, start: int) -> list[tuple[DiffLine, list[Part]]]:
        """Some lines of the file at that place, without their carriage returns. This blocks."""
        lines = self.files[place].lines[start : start + LINES_IN_A_PIECE]
        with self._lock:
            coloured = [(line, self._syntaxes[place].parts(line)) for line in lines]
        return [
            (line, parts[:-1] if parts and parts[-1].text == "\r" else parts)
            for line, parts in coloured
        ]


class Piece(NamedTuple):
    start: int
    size: int
    comes_with_page: bool


class Pieces:
    """Cuts one page's files up. The first lines that it is asked about come with the page."""

    def __init__(self, is_stream: bool) -> None:
        # A stream leaves the lines alone, since they never change.
        self._room = 0 if is_stream else _LINES_WITH_THE_PAGE

    def of(self, count: int, is_open: bool) -> list[Piece]:
        pieces = []
        for start in range(0, count, LINES_IN_A_PIECE):
            size = min(LINES_IN_A_PIECE, count - start)
            pieces.append(Piece(start, size, is_open and size <= self._room))
            if is_open:
                self._room -= size
        return pieces


class RecentDiffs:
    """Without these, each piece would ask git for the whole diff, and lex its file anew."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, ColouredDiff] = {}

    async def get(self, key: Hashable, read: Callable[[], Awaitable[Diff]]) -> ColouredDiff:
        diff = self._kept.pop(key, None) or ColouredDiff(await read())
        self._kept[key] = diff
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return diff
