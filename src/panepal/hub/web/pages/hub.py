"""Who may get in: the hub's tokens and invitations, and the console's logins."""

import asyncio
import time
from dataclasses import replace
from typing import Any

from panepal.errors import BadInput, NotFound
from panepal.hub.tokens import Grant, Tokens, check_token_name, parse_reach
from panepal.hub.urls import join_command, last_url, setup_lines
from panepal.hub.web.logins import Logins
from panepal.hub.web.visit import Done, Route, View, Visit
from panepal.mail.model.units import parse_duration
from panepal.mail.store import workspaces
from panepal.names import check_channel_name

_LIFETIMES = {"8h": "8 hours", "7d": "7 days", "30d": "30 days", "365d": "A year", "": "Never"}
_INVITATION_MINUTES = 10


async def page(visit: Visit) -> View:
    home = visit.home.path
    values = {
        "grants": await asyncio.to_thread(Tokens(home).listed),
        "logins": await asyncio.to_thread(Logins(home).current),
        "url": _hub_url(visit),
        "lifetimes": _LIFETIMES,
    }
    return View("hub.html", "Hub", values, is_polled=True)


async def add(visit: Visit) -> Done:
    kind = "invitation" if visit.field("kind") == "invitation" else "token"
    make = _invite if kind == "invitation" else _add_token
    if (expires := visit.field("expires")) not in _LIFETIMES:
        raise BadInput(f"{expires[:40]!r} is not a valid lifetime. Choose one from the list.")
    grant = _grant(visit)
    warning = await asyncio.to_thread(Tokens(visit.home.path).warning_for, grant)
    values = await asyncio.to_thread(make, visit, grant, parse_duration(expires or "0") or None)
    shown = View("secret.html", f"The {kind} for {grant.address}", values | {"warning": warning})
    return Done(visit.link("hub"), result=shown)


def _grant(visit: Visit) -> Grant:
    return Grant(
        check_channel_name(visit.field("channel").strip()),
        check_token_name(visit.field("name").strip()),
        parse_reach(visit.field("allow").replace(",", " ").split()),
        time.time(),
        None,
        login=visit.login.id,
    )


def _add_token(visit: Visit, grant: Grant, lifetime: float | None) -> dict[str, Any]:
    grant = replace(grant, expires=lifetime and grant.created + lifetime)
    token = Tokens(visit.home.path).issue(grant)
    lines = {"token": token, **setup_lines(_hub_url(visit), token)}
    text = "It is shown only once. Paste the line for your harness on the other machine."
    return {"text": text, "lines": lines}


def _invite(visit: Visit, grant: Grant, lifetime: float | None) -> dict[str, Any]:
    expires = grant.created + _INVITATION_MINUTES * 60
    code = Tokens(visit.home.path).invite(replace(grant, expires=expires, token_lifetime=lifetime))
    text = f"Run this on the other machine within {_INVITATION_MINUTES} minutes. It works once."
    return {"text": text, "lines": {"join": join_command(_hub_url(visit), code)}}


def _hub_url(visit: Visit) -> str:
    if visit.options.has_hub:
        return visit.options.url
    return last_url(workspaces.of_home(visit.home.path).root)


async def revoke(visit: Visit) -> Done:
    address = visit.field("address")
    if not await asyncio.to_thread(Tokens(visit.home.path).revoke, address):
        raise NotFound(f"{address[:130]} has no token. It may have been revoked already.")
    return Done(visit.link("hub"), f"Revoked {address}.")


async def revoke_login(visit: Visit) -> Done:
    id = visit.field("id").lower()
    await asyncio.to_thread(Logins(visit.home.path).revoke, id)
    notice = "That login has ended."
    if addresses := await asyncio.to_thread(Tokens(visit.home.path).made_in_console, id):
        notice += f" Its tokens work until you revoke them above: {', '.join(addresses)}."
    return Done(visit.link("hub"), notice)


ROUTES = [
    Route("GET", "/hub", page),
    Route("POST", "/hub/add", add),
    Route("POST", "/hub/revoke", revoke),
    Route("POST", "/hub/logins/revoke", revoke_login),
]
