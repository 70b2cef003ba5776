"""Draws who talks to whom: as rows of text, and as ribbons in an SVG picture."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from html import escape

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
_BAR = 8
_GAP = 18
_RIBBONS_HEIGHT = 150
_HUES = (212, 24, 150, 280, 340, 186, 88, 250)


def text_rows(traffic: Sequence[Traffic], columns: int) -> Iterator[tuple[str, str]]:
    """Each pair's route with its count, and its bar. The busiest sender comes first."""
    senders = _totals((pair.sender, pair.count) for pair in traffic)
    left = max(len(_name(pair.sender)) for pair in traffic)
    right = max(len(_name(pair.recipient)) for pair in traffic)
    most = max(pair.count for pair in traffic)
    for sender in senders:
        pairs = [pair for pair in traffic if pair.sender == sender]
        for number, pair in enumerate(pairs):
            is_last = number == len(pairs) - 1
            if number == 0:
                trunk = f"{_name(sender)} ".ljust(left + 2, "─") + ("─" if is_last else "┬")
            else:
                trunk = " " * (left + 2) + ("└" if is_last else "├")
            count = f"{pair.count:,}".rjust(len(f"{most:,}"))
            route = f"{trunk}─▶ {_name(pair.recipient):<{right}}  {count}"
            room = max(1, min(40, columns - len(route) - 1))
            whole, part = divmod(max(1, round(8 * room * pair.count / most)), 8)
            yield route, ("█" * whole + _EIGHTHS[part]).rstrip()


class Hues(dict[str, int]):
    """Gives each name a hue as it is first seen, so that a small team has no two alike."""

    def __missing__(self, name: str) -> int:
        taken = len(self) - (HUMAN in self)
        spare = _HUES[taken] if taken < len(_HUES) else zlib.crc32(name.encode()) % 360
        self[name] = 45 if name == HUMAN else spare
        return self[name]


def picture(counts: Counter[tuple[str, str]], hues: Hues) -> str:
    """Senders stand on the left and recipients on the right. A ribbon's width is its count."""
    counts = _folded(counts)
    scale = _RIBBONS_HEIGHT / counts.total()
    senders = _totals((sender, count) for (sender, _), count in counts.items())
    recipients = _totals((recipient, count) for (_, recipient), count in counts.items())
    height = _RIBBONS_HEIGHT + _GAP * max(len(senders), len(recipients))
    starts = _tops(senders, scale, height)
    ends = _tops(recipients, scale, height)
    nodes = [
        *(_node(name, n, starts[name], scale, hues[name], True) for name, n in senders.items()),
        *(_node(name, n, ends[name], scale, hues[name], False) for name, n in recipients.items()),
    ]
    ribbons = []
    for sender, recipient in sorted(counts, key=lambda pair: (starts[pair[0]], ends[pair[1]])):
        count = counts[sender, recipient]
        width = count * scale
        start = starts[sender]
        end = ends[recipient]
        starts[sender] = start + width
        ends[recipient] = end + width
        ribbons.append(
            f'<path style="--hue:{hues[sender]}" d="{_ribbon(start, end, max(width, 1))}">'
            f"<title>{escape(_name(sender))} → {escape(_name(recipient))}: {count:,}</title></path>"
        )
    return (
        f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="Who talks to whom">'
        f"{''.join(ribbons + nodes)}</svg>"
    )


def _name(name: str) -> str:
    return one_line(name, _LONGEST_NAME)


def _totals(counts: Iterable[tuple[str, int]]) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for name, count in counts:
        totals[name] += count
    return dict(totals.most_common())


def _folded(counts: Counter[tuple[str, str]]) -> Counter[tuple[str, str]]:
    senders, recipients = (
        list(_totals((pair[side], count) for pair, count in counts.items()))[:_MOST_NODES]
        for side in (0, 1)
    )
    folded: Counter[tuple[str, str]] = Counter()
    for (sender, recipient), count in counts.items():
        start = sender if sender in senders else _OTHERS
        folded[start, recipient if recipient in recipients else _OTHERS] += count
    return folded


def _tops(totals: dict[str, int], scale: float, height: int) -> dict[str, float]:
    tops = {}
    top = (height - _RIBBONS_HEIGHT - _GAP * (len(totals) - 1)) / 2
    for name, count in totals.items():
        tops[name] = top
        top += count * scale + _GAP
    return tops


def _node(name: str, count: int, top: float, scale: float, hue: int, is_sender: bool) -> str:
    x, text_x, anchor = (
        (_LEFT - _BAR, _LEFT - 2 * _BAR, "end")
        if is_sender
        else (_RIGHT, _RIGHT + 2 * _BAR, "start")
    )
    return (
        f'<rect style="--hue:{hue}" x="{x}" y="{top:.1f}" width="{_BAR}" rx="2" '
        f'height="{max(count * scale, 2):.1f}"/>'
        f'<text x="{text_x}" y="{top + count * scale / 2:.1f}" text-anchor="{anchor}">'
        f"{escape(_name(name))} <tspan>{count:,}</tspan></text>"
    )


def _ribbon(start: float, end: float, width: float) -> str:
    middle = (_LEFT + _RIGHT) // 2
    low_start = start + width
    low_end = end + width
    return (
        f"M{_LEFT} {start:.1f}C{middle} {start:.1f} {middle} {end:.1f} {_RIGHT} {end:.1f}"
        f"V{low_end:.1f}C{middle} {low_end:.1f} {middle} {low_start:.1f} {_LEFT} {low_start:.1f}Z"
    )
