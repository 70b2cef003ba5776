"""Deletes a message from the store, and its text from what the teams keep."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from panepal.agents import turn_log
from panepal.calls.callers import Role
from panepal.errors import PanepalError
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import connect_or_start, reach_running
from panepal.ipc.operation import operation
from panepal.mail.model.deleted_text import DeletedText
from panepal.mail.model.types import Deleted, Traces
from panepal.mail.operations import upkeep
from panepal.mail.operations.connection import Connection
from panepal.team import saved_teams
from panepal.team.record import load_record

if TYPE_CHECKING:
    from panepal.team.team import TeamSession


def delete_everywhere(mail: Connection, home: Path, id: str, environ: Mapping[str, str]) -> Deleted:
    """The message goes last, since a second call after a crash needs its text."""
    traces = upkeep.prepare_delete(mail, id)
    kept: list[str] = []
    for channel in traces.channels:
        address = TeamAddress(home, channel)
        if traces.texts and address.folder.is_dir():
            kept += _ask_team_to_forget(address, traces, environ)
    deleted = upkeep.delete(mail, traces.id)
    return replace(deleted, kept_elsewhere=(*deleted.kept_elsewhere, *kept))


def _ask_team_to_forget(
    address: TeamAddress, traces: Traces, environ: Mapping[str, str]
) -> list[str]:
    """Only a host changes a team's files, so a stopped team gets one for this call."""
    try:
        if (client := reach_running(address)) is None:
            saved = load_record(address)
            client = connect_or_start(address, environ, saved.project if saved else address.folder)
        with client:
            return forget_message.ask(client, traces.id, traces.texts)
    except PanepalError as error:
        return [f"The files in {address.folder} may still have its text. {error}"]


@operation(Role.PERSON)
async def forget_message(session: "TeamSession", id: str, texts: list[str]) -> list[str]:
    """Remove a message's text from all that the team keeps. Returns a sentence for each remnant."""
    team = session.team
    deleted = await asyncio.to_thread(DeletedText, texts)
    kept = await team.tasks.forget(id, deleted)

    session.supervisor.activity.deletions.add(deleted)
    await session.supervisor.turns.finish(team.agents)
    await session.supervisor.activity.close()
    for path in turn_log.log_paths(team.address):
        await asyncio.to_thread(turn_log.redact, path, deleted)

    saved_teams.forget_sent(team.record, deleted)
    await team.record_writer.save()
    await asyncio.to_thread(saved_teams.forget_in_replaced, team.address, deleted)
    if deleted.is_in(team.record.draft):
        kept.append(f"Your unsent draft on {team.address.channel!r} has some of its text.")

    team.changed()
    return kept
