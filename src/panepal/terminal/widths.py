"""How many cells text takes, and which characters share a cell."""

import re
from functools import lru_cache

from wcwidth import iter_graphemes, wcswidth, wcwidth

TAIL = "\0"  # Stands in the second cell of a wide character.
MAY_JOIN = "\1"  # Stands for a character that may belong to the cell before it.
ZWJ = "\u200d"
LONGEST_CLUSTER = 32

# Finds a character outside the common scripts and drawing symbols, all of which take one cell.
find_unusual = re.compile(
    "[^ -~\xa0-\u02ff\u0391-\u03a1\u03a3-\u0482\u2010-\u2027\u2030-\u205e\u2190-\u2319"
    "\u23b0-\u23e8\u2500-\u25fc\u2713-\u2727\u2729-\u274b\u276c-\u2771\u2800-\u28ff]"
).search

# These would reorder or break the row in the outer terminal, beyond the pane's border.
_DROPPED = re.compile("[\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_FLAG_HALF_OR_SKIN_TONE = re.compile("[\U0001f1e6-\U0001f1ff\U0001f3fb-\U0001f3ff]")


class _Cells(dict[int, str]):
    """A `str.translate` table from a character to its cells, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        if len(self) > 20_000:
            self.clear()
        char = chr(code)
        width = wcwidth(char)
        if width < 0 or _DROPPED.match(char):
            cells = ""
        elif width == 0 or _FLAG_HALF_OR_SKIN_TONE.match(char):
            cells = MAY_JOIN
        else:
            cells = char + TAIL * (width - 1)
        self[code] = cells
        return cells


CELLS = _Cells()


@lru_cache(maxsize=1024)
def joins(cluster: str, char: str) -> bool:
    """Whether `char` goes into the cell that holds `cluster`."""
    if wcwidth(char) == 0:
        return True
    return cluster != " " and next(iter_graphemes(cluster + char)) != cluster


@lru_cache(maxsize=1024)
def is_wide(cluster: str) -> bool:
    return wcswidth(cluster) >= 2 or bool(_FLAG_HALF_OR_SKIN_TONE.search(cluster))
