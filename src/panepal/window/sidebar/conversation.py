"""The scrolling list of messages. Only the cards in view are ever laid out."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from panepal import times
from panepal.errors import PanepalError
from panepal.mail.model.types import ALL_MAIL, Entry, MailFilter
from panepal.views.connection import TeamConnection
from panepal.window.commands import MessageCommand
from panepal.window.sidebar.body import BodyCache, Place, Selection, view_of
from panepal.window.sidebar.card import Card, body_width, is_routine, receipts_of, withholdable
from panepal.window.sidebar.feed import Feed

_LOOKS = ("own", "quiet", "good", "held", "bad", "new")
_WHEEL_LINES = 3
_PADDING = 2
_LOAD_WITHIN = 15
_REPAINT_STARTS_WITHIN = 0.04
_COMMAND_KEYS = {
    "enter": MessageCommand.TOGGLE_FOLD,
    "space": MessageCommand.TOGGLE_FOLD,
    "r": MessageCommand.REPLY,
    "c": MessageCommand.COPY,
    "y": MessageCommand.COPY,
    "t": MessageCommand.SHOW_THREAD,
    "s": MessageCommand.TOGGLE_SOURCE,
    "d": MessageCommand.TOGGLE_RECEIPTS,
    "x": MessageCommand.CANCEL,
    "w": MessageCommand.WITHHOLD,
}


class _Row(NamedTuple):
    strip: Strip
    entry: Entry
    line: int
    """Which line of the entry's card it is."""


