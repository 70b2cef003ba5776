"""A team and its verbs. Keys, the command palette and the command line all come here."""

import asyncio
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

from panepal.config import AgentPlan, Settings, load_settings
from panepal.config.consent import require_consent
from panepal.config.play import cast, load_play
from panepal.config.themes import theme_choices
from panepal.errors import BadInput, NotFound, PanepalError, did_you_mean
from panepal.harness import Harness
from panepal.host.address import Address
from panepal.host.casting import Catalog, check_startable, seats_for
from panepal.host.director import Director
from panepal.host.failed import FailedMember
from panepal.host.first_task import give_task
from panepal.host.keeper import RecordKeeper
from panepal.host.leftovers import end_marked
from panepal.host.login import Login
from panepal.host.mailroom import Mailroom
from panepal.host.member import Member, launch_for
from panepal.host.needs import Need, needs_of
from panepal.host.open_turns import OpenTurns
from panepal.host.record import PlayProgress, Seat, TeamRecord, load_record, record_path
from panepal.host.resume_notes import inode_of, load_notes, notes_path
from panepal.host.saved_teams import keep_replaced, same_agents
from panepal.host.wardrobe import Wardrobe
from panepal.host.worktrees import restore_worktree, worktree_for
from panepal.mail import Channel
from panepal.names import HUMAN
from panepal.terminal import Event, Terminal

log = logging.getLogger(__name__)


class TeamListener(Protocol):
    def team_changed(self) -> None: ...
    def mail_changed(self) -> None: ...
    def pane_drew(self, member: Member, rows: set[int], events: Sequence[Event]) -> None: ...


