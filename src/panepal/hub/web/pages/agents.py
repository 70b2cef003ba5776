"""The overview of the running teams, the directory, and one agent's screen and mailbox."""

import asyncio
from contextlib import nullcontext, suppress
from typing import Any

from panepal.agents.operations import screens, turns
from panepal.errors import BadInput, NotFound, PanepalError
from panepal.hub.web.pages.conversation import PAGE_SIZE, shortened
from panepal.hub.web.screen_rows import show
from panepal.hub.web.visit import Done, Pane, Route, View, Visit
from panepal.mail.model.types import Agent, Entry, MailFilter
from panepal.mail.operations import directory, history
from panepal.names import RESERVED
from panepal.team.operations import lifecycle
from panepal.views.all_teams import saved_teams

_FOLDERS = ("received", "unread", "sent")
_MOST_IN_DIRECTORY = 100


async def overview(visit: Visit) -> View:
    if not visit.is_stream:
        visit.home.check_hosts()
    teams = visit.home.teams
    saved = await visit.once(tuple(teams), lambda: asyncio.to_thread(saved_teams, visit.home.path))
    stopped = [team for team in saved if team.channel not in teams]
    return View("agents.html", "Agents", {"teams": teams, "stopped": stopped})


async def directory_page(visit: Visit) -> View:
    query = visit.query("q")
    found = await asyncio.to_thread(directory.agents, visit.home.any_mail(), query)
    found.sort(key=lambda agent: not agent.present)
    values = {"agents": found[:_MOST_IN_DIRECTORY], "total": len(found), "query": query}
    return View("directory.html", "Directory", values)


async def agent_page(visit: Visit, channel: str, name: str) -> View:
    values = await _agent(visit, channel, name)
    shown = {}
    values["screen"] = values["screen_trouble"] = None
    if values["running"]:
        pane = Pane(channel, name)
        try:
            if trouble := visit.home.troubles.get(channel):
                raise PanepalError(trouble)
            shown[pane] = await visit.screen(pane)
            values["screen"] = show(shown[pane])
        except PanepalError as error:
            values["screen_trouble"] = str(error)
    return View("agent.html", f"{name} · {channel}", values, (channel,), shown)


async def mailbox_page(visit: Visit, channel: str, name: str) -> View:
    values = await _agent(visit, channel, name)
    mail = visit.home.mail(channel)
    folder = visit.query("folder") or _FOLDERS[0]
    before = visit.query_number("before")
    if folder not in _FOLDERS:
        raise BadInput(f"A mailbox has no folder {folder[:40]!r}. Use {', '.join(_FOLDERS)}.")

    def read() -> list[Entry]:
        if folder == "sent":
            return history.page(mail, PAGE_SIZE + 1, before, only=MailFilter(sender=name))
        kind: Any = folder
        return history.mailbox_page(mail, name, kind, PAGE_SIZE + 1, before)

    found = await asyncio.to_thread(read)
    values |= {
        "folder": folder,
        "folders": _FOLDERS,
        "entries": shortened(found[-PAGE_SIZE:])[::-1],
        "has_earlier": len(found) > PAGE_SIZE,
    }
    return View("mailbox.html", f"Mailbox of {name} · {channel}", values, (channel,))


async def _agent(visit: Visit, channel: str, name: str) -> dict[str, Any]:
    mail = visit.home.mail(channel)
    team = visit.home.teams.get(channel)
    running = team.agents.get(name) if team else None
    profile: Agent | None = None
    if name not in RESERVED:
        with suppress(NotFound) if running else nullcontext():
            profile = await asyncio.to_thread(directory.whois, mail, f"{channel}/{name}")
    return {"channel": channel, "name": name, "running": running, "profile": profile}


async def answer_dialog(visit: Visit, channel: str, name: str) -> Done:
    answer = (visit.field("dialog"), visit.field("press"), visit.field("text"))
    await visit.home.ask(channel, screens.answer_dialog, name, *answer)
    return Done(visit.link("agents", channel, name))


async def interrupt(visit: Visit, channel: str, name: str) -> Done:
    outcomes = await visit.home.ask(channel, turns.interrupt, [name])
    if refusal := outcomes.get(name):
        raise PanepalError(f"Not interrupted: {refusal}.")
    notice = f"Interrupted {name}." if outcomes else f"{name} had no turn running."
    return Done(visit.link("agents", channel, name), notice)


async def continue_work(visit: Visit, channel: str, name: str) -> Done:
    await visit.home.ask(channel, turns.continue_work, name)
    return Done(visit.link("agents", channel, name), f"{name} has been asked to go on.")


async def restart(visit: Visit, channel: str, name: str) -> Done:
    await visit.home.ask_any_team(channel, lifecycle.restart, name)
    return Done(visit.link("agents", channel, name), f"Restarted {name}.")


async def resume(visit: Visit, channel: str) -> Done:
    names = await visit.home.ask_any_team(channel, lifecycle.resume, visit.home.environ)
    return Done(visit.link("agents"), f"Resumed {', '.join(names)}." if names else "Resumed.")


ROUTES = [
    Route("GET", "/agents", overview),
    Route("GET", "/directory", directory_page),
    Route("GET", "/agents/{channel}/{name}", agent_page),
    Route("GET", "/agents/{channel}/{name}/mailbox", mailbox_page),
    Route("POST", "/agents/{channel}/{name}/continue", continue_work, needs_control=True),
    Route("POST", "/agents/{channel}/{name}/dialog", answer_dialog, needs_control=True),
    Route("POST", "/agents/{channel}/{name}/interrupt", interrupt, needs_control=True),
    Route(
        "POST",
        "/agents/{channel}/{name}/restart",
        restart,
        needs_control=True,
        doing="Restarting {name}",
    ),
    Route(
        "POST", "/agents/{channel}/resume", resume, needs_control=True, doing="Resuming {channel}"
    ),
]
