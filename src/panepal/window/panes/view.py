"""The widgets of one pane: its text, and the frame that shows its state."""

import re
from functools import lru_cache
from itertools import pairwise

from rich.cells import cell_len
from rich.color import Color
from rich.segment import Segment
from rich.style import Style as RichStyle
from textual.app import ComposeResult
from textual.content import Content
from textual.geometry import Offset, Region
from textual.strip import Strip
from textual.widget import Widget

from panepal import terminal as vt
from panepal import times
from panepal.terminal import paint
from panepal.views.connection import PaneHandle
from panepal.views.team_view import AgentView, WindowView
from panepal.window.panes.captions import footnotes, titles, warnings
from panepal.window.panes.scroll_mode import Viewport
from panepal.window.panes.task_captions import footnote_with_task, title_with_task

# A frame's corners, and the line and the space on each side of a caption.
_AROUND_A_CAPTION = 6
_FLAGS = {
    "bold": vt.BOLD,
    "dim": vt.DIM,
    "italic": vt.ITALIC,
    "underline": vt.UNDERLINE,
    "blink": vt.BLINK,
    "conceal": vt.HIDDEN,
    "strike": vt.STRIKE,
    "overline": vt.OVERLINE,
}
# Terminals disagree on the width of these, and Textual cannot put the cursor right after one.
_find_uncertain_width = re.compile("[\u200d\ufe0f\U00010000-\U0001ffff]").search


class PaneView(Widget):
    """It bypasses Textual's line cache, because the painter also writes these rows."""

    ALLOW_SELECT = False

    def __init__(self, pane: PaneHandle) -> None:
        super().__init__()
        self.pane = pane
        self.viewport = Viewport(pane.terminal)
        self.has_keys = False
        self.has_ended = False
        self.stale: set[int] = set()
        """Rows that may differ from what the terminal shows."""
        self._painted: dict[int, str] = {}
        self._painted_in = Region()
        self._overdrawn: set[int] = set()

    @property
    def cursor(self) -> Offset | None:
        viewport = self.viewport
        cursor = self.pane.terminal.cursor_state
        if viewport.caret:
            at = Offset(viewport.caret.col, viewport.caret.line - viewport.top)
        elif cursor.visible and not self.has_ended:
            at = Offset(cursor.x, cursor.y + viewport.lines_back)
        else:
            return None
        return at if self.has_keys and self.size.contains_point(at) else None

    @property
    def fits(self) -> bool:
        """Another window, or a resize that has not settled, can give the pane another size."""
        region = self.region
        is_on_screen = region.right <= self.app.size.width and region.bottom <= self.app.size.height
        return is_on_screen and region.size == (self.pane.terminal.cols, self.pane.terminal.rows)

    def mark_all_stale(self) -> None:
        self.stale.update(range(self.pane.terminal.rows))

    def changes(self, *, over_textual: bool = False) -> str:
        """What to write to the outer terminal to bring the stale rows up to date."""
        terminal = self.pane.terminal
        left, top = self.region.offset
        first = self.viewport.top
        if self._painted_in != self.region:
            self._painted_in = self.region
            self._painted = {}
        # Textual may have drawn half of a program's frame, so the last whole frame goes over it.
        due: set[int] = set()
        if over_textual:
            due = self._overdrawn & self._painted.keys()
            self._overdrawn = set()
        if not terminal.synchronized:
            for y in (row for row in self.stale if row < terminal.rows):
                highlight = self.viewport.highlight(first + y)
                row = paint(
                    self.viewport.lines, first + y, terminal.palette, highlight, origin=left
                )
                if row != self._painted.get(y):
                    self._painted[y] = row
                    due.add(y)
            self.stale.clear()
        return "".join(f"\x1b[{top + y + 1};{left + 1}H{self._painted[y]}" for y in sorted(due))

    def render_lines(self, crop: Region) -> list[Strip]:
        terminal = self.pane.terminal
        first = self.viewport.top
        live = not self.app.is_headless
        cursor = None if live else self.cursor  # A live window shows the terminal's own cursor.
        background = self.rich_style
        strips = []
        for y in crop.line_range:
            reverse = self.viewport.highlight(first + y)
            if cursor and cursor.y == y and not reverse:
                reverse = cursor.x, cursor.x + 1
            strip = strip_of(
                self.viewport.lines, first + y, terminal.palette, reverse, blank_uncertain=live
            )
            strips.append(strip.crop_extend(crop.x, crop.right, background))
        # The painter must go over these rows, to add the links, curly underlines and emoji.
        self.stale.update(crop.line_range)
        self._overdrawn.update(crop.line_range)
        if not self.fits:  # The painter cannot follow, so it no longer knows what is on screen.
            self._painted.clear()
        return strips


