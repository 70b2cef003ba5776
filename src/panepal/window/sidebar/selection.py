"""Text that is selected in the conversation, and how its wrapped rows become lines again."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

DECORATION = Style.from_meta({"is_decoration": True})
"""For what is drawn beside a text, and is not copied with it."""

_SELECTED = Style(reverse=True)
_LAST_COLUMN = 1_000_000


class Place(NamedTuple):
    seq: int
    line: int
    """Within that message's card."""
    column: int


@dataclass(frozen=True)
class Selection:
    anchor: Place
    end: Place

    @property
    def seqs(self) -> range:
        first, last = sorted((self.anchor, self.end))
        return range(first.seq, last.seq + 1)

    def columns(self, seq: int, line: int) -> tuple[int, int] | None:
        first, last = sorted((self.anchor, self.end))
        if not first[:2] <= (seq, line) <= last[:2]:
            return None
        start = first.column if (seq, line) == first[:2] else 0
        return start, last.column + 1 if (seq, line) == last[:2] else _LAST_COLUMN

    def highlight(self, seq: int, line: int, strip: Strip) -> Strip:
        if not (columns := self.columns(seq, line)):
            return strip
        before, inside, after = _split(strip, *columns)
        marked = (
            one if _is_decoration(one) else Segment(one.text, _SELECTED + one.style)
            for one in inside
        )
        return Strip([*before, *marked, *after])

    def text(self, rows: Iterable[tuple[int, int, Strip]]) -> str:
        """`rows` has the seq, the line and the content of each row of the selected cards."""
        lines: list[str] = []
        for seq, line, strip in rows:
            if columns := self.columns(seq, line):
                _, inside, _ = _split(strip, *columns)
                text = "".join(one.text for one in inside if not _is_decoration(one))
                joint = joint_of(strip) if lines else None
                if joint is None:
                    lines.append(text)
                else:
                    lines[-1] += joint + text
        return "\n".join(line.rstrip(" ") for line in lines).strip("\n")


@lru_cache(maxsize=64)
def continuing(dropped: str) -> Style:
    """Marks a row that continues the one above. `dropped` is the spaces between the two."""
    return DECORATION + Style.from_meta({"joined_by": dropped})


def joint_of(row: Iterable[Segment]) -> str | None:
    """None for a row that begins a line."""
    metas = (one.style.meta for one in row if one.style)
    return next((meta["joined_by"] for meta in metas if "joined_by" in meta), None)


def _is_decoration(segment: Segment) -> bool:
    return segment.style is not None and "is_decoration" in segment.style.meta


def _split(strip: Strip, start: int, end: int) -> tuple[Strip, Strip, Strip]:
    length = strip.cell_length
    start = min(start, length)
    end = min(end, length)
    return strip.crop(0, start), strip.crop(start, end), strip.crop(end, length)
