"""Runs `alert_command` when something has waited for the user, who is at no window.

Whichever host's need is due first speaks for all of the home's teams. `alerts.json` has what was
sent, so the other hosts then find nothing to say.
"""

import asyncio
import json
import logging
import os
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from panepal.errors import PanepalError
from panepal.locks import try_lock
from panepal.paths import write_private_file
from panepal.team.team import Team
from panepal.text import one_line
from panepal.views.all_teams import read_teams
from panepal.views.reading import view_of
from panepal.views.team_view import TeamNeed, TeamView, needs_in

VERSION = 1
_COMMAND_ENDS_WITHIN = 30
_REST_SECONDS = 0.5
_MOST_LINES = 10

log = logging.getLogger(__name__)


async def send_alerts(team: Team) -> None:
    """Runs until it is cancelled."""
    command = team.settings.alert_command
    delay = team.settings.alert_after
    home = team.address.home
    sent = set[str]()
    told_of = ""
    while command:
        own = [TeamNeed(team.address.channel, need) for need in team.needs]
        waiting = [one.need.since for one in own if _id_of(one) not in sent]
        if not waiting or team.last_look.is_looking:
            await team.changes.next()
            await asyncio.sleep(_REST_SECONDS)
            continue
        if (left := min(waiting) + delay - time.time()) > 0:
            await asyncio.sleep(min(left, delay))
            continue
        others = [one for one in await read_teams(home) if one.channel != team.address.channel]
        teams = [view_of(team), *others]
        if (left := _seconds_until_away(teams, delay)) > 0:
            await asyncio.sleep(max(left, _REST_SECONDS))
            continue
        sent = set(map(_id_of, needs_in(teams)))
        try:
            if new := await asyncio.to_thread(_claim, home, needs_in(teams)):
                await _run(command, _event(new, teams), home)
            told_of = ""
        except PanepalError as error:
            log.warning("%s", error)
            if told_of != (told_of := str(error)):
                await team.supervisor.activity.post_note(told_of)


def _seconds_until_away(teams: Sequence[TeamView], delay: float) -> float:
    """Every window shows the needs of all teams, so a look at any of them counts."""
    answering = [team for team in teams if not team.trouble]
    if any(team.is_looked_at for team in answering):
        return max(delay, _REST_SECONDS)
    left_at = max((team.looked_at or 0 for team in answering), default=0)
    return min(left_at + delay - time.time(), delay)


def _id_of(one: TeamNeed) -> str:
    return f"{one.channel}/{one.need.key}@{one.need.since:.3f}"


def _claim(home: Path, needs: Sequence[TeamNeed]) -> list[TeamNeed]:
    """Those that no host has sent yet. They count as sent from now on."""
    path = home / "alerts.json"
    # A host that froze with the lock must not silence the others, so they go on without it.
    with try_lock(home / "alerts.lock", seconds=2):
        sent: set[str] = set()
        with suppress(OSError, ValueError, KeyError, TypeError):
            sent = set(json.loads(path.read_bytes())["sent"])
        if new := [one for one in needs if _id_of(one) not in sent]:
            content = {"version": VERSION, "sent": list(map(_id_of, needs))}
            write_private_file(path, json.dumps(content).encode())
    return new


def _event(needs: Sequence[TeamNeed], teams: Sequence[TeamView]) -> bytes:
    projects = {team.channel: team.project for team in teams}
    lines = [f"{channel}: {one_line(need.text, 200)}" for channel, need in needs[:_MOST_LINES]]
    lines += [f"and {len(needs) - _MOST_LINES} more"] if needs[_MOST_LINES:] else []
    event = {
        "version": VERSION,
        "text": "\n".join(lines),
        "needs": [
            {"channel": channel, "project": projects[channel], **need.to_json()}
            for channel, need in needs
        ],
    }
    return json.dumps(event).encode() + b"\n"


async def _run(command: Sequence[str], event: bytes, home: Path) -> None:
    fix = f"Correct it in {home / 'config.toml'}, then run 'panepal reload'."
    try:
        process = await asyncio.create_subprocess_exec(
            os.path.expanduser(command[0]),
            *command[1:],
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.DEVNULL,
            cwd=home,
            start_new_session=True,
        )
    except OSError as error:
        raise PanepalError(f"alert_command cannot start: {error.strerror}. {fix}") from error
    try:
        await asyncio.wait_for(process.communicate(event), _COMMAND_ENDS_WITHIN)
    except TimeoutError as error:
        late = f"alert_command was ended after {_COMMAND_ENDS_WITHIN} seconds."
        raise PanepalError(f"{late} {fix}") from error
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise PanepalError(
            f"alert_command exited with status {process.returncode}; its errors are in the "
            f"team's host.log. {fix}"
        )
