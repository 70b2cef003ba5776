"""Prepares launches of the built-in harnesses, whose programs are empty files."""

from dataclasses import replace
from pathlib import Path

from panepal.harness import LaunchRequest, find_harness, load_harnesses, prepare_launch

BUILT_IN = {name: one for name, one in load_harnesses(Path("/nowhere")).items() if one.wakeable}
SERVER = ('/opt/my "tools" é😀/panepal', "mcp", "--as", "ada")
BRIEFING = "You are 'ada'.\n{name} $HOME \\"


def launcher(home, tmp_path):
    for harness in BUILT_IN.values():
        (tmp_path / harness.command[0]).touch(0o755)
    (tmp_path / "project").mkdir()

    def launch(harness, name="ada", env=None, **changes):
        environ = {"PATH": f"{tmp_path}:/bin", "HOME": str(home.parent), **(env or {})}
        request = LaunchRequest(
            home, "work", name, tmp_path / "project", home / name, SERVER, BRIEFING, environ=environ
        )
        found = find_harness(home, harness) if isinstance(harness, str) else harness
        return prepare_launch(found, replace(request, **changes))

    return launch
