"""The screen that xterm.js shows for some bytes."""

import base64
import json
import os
import subprocess
from pathlib import Path

from tests.terminal.fidelity import snapshot

_PACKAGES = {"@xterm/headless": "6.0.0", "@xterm/addon-unicode-graphemes": "0.4.0"}
_HERE = Path(__file__).parent
_INSTALLED = _HERE.parents[2] / ".tools" / "xterm"


def show_all(cases):
    """Return a snapshot for each `(data, cols, rows)`."""
    _install()
    request = [[base64.b64encode(data).decode(), cols, rows] for data, cols, rows in cases]
    output = subprocess.run(
        ["node", _HERE / "xterm.cjs"],
        input=json.dumps(request).encode(),
        env={**os.environ, "NODE_PATH": str(_INSTALLED / "node_modules")},
        stdout=subprocess.PIPE,
        check=True,
    ).stdout
    return [_snapshot(*json.loads(line)) for line in output.splitlines()]


def _snapshot(lines, *state):
    rows = [snapshot.row((text, snapshot.look(*style)) for text, *style in line) for line in lines]
    return snapshot.snapshot(rows, *state)


def _install():
    manifests = {name: _INSTALLED / "node_modules" / name / "package.json" for name in _PACKAGES}
    have = {
        n: json.loads(path.read_text())["version"] for n, path in manifests.items() if path.exists()
    }
    if have != _PACKAGES:
        wanted = [f"{name}@{version}" for name, version in _PACKAGES.items()]
        subprocess.run(
            ["npm", "install", "--ignore-scripts", "--prefix", _INSTALLED, *wanted], check=True
        )
