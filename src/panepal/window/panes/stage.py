"""The area beside the sidebar. It holds the panes, or a view in their place."""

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
from panepal.window.commands import FocusPane, LinkLabel, link
from panepal.window.panes.captions import bare_tab, titles
from panepal.window.panes.layout import (
    FRAME,
    Arrangement,
    Split,
    arrange,
    best_layout,
    can_use,
    tabs_in_view,
)
from panepal.window.panes.view import PaneFrame, PaneView
from panepal.window.services import Services
from panepal.window.turn_control import agent_to_continue


class StageView(Widget, can_focus=True):
    """Fills the stage and gets every key but the prefix. The hidden panes keep their sizes."""

    HIDES_SIDEBAR: ClassVar[bool] = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close")]

    class CloseRequested(Message):
        pass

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
        self._expected_width = 0
        self._tabs = LinkLabel(id="tabs")
        self._view_with_focus: PaneView | None = None
        self._focused_before: str | None = None
        """Gets the keys back when the focused pane closes, as a quick shell does."""

    def compose(self) -> ComposeResult:
        yield self._tabs

    def on_resize(self) -> None:
        """While a view has the sidebar's room too, the panes keep their sizes."""
        if self.size and not (self.cover_view and self.cover_view.HIDES_SIDEBAR):
            # A resize may still arrive with the width of a view that has just closed.
            self._area = self.size.with_width(self._expected_width or self.size.width)
            self._lay_out()

    def on_stage_view_close_requested(self) -> None:
        self.close_view()

    @property
    def current(self) -> PaneFrame | None:
        first = next(iter(self.frames.values()), None)
        earlier = self.frames.get(self._focused_before or "", first)
        return self.frames.get(self.view_state.focused or "", earlier)

    @property
    def layout_name(self) -> str:
        chosen = self.view_state.layout or self._services.team.snapshot.settings.layout
        if chosen in self.usable_layouts:
            return chosen
        return best_layout(len(self.frames) or 1, self._area)

    @property
    def usable_layouts(self) -> list[str]:
        return [one for one in LAYOUTS if can_use(one, len(self.frames), self._area)]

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

    def expect_width(self, width: int) -> None:
        """Place the panes before Textual resizes the stage, which saves it a second repaint."""
        self._expected_width = width
        if self._area and width != self._area.width:
            self._area = self._area.with_width(width)
            self._lay_out()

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
        if not self._area:
            return
        frame_cells = 0 if self.solo else FRAME
        regions = self._arrangement.regions
        hidden_tab = self.layout_name == "tabs" and next(iter(regions.values()), None)
        for number, frame in enumerate(self.frames.values()):
            if region := regions.get(number) or hidden_tab:
                cols = region.width - frame_cells
                rows = region.height - frame_cells
                frame.view.pane.resize(max(cols, 2), max(rows, 1))

    def choose(self, name: str) -> None:
        self.close_view()
        if name != self.view_state.focused:
            self._focused_before = current.agent.name if (current := self.current) else None
            self.set_view_state(replace(self.view_state, focused=name))

    def choose_neighbour(self, direction: Offset) -> None:
        names = list(self.frames)
        if not (current := self.current):
            return
        here = names.index(current.agent.name)
        if len(self._arrangement.regions) == 1:
            self.choose(names[(here + direction.x + direction.y) % len(names)])
        elif (there := self._arrangement.neighbour(here, direction)) is not None:
            self.choose(names[there])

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

    def _show_tabs(self) -> None:
        if self._tabs.display:
            self._tabs.show(self._all_tabs() or self._page_of_tabs())

    def _all_tabs(self) -> Content | None:
        """The longest titles that all fit. At worst, only the current tab has its name."""
        frames = self.frames.values()
        choices = []
        for number, frame in enumerate(frames, 1):
            _, *named = titles(number, frame.agent)
            last = named[-1] if frame is self.current else bare_tab(number, frame.agent)
            choices.append([*named, last])
        for chosen in zip(*choices, strict=True):
            row = Content().join(map(self._tab, frames, chosen))
            if row.cell_length <= self._area.width:
                return row
        return None

    def _page_of_tabs(self) -> Content:
        """Each end counts the tabs beyond it, and leads to the nearest of them."""
        frames = list(self.frames.values())
        tabs = [self._tab(one, titles(n, one.agent)[-1]) for n, one in enumerate(frames, 1)]
        current = frames.index(self.current) if self.current else 0
        room = self._area.width - 2 * len(f"◂{len(frames)} ")
        page = tabs_in_view([tab.cell_length for tab in tabs], current, room)
        row = tabs[page.start : page.stop]
        if page.start:
            target = FocusPane(frames[page.start - 1].agent.name)
            row.insert(0, link(Content(f"◂{page.start} "), "$muted", target))
        if after := len(frames) - page.stop:
            target = FocusPane(frames[page.stop].agent.name)
            row.append(link(Content(f" {after}▸"), "$muted", target))
        return Content().join(row)

    def _tab(self, frame: PaneFrame, title: Content) -> Content:
        target = FocusPane(frame.agent.name)
        if frame is self.current:
            return link(Content.assemble("[", title, "]"), "on $panel", target)
        return link(Content.assemble(" ", title, " "), "", target)

    def _lay_out(self) -> None:
        self._place_frames()
        self._show_tabs()
        self.resize_panes()
        self._services.updates.soon()

    def _place_frames(self) -> None:
        current = self.current
        frames = list(self.frames.values())
        single = self.view_state.zoomed or self.layout_name == "tabs"
        tabbed = single and len(frames) > 1
        self._tabs.display = tabbed and not self.cover_view
        top = 1 if tabbed else 0
        area = Region(0, top, self._area.width, max(self._area.height - top, 0))
        if current is None:
            self._arrangement = Arrangement({})
        elif single:
            self._arrangement = Arrangement({frames.index(current): area})
        else:
            self._arrangement = arrange(self.layout_name, len(frames), area, self.view_state.shares)
        for number, frame in enumerate(frames):
            region = self._arrangement.regions.get(number)
            frame.display = bool(region) and not self.cover_view
            if region:
                frame.styles.offset = region.x, region.y
                frame.styles.width, frame.styles.height = region.size
