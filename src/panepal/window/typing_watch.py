"""Whether the person is in the middle of typing, so that nothing opens under their hands."""

from time import monotonic

from panepal.terminal import Key, Paste

_PAUSE_SECONDS = 5.0
_KEYS_THAT_END_A_DRAFT = ("enter", "ctrl+c", "ctrl+u")


class TypingWatch:
    def __init__(self) -> None:
        self._quiet_from = 0.0
        self._panes_with_draft: set[str] = set()

    @property
    def is_recent(self) -> bool:
        return monotonic() < self._quiet_from

    def has_draft(self, pane: str) -> bool:
        """It goes by the keys alone, so a draft that was deleted letter by letter still counts."""
        return pane in self._panes_with_draft

    def note_key(self) -> None:
        self._quiet_from = monotonic() + _PAUSE_SECONDS

    def note_sent(self, pane: str, event: Key | Paste) -> None:
        if isinstance(event, Key) and event.name in _KEYS_THAT_END_A_DRAFT:
            self._panes_with_draft.discard(pane)
        elif isinstance(event, Paste) or (event.text and event.text.isprintable()):
            self._panes_with_draft.add(pane)
