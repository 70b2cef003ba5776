"""Where each of a channel's files is. docs/store.md says what they hold."""

import os
from pathlib import Path

from panepal.names import ALL, is_name


class Layout:
    def __init__(self, home: Path, channel: str) -> None:
        self.home = home
        self.channel = channel
        self.messages = home / "channels" / channel
        self.marks = self.messages / ".read"
        self.cold = self.messages / "cold"
        self.draft = self.messages / ".drafts" / "message.tmp"
        self.journal = home / "receipts" / f"{channel}.jsonl"
        self.index = home / "index" / f"{channel}.v4.sqlite"
        self.bells = home / "bells" / channel
        self.locks = home / "locks" / channel
        # No name starts with an underscore, so these cannot clash with an agent's lock.
        self.write_lock = self.locks / "_write.lock"
        self.guard_lock = self.locks / "_guard.lock"
        self.compaction_lock = self.locks / "_compaction.lock"
        self.folders = (
            self.draft.parent,
            self.journal.parent,
            self.index.parent,
            self.bells,
            self.locks,
        )

    def message(self, id: str, channel: str | None = None) -> str:
        return f"{self.messages.parent / channel if channel else self.messages}/{id}.json"


def channel_names(home: Path) -> list[str]:
    try:
        with os.scandir(home / "channels") as found:
            names = [entry.name for entry in found if entry.is_dir()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(name for name in names if is_name(name) and name != ALL)


def attachment_path(home: Path, sha256: str) -> Path:
    return home / "attachments" / sha256
