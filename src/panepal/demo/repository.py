"""The throw-away repository that the demo's agents work in."""

from pathlib import Path

from panepal.demo.script import FILE, FIRST_CODE
from panepal.git.command import Git
from panepal.paths import write_private_file

# The user's own identity, signing key and hooks have no business here.
_CONFIG = {
    "user.name": "panepal demo",
    "user.email": "demo@localhost",
    "commit.gpgsign": "false",
    "core.hooksPath": "/dev/null",
}


def reset_repository(folder: Path) -> None:
    """Make it, or take the last demo's merge back."""
    write_private_file(folder / FILE, FIRST_CODE.encode())
    git = Git(folder)
    git.run("init", "--quiet", "--initial-branch=main")
    for key, value in _CONFIG.items():
        git.run("config", key, value)
    git.run("add", FILE)
    git.run("commit", "--quiet", "--allow-empty", "--message=Begin the blog")
