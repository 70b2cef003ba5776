"""Runs a real harness for one prompt, outside any pane."""

import os
import shlex
import subprocess
from pathlib import Path

from tests.real_harnesses.team import PATIENCE
from tests.support.command import PANEPAL

_ONE_PROMPT = {
    "claude": "claude --allowedTools mcp__panepal -p",
    "codex": "codex exec --skip-git-repo-check",
    "gemini": "gemini --allowed-mcp-server-names panepal --approval-mode yolo -p",
    "opencode": "opencode run",
    "vibe": "vibe --agent auto-approve -p",
}


def run_once(team, harness, prompt, *flags, set_up="true"):
    """`set_up` is a shell line, run first in the same shell."""
    line = f"{set_up} && {_ONE_PROMPT[harness]} {shlex.join([prompt, *flags])}"
    result = subprocess.run(
        ["/bin/sh", "-c", line],
        cwd=team.project,
        env=team.env | {"PATH": f"{team.env['PATH']}{os.pathsep}{Path(PANEPAL).parent}"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr
