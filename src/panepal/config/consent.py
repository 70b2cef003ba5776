"""Remembers which commands from a project's files the user has agreed to run."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from panepal.config.settings import USER_FILE, Settings
from panepal.errors import BadInput
from panepal.jsonfile import write_json
from panepal.project_homes import is_marked, trusted_folder
from panepal.tomlfile import read_toml, toml_files

_SHOWN_KEYS = ("command", "args", "launch", "harness")


class ConsentNeeded(BadInput):
    def __init__(self, file: Path, commands: Sequence[str]) -> None:
        super().__init__(
            f"{file} has commands that you have not agreed to run. Run panepal in a terminal to "
            "review them, or pass --trust."
        )
        self.file = file
        self.commands = commands


def awaiting_consent(home: Path, settings: Settings) -> Mapping[Path, Sequence[str]]:
    asked: dict[Path, Sequence[str]] = dict(settings.project_commands)
    if is_marked(home):
        asked[home] = _what_a_home_can_run(home)
    return {
        file: commands
        for file, commands in asked.items()
        if not _receipt(home, file, commands).exists()
    }


def give_consent(home: Path, file: Path, commands: Sequence[str]) -> None:
    write_json(_receipt(home, file, commands), {"file": str(file), "commands": list(commands)})


def require_consent(home: Path, settings: Settings) -> None:
    for file, commands in awaiting_consent(home, settings).items():
        raise ConsentNeeded(file, commands)


def _what_a_home_can_run(home: Path) -> list[str]:
    """The hashes make any change to a file ask again."""
    files = [
        *toml_files(home / "harnesses").values(),
        *toml_files(home / "plays").values(),
        *filter(os.path.exists, [home / USER_FILE]),
    ]
    lines = ["the teams saved in this folder, which the project's letterbox.toml makes the home"]
    for path in files:
        table = read_toml(path).as_written
        digest = hashlib.sha256(repr(table).encode()).hexdigest()[:16]
        runs = {key: value for key, value in table.items() if key.lower() in _SHOWN_KEYS}
        line = f"{path.relative_to(home)} ({digest})"
        lines.append(f"{line}: {runs}" if runs else line)
    return lines


def _receipt(home: Path, file: Path, commands: Sequence[str]) -> Path:
    digest = hashlib.sha256(json.dumps([str(file), *commands]).encode()).hexdigest()
    return trusted_folder(home) / "consent" / f"{digest[:32]}.json"
