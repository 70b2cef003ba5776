import pytest
from textual.geometry import Offset, Region, Size

from panepal.config import LAYOUTS
from panepal.window.panes.layout import arrange, best_layout

AREA = Region(0, 0, 157, 47)


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "tabs"])
@pytest.mark.parametrize("count", range(1, 10))
def test_panes_tile_the_area_with_no_gap_or_overlap(layout, count):
    regions = arrange(layout, range(count), AREA, {}).regions
    cells = [(x, y) for one in regions.values() for x in one.column_range for y in one.line_range]
    assert sorted(regions) == list(range(count))
    assert len(cells) == len(set(cells)) == AREA.area


@pytest.mark.parametrize(
    ("count", "size", "expected"),
    [
        (1, (48, 23), "columns"),
        (2, (48, 23), "tabs"),
        (2, (87, 39), "columns"),
        (2, (68, 39), "rows"),
        (3, (144, 49), "list"),
        (3, (246, 49), "columns"),
        (4, (180, 49), "grid"),
        (4, (180, 30), "list"),
        (20, (400, 99), "list"),
    ],
)
def test_the_default_layout_suits_the_room(count, size, expected):
    assert best_layout(count, Size(*size)) == expected


def test_a_border_stops_before_it_squeezes_a_pane_out():
    split, border = arrange("columns", range(3), AREA, {}).border_of(0, across=True)
    moved = arrange("columns", range(3), AREA, {split.key: split.shares_with(border, 1000)})
    assert [one.width for one in moved.regions.values()] == [95, 10, 52]


def test_neighbours_are_found_by_place():
    grid = arrange("grid", range(4), AREA, {})
    steps = [Offset(1, 0), Offset(0, 1), Offset(-1, 0), Offset(0, -1)]
    assert [grid.neighbour(0, step) for step in steps] == [1, 2, None, None]
    assert [grid.neighbour(3, step) for step in steps] == [None, None, 2, 1]
