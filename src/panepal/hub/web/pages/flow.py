"""Who talks to whom: the busiest names on a circle, with an arrow for each pair."""

import asyncio
import cmath
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from panepal.hub.web.pages.conversation import first_channel
from panepal.hub.web.visit import Route, View, Visit
from panepal.mail.model.types import Traffic
from panepal.mail.model.units import parse_time
from panepal.mail.operations import history

_MOST_NAMES = 8
_MOST_ARROWS = 14
_CENTRE = 200 + 180j
_RADIUS = 128
_NODE = 24
_BEND = 46
_HEAD = 11


class Node(NamedTuple):
    name: str
    x: int
    y: int
    label_y: int


class Arrow(NamedTuple):
    pair: Traffic
    line: str
    head: str
    width: float
    x: int
    y: int
    """`x` and `y` are where its count stands."""


class Picture(NamedTuple):
    nodes: list[Node]
    arrows: list[Arrow]
    is_whole: bool
    top: int
    height: int


def picture_of(traffic: Sequence[Traffic]) -> Picture:
    """The busiest pair comes first in `traffic`."""
    totals: Counter[str] = Counter()
    for pair in traffic[:_MOST_ARROWS]:
        totals[pair.sender] += pair.count
        totals[pair.recipient] += pair.count
    # Sorted by name, so that nobody moves as the counts grow.
    names = sorted(name for name, _ in totals.most_common(_MOST_NAMES))
    first = math.pi if len(names) == 2 else -math.pi / 2
    places = {
        name: _CENTRE + cmath.rect(_RADIUS, first + math.tau * number / len(names))
        for number, name in enumerate(names)
    }
    most = max(pair.count for pair in traffic)
    arrows = [
        _arrow(pair, places[pair.sender], places[pair.recipient], most)
        for pair in traffic
        if pair.sender != pair.recipient and {pair.sender, pair.recipient} <= places.keys()
    ][:_MOST_ARROWS]
    nodes = [_node(name, at) for name, at in places.items()]
    top = min(node.y for node in nodes) - 2 * _NODE - 4
    height = max(node.y for node in nodes) + 2 * _NODE + 4 - top
    return Picture(nodes, arrows, len(arrows) == len(traffic), top, height)


def _node(name: str, at: complex) -> Node:
    is_above = at.imag < _CENTRE.imag - 1
    label_y = at.imag + (-_NODE - 9 if is_above else _NODE + 19)
    return Node(name, round(at.real), round(at.imag), round(label_y))


def _arrow(pair: Traffic, start: complex, end: complex, most: int) -> Arrow:
    """It bends to its left, so that the answers' arrow lies beside it."""
    bend = (start + end) / 2 - _towards(start, end) * 1j * _BEND * min(1, abs(end - start) / 200)
    tail = start + _towards(start, bend) * (_NODE + 3)
    back = _towards(end, bend)
    tip = end + back * (_NODE + 3)
    width = 1.5 + 4 * math.sqrt(pair.count / most)
    neck = tip + back * _HEAD
    side = back * 1j * (width / 2 + 4)
    # Off the middle, where the arrows across the circle would all put their counts.
    label = 0.36 * tail + 0.48 * bend + 0.16 * neck
    return Arrow(
        pair,
        f"M{_point(tail)}Q{_point(bend)} {_point(neck)}",
        f"M{_point(tip)}L{_point(neck + side)} {_point(neck - side)}Z",
        round(width, 1),
        round(label.real),
        round(label.imag),
    )


def _towards(start: complex, end: complex) -> complex:
    return (end - start) / abs(end - start)


def _point(at: complex) -> str:
    return f"{at.real:.1f} {at.imag:.1f}"


_SPANS = {"1h": "Hour", "24h": "Day", "7d": "Week", "30d": "Month", "": "All"}
_MOST_PAIRS = 200


async def page(visit: Visit, channel: str) -> View:
    mail = visit.home.mail(channel)
    since = visit.query("since")
    traffic = await asyncio.to_thread(history.traffic, mail, parse_time(since) if since else None)
    values = {
        "channel": channel,
        "since": since,
        "spans": _SPANS,
        "traffic": traffic[:_MOST_PAIRS],
        "pairs_left_out": len(traffic[_MOST_PAIRS:]),
        "total": sum(pair.count for pair in traffic),
        "picture": picture_of(traffic) if traffic else None,
    }
    return View("flow.html", f"Flow · {channel}", values, (channel,))


ROUTES = [Route("GET", "/flow", first_channel), Route("GET", "/flow/{channel}", page)]
