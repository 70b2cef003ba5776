"""A workspace's connections, and for the hub's owner, all workspaces with their quotas."""

import asyncio
from functools import partial
from typing import Any

from panepal.errors import NotAllowed
from panepal.hub.web.visit import Done, Route, View, Visit, number
from panepal.mail.model.units import parse_size, show_size
from panepal.mail.service import cleanup
from panepal.mail.service import workspaces as managing
from panepal.mail.store import workspaces
from panepal.mail.store.workspaces import Workspace
from panepal.names import DEFAULT_WORKSPACE
from panepal.text import counted

_MOST_DAYS = 36_500


async def page(visit: Visit) -> View:
    def read() -> dict[str, Any]:
        own = _own(visit)
        is_owner = own.name == DEFAULT_WORKSPACE
        listed = workspaces.every(own.root) if is_owner else [own]
        return {"own": own, "is_owner": is_owner, "listed": listed, "show_size": show_size}

    values = await asyncio.to_thread(read)
    # Measuring walks through all of a workspace's files.
    values["used"] = {
        one.name: await visit.once(one, partial(asyncio.to_thread, workspaces.disk_usage, one.home))
        for one in values["listed"]
        if one.record.quota
    }
    return View("workspaces.html", "Workspaces", values, is_polled=True)


async def invite(visit: Visit) -> Done:
    own = _own(visit)
    values = {
        "text": "Enter it in the other workspace's console within a day. It works once.",
        "lines": {"code": await asyncio.to_thread(managing.invite, own)},
        "warning": None,
    }
    return _done(visit, result=View("secret.html", f"A code that connects to {own.name}", values))


async def connect(visit: Visit) -> Done:
    other = await asyncio.to_thread(managing.connect, _own(visit), visit.field("code"))
    return _done(visit, f"Connected to {other}.")


async def disconnect(visit: Visit) -> Done:
    await asyncio.to_thread(managing.disconnect, _own(visit), visit.field("name"))
    return _done(visit, "Disconnected. The open requests between the two are cancelled.")


async def prune(visit: Visit) -> Done:
    """Someone with only a login has no other way to make room under a quota."""
    days = min(number(visit.field("days"), "days"), _MOST_DAYS)
    count, errors = await asyncio.to_thread(cleanup.delete_old_mail, visit.home.path, days)
    if errors:
        raise errors[0]
    used = await asyncio.to_thread(workspaces.disk_usage, visit.home.path)
    return _done(
        visit, f"Deleted {counted(count, 'message')}. This workspace now uses {show_size(used)}."
    )


async def add(visit: Visit) -> Done:
    root = _as_owner(visit).root
    size = parse_size(visit.field("quota"))
    added = await asyncio.to_thread(managing.add, root, visit.field("name").strip(), size)
    values = {
        "text": "Run this on the hub's machine for a link that logs its user in.",
        "lines": {"link": f"panepal web link --workspace {added.name}"},
        "warning": None,
    }
    return _done(visit, result=View("secret.html", f"Added {added.name}", values))


async def set_quota(visit: Visit) -> Done:
    await asyncio.to_thread(managing.set_quota, _chosen(visit), parse_size(visit.field("quota")))
    return _done(visit, "The quota is set.")


async def remove(visit: Visit) -> Done:
    kept = await asyncio.to_thread(managing.remove, _chosen(visit))
    return _done(visit, f"Removed. Its files are kept in {kept}." if kept else "Removed.")


def _own(visit: Visit) -> Workspace:
    return workspaces.of_home(visit.home.path)


def _as_owner(visit: Visit) -> Workspace:
    if (own := _own(visit)).name != DEFAULT_WORKSPACE:
        raise NotAllowed("Only the hub's owner may add, remove or limit workspaces. Ask them.")
    return own


def _chosen(visit: Visit) -> Workspace:
    return workspaces.named(_as_owner(visit).root, visit.field("name"))


def _done(visit: Visit, notice: str = "", result: View | None = None) -> Done:
    return Done(visit.link("workspaces"), notice, result)


ROUTES = [
    Route("GET", "/workspaces", page),
    Route("POST", "/workspaces/invite", invite),
    Route("POST", "/workspaces/connect", connect),
    Route("POST", "/workspaces/disconnect", disconnect),
    Route("POST", "/workspaces/prune", prune),
    Route("POST", "/workspaces/add", add),
    Route("POST", "/workspaces/quota", set_quota),
    Route("POST", "/workspaces/remove", remove),
]