class Team:
    def __init__(
        self, address: Address, channel: Channel, catalog: Catalog, record: TeamRecord
    ) -> None:
        self.address, self.channel, self.catalog = address, channel, catalog
        self.record, self._notes = record, load_notes(address)
        self.keeper = RecordKeeper(
            {record_path(address): record.encode, notes_path(address): self._notes.encode}
        )
        self.turns, self.login = OpenTurns(), Login(address)
        self.settings = self._load_settings(os.environ)
        chosen = record.view.theme if record.view.theme in theme_choices(address.home) else None
        self.wardrobe = Wardrobe(address.home, chosen or self.settings.theme, self._theme_changed)
        self.members: dict[str, Member] = {}
        self.mail = Mailroom(channel, lambda: self._roster, self._mail_changed)
        self.listeners: list[TeamListener] = []
        self.stopping = asyncio.Event()
        self._roster: list[str] = []
        """The members' names, but steady while agents are starting and the team is stopping."""
        self.left_running: list[str] = []
        """The panes' processes that could not be ended."""
        self._presence: dict[str, ExitStack] = {}
        self._guard = ExitStack()
        self._one_change = asyncio.Lock()

    async def open(self) -> None:
        await asyncio.to_thread(self.channel.check_writable)
        await asyncio.to_thread(end_marked, self.record, self.address.home)
        guard = self.channel.guard(self.settings.loop_guard)
        await asyncio.to_thread(self._guard.enter_context, guard)
        self.mail.open()
        self.wardrobe.open()

    async def close(self) -> None:
        self.stopping.set()
        async with self._one_change:
            leaving = map(self._unseat, list(self.members))
            await asyncio.gather(*leaving, self.mail.close(), self.wardrobe.close())
            self.login.close()
            await self.keeper.close()
            await asyncio.to_thread(self._guard.close)

    def member(self, name: str) -> Member:
        if member := self.members.get(name.lower()):
            return member
        hint = did_you_mean(name, self.members) or f" It has: {', '.join(self.members)}."
        raise NotFound(f"This team has no pane named {name!r}.{hint}")

    @property
    def needs(self) -> list[Need]:
        cut_off = [
            Need("cut_off", f"{name}'s last turn was cut off when the team stopped", name)
            for name in self.members
            if name in self.turns.cut_off
        ]
        return needs_of(self.members.values(), self.mail.overview) + cut_off

    @property
    def busy(self) -> list[str]:
        """The agents whose turn a stop would cut off, or has."""
        return [name for name in self._roster if name in self.turns.running]

    def person_typed_to(self, name: str) -> None:
        if name in self.turns.cut_off:
            self.turns.cut_off.remove(name)
            self.changed()

    async def add(
        self,
        plans: Sequence[AgentPlan],
        environ: Mapping[str, str],
        *,
        task: str | None = None,
        play: str | None = None,
    ) -> list[str]:
        """Start all of the agents, or none."""
        async with self._one_change:
            settings = self._consented_settings(environ)
            harnesses = [self.catalog.find(plan.harness, settings) for plan in plans]
            seats = seats_for(plans, harnesses, self.members, Path(self.record.project))
            for seat, harness in zip(seats, harnesses, strict=True):
                check_startable(seat, harness, environ)
            progress = self._cast(play, seats, task) if play else None
            for plan, seat in zip(plans, seats, strict=True):
                if plan.worktree:
                    place = self.address, seat.name, Path(seat.folder)
                    seat.folder = str(await asyncio.to_thread(worktree_for, *place))
            first = not self.members
            self.login.note(environ)
            await self._seat_all(seats, harnesses, environ, task)
            try:
                if first or progress:
                    await self._abandon_play()
                    self._direct(progress)
            finally:
                await self._roster_changed()
        return [seat.name for seat in seats]

    async def resume(self, environ: Mapping[str, str]) -> list[str]:
        """An agent that cannot start gets a pane that says why, unless none can start."""
        async with self._one_change:
            if self.members:
                return list(self.members)
            if not (seats := self.record.seats):
                raise NotFound(
                    f"Channel {self.address.channel!r} has no stopped team. See 'panepal ls'."
                )
            settings, names = self._consented_settings(environ), [seat.name for seat in seats]
            self.login.note(environ)
            failures = []
            for seat in seats:
                try:
                    harness = await self._prepare_again(seat, settings, environ)
                    await self._start(seat, harness, environ, names, resume=True)
                except PanepalError as error:
                    failures.append(error)
                    self._show_failure(seat, error, environ)
            if len(failures) == len(seats):
                await asyncio.gather(*map(self._unseat, names))
                raise failures[0]
            self.turns.cut_off = set(self._notes.busy) & set(names)
            self._direct(self.record.play)
            await self._roster_changed()
        return list(self.members)

    async def remove(self, name: str, *, may_return: bool = False) -> None:
        """Unless it may return, it gets no more of the mail to everyone."""
        async with self._one_change:
            name = self.member(name).name
            await self._unseat(name)
            self.turns.forget(name)
            try:
                if not may_return:
                    await asyncio.to_thread(self.channel.leave, name)
            finally:
                await self._roster_changed()

    async def restart(self, name: str, *, fresh: bool = False) -> None:
        async with self._one_change:
            old = self.member(name)
            settings = self._consented_settings(old.environ)
            harness = await self._prepare_again(old.seat, settings, old.environ)
            self.left_running += await old.close()
            try:
                await self._start(old.seat, harness, old.environ, [*self.members], not fresh)
            except PanepalError as error:
                self._show_failure(old.seat, error, old.environ)
                raise
            finally:
                await self._roster_changed()

    async def cancel(self, request_id: str) -> None:
        await asyncio.to_thread(self.channel.cancel, request_id, HUMAN)
        await self.mail.refresh()

    async def pause(self) -> None:
        await asyncio.to_thread(self.channel.pause, "The person paused the talk.")
        await self.mail.refresh()

    async def unpause(self) -> None:
        await asyncio.to_thread(self.channel.unpause)
        await self.mail.refresh()

    def changed(self) -> None:
        if self._roster and not self.stopping.is_set():
            self.turns.observe({name: member.state for name, member in self.members.items()})
            if (busy := sorted(self.turns.running | self.turns.cut_off)) != self._notes.busy:
                self._notes.busy = busy
                self.keeper.save_soon()
        for listener in self.listeners:
            listener.team_changed()

    def member_drew(self, member: Member) -> None:
        events = member.terminal.take_events()
        if self.listeners and (events or not member.terminal.synchronized):
            rows = set() if member.terminal.synchronized else member.terminal.take_dirty()
            for listener in self.listeners:
                listener.pane_drew(member, rows, events)

    def _load_settings(self, environ: Mapping[str, str]) -> Settings:
        project = Path(self.record.project)
        return load_settings(self.address.home, project, self.record.flags, environ)

    def _consented_settings(self, environ: Mapping[str, str]) -> Settings:
        if self.stopping.is_set():
            raise PanepalError("The team is stopping. Try again in a moment.")
        settings = self._load_settings(environ)
        require_consent(self.address.home, settings)
        return settings

    def _cast(self, name: str, seats: Sequence[Seat], task: str | None) -> PlayProgress:
        play = load_play(self.address.home, name)
        casting = cast(play, [seat.name for seat in seats])
        if not task:
            raise BadInput(f'The play {play.name!r} needs a task. Add --task "…".')
        for seat in seats:
            seat.role = " ".join(filter(None, [casting.briefs[seat.name], seat.role]))
        return PlayProgress(play.name, list(casting.steps), os.urandom(4).hex())

    async def _abandon_play(self) -> None:
        if self.record.play:
            self.mail.director = None
            await asyncio.to_thread(Director(self.channel, self.record.play).abandon)

    def _direct(self, progress: PlayProgress | None) -> None:
        self.record.play = progress
        self.mail.director = Director(self.channel, progress) if progress else None

    async def _seat_all(
        self,
        seats: Sequence[Seat],
        harnesses: Sequence[Harness],
        environ: Mapping[str, str],
        task: str | None,
    ) -> None:
        first, new = not self.members, [seat.name for seat in seats]
        names = [*self.members, *new]
        known = await asyncio.to_thread(self.channel.members)
        try:
            for seat in seats:
                self._presence[seat.name] = await asyncio.to_thread(self._join, seat)
            for seat, harness in zip(seats, harnesses, strict=True):
                await self._start(seat, harness, environ, names, resume=False)
            if first:
                await asyncio.to_thread(self._replace_saved_team, seats)
            if task:  # This comes last, so that a start that fails leaves no task behind.
                await asyncio.to_thread(give_task, self.channel, task, new)
        except BaseException:
            newcomers = [name for name in new if name in self._presence and name not in known]
            await asyncio.gather(*map(self._unseat, new))
            await asyncio.to_thread(self._leave_if_possible, newcomers)
            raise

    def _replace_saved_team(self, seats: Sequence[Seat]) -> None:
        saved = load_record(self.address)
        if saved and saved.seats and not same_agents(saved, replace(saved, seats=list(seats))):
            keep_replaced(self.address, saved)
            staying = {seat.name for seat in seats}
            self._leave_if_possible([s.name for s in saved.seats if s.name not in staying])

    def _leave_if_possible(self, names: Sequence[str]) -> None:
        try:
            for name in names:
                self.channel.leave(name)
        except PanepalError as error:
            log.warning("%s may still get mail to everyone: %s", ", ".join(names), error)

    async def _prepare_again(
        self, seat: Seat, settings: Settings, environ: Mapping[str, str]
    ) -> Harness:
        """Check that an agent that has run before can start, and mark it as present."""
        harness = self.catalog.find(seat.harness, settings)
        place = self.address, seat.name, Path(seat.folder), Path(self.record.project)
        await asyncio.to_thread(restore_worktree, *place)
        check_startable(seat, harness, environ)
        if seat.name not in self._presence:
            self._presence[seat.name] = await asyncio.to_thread(self._join, seat)
        return harness

    def _join(self, seat: Seat) -> ExitStack:
        with ExitStack() as held:
            held.enter_context(self.channel.present(seat.name))
            self.channel.join(seat.name, harness=seat.harness)
            return held.pop_all()

    async def _start(
        self,
        seat: Seat,
        harness: Harness,
        environ: Mapping[str, str],
        names: Sequence[str],
        resume: bool,
    ) -> None:
        others = [name for name in names if name != seat.name]
        environ = self.login.for_pane(environ)
        launch = await asyncio.to_thread(
            launch_for, self.address, seat, harness, others, environ, resume=resume
        )
        terminal, reminded = self._terminal(seat), partial(self.mail.note_reminded, seat.name)
        member = Member(seat, harness, launch, environ, terminal, self.address, self, reminded)
        self.members[seat.name] = member

    def _show_failure(self, seat: Seat, error: PanepalError, environ: Mapping[str, str]) -> None:
        pane = FailedMember(seat, str(error), environ, self._terminal(seat), self.address, self)
        self.members[seat.name] = pane

    def _terminal(self, seat: Seat) -> Terminal:
        (cols, rows), palette = seat.size, self.wardrobe.theme.palette
        return Terminal(cols, rows, scrollback=self.settings.scrollback, palette=palette)

    async def _unseat(self, name: str) -> None:
        member = self.members.pop(name, None)
        if not self.stopping.is_set():
            self.changed()
        try:
            if member:
                self.left_running += await member.close()
        finally:
            if held := self._presence.pop(name, None):
                await asyncio.to_thread(held.close)

    async def _roster_changed(self) -> None:
        self.record.seats = [member.seat for member in self.members.values()]
        self._roster = list(self.members)
        self._notes.project_inode = inode_of(Path(self.record.project))
        self.changed()
        await self.keeper.save()
        await self.mail.refresh_soon()

    def _theme_changed(self) -> None:
        for member in self.members.values():
            member.terminal.palette = self.wardrobe.theme.palette
            member.pane.send_replies()
        self.changed()

    def _mail_changed(self) -> None:
        overview = self.mail.overview
        held = overview.pause is not None or self.mail.trouble is not None
        for name, member in self.members.items():
            waiting, owed = overview.to_wake.get(name, ()), overview.owed.get(name, ())
            member.delivery.set_mail(waiting, owed, held)
        if director := self.mail.director:
            if director.stopped:
                self.record.play = None
            self.keeper.save_soon()
        for listener in self.listeners:
            listener.mail_changed()
