"""One message and its receipts, as the lines that the conversation shows."""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from panepal.mail.model.message import (
    FOLLOW_UP_KEY,
    ROUTINE_LABEL,
    SHORT_ID,
    TASK_KEY,
    TASK_LABEL,
    Message,
)
from panepal.mail.model.types import Entry
from panepal.names import ALL, HUMAN, PANEPAL
from panepal.text import one_line
from panepal.times import time_of
from panepal.views.team_view import WindowView
from panepal.window.commands import MessageCommand
from panepal.window.sidebar.body import DECORATION, FOLDED_CHARACTERS, Lines

_SETTLED = {
    "read": ("✓", "quiet"),
    "answered": ("✓✓", "good"),
    "withheld": ("⊘", "bad"),
    "sealed": ("◆", "held"),
    "expired": ("✕", "quiet"),
    "cancelled": ("✕", "quiet"),
}
_ROUTINE = ("read", "answered")
_WORST_FIRST = ("bad", "held", "good", "quiet")
GUTTER = 2
_FOLD_ABOVE = 16
_FOLD_TO = 10
_GUTTER_LOOK = Style(bold=False) + DECORATION
_OPEN = ("open", "progress", "blocked")
_AGENT_COLORS = ("magenta", "cyan", "green", "yellow", "bright_magenta", "bright_cyan", "red")


@dataclass(frozen=True)
class Receipt:
    glyph: str
    name: str
    state: str
    look: str
    in_full: str | None = None
    """What follows the glyph, where there is more to say than the name and the state."""

    def __str__(self) -> str:
        return f"{self.glyph} {self.in_full or f'{self.name} {self.state}'}"


def receipts_of(entry: Entry, team: WindowView) -> list[Receipt]:
    return [_receipt(entry, name, team) for name in entry.states]


def counted(receipts: Sequence[Receipt]) -> list[Receipt]:
    """One for each state, with a count in place of several names. The worst comes first."""
    counts = Counter(one.state for one in receipts)
    each = {}
    for receipt in receipts:
        if (count := counts[receipt.state]) > 1:
            receipt = replace(receipt, name=str(count))
        each[receipt.state] = receipt if receipt.name == HUMAN else replace(receipt, in_full=None)
    return sorted(each.values(), key=lambda one: _WORST_FIRST.index(one.look))


def _receipt(entry: Entry, name: str, team: WindowView) -> Receipt:
    state = entry.states[name]
    agent = team.agents.get(name)
    id = entry.message.id
    if state == "read" and agent and id in agent.unanswered:
        return Receipt("▲", name, "unanswered", "bad", f"{name} read, unanswered")
    if state in _SETTLED:
        glyph, look = _SETTLED[state]
        return Receipt(glyph, "you" if name == HUMAN else name, state, look)
    if name == HUMAN:
        return Receipt("▲", name, "for you", "held", "for you")
    if team.mail.pause and entry.message.sender != HUMAN:
        return Receipt("‖", name, "waiting", "held", f"{name} waiting: delivery is paused")
    if agent and entry.message.wake:
        if id in agent.at_next_step:
            return Receipt("→", name, "at next step", "good", f"{name} gets it at its next step")
        if id in agent.woken_for and not agent.stuck:
            return Receipt("→", name, "woken", "good")
        if reason := agent.hold or agent.stuck:
            who = "" if name in reason else f"{name} "
            return Receipt("‖", name, "waiting", "held", f"{who}waiting: {reason}")
    return Receipt("○", name, "queued", "quiet")


def is_routine(message: Message) -> bool:
    """Whether it is a notice of panepal's that needs no look.

    What panepal asks of a task's agent is the task, a finding, or something that has failed.
    """
    if message.sender != PANEPAL or (message.key or "").startswith((TASK_KEY, FOLLOW_UP_KEY)):
        return False
    return message.recipient != HUMAN or ROUTINE_LABEL in message.labels


def is_of_task(message: Message, team: WindowView) -> bool:
    thread = (message.thread or message.id)[SHORT_ID]
    is_own = TASK_LABEL in message.labels or message.sender == PANEPAL
    return is_own and any(task.id == thread for task in team.tasks)


def body_width(card_width: int) -> int:
    return max(card_width - GUTTER, 4)


def withholdable(entry: Entry, team: WindowView) -> list[str]:
    """The addressees that it can be withheld from, or released to."""
    states = ("queued", "withheld") if team.mail.pause else ("withheld",)
    return [name for name, state in entry.states.items() if state in states and name != HUMAN]