class PaneFrame(Widget):
    def __init__(self, agent: AgentView, pane: PaneHandle) -> None:
        super().__init__()
        self.agent = agent
        self.view = PaneView(pane)
        self._titles = [Content()]
        self._footnotes = [Content()]
        self._has_pressing_note = False
        self._change_columns = range(0)
        self._captions: tuple[Content, Content] | None = None
        self._shown_for: object = None

    def compose(self) -> ComposeResult:
        yield self.view

    def on_resize(self) -> None:
        self._fit_captions()

    def show(
        self,
        agent: AgentView,
        number: int,
        team: WindowView,
        *,
        zoomed: bool,
        is_next_to_continue: bool,
    ) -> None:
        # Making the captions is slow, and most updates of the window change nothing here.
        facts = agent, number, team.settings, self._place, zoomed, is_next_to_continue
        if (facts, today := times.now().date()) == self._shown_for:
            return
        self._shown_for = facts, today
        self.agent = agent
        self.view.has_ended = bool(agent.ending)
        self._titles = titles(number, agent)
        self._footnotes = footnotes(
            agent, team, place=self._place, zoomed=zoomed, is_next_to_continue=is_next_to_continue
        )
        self._has_pressing_note = bool(
            warnings(agent, team, is_next_to_continue) or self._place or zoomed
        )
        self._fit_captions()

    def shows_change_at(self, x: int, y: int) -> bool:
        """Whether that cell of the screen is in the caption about the task's change."""
        region = self.region
        is_on_border = y == region.bottom - 1 and y >= self.view.region.bottom
        return is_on_border and x - region.x in self._change_columns

    @property
    def _place(self) -> str | None:
        viewport = self.view.viewport
        if viewport.top < viewport.terminal.first_line:
            return "↑ recorded turns"
        return "↑ scrolled back" if viewport.lines_back else None

    def _fit_captions(self) -> None:
        width = (self.outer_size.width or self.app.size.width) - _AROUND_A_CAPTION
        change, footnote = footnote_with_task(
            self._footnotes, self.agent.task, width, is_pressing=self._has_pressing_note
        )
        start = width + _AROUND_A_CAPTION // 2 - footnote.cell_length
        self._change_columns = range(start, start + change.cell_length)
        captions = title_with_task(self._titles, self.agent.task, width), footnote
        if not self._captions or not all(map(Content.is_same, captions, self._captions)):
            self._captions = captions
            self.border_title, self.border_subtitle = captions


def strip_of(
    terminal: vt.Terminal,
    line: int,
    palette: vt.Palette,
    reverse: tuple[int, int] | None,
    *,
    blank_uncertain: bool,
) -> Strip:
    """`blank_uncertain` leaves out characters of uncertain width, which the painter then adds."""
    segments = []
    x = 0
    for text, style, cells in terminal.runs(line):
        if not text.isascii() and (cell_len(text) != cells or _find_uncertain_width(text)):
            text = _fitted([*terminal.cells(line)[x : x + cells], " "], blank_uncertain)
        segments.append(Segment(text, _rich_style(style, palette)))
        x += cells
    strip = Strip(segments, terminal.cols)
    if not reverse:
        return strip
    start, end = reverse
    middle = strip.crop(start, end)
    swapped = [Segment(text, style and _swapped(style)) for text, style, _ in middle]
    return Strip.join([strip.crop(0, start), Strip(swapped, middle.cell_length), strip.crop(end)])


def _fitted(cells: list[str], blank_uncertain: bool) -> str:
    parts = []
    for cell, following in pairwise(cells):
        if not cell:
            continue
        width = 1 if following else 2
        is_blanked = cell_len(cell) != width or (blank_uncertain and _find_uncertain_width(cell))
        parts.append(" " * width if is_blanked else cell)
    return "".join(parts)


def _swapped(style: RichStyle) -> RichStyle:
    return style + RichStyle.from_color(style.bgcolor, style.color)


@lru_cache(maxsize=2048)
def _rich_style(style: vt.Style, palette: vt.Palette) -> RichStyle:
    fore = _color(style.fg, palette.foreground, palette)
    back = _color(style.bg, palette.background, palette)
    if style.flags & vt.REVERSE:
        fore, back = back, fore
    shown = {name: True for name, flag in _FLAGS.items() if style.flags & flag}
    return RichStyle(color=fore, bgcolor=back, **shown)  # type: ignore[arg-type]


def _color(color: int | None, default: int, palette: vt.Palette) -> Color:
    if color is None:
        color = default
    elif not color & vt.TRUE_COLOR:
        color = palette.indexed(color)
    return Color.from_rgb(color >> 16 & 0xFF, color >> 8 & 0xFF, color & 0xFF)
