"""A pane's screen as a template needs it: spans that can be read, and a dialog's choices."""

import re
from collections import Counter
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from panepal.agents.operations.screens import Screen, ScreenRun
from panepal.terminal import BOLD, DIM, HIDDEN, ITALIC, REVERSE, STRIKE, UNDERLINE
from panepal.terminal.style import channels

_LOOKS = {BOLD: "b", ITALIC: "i", UNDERLINE: "u", STRIKE: "s"}
_LEAST_CONTRAST = 4.6
_BOX = "\u2500-\u259f"
_BLANKS = " │┃║"
_RULE = re.compile(f"[ {_BOX}]+")
_RIGHT_EDGE = re.compile(f"[ {_BOX}]*$")
_CHOICE = re.compile(rf"[^\w]{{0,12}}?(?P<key>[1-9])\. (?P<label>.*?)[ {_BOX}]*")
_HIDDEN_LINES = re.compile(
    rf"[ .{_BOX}]*(?:[↑↓] \d+ more lines?|\[… \d+ lines?\]|(?:first |last )?\d+ lines? hidden)"
)
# Each is a dialog's own hint, the key that it names, and a label for that.
_HINTED_KEYS = (
    (re.compile(r" *\[… \d+ lines?\] \^a view all *"), "C-a", "View all"),
    (re.compile(r" *q close *"), "q", "Close"),
)
# A numbered list that ends further up is a part of the talk, and not the dialog's own.
_MOST_ROWS_BELOW_CHOICES = 6


class Span(NamedTuple):
    text: str
    colour: str | None
    background: str | None
    looks: str


class Row(NamedTuple):
    spans: list[Span]
    edge: list[Span]
    """The padding and the border at its right, which are left out when rows are wrapped."""
    kind: str
    """`text`, `rule` or `blank`."""
    background: str | None
    """That of most of its width, which then also fills the ends of its wrapped lines."""


class Choice(NamedTuple):
    key: str
    label: str
    more: str = ""
    """The indented rows under it: the rest of the label, or a description."""


class ShownScreen(NamedTuple):
    cols: int
    colour: str
    background: str
    rows: list[Row]
    dialog: str | None
    choices: list[Choice]
    hides_lines: bool
    """Whether the program says that it has no room for a part of its dialog."""
    hinted_keys: list[tuple[str, str]]
    """The keys, with their labels, that show that part and come back from it."""


def show(screen: Screen) -> ShownScreen:
    texts = ["".join(run.text for run in row) for row in screen.rows]
    used = max((place + 1 for place, text in enumerate(texts) if text.strip()), default=1)
    hides_lines = bool(screen.dialog) and any(map(_HIDDEN_LINES.match, texts))
    may_choose = screen.dialog and not hides_lines and not _has_text_field(screen, texts)
    return ShownScreen(
        screen.cols,
        _hex(_readable(screen.foreground, screen.background)),
        _hex(screen.background),
        [_row(screen, runs, text) for runs, text in zip(screen.rows[:used], texts, strict=False)],
        screen.dialog,
        choices_in(texts) if may_choose else [],
        hides_lines,
        [(key, label) for hint, key, label in _HINTED_KEYS if any(map(hint.fullmatch, texts))],
    )


def _has_text_field(screen: Screen, texts: list[str]) -> bool:
    """A digit would be typed there. Most programs draw its cursor as one cell in reverse."""
    matches = enumerate(map(_CHOICE.fullmatch, texts))
    first_choice = max((at for at, match in matches if match and match["key"] == "1"), default=0)
    return screen.shows_cursor or any(
        run.flags & REVERSE and len(run.text) == 1
        for row in screen.rows[first_choice:]
        for run in row
    )


def choices_in(rows: list[str]) -> list[Choice]:
    """The last list that is numbered from 1, if it stands at the foot of the screen."""
    found: list[Choice] = []
    below = 0
    column = 0
    for row in rows:
        match = _CHOICE.fullmatch(row)
        if match and int(match["key"]) in (1, len(found) + 1):
            found = [*found[: int(match["key"]) - 1], Choice(match["key"], match["label"])]
            below = 0
            column = match.start("label")
        elif match:
            found = []
        elif (
            found and not below and row[column:].strip(_BLANKS) and not row[:column].strip(_BLANKS)
        ):
            more = f"{found[-1].more} {row.strip(_BLANKS)}".strip()
            found[-1] = found[-1]._replace(more=more)
        else:
            below += any(map(str.isalnum, row))
    is_in_columns = any(re.search(r"\s{2}\W*\d\. ", choice.label) for choice in found)
    return found if found[1:] and below <= _MOST_ROWS_BELOW_CHOICES and not is_in_columns else []


def _row(screen: Screen, runs: tuple[ScreenRun, ...], text: str) -> Row:
    if not text.strip():
        kind = "blank"
    elif _RULE.fullmatch(text):
        kind = "rule"
    else:
        kind = "text"
    room = len(text)
    if kind == "text" and (edge := _RIGHT_EDGE.search(text)):
        room = edge.start()
    inside = []
    outside = []
    for run in runs:
        span = _span(screen, run)
        inside.append(span._replace(text=span.text[:room]))
        outside.append(span._replace(text=span.text[room:]))
        room = max(0, room - len(run.text))
    widths = Counter(run.background for run in runs for _ in run.text)
    wide = (one for one, width in widths.items() if width > screen.cols * 0.9)
    background = next((_hex(one) for one in wide if one != screen.background), None)
    return Row(_joined(inside), _joined(outside), kind, background)


def _joined(spans: list[Span]) -> list[Span]:
    groups = groupby((span for span in spans if span.text), lambda span: span[1:])
    return [Span("".join(span.text for span in group), *style) for style, group in groups]


def _span(screen: Screen, run: ScreenRun) -> Span:
    colour = run.foreground
    background = run.background
    if run.flags & REVERSE:
        colour, background = background, colour
    if run.flags & DIM:
        colour = _mixed(colour, background, 0.4)
    colour = _readable(colour, background)
    return Span(
        " " * len(run.text) if run.flags & HIDDEN else run.text,
        None if colour == screen.foreground else _hex(colour),
        None if background == screen.background else _hex(background),
        " ".join(name for flag, name in _LOOKS.items() if run.flags & flag),
    )


@lru_cache(maxsize=1024)
def _readable(colour: int, background: int) -> int:
    """The nearest colour with the contrast that WCAG asks of text, as a phone may be in the sun."""
    extreme = max((0x000000, 0xFFFFFF), key=lambda one: _contrast(one, background))
    steps = (_mixed(colour, extreme, step / 20) for step in range(20))
    return next((one for one in steps if _contrast(one, background) >= _LEAST_CONTRAST), extreme)


def _contrast(one: int, other: int) -> float:
    darker, lighter = sorted((_luminance(one), _luminance(other)))
    return (lighter + 0.05) / (darker + 0.05)


def _luminance(colour: int) -> float:
    shares = (value / 255 for value in channels(colour))
    red, green, blue = (s / 12.92 if s <= 0.04045 else ((s + 0.055) / 1.055) ** 2.4 for s in shares)
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


def _mixed(one: int, other: int, share: float) -> int:
    pairs = zip(channels(one), channels(other), strict=True)
    red, green, blue = (round(first + (second - first) * share) for first, second in pairs)
    return red << 16 | green << 8 | blue


def _hex(colour: int) -> str:
    return f"#{colour:06x}"
