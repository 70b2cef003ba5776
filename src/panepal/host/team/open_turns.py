"""Knows which agents are in mid-turn, and whose turn the end of the last host cut off."""

from collections.abc import Mapping

from panepal.harness import PaneState


class OpenTurns:
    def __init__(self) -> None:
        self.running: set[str] = set()
        self.cut_off: set[str] = set()
        """An agent stays here until it has a new turn, or the person types to it."""
        self._was_ready: set[str] = set()

    def observe(self, states: Mapping[str, PaneState]) -> None:
        """A dialog or an unknown screen neither begins a turn nor ends one."""
        for name, state in states.items():
            if state is PaneState.BUSY:
                self.running.add(name)
                if name in self._was_ready:  # Some harnesses look busy while they start.
                    self.cut_off.discard(name)
            elif state is PaneState.READY:
                self.running.discard(name)
                self._was_ready.add(name)
            elif state in (PaneState.EXITED, PaneState.STARTING):
                self.running.discard(name)

    def forget(self, name: str) -> None:
        for names in (self.running, self.cut_off, self._was_ready):
            names.discard(name)
