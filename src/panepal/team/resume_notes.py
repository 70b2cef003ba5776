"""`teams/CHANNEL/resume.json`: what `resume` likes to know, but can do without.

These facts are not in `team.json`, since older versions refuse keys there that they do not know.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import msgspec

from panepal.agents.turns.model import Usage
from panepal.ipc.address import TeamAddress

VERSION = 1


@dataclass
class ResumeNotes:
    busy: list[str] = field(default_factory=list)
    """The agents whose turn has not ended."""
    project_inode: int | None = None
    """Identifies the project's folder after it has been renamed."""
    set_aside: dict[str, list[str]] = field(default_factory=dict)
    """For each agent, the person's messages whose turn they interrupted."""
    typed_commands: dict[str, list[str]] = field(default_factory=dict)
    """For each agent, the messages whose slash command has been typed."""
    usage: dict[str, Usage] = field(default_factory=dict)
    paused_at_cost: float = 0.0
    """The team's estimated cost when the budget last paused the talk."""
    looked_at: float | None = None
    """When the person last stopped looking at a window of the team."""
    seen_message: int | None = None
    """The seq of the newest message at that time."""
    addressees: list[str] = field(default_factory=list)
    """Those of the person's last message, who also get the next one."""

    def encode(self) -> bytes:
        return json.dumps({"version": VERSION, **asdict(self)}).encode()


def notes_path(address: TeamAddress) -> Path:
    return address.folder / "resume.json"


def load_notes(address: TeamAddress) -> ResumeNotes:
    with suppress(OSError, ValueError, TypeError, RecursionError):
        data = json.loads(notes_path(address).read_bytes())
        if isinstance(data, dict) and data.pop("version", None) == VERSION:
            notes: ResumeNotes = msgspec.convert(data, ResumeNotes)
            return notes
    return ResumeNotes()


def inode_of(folder: Path) -> int | None:
    with suppress(OSError):
        return folder.stat().st_ino
    return None
