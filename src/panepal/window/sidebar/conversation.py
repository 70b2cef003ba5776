"""The scrolling list of messages. Only the cards in view are ever laid out."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from panepal.api.callers import PERSON
from panepal.errors import PanepalError
from panepal.host.team.team import Team
from panepal.mail.model.types import ALL_MAIL, Entry, MailFilter
from panepal.window.sidebar.body_cache import BodyCache, view_of
from panepal.window.sidebar.card import Card, body_width
from panepal.window.sidebar.feed import Feed

_LOOKS = ("own", "quiet", "good", "held", "bad")
_WHEEL_LINES = 3
_LOAD_WITHIN = 15
_REPAINT_STARTS_WITHIN = 0.04


class Conversation(Widget, can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {f"conversation--{look}" for look in _LOOKS}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)"),
        Binding("down,j", "step(1)"),
        Binding("pageup", "turn(-1)"),
        Binding("pagedown", "turn(1)"),
        Binding("home,g", "oldest"),
        Binding("end,G", "follow"),
        Binding("enter,space", "ask('fold')"),
        Binding("r", "ask('reply')"),
        Binding("c,y", "ask('copy')"),
        Binding("t", "ask('thread')"),
        Binding("s", "ask('source')"),
        Binding("x", "ask('cancel')"),
        Binding("w", "ask('withhold')"),
    ]

    class Asked(Message):
        """The person wants something done with a message."""

        def __init__(self, verb: str, entry: Entry) -> None:
            super().__init__()
            self.verb, self.entry = verb, entry

    def __init__(
        self, team: Team, on_move: Callable[[], None], warn: Callable[[str], None]
    ) -> None:
        super().__init__()
        self.feed = Feed(team.mail.acting_as(PERSON), self._prepare)
        self._team, self._on_move, self._warn = team, on_move, warn
        self._top: tuple[int, int] | None = None
        """The first card's seq and how many of its lines are above the view; None follows."""
        self._chosen: int | None = None
        self._unfolded: set[int] = set()
        self._as_source: set[int] = set()
        self._bodies = BodyCache()
        self._rows: list[tuple[Strip, Entry, int]] = []
        self._cards: dict[int, Card] = {}
        self._body_width = 0
        self._background = Style()
        self._looks: dict[str, Style] = {}
        self._jobs: asyncio.Queue[Callable[[], Awaitable[None]]] = asyncio.Queue()
        self._revision: int | None = None
        self._due_revision: int | None = None
        """The window sets the pace at which a busy channel is followed."""
        self._restated: list[int] = []
        self._loaded = self._working = False

    @property
    def following(self) -> bool:
        return self._top is None

    @property
    def is_current(self) -> bool:
        """Whether it shows the store as the team last saw it."""
        idle = not self._working and self._jobs.empty()
        return self._revision == self._team.monitor.revision and idle

    @property
    def chosen(self) -> Entry | None:
        return next((one for one in self.feed.entries if one.seq == self._chosen), None)

    def on_mount(self) -> None:
        self.run_worker(self._work())

    def on_resize(self) -> None:
        self._body_width = body_width(self.size.width)
        self.follow_team()

    def on_blur(self) -> None:
        self.redraw()

    def on_focus(self) -> None:
        if self._rows and self._chosen not in {entry.seq for _, entry, _ in self._rows}:
            self._choose(self._rows[-1][1])
        self.redraw()

    def follow_team(self) -> None:
        self._due_revision = self._team.monitor.revision
        self.redraw()

    def filter(self, only: MailFilter) -> None:
        self.feed.only = only
        self.action_follow()

    def go_to(self, message_id: str) -> None:
        async def job() -> None:
            self.feed.only = ALL_MAIL
            await self.feed.show_up_to(message_id)
            if self.feed.entries:
                self._top = (self.feed.entries[-1].seq, 0)
                self._choose(self.feed.entries[-1])

        self._jobs.put_nowait(job)

    def action_follow(self) -> None:
        async def job() -> None:
            await self.feed.show_latest()
            self._top = None
            self._chosen = self.feed.entries[-1].seq if self.feed.entries else None

        self._jobs.put_nowait(job)

    def action_oldest(self) -> None:
        async def job() -> None:
            await self.feed.show_oldest()
            if self.feed.entries:
                self._chosen = self.feed.entries[0].seq
                self._top = (self._chosen, 0)

        self._jobs.put_nowait(job)

    def action_step(self, step: int) -> None:
        entries, chosen = self.feed.entries, self.chosen
        if not chosen:
            self.on_focus()
            return
        shown = [line for _, entry, line in self._rows if entry is chosen]
        if shown and (shown[0] > 0 if step < 0 else shown[-1] < self._card(chosen).height - 2):
            self.scroll_lines(step * _WHEEL_LINES)  # A long message is read through first.
            return
        target = entries[max(0, min(entries.index(chosen) + step, len(entries) - 1))]
        self._choose(target)
        self.redraw()
        lines = [line for _, entry, line in self._rows if entry is target]
        if len(lines) < self._card(target).height:
            room = max(self.size.height - self._card(target).height, 0)
            self._top = (target.seq, 0 if step < 0 else -room)
            self.redraw()

    def action_turn(self, pages: int) -> None:
        self.scroll_lines(pages * max(self.size.height - 2, 1))
        if self.has_focus:
            self.on_focus()

    def ask(self, verb: str) -> None:
        """About the chosen message, or else the last one in view."""
        self.screen.set_focus(self)
        self.on_focus()
        self.action_ask(verb)

    def action_ask(self, verb: str) -> None:
        if not (entry := self.chosen):
            return
        if verb in ("fold", "source"):
            toggled = self._unfolded if verb == "fold" else self._as_source
            toggled ^= {entry.seq}
            first = next((y - line for y, (_, e, line) in enumerate(self._rows) if e is entry), 0)
            self._top = (entry.seq, -max(first, 0))
            self.redraw()
        else:
            self.post_message(self.Asked(verb, entry))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.scroll_lines(-_WHEEL_LINES)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.scroll_lines(_WHEEL_LINES)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.y < len(self._rows):
            self._choose(self._rows[event.y][1])
            if verb := event.style.meta.get("verb"):
                self.action_ask(verb)
        self.screen.set_focus(self)
        self.redraw()

    def focus_on_click(self) -> bool:
        """The click must find its card before the focus changes what is shown."""
        return False

    def scroll_lines(self, lines: int) -> None:
        if self._rows:
            _, entry, line = self._rows[0]
            self._top = (entry.seq, line + lines)
            self.redraw()

    def redraw(self) -> None:
        self._cards.clear()
        self._looks = {look: self._look(look) for look in _LOOKS} if self.size else {}
        self._bodies.missing.clear()
        rows = self._lay_out() if self.size else []
        changed = [row[0] for row in rows] != [row[0] for row in self._rows]
        self._rows = rows
        if changed or not rows:
            self.refresh()
        self._on_move()
        if self.size and self._jobs.empty() and not self._working and self._next_job():
            self._jobs.put_nowait(self._keep_up)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._background = self.rich_style  # Textual works this out anew each time.
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if y < len(self._rows):
            strip = self._rows[y][0]
        elif y == 0 and self._loaded:
            text = "Nothing matches." if self.feed.is_filtered else "No messages yet."
            strip = Strip([Segment(text, self._look("quiet"))])
        else:
            strip = Strip([])
        background = self._background
        return strip.apply_style(background).adjust_cell_length(self.size.width, background)

    def _lay_out(self) -> list[tuple[Strip, Entry, int]]:
        entries, height = self.feed.entries, self.size.height
        if not entries:
            self._top = None
            return []
        if self._top:
            seq, above = self._top
            index = next((n for n, one in enumerate(entries) if one.seq >= seq), len(entries) - 1)
            rows = self._rows_from(index, above, height + 1)
            if self._bodies.missing:  # Heights are not known yet, so the place must stay as it is.
                return rows[:height] if len(rows) > height else self._last_rows()
            if len(rows) > height:
                self._top = (rows[0][1].seq, rows[0][2])
                return rows[:height]
        rows = self._last_rows()
        if self._top and not self.feed.has_newer:
            self._top, self._revision = None, None
        elif self._top:
            self._top = (rows[0][1].seq, rows[0][2])
        return rows

    def _last_rows(self) -> list[tuple[Strip, Entry, int]]:
        entries, height = self.feed.entries, self.size.height
        return self._rows_from(
            len(entries) - 1, self._card(entries[-1]).height - 1 - height, height
        )

    def _rows_from(self, index: int, above: int, count: int) -> list[tuple[Strip, Entry, int]]:
        entries = self.feed.entries
        rows: list[tuple[Strip, Entry, int]] = []
        while above < 0 and index > 0:
            index -= 1
            above += self._card(entries[index]).height
        for entry in entries[index:]:
            card = self._card(entry)
            height = card.height - (entry is entries[-1])  # No gap follows the last card.
            lines = range(max(above, 0), height)[: count - len(rows)]
            rows += [(card.strip(line), entry, line) for line in lines]
            above -= height
            if len(rows) == count:
                break
        return rows

    def _card(self, entry: Entry) -> Card:
        if entry.seq not in self._cards:
            self._cards[entry.seq] = Card(
                entry,
                self._team,
                self.size.width,
                self._looks,
                self.app.console,
                self._bodies,
                chosen=self.has_focus and entry.seq == self._chosen,
                unfolded=entry.seq in self._unfolded,
                as_source=entry.seq in self._as_source,
            )
        return self._cards[entry.seq]

    def _look(self, name: str) -> Style:
        return self.get_component_rich_style(f"conversation--{name}", partial=True)

    def _choose(self, entry: Entry) -> None:
        self._chosen = entry.seq
        self.post_message(self.Asked("seen", entry))

    def _prepare(self, entries: Sequence[Entry]) -> None:
        self._bodies.keep_only({entry.message.id for entry in self.feed.entries})
        self._bodies.lay_out(view_of(entry.message, self._body_width) for entry in entries)

    def _next_job(self) -> Callable[[], Awaitable[None]] | None:
        if self._bodies.missing:
            return self._lay_out_bodies
        if self._revision != self._due_revision:
            return self._take_news
        return None if self.following else self._next_load()

    def _next_load(self) -> Callable[[], Awaitable[None]] | None:
        feed, shown = self.feed, list(dict.fromkeys(entry.seq for _, entry, _ in self._rows))
        if feed.has_older and any(one.seq in shown for one in feed.entries[:_LOAD_WITHIN]):
            return feed.add_older
        if feed.has_newer and any(one.seq in shown for one in feed.entries[-_LOAD_WITHIN:]):
            return feed.add_newer
        if set(shown) <= set(self._restated):
            return None

        async def restate() -> None:
            self._restated = shown
            await feed.restate(shown)

        return restate

    async def _lay_out_bodies(self) -> None:
        # The repaint that is due would take twice as long with a thread working beside it.
        await asyncio.sleep(_REPAINT_STARTS_WITHIN)
        await asyncio.to_thread(self._bodies.lay_out, list(self._bodies.missing))

    async def _take_news(self) -> None:
        self._revision, self._restated = self._due_revision, []
        await (self.feed.show_latest if self.following else self.feed.notice_changes)()

    async def _keep_up(self) -> None:
        if job := self._next_job():
            await job()

    async def _work(self) -> None:
        while True:
            job = await self._jobs.get()
            self._working = True
            try:
                await job()
            except PanepalError as error:
                self._warn(str(error))
                self._working = False
            else:
                self._loaded, self._working = True, False
                self.redraw()
