"""Tells an agent, once, that a file which it has just opened or changed is reserved by another."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from panepal.mail.model.file_patterns import matches
from panepal.mail.model.types import Reservation
from panepal.paths import project_root

_WORD = re.compile(r"""[^\s"'`;|&<>()=]+""")
_AFTER_LABEL = re.compile(r"(?:\A|File: )(.+)")
_MOST_WORDS = 200


class ReservedFiles:
    def __init__(self, name: str, folder: Path) -> None:
        self._name = name
        self._folder = folder
        self._told: set[tuple[Reservation, str]] = set()

    def notice(self, mentioned: str, reservations: Iterable[Reservation]) -> str:
        """It has no words of the holder's, who may be on another machine."""
        now = datetime.now(UTC)
        others = [one for one in reservations if one.holder != self._name and one.until > now]
        paths = dict.fromkeys(self._paths_in(mentioned)) if others else {}
        new = [
            (one, path)
            for one in others
            for path in paths
            if matches(one.pattern, path) and (one, path) not in self._told
        ][:3]
        self._told.update(new)
        return "\n".join(
            f"panepal: {one.holder} has reserved {json.dumps(path[:100])}. Leave that file to "
            "them, or agree with them before you change it."
            for one, path in new
        )

    def _paths_in(self, text: str) -> Iterator[str]:
        """The text is a path, a shell command or a patch."""
        root = project_root(self._folder).resolve()
        for word in [*_AFTER_LABEL.findall(text), *_WORD.findall(text)][:_MOST_WORDS]:
            path = os.path.join(self._folder, word.strip())
            if os.path.isfile(path) and (real := Path(path).resolve()).is_relative_to(root):
                yield str(real.relative_to(root))
