import json
import sys
from pathlib import Path

_PROGRAM = Path(__file__).with_name("probe_program.py")
_AGENT_RULES = r"""
[launch]
yolo = ["--skip-prompts"]

[resume]
args = ["--continue"]

[input]
box = '^> ?(?P<text>.*(?:\n.+)*)\Z'
"""


class Probes:
    """Installs the harnesses `probe` (never woken) and `agent` (wakeable), and drives them."""

    def __init__(self, home, folder):
        self._folder = folder
        (home / "harnesses").mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-S", str(_PROGRAM), str(folder)]
        (home / "harnesses/probe.toml").write_text(f"command = {json.dumps(command)}\n")
        agent = f"command = {json.dumps([*command, '--agent'])}\n{_AGENT_RULES}"
        (home / "harnesses/agent.toml").write_text(agent)

    def typed(self, name):
        return self._read(name, "typed")

    def forget_typed(self, name):
        (self._folder / f"{name}.typed").unlink()

    def sizes(self, name):
        return self._read(name, "sizes").decode().split()

    def starts(self, name):
        return self._read(name, "starts").decode().splitlines()

    def print(self, name, text):
        (self._folder / f"{name}.fifo").write_bytes(text.encode())

    def report(self, name, state):
        self.print(name, f"\x1b]7501;state={state}\x1b\\")

    def exit(self, name, status):
        self.print(name, f"\0exit {status}")

    def _read(self, name, suffix):
        path = self._folder / f"{name}.{suffix}"
        return path.read_bytes() if path.exists() else b""
