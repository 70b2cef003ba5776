"""Who talks to whom, over a chosen time."""

import asyncio

from panepal.hub.web.flow_picture import picture_of
from panepal.hub.web.pages.conversation import first_channel
from panepal.hub.web.visit import Route, View, Visit
from panepal.mail.model.times import parse_time
from panepal.mail.operations import browsing, history

_SPANS = {"1h": "Hour", "24h": "Day", "7d": "Week", "30d": "Month", "": "All"}
_MOST_PAIRS = 200


async def page(visit: Visit, channel: str) -> View:
    mail = visit.home.mail(channel)
    since = visit.query("since")
    if since:
        traffic = await asyncio.to_thread(browsing.traffic_since, mail, parse_time(since))
    else:
        traffic = await asyncio.to_thread(history.traffic, mail)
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
