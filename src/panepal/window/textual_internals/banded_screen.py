"""Draws a repaint a few rows at a time, so that keys are served in between.

Textual draws a whole window in one step, which takes tens of milliseconds. The terminal still
gets each repaint in one piece.
"""

import asyncio
import math
from collections.abc import Iterable, Iterator
from time import monotonic

from rich.console import Console
from textual._compositor import Compositor, CompositorUpdate
from textual._context import visible_screen_stack
from textual.geometry import Region
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget

_ROWS_IN_A_BAND = 4
_SLICE_SECONDS = 0.001
_MOST_HELD_BACK = 2
_BATCH_SECONDS = 0.005


class BandedScreen(Screen[None]):
    def __init__(self) -> None:
        super().__init__(id="_default")
        self._compositor = self._bands = _BandCompositor()
        self._undrawn: set[Region] = set()
        self._drawn: list[str] = []
        self._held_back = 0
        self._next_slice: asyncio.Handle | None = None

    def _on_timer_update(self) -> None:
        """What changes during a repaint waits for the next one. The timer goes on until then."""
        if not self._next_slice:
            super()._on_timer_update()

    def _compositor_refresh(self) -> None:
        if self._next_slice:
            self._next_slice.cancel()
            self._next_slice = None
        if self is self.app.screen:
            self._undrawn |= self._bands.take_dirty_regions()
            self._dirty_widgets.clear()
            # With no terminal there are no keys to serve, and a test expects one step.
            if self.app.is_headless:
                self._draw_until(math.inf)
            else:
                self._draw_later()
        else:
            self._give_up()
            super()._compositor_refresh()

    def _draw_later(self, seconds: float = 0) -> None:
        """Unlike `call_soon`, a timer runs after the input that has come in meanwhile."""
        self._next_slice = asyncio.get_running_loop().call_later(seconds, self._draw_slice)

    def _draw_slice(self) -> None:
        self._next_slice = None
        if not (self.is_running and self.is_active):
            self._give_up()
            return
        if self.app._batch_count:  # Textual drops whatever is displayed during a batch of updates.
            self._draw_later(_BATCH_SECONDS)
            return
        try:
            is_late = self._held_back >= _MOST_HELD_BACK
            self._draw_until(math.inf if is_late else monotonic() + _SLICE_SECONDS)
        except Exception as error:
            self.app._handle_exception(error)

    def _draw_until(self, deadline: float) -> None:
        while self._undrawn:
            self._draw_band()
            if self._undrawn and monotonic() >= deadline:
                self._draw_later()
                return
        # Rows from before and after a change must not show together, so the next repaint joins.
        changed = self._bands.changed_widgets()
        if deadline < math.inf and (changed or self._layout_required):
            self._held_back += 1
            self._dirty_widgets |= changed
            self._update_timer.resume()
            return
        self._held_back = 0
        drawn = self._drawn
        self._drawn = []
        self.app._display(self, _Drawn(drawn) if drawn else None)
        self.app._update_mouse_over(self)

    def _draw_band(self) -> None:
        end = min(region.y for region in self._undrawn) + _ROWS_IN_A_BAND
        band = [one.crop_size((one.width, end - one.y)) for one in self._undrawn if one.y < end]
        self._undrawn = {
            Region.from_corners(one.x, max(one.y, end), one.right, one.bottom)
            for one in self._undrawn
            if one.bottom > end
        }
        self._drawn.append(self._bands.draw(band, self.app.console))

    def _give_up(self) -> None:
        """A dialog has opened or the window has closed. Textual repaints all after a dialog."""
        self._undrawn = set()
        self._drawn = []
        self._held_back = 0


class _Drawn(CompositorUpdate):
    def __init__(self, bands: list[str]) -> None:
        self._bands = bands

    def render_segments(self, console: Console) -> str:
        return "".join(self._bands)

    def __rich__(self) -> str:
        return ""


class _BandCompositor(Compositor):
    def changed_widgets(self) -> set[Widget]:
        """These include the ones that have not yet told the screen."""
        return {
            widget
            for widget in self.visible_widgets
            if widget._repaint_regions or widget._layout_required
        }

    def take_dirty_regions(self) -> set[Region]:
        self.update_widgets(self.changed_widgets())
        dirty = self._dirty_regions
        self._dirty_regions = set()
        return dirty

    def draw(self, regions: Iterable[Region], console: Console) -> str:
        """The terminal's codes for these regions."""
        later = self._dirty_regions
        self._dirty_regions = set(filter(None, map(self.size.region.intersection, regions)))
        visible_screen_stack.set([])
        update = self.render_partial_update()
        self._dirty_regions = later
        return update.render_segments(console) if update else ""

    def _get_renders(
        self, crop: Region | None = None
    ) -> Iterator[tuple[Region, Region, list[Strip]]]:
        """Textual draws each widget whole, also where it is outside the crop or under another."""
        crop = crop or self.size.region
        uncovered = dict.fromkeys(crop.line_range, _columns(crop))
        for widget, (region, clip) in self.visible_widgets.items():
            # A widget may have been removed since the repaint began.
            if not crop.overlaps(region) or not widget.is_attached:
                continue
            shown = region.intersection(clip)
            columns = _columns(shown)
            rows = [y for y in uncovered if uncovered[y] & columns and shown.y <= y < shown.bottom]
            for y in rows:
                uncovered[y] &= ~columns
            if rows:
                part = Region(shown.x, rows[0], shown.width, rows[-1] + 1 - rows[0])
                yield region, part, widget.render_lines(part.translate(-region.offset))


def _columns(region: Region) -> int:
    """One bit for each column that it covers."""
    return ((1 << region.width) - 1) << region.x
