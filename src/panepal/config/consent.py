"""Remembers which commands from a project's files the user has agreed to run."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from panepal.config.settings import Settings
from panepal.errors import BadInput
from panepal.paths import write_private_file


def awaiting_consent(home: Path, settings: Settings) -> Mapping[Path, Sequence[str]]:
    return {
        file: commands
        for file, commands in settings.project_commands.items()
        if not _receipt(home, file, commands).exists()
    }


def give_consent(home: Path, file: Path, commands: Sequence[str]) -> None:
    receipt = {"version": 1, "file": str(file), "commands": list(commands)}
    write_private_file(_receipt(home, file, commands), json.dumps(receipt).encode())


def require_consent(home: Path, settings: Settings) -> None:
    for file in awaiting_consent(home, settings):
        raise BadInput(
            f"{file} names commands that you have not agreed to run. "
            "Start panepal in a terminal to see them, or pass --trust."
        )


def _receipt(home: Path, file: Path, commands: Sequence[str]) -> Path:
    digest = hashlib.sha256(json.dumps([str(file), *commands]).encode()).hexdigest()
    return home / "consent" / f"{digest[:32]}.json"
