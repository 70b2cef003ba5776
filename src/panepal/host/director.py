"""Leads a team through a play. It keeps no state but the number of steps done.

A step's messages carry idempotency keys, so taking a step again after a crash repeats nothing.
"""

import re

from panepal.config.play import Step
from panepal.host.record import PlayProgress
from panepal.mail import Channel, Message
from panepal.names import PANEPAL

_PAGE = 100


class Director:
    def __init__(self, channel: Channel, progress: PlayProgress) -> None:
        self._channel, self.progress = channel, progress
        self._read_to: int | str | None = None
        self._silent: list[str] = []

    @property
    def finished(self) -> bool:
        return self.progress.done >= len(self.progress.steps)

    @property
    def status(self) -> str:
        if self.finished:
            return f"{self.progress.name}: done"
        waiting = f", waiting for {', '.join(self._silent)}" if self._silent else ""
        return f"{self.progress.name}: {self.progress.steps[self.progress.done].title}{waiting}"

    def advance(self, present: list[str]) -> None:
        """Take every step that is due. Blocks on the store."""
        while not self.finished:
            step = self.progress.steps[self.progress.done]
            if self._read_to is None:
                self._begin(step)
            self._hear(step)
            if any(name in present for name in self._silent):
                return
            if step.sealed and self._silent:  # Whoever the seal waits for has left the team.
                self._channel.unseal()
            self.progress.done += 1
            self._read_to = None

    def _begin(self, step: Step) -> None:
        label = f"play-{self.progress.run}-{self.progress.done}"
        if step.sealed and not self._channel.page(limit=1, label=label):
            self._channel.seal(step.wait_for)
        sent = [
            self._channel.send(PANEPAL, step.say, to=name, labels=[label], key=f"{label}-{name}")
            for name in step.to
        ]
        self._read_to, self._silent = sent[0].message.id, list(step.wait_for)

    def _hear(self, step: Step) -> None:
        while self._silent and (page := self._channel.page(after=self._read_to, limit=_PAGE)):
            self._read_to = page[-1].seq
            for entry in page:
                self._note(step, entry.message)

    def _note(self, step: Step, message: Message) -> None:
        if message.sender in self._silent and re.search(step.until or "", message.body):
            self._silent.remove(message.sender)
