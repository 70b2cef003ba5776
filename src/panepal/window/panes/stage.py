"""The area of the panes: which are shown, where, and which one has the keys."""

import copy
from collections.abc import Callable

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.geometry import Offset, Region
from textual.widget import Widget

from panepal.config import LAYOUTS
from panepal.host.team.team import Team
from panepal.terminal import Focus
from panepal.window.links import Links, link
from panepal.window.panes.layout import FRAME, Arrangement, Split, arrange, best_layout
from panepal.window.panes.view import PaneFrame, PaneView, pane_title


class Stage(Widget):
    def __init__(self, team: Team, solo: str | None, on_change: Callable[[], None]) -> None:
        super().__init__(classes="-solo" if solo else "")
        self.view_state = copy.deepcopy(team.record.view)
        self.frames: dict[str, PaneFrame] = {}
        self.arrangement = Arrangement({})
        self._team, self._solo, self._on_change = team, solo, on_change
        self._tabs = Links(id="tabs")
        self._keyed: PaneView | None = None

    def compose(self) -> ComposeResult:
        yield self._tabs

    def on_resize(self, _: events.Resize) -> None:
        self._place()
        self.claim_sizes()
        self._on_change()

    @property
    def current(self) -> PaneFrame | None:
        first = next(iter(self.frames.values()), None)
        return self.frames.get(self.view_state.focused or "", first)

    @property
    def layout_name(self) -> str:
        chosen = self.view_state.layout or self._team.settings.layout
        return chosen if chosen in LAYOUTS else best_layout(len(self.frames) or 1, self.size)

    def follow_team(self) -> None:
        agents = {n: one for n, one in self._team.agents.items() if self._solo in (None, n)}
        if agents == {name: frame.agent for name, frame in self.frames.items()}:
            return
        kept = {n: frame for n, frame in self.frames.items() if agents.get(n) is frame.agent}
        for frame in set(self.frames.values()) - set(kept.values()):
            frame.remove()
        self.frames = {name: kept.get(name) or PaneFrame(one) for name, one in agents.items()}
        self._place()
        self.mount_all(frame for name, frame in self.frames.items() if name not in kept)
        self.claim_sizes()

    def caption(self, restart_keys: str) -> None:
        unread, tabs = self._team.monitor.overview.unread, []
        for number, (name, frame) in enumerate(self.frames.items(), 1):
            frame.cut_off = name in self._team.turns.cut_off
            frame.caption(number, unread.get(name, 0), restart_keys, self.view_state.zoomed)
            title = pane_title(number, frame.agent, unread.get(name, 0), brief=True)
            if len(self.frames) * 12 > self.size.width and frame is not self.current:
                title = Content(str(number))
            ends, look = ("[]", "on $panel") if frame is self.current else ("  ", "")
            tabs.append(link(Content.assemble(ends[0], title, ends[1]), look, f"pane {name}"))
        self._tabs.show(*tabs)

    def give_keys(self, to_pane: bool, terminal_has_focus: bool) -> None:
        """Mark the pane that gets the keys, and tell the programs that asked to know."""
        keyed = self.current if to_pane else None
        for frame in self.frames.values():
            if frame.view.has_keys != (frame is keyed):
                frame.view.has_keys = frame is keyed
                frame.set_class(frame is keyed, "-has-keys")
        view = keyed.view if keyed and terminal_has_focus else None
        if view is not self._keyed:
            for one, gained in ((self._keyed, False), (view, True)):
                if one:
                    one.agent.give(Focus(gained))
            self._keyed = view

    def claim_sizes(self) -> None:
        """With several windows, a pane has the size that it has in the one last used."""
        if not self.size:
            return
        frame_cells, frames = 0 if self._solo else FRAME, list(self.frames.values())
        regions = self.arrangement.regions
        for number, frame in enumerate(frames):
            hidden_tab = self.layout_name == "tabs" and next(iter(regions.values()))
            if region := regions.get(number) or hidden_tab:
                cols, rows = region.width - frame_cells, region.height - frame_cells
                frame.agent.resize(max(cols, 2), max(rows, 1))

    def choose(self, name: str) -> None:
        if name != self.view_state.focused:
            self.view_state.focused = name
            self.rearrange()

    def step(self, direction: Offset) -> None:
        names = list(self.frames)
        if not (current := self.current):
            return
        here = names.index(current.agent.name)
        if len(self.arrangement.regions) == 1:
            self.choose(names[(here + direction.x + direction.y) % len(names)])
        elif (there := self.arrangement.neighbour(here, direction)) is not None:
            self.choose(names[there])

    def use_layout(self, name: str) -> None:
        self.view_state.layout, self.view_state.zoomed = name, False
        self.rearrange()

    def toggle_zoom(self) -> None:
        self.view_state.zoomed = not self.view_state.zoomed
        self.rearrange()

    def nudge_border(self, direction: Offset) -> None:
        if not (current := self.current):
            return
        here = list(self.frames).index(current.agent.name)
        if found := self.arrangement.border_of(here, across=bool(direction.x)):
            split, border = found
            self.move_border(split, border, split.borders[border] + direction.x + direction.y)

    def move_border(self, split: Split, border: int, at: int) -> None:
        self.view_state.shares[split.key] = split.shares_with(border, at)
        self.rearrange()

    def rearrange(self) -> None:
        self._place()
        self.claim_sizes()
        if not self._solo:
            self._team.record.view = copy.deepcopy(self.view_state)
            self._team.record_writer.save_soon()
        self._on_change()

    def _place(self) -> None:
        current, frames = self.current, list(self.frames.values())
        single = self.view_state.zoomed or self.layout_name == "tabs"
        self._tabs.display = tabbed = single and len(frames) > 1
        area = Region(0, int(tabbed), self.size.width, max(self.size.height - tabbed, 0))
        if current is None:
            self.arrangement = Arrangement({})
        elif single:
            self.arrangement = Arrangement({frames.index(current): area})
        else:
            self.arrangement = arrange(self.layout_name, len(frames), area, self.view_state.shares)
        for number, frame in enumerate(frames):
            region = self.arrangement.regions.get(number)
            frame.display = bool(region)
            if region:
                frame.styles.offset = region.x, region.y
                frame.styles.width, frame.styles.height = region.size
