"""A channel's messages, one thread of them, and writing as the user."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any
from urllib.parse import quote

from starlette.responses import RedirectResponse, Response

from panepal.agents.operations import turns
from panepal.errors import NotFound
from panepal.hub.web.visit import Done, Route, View, Visit, number
from panepal.mail.model.addresses import is_foreign
from panepal.mail.model.types import Entry, MailFilter, SendOptions
from panepal.mail.model.units import parse_time
from panepal.mail.operations import directory, history, mailbox, moderation
from panepal.mail.operations.connection import Connection
from panepal.mail.operations.local import LocalConnection
from panepal.mail.service.exporting.markdown import LONGEST_PARSED
from panepal.mail.store import workspaces
from panepal.names import HUMAN
from panepal.team.operations.deleting import delete_everywhere

PAGE_SIZE = 30
_MOST_ON_A_LIVE_PAGE = 200
_LONGEST_IN_A_LIST = 1200


async def first_channel(visit: Visit) -> View | Response:
    """Also serves the other pages that show one channel at a time."""
    section = visit.request.scope["path"].strip("/")
    if not (channels := visit.home.channels):
        return View("no_channels.html", section.capitalize(), {"section": section})
    if visit.is_stream:
        return View("no_channels.html", "", {"section": section, "first": channels[0]})
    return RedirectResponse(visit.link(section, channels[0]), 303)


async def page(visit: Visit, channel: str) -> View:
    mail = visit.home.mail(channel)
    before = visit.query_number("before")
    start = visit.query_number("start")
    only = {name: visit.query(name) for name in ("q", "from", "to", "since")}

    def read() -> dict[str, Any]:
        # An open page keeps what it has, so that nothing moves under someone who has scrolled up.
        kept = 0 if start is None else history.count_after(mail, max(start - 1, 0))
        size = min(max(kept, PAGE_SIZE), _MOST_ON_A_LIVE_PAGE)
        found = _messages(mail, only, size + 1, before)
        shown = [entry for entry in found[-size:] if entry.seq >= (start or 0)]
        return _talk(mail) | {"entries": shortened(shown), "has_earlier": len(found) > len(shown)}

    values = await asyncio.to_thread(read)
    # Finding them reads every channel, so an open page does not do it again.
    values["members"] += await visit.once(
        "public", partial(asyncio.to_thread, _public_agents, mail)
    )
    values.update(only=only, before=before)
    pinned = {"start": values["entries"][0].seq if values["entries"] else 0}
    return View("conversation.html", f"Conversation · {channel}", values, (channel,), pinned=pinned)


def _messages(mail: Connection, only: dict[str, str], most: int, before: int | None) -> list[Entry]:
    since = parse_time(only["since"]) if only["since"] else None
    if only["from"] and only["to"]:
        return history.pair_page(mail, only["from"], only["to"], since, most, before)
    wanted = MailFilter(query=only["q"] or None, sender=only["from"] or None, since=since)
    return history.page(mail, most, before, only=wanted)


def _talk(mail: Connection) -> dict[str, Any]:
    overview = history.overview(mail)
    return {
        "channel": mail.channel,
        "pause": overview.pause,
        "members": [name for name in directory.members(mail) if name != HUMAN],
    }


def _public_agents(mail: Connection) -> list[str]:
    """Those of the connected workspaces."""
    if isinstance(mail, LocalConnection) and workspaces.of_home(mail.store.home).record.connected:
        return [one.address for one in directory.agents(mail) if is_foreign(one.address)]
    return []


def shortened(entries: Sequence[Entry]) -> list[Entry]:
    return [
        replace(entry, message=entry.message.cut(_LONGEST_IN_A_LIST), is_cut=True)
        if len(entry.message.body) > _LONGEST_IN_A_LIST
        else entry
        for entry in entries
    ]


async def thread(visit: Visit, channel: str, id: str) -> View:
    """The thread that a message is in, with that message whole."""
    mail = visit.home.mail(channel)
    before = visit.query_number("before")

    def read() -> dict[str, Any]:
        chosen = history.get(mail, id)
        only = MailFilter(thread=chosen.thread or chosen.id)
        found = history.page(mail, _MOST_ON_A_LIVE_PAGE + 1, before, only=only)
        is_shown = any(entry.message.id == chosen.id for entry in found[-_MOST_ON_A_LIVE_PAGE:])
        if not (is_shown or before):  # It lies far back in a long thread.
            for later in history.page(mail, 1, after=chosen.id):
                found = history.page(mail, _MOST_ON_A_LIVE_PAGE + 1, later.seq, only=only)
        shown = shortened(found[-_MOST_ON_A_LIVE_PAGE:])
        whole = chosen.cut(LONGEST_PARSED)
        entries = [
            replace(entry, message=whole, is_cut=whole is not chosen)
            if entry.message.id == chosen.id
            else entry
            for entry in shown
        ]
        newest = max((entry.seq for entry in history.page(mail, 1, only=only)), default=0)
        return _talk(mail) | {
            "entries": entries,
            "chosen": whole,
            "has_earlier": len(found) > len(shown),
            "past_newest": newest + 1 if shown and newest > shown[-1].seq else None,
        }

    try:
        return View("thread.html", f"Thread · {channel}", await asyncio.to_thread(read), (channel,))
    except NotFound:
        if not visit.is_stream:
            raise
    # An error would leave the message's text on the open page.
    return View("message_gone.html", "", {"channel": channel}, (channel,))


async def attachment(visit: Visit, channel: str, id: str, place: str) -> Response:
    mail = visit.home.mail(channel)
    attached = (await asyncio.to_thread(history.get, mail, id)).attachments
    if (index := number(place, "the attachment")) >= len(attached):
        raise NotFound(
            "That message has no such attachment. Open the message to see its attachments."
        )
    name = attached[index].name
    return _download(name, await asyncio.to_thread(history.attachment, mail, id, name))


async def body(visit: Visit, channel: str, id: str) -> Response:
    message = await asyncio.to_thread(history.get, visit.home.mail(channel), id)
    return _download(f"{message.short_id}.txt", message.body.encode(errors="replace"))


def _download(name: str, content: bytes) -> Response:
    """Whatever the file is, a browser saves it and does not show or run it."""
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, '', errors='replace')}",
        "Content-Security-Policy": "default-src 'none'; sandbox",
    }
    return Response(content, headers=headers, media_type="application/octet-stream")


async def send(visit: Visit, channel: str) -> Done:
    mail = visit.home.mail(channel)
    text = visit.field("body")
    parent = visit.field("reply_to") or None
    options = SendOptions(
        to=visit.field("to") or None,
        in_reply_to=parent,
        reply_to_sender=parent is not None,
        request=bool(visit.field("request")),
        attachments=await visit.uploads(),
        despite_follow_ups=True,
    )
    # The same form with the same content is one message, however often it arrives.
    attempt = visit.field("key") or visit.send_key, visit.field("need")
    key = f"web-{sha256(ascii((attempt, text, options)).encode()).hexdigest()[:32]}"
    sent = await asyncio.to_thread(mailbox.send, mail, text, replace(options, key=key))
    if parent:
        await asyncio.to_thread(mailbox.mark_read, mail, [parent])
    back = visit.link("conversation", channel)
    if sent.addressees and not sent.notified:
        return Done(back, "Sent. It waits, as none of its addressees is running.")
    return Done(back, "Sent.")


async def mark_read(visit: Visit, channel: str) -> Done:
    await asyncio.to_thread(mailbox.mark_read, visit.home.mail(channel), [visit.field("id")])
    return Done(visit.link("conversation", channel))


async def delete(visit: Visit, channel: str) -> Done:
    home = visit.home
    deleted = await asyncio.to_thread(
        delete_everywhere, home.mail(channel), home.path, visit.field("id"), home.environ
    )
    return Done(visit.link("conversation", channel), " ".join(("Deleted.", *deleted.remains)))


async def pause(visit: Visit, channel: str) -> Done:
    if channel in visit.home.teams:
        await visit.home.ask(channel, turns.pause)
    else:
        mail = visit.home.mail(channel)
        await asyncio.to_thread(moderation.pause, mail, "The user paused message delivery.")
    return Done(visit.link("conversation", channel))


async def unpause(visit: Visit, channel: str) -> Done:
    if channel in visit.home.teams:
        await visit.home.ask(channel, turns.unpause)
    else:
        await asyncio.to_thread(moderation.unpause, visit.home.mail(channel))
    return Done(visit.link("conversation", channel), "Message delivery resumed.")


ROUTES = [
    Route("GET", "/conversation", first_channel),
    Route("GET", "/conversation/{channel}", page),
    Route("GET", "/conversation/{channel}/{id}", thread),
    Route("GET", "/conversation/{channel}/{id}/body", body),
    Route("GET", "/conversation/{channel}/{id}/attachments/{place}", attachment),
    Route("POST", "/conversation/{channel}/send", send),
    Route("POST", "/conversation/{channel}/read", mark_read),
    Route("POST", "/conversation/{channel}/delete", delete),
    Route("POST", "/conversation/{channel}/pause", pause),
    Route("POST", "/conversation/{channel}/unpause", unpause),
]
