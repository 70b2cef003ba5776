"""Where each pane goes. A layout is one split, each part of which is split the other way."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from textual.geometry import Offset, Region, Size

from panepal.config import LAYOUTS
from panepal.window.columns import ROOMY_PANE

Shares = Mapping[str, Sequence[float]]

FRAME = 2
_USABLE = Size(40 + FRAME, 11 + FRAME)
ROOMY = Size(ROOMY_PANE, 20 + FRAME)
_SMALLEST = Size(10, 4)
_MOST_SQUEEZED = 6
_NARROWEST_PAIR = 100
MOST_TABS = 9


@dataclass(frozen=True)
class Split:
    key: str
    across: bool
    region: Region
    sizes: Sequence[int]
    parts: Sequence[Sequence[int]]
    """The panes in each part."""

    @property
    def borders(self) -> list[int]:
        """Where each part but the first begins."""
        start = self.region.x if self.across else self.region.y
        return [start + end for end in accumulate(self.sizes[:-1])]

    @property
    def regions(self) -> list[Region]:
        x, y, width, height = self.region
        starts = [x if self.across else y, *self.borders]
        return [
            Region(at, y, size, height) if self.across else Region(x, at, width, size)
            for at, size in zip(starts, self.sizes, strict=True)
        ]

    def shares_with(self, border: int, at: int) -> list[float]:
        """The shares that put a border at a place, as far as its neighbours can shrink."""
        least = _SMALLEST.width if self.across else _SMALLEST.height
        sizes = [float(size) for size in self.sizes]
        gives = max(sizes[border] - least, 0)
        takes = max(sizes[border + 1] - least, 0)
        moved = max(-gives, min(at - self.borders[border], takes))
        sizes[border] += moved
        sizes[border + 1] -= moved
        return [max(size, 1) for size in sizes]


@dataclass(frozen=True)
class Arrangement:
    regions: Mapping[int, Region]
    splits: Sequence[Split] = ()

    def border_at(self, point: Offset) -> tuple[Split, int] | None:
        for split in self.splits:
            along = point.x if split.across else point.y
            for border, at in enumerate(split.borders):
                if split.region.contains_point(point) and along in (at - 1, at):
                    return split, border
        return None

    def border_of(self, pane: int, across: bool) -> tuple[Split, int] | None:
        """The border after the pane, or for the last pane the one before it."""
        for split in self.splits:
            for place, part in enumerate(split.parts):
                if split.across == across and pane in part and split.borders:
                    return split, min(place, len(split.borders) - 1)
        return None

    def neighbour(self, pane: int, step: Offset) -> int | None:
        here = self.regions[pane]
        beyond = Offset(
            here.right if step.x > 0 else here.x + min(step.x, 0),
            here.bottom if step.y > 0 else here.y + min(step.y, 0),
        )
        return next((n for n, one in self.regions.items() if one.contains_point(beyond)), None)


def arrange(layout: str, panes: Sequence[int], area: Region, shares: Shares) -> Arrangement:
    """The list layout is given only the panes that it shows."""
    count = len(panes)
    if layout == "grid":
        per_row = _grid_columns(count, area.size)
        parts: list[Sequence[int]] = [
            panes[start : start + per_row] for start in range(0, count, per_row)
        ]
    elif layout == "main" and count > 1:
        parts = [panes[:1], panes[1:]]
    else:
        parts = [[pane] for pane in panes]
    key = f"{layout}/{count}"
    across = layout in ("columns", "main") or (layout == "list" and area.width >= _NARROWEST_PAIR)
    usual = [3.0, 2.0] if layout == "main" else None
    outer = _split(key, across, area, parts, shares.get(key, usual))
    splits = [outer]
    regions: dict[int, Region] = {}
    for place, (part, region) in enumerate(zip(parts, outer.regions, strict=True)):
        inner_key = f"{key}/{place}"
        inner = _split(inner_key, not across, region, [[n] for n in part], shares.get(inner_key))
        splits.append(inner)
        regions.update(zip(part, inner.regions, strict=True))
    return Arrangement(regions, splits)


@lru_cache(maxsize=16)
def layout_for(chosen: str, count: int, size: Size) -> str:
    """Each update of a window asks for this several times."""
    return (
        chosen if chosen in LAYOUTS and can_use(chosen, count, size) else best_layout(count, size)
    )


def best_layout(count: int, size: Size) -> str:
    """Two agents stay in view together wherever they can work. More do so only with ample room."""
    if count > 2:
        return next(
            (one for one in ("columns", "grid") if _leaves(ROOMY, one, count, size)), "list"
        )
    return next((one for one in ("columns", "rows") if _leaves(_USABLE, one, count, size)), "tabs")


def can_use(layout: str, count: int, size: Size) -> bool:
    """The user may squeeze a few panes. Tasks add many unasked, whose agents must keep working."""
    if layout in ("list", "tabs"):
        return layout == "list" or count <= MOST_TABS
    return count <= _MOST_SQUEEZED or _leaves(_USABLE, layout, count, size)


def _leaves(least: Size, layout: str, count: int, size: Size) -> bool:
    regions = arrange(layout, range(count), size.region, {}).regions.values()
    return count == 1 or all(_fits(region, least) for region in regions)


def _grid_columns(count: int, size: Size) -> int:
    """The grid is square, unless only another shape gives every harness enough room."""
    square = math.ceil(math.sqrt(count))
    shapes = sorted(range(2, count), key=lambda columns: abs(columns - square))
    for least in (ROOMY, _USABLE):
        for columns in shapes:
            rows = math.ceil(count / columns)
            if _fits(Region(0, 0, size.width // columns, size.height // rows), least):
                return columns
    return square


def _fits(region: Region, least: Size) -> bool:
    return region.width >= least.width and region.height >= least.height


def _split(
    key: str,
    across: bool,
    region: Region,
    parts: Sequence[Sequence[int]],
    shares: Sequence[float] | None,
) -> Split:
    if not shares or len(shares) != len(parts):
        shares = [1.0] * len(parts)
    length = region.width if across else region.height
    ends = [round(length * end / sum(shares)) for end in accumulate(shares)]
    sizes = [end - start for start, end in zip([0, *ends], ends, strict=False)]
    return Split(key, across, region, sizes, parts)
