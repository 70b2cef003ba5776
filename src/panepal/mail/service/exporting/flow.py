"""Draws who talks to whom: as rows of text, and as ribbons in an SVG picture."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from panepal.mail.model.types import Traffic
from panepal.names import HUMAN
from panepal.text import one_line

_LONGEST_NAME = 28
_EIGHTHS = " ▏▎▍▌▋▊▉"
_MOST_NODES = 10
_OTHERS = "(others)"
_WIDTH = 800
_LEFT = 235
_RIGHT = 565
_GAP = 18
_RIBBONS_HEIGHT = 150
_HUES = (212, 24, 150, 280, 340, 186, 88, 250)


def text_rows(traffic: Sequence[Traffic], columns: int) -> Iterator[tuple[str, str]]:
    """Each pair's route with its count, and its bar. The busiest sender comes first."""
    senders = _totals((pair.sender, pair.count) for pair in traffic)
    left = max(len(short_name(pair.sender)) for pair in traffic)
    right = max(len(short_name(pair.recipient)) for pair in traffic)
    most = max(pair.count for pair in traffic)
    for sender in senders:
        pairs = [pair for pair in traffic if pair.sender == sender]
        for number, pair in enumerate(pairs):
            is_last = number == len(pairs) - 1
            if number == 0:
                trunk = f"{short_name(sender)} ".ljust(left + 2, "─") + ("─" if is_last else "┬")
            else:
                trunk = " " * (left + 2) + ("└" if is_last else "├")
            count = f"{pair.count:,}".rjust(len(f"{most:,}"))
            route = f"{trunk}─▶ {short_name(pair.recipient):<{right}}  {count}"
            room = max(1, min(40, columns - len(route) - 1))
            whole, part = divmod(max(1, round(8 * room * pair.count / most)), 8)
            yield route, ("█" * whole + _EIGHTHS[part]).rstrip()


class Hues(dict[str, int]):
    """Gives each name a hue as it is first seen, so that a small team has no two alike."""

    def __missing__(self, name: str) -> int:
        taken = len(self.keys() - {HUMAN})
        if name == HUMAN:
            self[name] = 45
        elif taken < len(_HUES):
            self[name] = _HUES[taken]
        else:
            self[name] = zlib.crc32(name.encode()) % 360
        return self[name]


class Node(NamedTuple):
    name: str
    messages: int
    top: float
    height: float


class Ribbon(NamedTuple):
    sender: str
    recipient: str
    messages: int
    outline: str


class Picture(NamedTuple):
    senders: list[Node]
    recipients: list[Node]
    ribbons: list[Ribbon]
    height: int
    width: int = _WIDTH
    left: int = _LEFT
    right: int = _RIGHT


def picture(counts: Counter[tuple[str, str]]) -> Picture:
    """Senders are on the left and recipients on the right. A ribbon's width shows its count."""
    counts = _folded(counts)
    scale = _RIBBONS_HEIGHT / counts.total()
    sent = _totals((sender, count) for (sender, _), count in counts.items())
    received = _totals((recipient, count) for (_, recipient), count in counts.items())
    height = _RIBBONS_HEIGHT + _GAP * max(len(sent), len(received))
    senders = _column(sent, scale, height)
    recipients = _column(received, scale, height)
    starts = {node.name: node.top for node in senders}
    ends = {node.name: node.top for node in recipients}
    ribbons = []
    for sender, recipient in sorted(counts, key=lambda pair: (starts[pair[0]], ends[pair[1]])):
        count = counts[sender, recipient]
        outline = _outline(starts[sender], ends[recipient], max(count * scale, 1))
        ribbons.append(Ribbon(sender, recipient, count, outline))
        starts[sender] += count * scale
        ends[recipient] += count * scale
    return Picture(senders, recipients, ribbons, height)


def short_name(name: str) -> str:
    return one_line(name, _LONGEST_NAME)


def _totals(counts: Iterable[tuple[str, int]]) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for name, count in counts:
        totals[name] += count
    return dict(totals.most_common())


def _folded(counts: Counter[tuple[str, str]]) -> Counter[tuple[str, str]]:
    """Keep the busiest names on each side, and count the rest as one."""
    senders = list(_totals((sender, count) for (sender, _), count in counts.items()))
    recipients = list(_totals((recipient, count) for (_, recipient), count in counts.items()))
    folded: Counter[tuple[str, str]] = Counter()
    for (sender, recipient), count in counts.items():
        start = sender if sender in senders[:_MOST_NODES] else _OTHERS
        end = recipient if recipient in recipients[:_MOST_NODES] else _OTHERS
        folded[start, end] += count
    return folded


def _column(totals: dict[str, int], scale: float, height: int) -> list[Node]:
    nodes = []
    top = (height - _RIBBONS_HEIGHT - _GAP * (len(totals) - 1)) / 2
    for name, count in totals.items():
        nodes.append(Node(name, count, top, count * scale))
        top += count * scale + _GAP
    return nodes


def _outline(start: float, end: float, width: float) -> str:
    middle = (_LEFT + _RIGHT) // 2
    low_start = start + width
    low_end = end + width
    return (
        f"M{_LEFT} {start:.1f}C{middle} {start:.1f} {middle} {end:.1f} {_RIGHT} {end:.1f}"
        f"V{low_end:.1f}C{middle} {low_end:.1f} {middle} {low_start:.1f} {_LEFT} {low_start:.1f}Z"
    )
