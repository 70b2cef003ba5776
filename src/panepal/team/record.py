"""What is kept of a team so that `resume` can bring it back: `teams/CHANNEL/team.json`."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from panepal.config.play import Step
from panepal.errors import PanepalError
from panepal.ipc.address import TeamAddress
from panepal.ipc.protocol import is_size
from panepal.names import is_name
from panepal.paths import write_private_file
from panepal.team.view_state import ViewState

VERSION = 1


@dataclass
class AgentRecord:
    """What is needed to start one agent again."""

    name: str
    harness: str
    folder: str
    role: str | None = None
    args: list[str] = field(default_factory=list)
    yolo: bool = False
    size: list[int] = field(default_factory=lambda: [100, 30])
    mark: str | None = None
    """Identifies the processes of its last launch, should a host die and leave them."""


@dataclass
class PlayProgress:
    name: str
    steps: list[Step]
    run: str
    done: int = 0


@dataclass
class TeamRecord:
    project: str
    flags: dict[str, Any] = field(default_factory=dict)
    seats: list[AgentRecord] = field(default_factory=list)
    """The agents. The name is part of the stored format."""
    view: ViewState = field(default_factory=ViewState)
    draft: str = ""
    sent: list[str] = field(default_factory=list)
    play: PlayProgress | None = None

    def encode(self) -> bytes:
        return json.dumps({"version": VERSION, **asdict(self)}, indent=1).encode()


def record_path(address: TeamAddress) -> Path:
    return address.folder / "team.json"


def save_record(address: TeamAddress, encoded: bytes) -> None:
    write_private_file(record_path(address), encoded)


def load_record(address: TeamAddress) -> TeamRecord | None:
    return read_record(record_path(address))


def read_record(path: Path) -> TeamRecord | None:
    try:
        data = json.loads(path.read_bytes())
        if data.pop("version") != VERSION:
            raise PanepalError(f"{path} was written by a newer panepal. Upgrade panepal.")
        return _checked(msgspec.convert(data, TeamRecord))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise PanepalError(
            f"Cannot read the team in {path} ({error}). Delete that file; no message is in it."
        ) from error


def _checked(record: TeamRecord) -> TeamRecord:
    for agent in record.seats:
        if not is_name(agent.name):
            raise ValueError(f"{agent.name!r:.40} is not a name")
        if not is_size(agent.size):
            raise ValueError(f"{agent.size!r:.40} is not a size")
    for folder in (record.project, *(agent.folder for agent in record.seats)):
        if b"\0" in os.fsencode(folder):
            raise ValueError(f"{folder!r:.40} is not a path")
    if (play := record.play) and (play.done < 0 or not all(step.to for step in play.steps)):
        raise ValueError("its play has a step that cannot be taken")
    return record
