"""A harness with hooks and a transcript, whose model is the test.

`hooked_agent.py FOLDER`. A prompt begins a turn, and Esc interrupts it. Each JSON line in the FIFO
`FOLDER/orders` is one thing that then happens. `FOLDER/log` gets a line for each hook that has run.
"""

import json
import os
import re
import select
import subprocess
import sys
import time
import tty
from pathlib import Path

HARNESS_FILE = r"""
command_files = ["{folder}/commands/{command}.md"]

[input]
box = '^you>(?P<text>.*(?:\n.+)*)\Z'

[[rules]]
state = "dialog"
without_box = 'Allow\?\Z'

[turns]
interrupt = ["Escape"]
launch.env.HOOK = "{hook_command}"
launch.env.SERVER = "{mcp_command}"

[[turns.hooks]]
event = "started"
when = "event == 'started'"
prompt = "prompt"
transcript = "transcript"
output = "mail"

[[turns.hooks]]
event = "step"
when = "event == 'step'"
files = "file"
output = "mail"

[[turns.hooks]]
event = "done"
when = "event == 'done'"
answer = "answer"

[[turns.hooks]]
event = "failed"
when = "event == 'failed'"
error = "error"

[[turns.transcript]]
event = "reply"
when = "model"
id = "id"
model = "model"
input_tokens = "input"
output_tokens = "output"
"""


class Agent:
    def __init__(self, folder):
        self.folder, self.transcript = folder, folder / "transcript"
        self.box, self.mode = "", "idle"

    def draw(self):
        body = "Allow?" if self.mode == "dialog" else f"you> {self.box}"
        state = "working" if self.mode == "busy" else "idle"
        os.write(1, f"\x1b]7501;state={state}\x1b\\\x1b[H\x1b[2J{body}".encode())

    def hook(self, event, payload=None, drop=False, **fields):
        record = {"event": event, "transcript": str(self.transcript), **fields}
        began = time.perf_counter()
        ran = subprocess.run(
            os.environ.get("HOOK", "true"),
            shell=True,
            input=(json.dumps(record) if payload is None else payload).encode(),
            capture_output=True,
        )
        seconds, output = time.perf_counter() - began, ran.stdout.decode()
        if output and not drop:
            self.append(self.transcript, {"context": output})
        outcome = {"output": output, "status": ran.returncode, "stderr": ran.stderr.decode()}
        self.append(self.folder / "log", record | outcome | {"seconds": seconds})

    def obey(self, do, **fields):
        if do == "reply":
            reply = {"id": os.urandom(4).hex(), "model": "unheard-of", "input": 100, "output": 10}
            self.append(self.transcript, reply | fields)
        elif do in ("busy", "dialog"):
            self.mode = do
        else:
            self.hook(do, **fields)
            self.mode = "idle" if do in ("done", "failed") else self.mode

    def take(self, data):
        for paste, key in re.findall(r"\x1b\[200~(.*?)\x1b\[201~|(.)", data, re.DOTALL):
            if key == "\x1b" or self.mode == "dialog":
                self.append(self.folder / "log", {"event": "key", "key": key, "mode": self.mode})
                self.mode = "idle"
            elif key == "\r":
                prompt, self.box, self.mode = self.box, "", "busy"
                self.draw()
                self.hook("started", prompt=prompt, drop=(self.folder / "drops").exists())
            else:
                self.box += paste or key

    @staticmethod
    def append(path, record):
        with open(path, "a") as file:
            print(json.dumps(record), file=file)


if __name__ == "__main__":
    agent = Agent(Path(sys.argv[1]))
    orders, unread = os.open(agent.folder / "orders", os.O_RDWR), b""
    tty.setraw(0)
    os.write(1, b"\x1b[?2004h")
    while True:
        agent.draw()
        if 0 in select.select([0, orders], [], [])[0]:
            agent.take(os.read(0, 4096).decode() or sys.exit())
        else:
            *lines, unread = (unread + os.read(orders, 1 << 20)).split(b"\n")
            for line in lines:
                agent.obey(**json.loads(line))