class Conversation(Widget, can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {f"conversation--{look}" for look in _LOOKS}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)"),
        Binding("down,j", "step(1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("home,g", "oldest"),
        Binding("end,G", "follow"),
    ]

    class MessageChosen(Message):
        def __init__(self, entry: Entry) -> None:
            super().__init__()
            self.entry = entry

    class CommandGiven(Message):
        def __init__(self, command: MessageCommand, entry: Entry) -> None:
            super().__init__()
            self.command = command
            self.entry = entry

    def __init__(
        self, team: TeamConnection, on_redraw: Callable[[], None], warn: Callable[[str], None]
    ) -> None:
        super().__init__()
        self.feed = Feed(team.mail, self._prepare)
        self._team = team
        self._story = ALL_MAIL
        self._after_redraw = on_redraw
        self._warn = warn
        self._top: tuple[int, int] | None = None
        """The first card's seq and how many of its lines are above the view; None follows."""
        self._chosen: int | None = None
        self._unfolded: set[int] = set()
        self._as_source: set[int] = set()
        self._with_all_receipts: set[int] = set()
        self.is_reading = False
        """Whether it has the whole window, where messages are unfolded unless folded by hand."""
        self._selection: Selection | None = None
        self._new_line_seen: int | None = None
        self._bodies = BodyCache()
        self._rows: list[_Row] = []
        self._cards: dict[int, Card] = {}
        self._laid_out: dict[tuple[int, int], Card] = {}
        self._laid_out_before = self._laid_out
        self._body_width = 0
        self._background = Style()
        self._looks: dict[str, Style] = {}
        self._jobs: asyncio.Queue[Callable[[], Awaitable[None]]] = asyncio.Queue()
        self._revision: int | None = None
        self._due_revision: int | None = None
        """The revision as of the last update of the window, which is slow in a flood of mail."""
        self._states_reloaded: list[int] = []
        self._loaded = False
        self._working = False

    @property
    def following(self) -> bool:
        return self._top is None

    @property
    def is_current(self) -> bool:
        """Whether it shows the store as the team last saw it."""
        idle = not self._working and self._jobs.empty()
        return self._revision == self._team.snapshot.mail_revision and idle

    @property
    def chosen(self) -> Entry | None:
        return next((one for one in self.feed.entries if one.seq == self._chosen), None)

    @property
    def has_new_above(self) -> bool:
        """Whether the line that marks what is new is above the view, and has not been in it."""
        new_after = self._team.snapshot.new_after
        if new_after in (None, self._new_line_seen) or self.feed.is_filtered or not self._rows:
            return False
        return new_after is not None and self._rows[0].entry.seq > new_after

    def on_mount(self) -> None:
        self.run_worker(self._work())

    def on_resize(self) -> None:
        self._body_width = body_width(self.size.width)
        self.follow_team()

    def on_blur(self) -> None:
        self._selection = None
        if self.feed.story != self._story:
            self.feed.story = self._story
            self.action_follow()
        self.redraw()

    def on_focus(self) -> None:
        if self._rows and self._chosen not in {entry.seq for _, entry, _ in self._rows}:
            self._choose(self._rows[-1].entry)
        self.redraw()

    def follow_team(self) -> None:
        self._due_revision = self._team.snapshot.mail_revision
        self.redraw()

    def filter(self, only: MailFilter) -> None:
        self.feed.only = only
        self.action_follow()

    def show_story(self, story: MailFilter) -> None:
        if story != self._story:
            self._story = self.feed.story = story
            self.action_follow()

    def go_to(self, message_id: str) -> None:
        async def job() -> None:
            self.feed.only = ALL_MAIL
            await self.feed.show_up_to(message_id)
            if not any(one.message.id == message_id for one in self.feed.entries[-1:]):
                self.feed.story = ALL_MAIL  # It lies outside the story, which returns on leaving.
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
        self._go_after(0)

    def go_to_first_new(self) -> None:
        self._go_after(self._team.snapshot.new_after or 0)

    def _go_after(self, seq: int) -> None:
        async def job() -> None:
            await self.feed.show_after(seq)
            if self.feed.entries:
                self._chosen = self.feed.entries[0].seq
                self._top = (self._chosen, 0)

        self._jobs.put_nowait(job)

    def action_step(self, step: int) -> None:
        entries = self.feed.entries
        chosen = self.chosen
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

    def action_page(self, pages: int) -> None:
        self.scroll_lines(pages * max(self.size.height - 2, 1))
        if self.has_focus:
            self.on_focus()

    def focus_and_run(self, command: MessageCommand) -> None:
        """If no message in view is chosen, the last one in view is."""
        self.screen.set_focus(self)
        self.on_focus()
        self._run_on_chosen(command)

    def toggle_fold(self, entry: Entry) -> None:
        self._unfolded ^= {entry.seq}
        self._redraw_in_place(entry)

    def toggle_source(self, entry: Entry) -> None:
        self._as_source ^= {entry.seq}
        self._redraw_in_place(entry)

    def toggle_receipts(self, entry: Entry) -> None:
        self._with_all_receipts ^= {entry.seq}
        self._redraw_in_place(entry)

    def set_reading(self, is_reading: bool) -> None:
        """Reading begins at the top of the chosen message. Afterwards it follows the newest."""
        self.is_reading = is_reading
        self._selection = None
        self._unfolded.clear()
        if not is_reading:
            self.action_follow()
        elif first := self.chosen or (self.feed.entries[-1] if self.feed.entries else None):
            self._top = (first.seq, 0)

    def place_at(self, x: int, y: int) -> Place | None:
        """The nearest place to a cell of this widget."""
        if not self._rows:
            return None
        _, entry, line = self._rows[max(0, min(y, len(self._rows) - 1))]
        return Place(entry.seq, line, self.size.width if y >= len(self._rows) else max(x, 0))

    def select(self, selection: Selection | None) -> None:
        if selection != self._selection:
            self._selection = selection
            self.refresh()

    @property
    def selected_text(self) -> str:
        if not (selection := self._selection):
            return ""
        cards = [self._card(one) for one in self.feed.entries if one.seq in selection.seqs]
        return selection.text(
            (card.entry.seq, line, card.strip(line))
            for card in cards
            for line in range(card.height)
        )

    def on_key(self, event: events.Key) -> None:
        self.select(None)
        if command := _COMMAND_KEYS.get(event.key):
            event.stop()
            self._run_on_chosen(command)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.scroll_lines(-_WHEEL_LINES)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.scroll_lines(_WHEEL_LINES)

    def on_mouse_up(self, event: events.MouseUp) -> None:
        """Choosing a card moves its text, so wait until the press turns out not to be a drag."""
        if event.y < len(self._rows):
            self._choose(self._rows[event.y].entry)
            if command := event.style.meta.get("command"):
                self._run_on_chosen(command)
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
        self._laid_out_before = self._laid_out
        self._laid_out = {}
        self._cards = {}
        self._looks = {look: self._look(look) for look in _LOOKS} if self.size else {}
        self._bodies.missing.clear()
        rows = self._lay_out() if self.size else []
        changed = [row.strip for row in rows] != [row.strip for row in self._rows]
        self._rows = rows
        if any(not line and self._card(entry).is_first_new for _, entry, line in rows):
            self._new_line_seen = self._team.snapshot.new_after
        if changed or not rows:
            self.refresh()
        self._after_redraw()
        if self.size and self._jobs.empty() and not self._working and self._next_job():
            self._jobs.put_nowait(self._do_next_job)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._background = self.rich_style  # Textual works this out anew each time.
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if y < len(self._rows):
            strip, entry, line = self._rows[y]
            if self._selection:
                strip = self._selection.highlight(entry.seq, line, strip)
        elif y == 0 and self._loaded:
            text = "Nothing matches." if self.feed.is_filtered else "No messages yet."
            strip = Strip([Segment(text, self._look("quiet"))])
        else:
            strip = Strip([])
        background = self._background
        return strip.apply_style(background).adjust_cell_length(self.size.width, background)

    def _lay_out(self) -> list[_Row]:
        entries = self.feed.entries
        height = self.size.height
        if not entries:
            self._top = None
            return []
        self._share_spare_lines()
        if self._top:
            seq, above = self._top
            index = next((n for n, one in enumerate(entries) if one.seq >= seq), len(entries) - 1)
            rows = self._rows_from(index, above, height + 1)
            if self._bodies.missing:  # Heights are not known yet, so the place must stay as it is.
                return rows[:height] if len(rows) > height else self._last_rows()
            if len(rows) > height:
                self._top = (rows[0].entry.seq, rows[0].line)
                return rows[:height]
        rows = self._last_rows()
        if self._top and self.is_reading and (self._bodies.missing or not self._is_wide):
            return rows
        if self._top and not self.feed.has_newer:
            self._top = None
            self._revision = None
        elif self._top:
            self._top = (rows[0].entry.seq, rows[0].line)
        return rows

    @property
    def _is_wide(self) -> bool:
        return self.outer_size.width >= self.app.size.width - _PADDING

    def _share_spare_lines(self) -> None:
        """No message is folded while part of the sidebar is empty. The newest is served first."""
        spare = self.size.height + 1
        for entry in self.feed.entries[::-1]:
            if (spare := spare - self._card(entry).height) <= 0:
                return
        for entry in self.feed.entries[::-1]:
            if spare > 0 and (folded := self._card(entry)).is_folded:
                spare -= self._use(replace(folded, spare_lines=spare)).height - folded.height

    def _is_first_new(self, entry: Entry) -> bool:
        new_after = self._team.snapshot.new_after
        feed = self.feed
        if new_after is None or entry.seq <= new_after:
            return False
        first = next((one for one in feed.entries if one.seq > new_after), None)
        follows_old = not feed.has_older or feed.entries[0].seq <= new_after + 1
        return entry is first and follows_old

    def _last_rows(self) -> list[_Row]:
        entries = self.feed.entries
        height = self.size.height
        return self._rows_from(
            len(entries) - 1, self._card(entries[-1]).height - 1 - height, height
        )

    def _rows_from(self, index: int, above: int, count: int) -> list[_Row]:
        entries = self.feed.entries
        rows: list[_Row] = []
        while above < 0 and index > 0:
            index -= 1
            above += self._card(entries[index]).height
        for entry in entries[index:]:
            card = self._card(entry)
            # No gap follows the last card.
            height = card.height - 1 if entry is entries[-1] else card.height
            lines = range(max(above, 0), height)[: count - len(rows)]
            rows += [_Row(card.strip(line), entry, line) for line in lines]
            above -= height
            if len(rows) == count:
                break
        return rows

    def _card(self, entry: Entry) -> Card:
        if (seq := entry.seq) in self._cards:
            return self._cards[seq]
        team = self._team.snapshot
        width = self.size.width
        as_source = seq in self._as_source
        unfolded = (seq in self._unfolded) != (self.is_reading and not is_routine(entry.message))
        view = view_of(entry.message, body_width(width), whole=unfolded, source=as_source)
        receipts = receipts_of(entry, team)
        is_brief = self._is_brief(entry)
        entries = self.feed.entries
        later = (one for one in entries if one.seq > seq) if is_brief else iter(())
        following = next(later, None)
        card = Card(
            entry,
            [] if is_brief else self._bodies.get(view),
            receipts,
            withholdable(entry, team),
            team.channel,
            list(team.agents),
            width,
            self._looks,
            self.app.console,
            chosen=self.has_focus and seq == self._chosen,
            unfolded=unfolded,
            as_source=as_source,
            shows_all_receipts=seq in self._with_all_receipts,
            is_first_new=self._is_first_new(entry),
            today=times.now().date(),
            is_brief=is_brief,
            has_gap=not (following and self._is_brief(following)),
        )
        return self._use(card)

    def _is_brief(self, entry: Entry) -> bool:
        is_opened = entry.seq in self._unfolded or entry.seq in self._as_source
        return not is_opened and is_routine(entry.message)

    def _use(self, card: Card) -> Card:
        """Laying a card out is slow, and most are as they were at the last redraw."""
        key = card.entry.seq, card.spare_lines
        earlier = self._laid_out_before.get(key)
        card = earlier if earlier and earlier == card else card
        self._cards[card.entry.seq] = card
        self._laid_out[key] = card
        return card

    def _look(self, name: str) -> Style:
        return self.get_component_rich_style(f"conversation--{name}", partial=True)

    def _choose(self, entry: Entry) -> None:
        self._chosen = entry.seq
        self.post_message(self.MessageChosen(entry))

    def _run_on_chosen(self, command: MessageCommand) -> None:
        if entry := self.chosen:
            self.post_message(self.CommandGiven(command, entry))

    def _redraw_in_place(self, entry: Entry) -> None:
        """Keep the top of a card where it is while its height changes."""
        tops = (y - row.line for y, row in enumerate(self._rows) if row.entry.seq == entry.seq)
        self._top = (entry.seq, -max(next(tops, 0), 0))
        self.redraw()

    def _prepare(self, entries: Sequence[Entry]) -> None:
        self._bodies.keep_only({entry.message.id for entry in self.feed.entries})
        if self._body_width:  # It has none until the sidebar is first shown.
            self._bodies.lay_out(view_of(entry.message, self._body_width) for entry in entries)

    def _next_job(self) -> Callable[[], Awaitable[None]] | None:
        if self._bodies.missing:
            return self._lay_out_bodies
        if self._revision != self._due_revision:
            return self._load_changes
        return None if self.following else self._next_load()

    def _next_load(self) -> Callable[[], Awaitable[None]] | None:
        feed = self.feed
        shown = list(dict.fromkeys(entry.seq for _, entry, _ in self._rows))
        if feed.has_older and any(one.seq in shown for one in feed.entries[:_LOAD_WITHIN]):
            return feed.add_older
        if feed.has_newer and any(one.seq in shown for one in feed.entries[-_LOAD_WITHIN:]):
            return feed.add_newer
        if set(shown) <= set(self._states_reloaded):
            return None

        async def reload_states() -> None:
            self._states_reloaded = shown
            await feed.reload_states(shown)

        return reload_states

    async def _lay_out_bodies(self) -> None:
        # The repaint that is due would take twice as long with a thread working beside it.
        await asyncio.sleep(_REPAINT_STARTS_WITHIN)
        await asyncio.to_thread(self._bodies.lay_out, list(self._bodies.missing))

    async def _load_changes(self) -> None:
        self._revision = self._due_revision
        self._states_reloaded = []
        await (self.feed.show_latest if self.following else self.feed.notice_changes)()

    async def _do_next_job(self) -> None:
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
                self._loaded = True
                self._working = False
                self.redraw()
