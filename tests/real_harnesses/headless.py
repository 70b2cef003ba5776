"""Runs a real harness for one prompt, outside any pane.

Nobody can answer a question in such a run, so answers are stored as the harness would store them.
"""

import json
import os
import shlex
import subprocess
from pathlib import Path

from tests.real_harnesses.team import PATIENCE
from tests.support.command import PANEPAL

_ONE_PROMPT = {
    "claude": "claude -p",
    "codex": "codex exec",
    "gemini": "gemini -p",
    "opencode": "opencode run",
    "vibe": "vibe -p",
}
# Where each keeps the answer "always allow this tool". By default, the others do not ask.
_ALWAYS_ALLOW = {
    "codex": (".codex/config.toml", '[mcp_servers.panepal.tools.{}]\napproval_mode = "approve"'),
    "gemini": (
        ".gemini/policies/auto-saved.toml",
        '[[rule]]\nmcpName = "panepal"\ntoolName = "{}"\ndecision = "allow"\npriority = 950',
    ),
    "vibe": (".vibe/config.toml", '[tools.panepal_{}]\npermission = "always"'),
}


def run_once(team, harness, prompt, *, set_up="true"):
    """`set_up` is a shell line, run first in the same shell."""
    subprocess.run(["git", "init", "-q", team.project], check=True, capture_output=True)
    return run_line(team, f"{set_up} && {_ONE_PROMPT[harness]} {shlex.quote(prompt)}")


def run_line(team, line, folder=None):
    result = subprocess.run(
        ["/bin/sh", "-c", line],
        cwd=folder or team.project,
        env=team.env | {"PATH": f"{team.env['PATH']}{os.pathsep}{Path(PANEPAL).parent}"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def always_allow(team, harness, *tools):
    if harness == "claude":
        allowed = {"permissions": {"allow": [f"mcp__panepal__{tool}" for tool in tools]}}
        _append(team.project / ".claude/settings.local.json", json.dumps(allowed))
    elif harness in _ALWAYS_ALLOW:
        path, entry = _ALWAYS_ALLOW[harness]
        _append(team.home / path, "\n".join(map(entry.format, tools)))


def trust_codex_hooks(team):
    """Stores what trusting each hook in `/hooks` does."""
    client = {"clientInfo": {"name": "test", "version": "1"}}
    requests = (
        {"id": 1, "method": "initialize", "params": client},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {}},
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["codex", "app-server"], cwd=team.project, env=team.env, **pipes) as app:
        print(*map(json.dumps, requests), sep="\n", file=app.stdin, flush=True)
        answer = next(one for one in map(json.loads, app.stdout) if one.get("id") == 2)
    for hook in answer["result"]["data"][0]["hooks"]:
        entry = f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"'
        _append(team.home / ".codex/config.toml", entry)


def _append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(f"\n{text}\n")
