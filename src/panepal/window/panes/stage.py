"""The area between the list and the sidebar. It holds the panes, or a view in their place."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Offset, Region, Size
from textual.message import Message
from textual.widget import Widget

from panepal.config import LAYOUTS
from panepal.team.operations import window_state
from panepal.team.view_state import ViewState
from panepal.terminal import Focus
from panepal.window import columns
from panepal.window.commands import LinkLabel
from panepal.window.panes.layout import (
    FRAME,
    MOST_TABS,
    ROOMY,
    Arrangement,
    Split,
    arrange,
    can_use,
    layout_for,
)
from panepal.window.panes.tabs import tab_row
from panepal.window.panes.view import PaneFrame, PaneView
from panepal.window.services import Services
from panepal.window.turn_control import agent_to_continue

_STAND_IN = -1
"""Its place among the panes, which are numbered from 0."""


class StageView(Widget, can_focus=True):
    """Fills the stage and gets every key but the prefix. The hidden panes keep their sizes."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close")]

    class CloseRequested(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.after_close: Callable[[], None] = lambda: None
        """It is called if the user closes the view, and not if they go elsewhere."""

    def follow_team(self) -> None:
        """The window calls this whenever the team may have changed."""

    def watch_has_focus(self, _has_focus: bool) -> None:
        """No style depends on it, and Textual would restyle all its children."""

    def action_close(self) -> None:
        self.post_message(self.CloseRequested())


class Stage(Widget):
    def __init__(self, services: Services, solo: str | None) -> None:
        super().__init__(classes="-solo" if solo else "")
        saved = services.team.snapshot.view_state
        self.view_state = replace(saved, sidebar_shown=False) if solo else saved
        self.frames: dict[str, PaneFrame] = {}
        self.cover_view: StageView | None = None
        self._services = services
        self.solo = solo
        self._area = Size()
        self._arrangement = Arrangement({})
        self._is_writing = False
        self._stand_in = LinkLabel(id="stand-in")
        self._has_stand_in = False
        self._laid_out_for: object = None
        self._beside_pinned: str | None = None
        self._alone: tuple[str, Callable[[], None]] | None = None
        """A pane that fills the window while it is chosen, and what to do when it closes."""
        self._tabs = LinkLabel(id="tabs")
        self._view_with_focus: PaneView | None = None
        self._focused_before: str | None = None
        """Gets the keys back when the focused pane closes, as a shell does."""

    def compose(self) -> ComposeResult:
        yield from (self._tabs, self._stand_in)

    def on_resize(self) -> None:
        if self.size:
            self._area = self._area.with_height(self.size.height)
            self._lay_out_if_due()

    def on_stage_view_close_requested(self) -> None:
        if view := self.cover_view:
            self.close_view()
            view.after_close()

    @property
    def current(self) -> PaneFrame | None:
        """None also while the list has a line chosen that has no pane."""
        if self._has_stand_in:
            return None
        first = next(iter(self.frames.values()), None)
        earlier = self.frames.get(self._focused_before or "", first)
        return self.frames.get(self.view_state.focused or "", earlier)

    @property
    def layout_name(self) -> str:
        chosen = self.view_state.layout or self._services.team.snapshot.settings.layout
        return layout_for("" if self.solo else chosen, self._expected_panes, self._room_for_tiles)

    @property
    def usable_layouts(self) -> list[str]:
        return [one for one in LAYOUTS if can_use(one, self._expected_panes, self._room_for_tiles)]

    @property
    def columns(self) -> columns.Columns:
        """A view takes the list's room too, but the panes under it keep their sizes."""
        view = self.view_state
        width = self.app.size.width
        if self.is_alone and not self._is_writing:
            return columns.Columns(0, 0)
        if self.layout_name != "list":
            return columns.beside_tiles(view, width, is_writing=self._is_writing)
        panes = 2 if self.pinned_name and not view.zoomed else 1
        return columns.beside_list(view, width, panes, is_writing=self._is_writing)

    @property
    def pinned_name(self) -> str | None:
        """A reviewer has no pane between its rounds, and is back in its place at the next."""
        name = self.view_state.pinned
        return name if name in self.frames and self.layout_name == "list" else None

    @property
    def is_alone(self) -> bool:
        return self._alone is not None and self._alone[0] == self.view_state.focused

    @property
    def _expected_panes(self) -> int:
        """Agents that are yet to start count too, or the layout would change at each review."""
        team = self._services.team.snapshot
        coming = (name for task in team.open_tasks if task.stage != "ended" for name in task.agents)
        names = {*team.agents, *team.shells, *filter(None, coming)}
        names.discard(self._alone[0] if self._alone else "")
        return 1 if self.solo else max(len(names), 1)

    @property
    def _room_for_tiles(self) -> Size:
        width, height = self.app.size
        return Size(width - columns.beside_tiles(self.view_state, width).sidebar, height - 1)

    @property
    def agent_to_continue(self) -> str | None:
        current = self.current
        return agent_to_continue(
            self._services.team.snapshot, current.agent.name if current else None
        )

    def frame_at(self, point: Offset) -> PaneFrame | None:
        shown = (frame for frame in self.frames.values() if self.display and frame.display)
        return next((frame for frame in shown if frame.region.contains_point(point)), None)

    def border_at(self, point: Offset) -> tuple[Split, int] | None:
        return None if self.cover_view else self._arrangement.border_at(point - self.region.offset)

    def make_room_for_sidebar(self, is_writing: bool) -> None:
        self._is_writing = is_writing
        self._lay_out_if_due()

    def show_stand_in(self, text: Content | None) -> None:
        self._stand_in.show(text or "")
        if self._has_stand_in != (text is not None):
            self._has_stand_in = text is not None
            self._lay_out()

    def show_alone(self, name: str, on_close: Callable[[], None]) -> None:
        """`on_close` is called only if the pane is still chosen when it closes."""
        self._alone = name, on_close
        self.choose(name)

    def open_view(self, view: StageView) -> None:
        self.close_view()
        self.cover_view = view
        self.mount(view)
        self._lay_out()

    def close_view(self) -> None:
        if view := self.cover_view:
            if self.screen.focused and view in self.screen.focused.ancestors_with_self:
                self.screen.set_focus(None)  # Textual would move the focus to the sidebar.
            self.cover_view = None
            view.display = False
            view.remove()
            self._lay_out()

    def update_frames(self) -> None:
        """Give each running agent a frame, and each frame its agent's state."""
        team = self._services.team
        agents = {**team.snapshot.agents, **team.snapshot.shells}
        panes = {name: pane for name, pane in team.panes.items() if self.solo in (None, name)}
        had_focused = self.view_state.focused in self.frames
        kept = {
            name: frame
            for name, frame in self.frames.items()
            if name in panes and panes[name].terminal is frame.view.pane.terminal
        }
        if not len(kept) == len(panes) == len(self.frames):
            for name in self.frames.keys() - kept.keys():
                self.frames[name].view.viewport.reset()
                self.frames[name].remove()
            self.frames = {n: kept.get(n) or PaneFrame(agents[n], panes[n]) for n in panes}
            self._place_frames()
            self.mount_all(frame for name, frame in self.frames.items() if name not in kept)
            self.resize_panes()
        self._leave_closed_pane(had_focused)
        zoomed = self.view_state.zoomed
        to_continue = self.agent_to_continue
        for number, (name, frame) in enumerate(self.frames.items(), 1):
            frame.show(
                agents[name],
                number,
                team.snapshot,
                zoomed=zoomed,
                is_next_to_continue=name == to_continue,
            )
        self._show_tabs()

    def show_key_focus(self, is_in_pane: bool, terminal_has_focus: bool) -> None:
        """Mark the pane that gets the keys, and tell the programs that asked to know."""
        focused = self.current if is_in_pane else None
        for frame in self.frames.values():
            if frame.view.has_keys != (frame is focused):
                frame.view.has_keys = frame is focused
                frame.set_class(frame is focused, "-has-keys")
        view = focused.view if focused and terminal_has_focus else None
        if view is not self._view_with_focus:
            if self._view_with_focus:
                self._view_with_focus.pane.send(Focus(False))
            if view:
                view.pane.send(Focus(True))
            self._view_with_focus = view

    def resize_panes(self) -> None:
        """Give each pane the size that it has in this window."""
        if not self._area.height:
            return
        frame_cells = 0 if self.solo else FRAME
        regions = self._arrangement.regions
        layout = self.layout_name
        hidden = next((one.size for one in regions.values()), None)
        if hidden and layout == "list":
            hidden = Size(max(hidden.width, ROOMY.width), max(hidden.height, ROOMY.height))
        for number, frame in enumerate(self.frames.values()):
            size = hidden if layout in ("tabs", "list") and not self.is_alone else None
            if size := regions[number].size if number in regions else size:
                cols = size.width - frame_cells
                rows = size.height - frame_cells
                frame.view.pane.resize(max(cols, 2), max(rows, 1))

    def choose(self, name: str) -> None:
        self.close_view()
        self.show_stand_in(None)
        if name != self.view_state.focused:
            self._focused_before = current.agent.name if (current := self.current) else None
            self.set_view_state(replace(self.view_state, focused=name))

    def choose_neighbour(self, direction: Offset) -> None:
        names = list(self.frames)
        if not (current := self.current):
            return
        here = names.index(current.agent.name)
        if len(self._arrangement.regions) == 1 and self.layout_name != "list":
            self.choose(names[(here + direction.x + direction.y) % len(names)])
        elif (there := self._arrangement.neighbour(here, direction)) is not None:
            self.choose(names[there])

    def pin(self, name: str | None) -> None:
        """The pane that was chosen before stays beside it."""
        self.close_view()
        if name and self._beside_pinned == name:
            self._beside_pinned = self._focused_before
        layout = self.view_state.layout if self.layout_name == "list" else "list"
        self.set_view_state(replace(self.view_state, pinned=name, layout=layout, zoomed=False))

    def use_layout(self, name: str) -> None:
        self.close_view()
        self.set_view_state(replace(self.view_state, layout=name, zoomed=False))

    def toggle_zoom(self) -> None:
        self.close_view()
        self.set_view_state(replace(self.view_state, zoomed=not self.view_state.zoomed))

    def nudge_border(self, by: Offset) -> None:
        if self.cover_view or not (current := self.current):
            return
        here = list(self.frames).index(current.agent.name)
        if found := self._arrangement.border_of(here, across=bool(by.x)):
            split, border = found
            self.move_border(split, border, split.borders[border] + by.x + by.y)

    def move_border(self, split: Split, border: int, at: int) -> None:
        shares = {**self.view_state.shares, split.key: split.shares_with(border, at)}
        self.set_view_state(replace(self.view_state, shares=shares))

    def set_view_state(self, view_state: ViewState) -> None:
        self.view_state = view_state
        self._lay_out()
        if not self.solo:
            self._services.issue(window_state.save_view, view_state)

    def _leave_closed_pane(self, had_focused: bool) -> None:
        """A later pane may get its name, as a reviewer's does, and must not take the keys."""
        if self._alone and self._alone[0] not in self.frames:
            if self.is_alone:
                had_focused = True
                self.call_later(self._alone[1])
            self._alone = None
        if had_focused and self.view_state.focused not in self.frames:
            name = current.agent.name if (current := self.current) else None
            self.set_view_state(replace(self.view_state, focused=name))

    def _show_tabs(self) -> None:
        if self._tabs.display and self.frames:
            agents = [frame.agent for frame in self.frames.values()]
            current = self.current.agent.name if self.current else None
            self._tabs.show(tab_row(agents, current, self._area.width))

    def _lay_out_if_due(self) -> None:
        if self._laid_out_for != self._what_decides_the_layout:
            self._lay_out()

    @property
    def _what_decides_the_layout(self) -> object:
        return self.layout_name, self.columns, self.app.size.width, self._area.height

    def _lay_out(self) -> None:
        self._place_frames()
        self._show_tabs()
        self.resize_panes()
        self._services.updates.soon()

    def _place_frames(self) -> None:
        """It does not wait for Textual to resize the stage, which saves that a second repaint."""
        self._laid_out_for = self._what_decides_the_layout
        self._area = self._area.with_width(self.app.size.width - sum(self.columns))
        frames = list(self.frames.values())
        layout = self.layout_name
        is_single = self.view_state.zoomed or self.is_alone or layout == "tabs"
        has_tabs = is_single and not self.is_alone and 1 < len(frames) <= MOST_TABS
        self._tabs.display = has_tabs and not self.cover_view
        top = 1 if has_tabs else 0
        area = Region(0, top, self._area.width, max(self._area.height - top, 0))
        shown: Sequence[int] = range(len(frames))
        if is_single:
            shown = [frames.index(self.current)] if self.current else []
        elif layout == "list":
            shown = self._shown_beside_list()
        self._arrangement = Arrangement({})
        if shown:
            self._arrangement = arrange(layout, shown, area, self.view_state.shares)
        for number, widget in ((_STAND_IN, self._stand_in), *enumerate(frames)):
            region = self._arrangement.regions.get(number)
            widget.display = bool(region) and not self.cover_view
            if region:
                widget.styles.offset = region.x, region.y
                widget.styles.width, widget.styles.height = region.size

    def _shown_beside_list(self) -> list[int]:
        names = list(self.frames)
        pinned = self.pinned_name
        if (current := self.current) and current.agent.name != pinned:
            self._beside_pinned = current.agent.name
        others = [name for name in names if name != pinned]
        first = self._beside_pinned if self._beside_pinned in others else next(iter(others), None)
        shown = [_STAND_IN] if self._has_stand_in else [names.index(first)] if first else []
        return [*shown, names.index(pinned)] if pinned else shown
