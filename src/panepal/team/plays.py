"""Starts and ends a team's play."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from panepal.config.play import AssignedPlay, assign_roles, load_play
from panepal.errors import BadInput
from panepal.mail.model.types import Conflict
from panepal.mail.operations.connection import Connection
from panepal.team.channel_monitor import ChannelMonitor
from panepal.team.play_runner import PlayRunner
from panepal.team.record import AgentRecord, PlayProgress, TeamRecord


class Plays:
    def __init__(
        self, home: Path, mail: Connection, record: TeamRecord, monitor: ChannelMonitor
    ) -> None:
        self._home = home
        self._mail = mail
        self._record = record
        self._monitor = monitor

    def check_none_is_under_way(self) -> None:
        runner = self._monitor.play_runner
        if runner and runner.is_under_way:
            raise Conflict(
                f"The play {runner.progress.name!r} is under way. Wait for it with "
                "'panepal wait --play', end it by removing its agents, or use another --channel."
            )

    def prepare(
        self, name: str, records: Sequence[AgentRecord], task: str | None
    ) -> tuple[PlayProgress, AssignedPlay]:
        play = load_play(self._home, name)
        assigned = assign_roles(play, [record.name for record in records])
        if not task:
            raise BadInput(f'The play {play.name!r} needs a task. Add --task "…".')
        for record in records:
            record.role = " ".join(filter(None, [assigned.briefs[record.name], record.role]))
        return PlayProgress(play.name, list(assigned.steps), os.urandom(4).hex()), assigned

    async def abandon(self) -> None:
        if self._record.play:
            self._monitor.play_runner = None
            await asyncio.to_thread(PlayRunner(self._mail, self._record.play).abandon)

    def run(self, progress: PlayProgress | None) -> None:
        self._record.play = progress
        self._monitor.play_runner = PlayRunner(self._mail, progress) if progress else None
