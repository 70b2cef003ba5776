"""The real letterbox, in an environment of its own, and files written as it writes them."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

from tests.support.installing import install_once

PINNED = ("letterbox==1.2.2", "mcp==1.30.0", "watchdog==4.0.2")
FOLDER = Path(__file__).parents[2] / ".tools" / "letterbox-1.2.2"
# Installers find their index and cache through the real HOME, which tests replace.
_OWN_ENVIRONMENT = dict(os.environ)


def install():
    """Return the path of the command."""
    install_once(FOLDER, _install)
    return str(FOLDER / "bin" / "letterbox")


def _install():
    python = FOLDER / "bin" / "python"
    steps = [[sys.executable, "-m", "venv", FOLDER], [python, "-m", "pip", "install", *PINNED]]
    if uv := shutil.which("uv"):
        steps = [
            [uv, "venv", "--no-project", "--relocatable", "--python", sys.executable, FOLDER],
            [uv, "pip", "install", "--compile-bytecode", "--python", python, *PINNED],
        ]
    for step in steps:
        done = subprocess.run(step, env=_OWN_ENVIRONMENT, capture_output=True, text=True)
        assert done.returncode == 0, f"Cannot install letterbox: {done.stderr}"


def environment(home):
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(Path(home).parent),
        "LETTERBOX_HOME": str(home),
        "LETTERBOX_NO_UPDATE_CHECK": "1",
    }


def document(body, *, when=None, sender="lb", channel="c", **fields):
    when = when or datetime.now(UTC)
    return {
        "schema_version": 1,
        "id": f"msg-{when:%Y%m%dT%H%M%S%f}-{os.urandom(16).hex()}",
        "channel": channel,
        "address": "file://local",
        "instance_id": "lb-20260101T000000Z-abcdef",
        "sender": sender,
        "recipient": None,
        "timestamp": when.isoformat(),
        "body": body,
        "in_reply_to": None,
        "metadata": {"encryption": None, "ext": {}},
    } | fields


def write(home, body, *, raw=None, channel="c", **fields):
    """Put a message there with no lock, and return its path. `raw` replaces its content."""
    message = document(body, channel=channel, **fields)
    path = home / "channels" / channel / f"{message['id']}.json"
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    draft = path.with_suffix(".json.tmp")
    draft.write_bytes(json.dumps(message, sort_keys=True).encode() if raw is None else raw)
    return draft.rename(path)


def mark(home, name, id, channel="c"):
    path = home / "channels" / channel / ".read" / f"{name}.json"
    path.parent.mkdir(exist_ok=True)
    fields = {"sender_label": name, "instance_id": "", "high_water_mark": id, "updated_at": ""}
    path.with_suffix(".tmp").write_text(json.dumps(fields))
    path.with_suffix(".tmp").rename(path)
