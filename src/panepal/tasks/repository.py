"""The user's repository, and what panepal keeps for it in its own home."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from panepal.git.command import Git


@dataclass(frozen=True)
class Repository:
    home: Path
    git: Git
    """At the root of the user's checkout."""

    @cached_property
    def common_folder(self) -> Path:
        return self.git.common_folder()

    @cached_property
    def folder(self) -> Path:
        """All teams that work on the repository share it."""
        digest = hashlib.sha256(os.fsencode(self.common_folder)).hexdigest()
        return self.home / "repositories" / digest[:12]