@dataclass(frozen=True)
class Card:
    """Equal cards look the same, so one that has been laid out can stand for the other."""

    entry: Entry
    body: Lines
    receipts: Sequence[Receipt]
    withholdable: Sequence[str]
    channel: str
    agents: Sequence[str]
    width: int
    looks: Mapping[str, Style]
    console: Console
    chosen: bool
    unfolded: bool
    as_source: bool
    shows_all_receipts: bool
    is_first_new: bool
    today: date
    """A time has its date once the day is over."""
    is_brief: bool = False
    """A routine notice takes one line, until the user opens it."""
    has_gap: bool = True
    spare_lines: int = 0
    """How many more lines of a folded body it has room for."""
    _strips: dict[int, Strip] = field(default_factory=dict, init=False, compare=False)

    @property
    def is_folded(self) -> bool:
        return self._is_long and not (self.unfolded or self.as_source)

    @property
    def _is_long(self) -> bool:
        most = max(_FOLD_ABOVE, _FOLD_TO + self.spare_lines + 1)
        return len(self.body) > most or len(self.entry.message.body) > FOLDED_CHARACTERS

    @property
    def height(self) -> int:
        """The number of its lines, including the gap below it."""
        return len(self._lines) + self.has_gap

    def strip(self, line: int) -> Strip:
        if line not in self._strips:
            self._strips[line] = self._strip(line)
        return self._strips[line]

    def _strip(self, line: int) -> Strip:
        if line == len(self._lines):
            return Strip([])
        if self.is_first_new and not line:
            return Strip([Segment(" new ".center(self.width, "─"), self.looks["new"] + DECORATION)])
        color = self._color(self.entry.message.sender)
        bar = "█ " if self.chosen else "· " if self.is_brief else "▎ "
        gutter = Segment(bar, color + _GUTTER_LOOK)
        return Strip([gutter, *self._lines[line]])

    @cached_property
    def _lines(self) -> Lines:
        above: Lines = [[]] if self.is_first_new else []
        if self.is_brief:
            is_held = any(receipt.look in ("held", "bad") for receipt in self.receipts)
            return [*above, *self._wrap(self._brief(), *(self._receipts() if is_held else ()))]
        return [*above, *self._wrap(self._head()), *self._body(), *self._wrap(*self._foot())]

    def _color(self, name: str) -> Style:
        if name in (HUMAN, PANEPAL):
            return self.looks["own" if name == HUMAN else "quiet"] + Style(bold=True)
        names = self.agents
        place = names.index(name) if name in names else zlib.crc32(name.encode(errors="replace"))
        return Style(color=_AGENT_COLORS[place % len(_AGENT_COLORS)], bold=True)

    def _brief(self) -> Text:
        message = self.entry.message
        to = "" if message.recipient == HUMAN else f"to {message.recipient or ALL}: "
        look = self.looks["quiet"] + Style.from_meta({"command": MessageCommand.TOGGLE_FOLD})
        text = Text(one_line(to + (message.subject or message.body), self.width), look)
        text.truncate(body_width(self.width), overflow="ellipsis")
        return text

    @property
    def _has_only_routine_receipts(self) -> bool:
        """A mark beside the time then stands for them, until the user chooses the message."""
        is_settled = all(receipt.state in _ROUTINE for receipt in self.receipts)
        return bool(self.receipts) and is_settled and not (self.shows_all_receipts or self.chosen)

    def _head(self) -> Text:
        message = self.entry.message
        quiet = self.looks["quiet"]
        to = one_line(message.recipient or ALL, 80)
        if message.channel != self.channel and "/" not in to:
            to = f"{one_line(message.channel, 80)}/{to}"
        head = Text.assemble(
            (one_line(message.sender, 80), self._color(message.sender)),
            (" (remote)" if message.remote else "", self.looks["held"]),
            (" → ", quiet),
            (to, quiet if to == ALL else self._color(to) + Style(bold=False)),
        )
        time = time_of(message.timestamp)
        mark = Text()
        if self._has_only_routine_receipts:
            glyph = min((receipt.glyph for receipt in self.receipts), key=len)
            mark = Text(f"{glyph} ", quiet)
        gap = max(self.width - GUTTER - head.cell_len - mark.cell_len - len(time), 1)
        return Text.assemble(head, " " * gap, mark, (time, quiet))

    def _body(self) -> Iterator[Sequence[Segment]]:
        message = self.entry.message
        if message.parse_error:
            problem = f"This file cannot be read: {one_line(message.parse_error, 200)}"
            yield from self._wrap(Text(problem, self.looks["bad"]))
            return
        if message.subject:
            yield from self._wrap(Text(one_line(message.subject, 200), "bold"))
        if self.is_folded:
            yield from self.body[: _FOLD_TO + self.spare_lines]
            yield from self._wrap(self._link("▸ show all", MessageCommand.TOGGLE_FOLD))
            return
        yield from self.body
        if self.entry.is_cut:
            rest = "Too long to show in full. Copy it to get all of it."
            yield from self._wrap(Text(rest, self.looks["held"]))
        if self.as_source:
            yield from self._wrap(self._link("▴ hide source", MessageCommand.TOGGLE_SOURCE))
        elif self._is_long or (self.unfolded and message.sender == PANEPAL):
            yield from self._wrap(self._link("▴ fold", MessageCommand.TOGGLE_FOLD))

    def _foot(self) -> Iterator[Text]:
        entry = self.entry
        message = self.entry.message
        quiet = self.looks["quiet"]
        is_task = TASK_LABEL in message.labels
        is_usual = entry.request == "answered" or (is_task and entry.request == "open")
        shows_request = entry.request and (self.chosen or not is_usual)
        tags = [f"request: {entry.request}"] if shows_request else []
        if message.from_pane and self.chosen:
            tags.append("taken from the pane")
        tags += filter(None, [message.status, message.source and f"source: {message.source}"])
        if message.sender != PANEPAL:
            tags += [f"#{label}" for label in message.labels if label != TASK_LABEL]
        tags += [f"file: {one.name} ({one.size:,} B)" for one in message.attachments]
        yield from self._flow([Text(one_line(tag, 80), quiet) for tag in tags])
        if not self._has_only_routine_receipts:
            yield from self._receipts()
        if self.chosen:
            links = [
                ("reply", MessageCommand.REPLY, "r"),
                ("copy", MessageCommand.COPY, "c"),
                ("thread", MessageCommand.SHOW_THREAD, "t"),
                ("source", MessageCommand.TOGGLE_SOURCE, "s"),
            ]
            if entry.request in _OPEN:
                links.append(("cancel (x)", MessageCommand.CANCEL, "x"))
            if names := self.withholdable:
                released = all(entry.states[name] == "withheld" for name in names)
                label = "release (w)" if released else "withhold"
                links.append((label, MessageCommand.WITHHOLD, "w"))
            yield from self._flow([self._key_link(*link) for link in links])

    def _receipts(self) -> Iterator[Text]:
        """One line, unless the user has opened it."""
        receipts = self.receipts
        width = body_width(self.width)
        whole = [
            self._receipt(one) for one in receipts[: None if self.shows_all_receipts else width]
        ]
        if sum(one.cell_len + 2 for one in whole) - 2 <= width:
            yield from self._flow(whole)
            return
        toggle = MessageCommand.TOGGLE_RECEIPTS
        if self.shows_all_receipts:
            yield from self._flow([*whole, self._link("▴ less", toggle)])
            return
        line = Text("  ").join(map(self._receipt, counted(receipts)) if whole[1:] else whole)
        line.truncate(width - 2, overflow="ellipsis")
        line.stylize(Style.from_meta({"command": toggle}))
        yield Text.assemble(line, self._link(" ▸", toggle))

    def _receipt(self, receipt: Receipt) -> Text:
        return Text(one_line(str(receipt)), self.looks[receipt.look])

    def _key_link(self, label: str, command: MessageCommand, key: str) -> Text:
        link = self._link(label, command)
        link.stylize("bold underline", label.index(key), label.index(key) + 1)
        return link

    def _link(self, text: str, command: MessageCommand) -> Text:
        return Text(text, self.looks["own"] + Style.from_meta({"command": command}))

    def _flow(self, parts: Sequence[Text]) -> list[Text]:
        """Put parts side by side while they fit, so that none is split needlessly."""
        lines: list[Text] = []
        for part in parts:
            if lines and lines[-1].cell_len + 2 + part.cell_len <= self.width - GUTTER:
                lines[-1] = Text.assemble(lines[-1], "  ", part)
            else:
                lines.append(part)
        return lines

    def _wrap(self, *texts: Text) -> Iterator[Sequence[Segment]]:
        for text in texts:
            for line in Text.assemble(text).wrap(self.console, body_width(self.width)):
                yield list(line.render(self.console))
