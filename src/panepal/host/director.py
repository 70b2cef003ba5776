"""Leads a team through a play. It keeps no state but the number of steps done.

A step's messages carry idempotency keys, so taking a step again after a crash repeats nothing.
"""

import re
from collections.abc import Collection
from contextlib import suppress

from panepal.config.play import Step
from panepal.host.record import PlayProgress
from panepal.mail import Channel, Conflict, Message
from panepal.names import HUMAN, PANEPAL

_PAGE = 100


class Director:
    def __init__(self, channel: Channel, progress: PlayProgress) -> None:
        self._channel, self.progress = channel, progress
        self.stopped: str | None = None
        """Why the play ended before its last step."""
        self._read_to: int | str | None = None
        self._silent: list[str] = []

    @property
    def finished(self) -> bool:
        return self.progress.done >= len(self.progress.steps)

    @property
    def status(self) -> str:
        if self.stopped:
            return f"{self.progress.name}: stopped, as {self.stopped}"
        if self.finished:
            return f"{self.progress.name}: done"
        waiting = f", waiting for {', '.join(self._silent)}" if self._silent else ""
        return f"{self.progress.name}: {self.progress.steps[self.progress.done].title}{waiting}"

    def advance(self, roster: Collection[str]) -> None:
        """Take every step that is due. Blocks on the store."""
        while not self.finished and not self.stopped:
            step = self.progress.steps[self.progress.done]
            if self._read_to is None:
                self._begin(step)
            self._hear(step)
            if gone := [name for name in self._needed() if name not in {*roster, HUMAN}]:
                self._stop(f"{' and '.join(gone)} left the team")
            elif self._silent:
                return
            else:
                self.progress.done += 1
                self._read_to = None

    def abandon(self) -> None:
        """Open what the play has sealed, and take back the instructions that are still unread."""
        if self.finished:
            return
        self._channel.unseal()
        for entry in self._channel.page(limit=_PAGE, label=self._label):
            for name in (name for name, state in entry.states.items() if state == "queued"):
                with suppress(Conflict):  # It has been read meanwhile.
                    self._channel.withhold(entry.message.id, name)

    @property
    def _label(self) -> str:
        return f"play-{self.progress.run}-{self.progress.done}"

    def _needed(self) -> list[str]:
        """The agents that still have a part, in this step or a later one."""
        step, *later = self.progress.steps[self.progress.done :]
        working = [name for name in step.to if self._silent and name not in step.wait_for]
        to_come = [name for one in later for name in (*one.to, *one.wait_for)]
        return list(dict.fromkeys([*self._silent, *working, *to_come]))

    def _stop(self, reason: str) -> None:
        self.abandon()
        text = f"The play '{self.progress.name}' stopped before its end, as {reason}."
        self._channel.send(PANEPAL, text, to=HUMAN)
        self.stopped = reason

    def _begin(self, step: Step) -> None:
        label, agents = self._label, [name for name in step.wait_for if name != HUMAN]
        if step.sealed and agents and not self._channel.page(limit=1, label=label):
            self._channel.seal(agents)
        sent = [
            self._channel.send(PANEPAL, step.say, to=name, labels=[label], key=f"{label}-{name}")
            for name in step.to
        ]
        self._read_to, self._silent = sent[0].message.id, list(step.wait_for)

    def _hear(self, step: Step) -> None:
        while self._silent and (page := self._channel.page(after=self._read_to, limit=_PAGE)):
            self._read_to = page[-1].seq
            for entry in page:
                if self._is_awaited(step, entry.message):
                    self._silent.remove(entry.message.sender)

    def _is_awaited(self, step: Step, message: Message) -> bool:
        """A progress report, or a word to another project, is not an answer."""
        return (
            message.sender in self._silent
            and not (message.status or message.parse_error)
            and message.channel == self._channel.name
            and re.search(step.until or "", message.body) is not None
        )
