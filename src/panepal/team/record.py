"""What is kept of a team so that `resume` can bring it back: `teams/CHANNEL/team.json`."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from panepal.agents.record import AgentsRecord
from panepal.errors import PanepalError
from panepal.ipc.address import TeamAddress
from panepal.ipc.protocol import is_size
from panepal.jsonfile import read_json
from panepal.names import is_name
from panepal.paths import write_private_file
from panepal.team.view_state import Choices, ViewState

VERSION = 3
# Version 1 kept some of the fields in this second file.
_RESUME_FILE = "resume.json"


@dataclass
class TeamRecord(AgentsRecord):
    flags: dict[str, Any] = field(default_factory=dict)
    project_inode: int | None = None
    """Identifies the project's folder after it has been renamed."""
    view: ViewState = field(default_factory=ViewState)
    choices: Choices = field(default_factory=Choices)
    draft: str = ""
    sent: list[str] = field(default_factory=list)
    addressees: list[str] = field(default_factory=list)
    """Those of the user's last message, who also get the next one."""
    looked_at: float | None = None
    """When the user last stopped looking at a window of the team."""
    seen_message: int | None = None
    """The seq of the newest message at that time."""
    should_run: bool = False
    """Whether it was started, and nobody has stopped it since."""

    def encode(self) -> bytes:
        return json.dumps({"version": VERSION, **asdict(self)}, indent=1).encode()


def record_path(address: TeamAddress) -> Path:
    return address.folder / "team.json"


def save_record(address: TeamAddress, encoded: bytes) -> None:
    write_private_file(record_path(address), encoded)
    with suppress(OSError):
        (address.folder / _RESUME_FILE).unlink()


def load_record(address: TeamAddress) -> TeamRecord | None:
    return read_record(record_path(address))


def read_record(path: Path) -> TeamRecord | None:
    def parse(document: dict[str, Any]) -> TeamRecord:
        if document["version"] == 1:
            # The team can do without what that file has, so a damaged one is passed over.
            with suppress(PanepalError):
                document = (read_json(path.with_name(_RESUME_FILE), _as_fields) or {}) | document
        return _checked(msgspec.convert(document, TeamRecord))

    return read_json(path, parse, "Delete that file; it holds no messages.", (1, 2, VERSION))


def _as_fields(document: dict[str, Any]) -> dict[str, Any]:
    msgspec.convert(document | {"project": ""}, TeamRecord)
    return document


def _checked(record: TeamRecord) -> TeamRecord:
    for agent in record.seats:
        if not is_name(agent.name):
            raise ValueError(f"{agent.name!r:.40} is not a name")
        if not is_size(agent.size):
            raise ValueError(f"{agent.size!r:.40} is not a size")
    for folder in (record.project, *(one.folder for one in (*record.seats, *record.shells))):
        if b"\0" in os.fsencode(folder):
            raise ValueError(f"{folder!r:.40} is not a path")
    if (play := record.play) and (play.done < 0 or not all(step.to for step in play.steps)):
        raise ValueError("its play has a step that cannot be taken")
    return record
