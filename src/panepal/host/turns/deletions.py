"""Keeps the text of deleted messages out of what a host writes later."""

import time

from panepal.mail.model.deleted_text import DeletedText


class Deletions:
    def __init__(self) -> None:
        self._deleted: list[tuple[float, DeletedText]] = []

    def add(self, deleted: DeletedText) -> None:
        self._deleted.append((time.time(), deleted))

    def since(self, began_at: float) -> list[DeletedText]:
        """What began after a deletion may use the same words anew, so it only loses the keys."""
        return [text if began_at <= at else text.keys_only for at, text in self._deleted]
