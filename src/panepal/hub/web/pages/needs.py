"""Needs you: one queue across all teams, with the means to answer each thing in place."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from panepal.agents.operations.screens import Screen
from panepal.errors import PanepalError
from panepal.hub.web.pages import conversation
from panepal.hub.web.screen_rows import show
from panepal.hub.web.visit import Done, Pane, Route, View, Visit
from panepal.mail.model.message import Message
from panepal.mail.operations import history, mailbox
from panepal.mail.store.queries.overview import MOST
from panepal.team.needs import Need
from panepal.team.operations import window_state
from panepal.views.operations import overview
from panepal.views.team_view import TeamNeed

_SHOWN = 15
_LONGEST_TEXT = 1500


@dataclass(frozen=True)
class Card:
    channel: str
    need: Need
    message: Message | None = None
    is_cut: bool = False
    answer: str | None = None
    screen: Screen | None = None

    @property
    def end_of_long_answer(self) -> str | None:
        """It stands for the whole until that is unfolded, since a question comes last."""
        if self.answer is None or len(self.answer) <= _LONGEST_TEXT:
            return None
        return self.answer.rstrip().rpartition("\n\n")[2][-_LONGEST_TEXT:]


async def page(visit: Visit) -> View:
    home = visit.home
    if not visit.is_stream:
        home.check_hosts()
    needs = home.needs
    most = visit.query_number("most") or _SHOWN
    cards = await asyncio.gather(*(_card(visit, *one) for one in needs[:most]))
    values = {
        "cards": cards,
        "more": len(needs) - len(cards),
        "next_most": most + _SHOWN,
        "teams": home.teams,
        "paused": home.paused,
        "crowded": _crowded(needs) if len(needs) == len(cards) else [],
        "troubles": home.troubles,
        "show": show,
    }
    screens = {Pane(one.channel, one.need.pane or ""): one.screen for one in cards if one.screen}
    return View("needs.html", "Needs you", values, screens=screens)


def _crowded(needs: Sequence[TeamNeed]) -> list[str]:
    """The channels that may have older unread messages than those that the queue holds."""
    counts = Counter(one.channel for one in needs if one.need.kind == "message")
    return [channel for channel, count in counts.items() if count >= MOST]


async def _card(visit: Visit, channel: str, need: Need) -> Card:
    home = visit.home
    card = Card(channel, need)
    if channel in home.troubles:
        return card
    # A need may end while it is looked at. Its own text stands in until the page hears of that.
    with suppress(PanepalError):
        if id := need.message_id:
            mail = home.mail(channel)
            whole = await visit.once(id, lambda: asyncio.to_thread(history.get, mail, id))
            shown = whole.cut(_LONGEST_TEXT)
            return replace(card, message=shown, is_cut=shown is not whole)
        if need.pane and need.kind == "dialog":
            return replace(card, screen=await visit.screen(Pane(channel, need.pane)))
        if need.kind in ("question", "done"):
            key = channel, need, need.since
            return replace(card, answer=await visit.once(key, lambda: _answer(visit, card)))
    return card


async def _answer(visit: Visit, card: Card) -> str | None:
    agents = (await visit.home.ask(card.channel, overview.status))["agents"]
    turn = next((one["turn"] for one in agents if one["name"] == card.need.pane), None)
    return (turn or {}).get("answer") or None


async def answer(visit: Visit, channel: str) -> Done:
    done = await conversation.send(visit, channel)
    # The message is sent. A need that stays for now is no reason to say otherwise.
    with suppress(PanepalError):
        await dismiss(visit, channel)
    return Done(visit.link(), done.notice)


async def dismiss(visit: Visit, channel: str) -> Done:
    home = visit.home
    key = visit.field("need")
    if channel in home.teams:
        await home.ask(channel, window_state.dismiss, key)
    else:
        needs = (one.need for one in home.needs if (one.channel, one.need.key) == (channel, key))
        ids = [need.message_id for need in needs if need.message_id]
        await asyncio.to_thread(mailbox.mark_read, home.mail(channel), ids)
    return Done(visit.link(), "Dismissed.")


async def undo_dismiss(visit: Visit, channel: str) -> Done:
    if id := visit.field("message"):
        await asyncio.to_thread(mailbox.put_back, visit.home.mail(channel), [id])
    else:
        await visit.home.ask(channel, window_state.undo_dismiss, visit.field("need"))
    return Done(visit.link())


async def dismiss_outcome(visit: Visit) -> Done:
    page = visit.field("page")
    visit.home.progress.dismiss(page)
    return Done(visit.link_to(page))


ROUTES = [
    Route("GET", "/", page),
    Route("POST", "/needs/{channel}/answer", answer),
    Route("POST", "/needs/{channel}/dismiss", dismiss),
    Route("POST", "/needs/{channel}/undo", undo_dismiss),
    Route("POST", "/progress/dismiss", dismiss_outcome),
]
