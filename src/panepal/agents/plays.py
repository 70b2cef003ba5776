"""Leads a team through a play. It keeps no state but the number of steps done.

A step's messages carry idempotency keys, so taking a step again after a crash repeats nothing.
"""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from panepal.agents.record import AgentRecord, PlayProgress
from panepal.config.play import AssignedPlay, Step, assign_roles, load_play
from panepal.errors import BadInput
from panepal.mail.model.message import Message
from panepal.mail.model.types import Conflict, MailFilter, SendOptions
from panepal.mail.operations import history, mailbox, moderation
from panepal.mail.operations.connection import Connection
from panepal.names import ALL, ANY, HUMAN

_PAGE = 100


class PlayRunner:
    def __init__(self, mail: Connection, progress: PlayProgress) -> None:
        self._mail = mail
        self.progress = progress
        self.stopped: str | None = None
        """Why the play ended before its last step."""
        self._read_to: int | str | None = None
        self._awaited: list[str] = []
        self._asked: set[str] = set()
        """Those who have had a word from the step's workers since they last wrote."""

    @property
    def finished(self) -> bool:
        return self.progress.done >= len(self.progress.steps)

    @property
    def is_under_way(self) -> bool:
        return not (self.finished or self.stopped)

    @property
    def status(self) -> str:
        if self.stopped:
            return f"{self.progress.name}: stopped, as {self.stopped}"
        if self.finished:
            return f"{self.progress.name}: done"
        step = self.progress.steps[self.progress.done]
        names = [one for one in self._awaited if one in self._asked or one in step.to]
        names = names or _workers(step) if self._awaited else []
        waiting = f", waiting for {', '.join(names)}" if names else ""
        return f"{self.progress.name}: {step.title}{waiting}"

    def in_the_way(self) -> Conflict:
        return Conflict(
            f"The play {self.progress.name!r} is under way. Wait for it with "
            "'panepal wait --play', end it by removing its agents, or use another --channel."
        )

    def advance(self, roster: Collection[str]) -> None:
        """Take every step that is due. Blocks on the store."""
        while self.is_under_way:
            step = self.progress.steps[self.progress.done]
            if self._read_to is None:
                self._begin(step)
            self._read_answers(step)
            if gone := [name for name in self._needed() if name not in {*roster, HUMAN}]:
                self._stop(f"{' and '.join(gone)} left the team")
            elif self._awaited:
                return
            else:
                self.progress.done += 1
                self._read_to = None

    def abandon(self) -> None:
        """Open what the play has sealed, and take back the instructions that are still unread."""
        if self.finished:
            return
        moderation.unseal(self._mail)
        for entry in history.page(self._mail, _PAGE, only=MailFilter(label=self.label)):
            for name in (name for name, state in entry.states.items() if state == "queued"):
                with suppress(Conflict):  # It has been read meanwhile.
                    moderation.withhold(self._mail, entry.message.id, name)

    @property
    def label(self) -> str:
        """The label of the current step's messages."""
        return f"play-{self.progress.run}-{self.progress.done}"

    def _needed(self) -> list[str]:
        """The agents that still have a part, in this step or a later one."""
        step, *later = self.progress.steps[self.progress.done :]
        working = _workers(step) if self._awaited else []
        to_come = [name for one in later for name in (*one.to, *one.wait_for)]
        return list(dict.fromkeys([*self._awaited, *working, *to_come]))

    def _stop(self, reason: str) -> None:
        self.abandon()
        text = f"The play '{self.progress.name}' stopped before its end, as {reason}."
        mailbox.send(self._mail, text, SendOptions(to=HUMAN))
        self.stopped = reason

    def _begin(self, step: Step) -> None:
        label = self.label
        agents = [name for name in step.wait_for if name != HUMAN]
        if step.sealed and agents and not history.page(self._mail, 1, only=MailFilter(label=label)):
            moderation.seal(self._mail, agents)
        sent = [
            mailbox.send(
                self._mail, step.say, SendOptions(name, labels=[label], key=f"{label}-{name}")
            )
            for name in step.to
        ]
        self._read_to = sent[0].message.id
        self._awaited = list(step.wait_for)
        self._asked = set()

    def _read_answers(self, step: Step) -> None:
        while self._awaited and (page := history.page(self._mail, _PAGE, after=self._read_to)):
            self._read_to = page[-1].seq
            for entry in page:
                self._note_whose_move(step, entry.message)
                if self._is_awaited(step, entry.message):
                    self._awaited.remove(entry.message.sender)

    def _note_whose_move(self, step: Step, message: Message) -> None:
        if message.status or message.channel != self._mail.channel:
            return
        if message.sender in _workers(step):
            is_for_some = message.recipient not in (None, ALL, ANY)
            self._asked.update([message.recipient or ""] if is_for_some else step.wait_for)
        else:
            self._asked.discard(message.sender)

    def _is_awaited(self, step: Step, message: Message) -> bool:
        """Not an answer: a progress report, a word to another project, a pane's reply to one."""
        return (
            message.sender in self._awaited
            and not (message.status or message.parse_error)
            and not (message.from_pane and message.recipient)
            and message.channel == self._mail.channel
            and re.search(step.until or "", message.body) is not None
        )


def _workers(step: Step) -> list[str]:
    """Those who are told to act, but whose word does not end the step."""
    return [name for name in step.to if name not in step.wait_for]


def prepare(
    home: Path, name: str, records: Sequence[AgentRecord], task: str | None
) -> tuple[PlayProgress, AssignedPlay]:
    """Give each agent its role."""
    play = load_play(home, name)
    assigned = assign_roles(play, [record.name for record in records])
    if not task:
        raise BadInput(f'The play {play.name!r} needs a task. Add --task "…".')
    for record in records:
        record.role = " ".join(filter(None, [assigned.briefs[record.name], record.role]))
    return PlayProgress(play.name, list(assigned.steps), os.urandom(4).hex()), assigned
