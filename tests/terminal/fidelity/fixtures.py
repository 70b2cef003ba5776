"""The stored recordings, and the screens that tmux and xterm.js showed."""

import json
import lzma
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "fixtures"
TOOLS = ("vim", "less", "htop")
HARNESSES = tuple(
    sorted({path.name.partition(".")[0] for path in FOLDER.glob("*.recording.*")} - {*TOOLS})
)
VERSION = 1


@dataclass(frozen=True)
class Recording:
    """`pauses` are the lengths of `output` at which the program had drawn a whole screen."""

    cols: int
    rows: int
    output: bytes
    pauses: list[int]


def save(name, content):
    FOLDER.mkdir(exist_ok=True)
    text = json.dumps({"version": VERSION, "content": content}, ensure_ascii=False)
    (FOLDER / f"{name}.json.xz").write_bytes(lzma.compress(text.encode()))


def load(name):
    stored = json.loads(lzma.decompress((FOLDER / f"{name}.json.xz").read_bytes()))
    assert stored["version"] == VERSION
    return stored["content"]


def save_recording(name, recording):
    save(f"{name}.recording", vars(recording) | {"output": recording.output.decode("latin-1")})


def load_recording(name):
    fields = load(f"{name}.recording")
    return Recording(**fields | {"output": fields["output"].encode("latin-1")})
