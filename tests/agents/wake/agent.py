"""A tiny harness for tests: it draws an input box and logs each prompt and each dialog's answer.

`agent.py LOG [FAULT]`. SIGUSR1 opens a dialog, and SIGUSR2 ends a turn, such as `work` begins.
"""

import os
import re
import signal
import sys
import time
import tty

HARNESS_FILE = r"""
[input]
box = '^you>(?P<text>.*(?:\n.+)*)\Z'
placeholder = "ask me"

[[rules]]
name = "question"
state = "dialog"
without_box = 'Allow\?\Z'
"""


class Agent:
    def __init__(self, log, fault):
        self.log, self.fault = log, fault
        self.box, self.mode = "", "idle"

    def draw(self):
        prompt = "ask:" if self.fault == "redesigned" else "you>"
        body = "Allow?" if self.mode == "dialog" else f"{prompt} {self.box or 'ask me'}"
        state = "working" if self.mode == "busy" else "idle"
        os.write(1, f"\x1b]7501;state={state}\x1b\\\x1b[H\x1b[2J{body}".encode())

    def become(self, mode):
        self.mode = mode
        self.draw()

    def note(self, text):
        with open(self.log, "a") as file:
            print(time.time(), text, file=file)

    def take(self, data):
        for paste, key in re.findall(r"\x1b\[200~(.*?)\x1b\[201~|(.)", data, re.DOTALL):
            if self.mode == "dialog":
                self.note(f"answered {paste or key!r}")
                self.mode = "idle"
            elif key == "\r" and self.fault == "swallows enter":
                self.fault = None
            elif key == "\r":
                self.note(self.box)
                works = self.box == "work" or self.fault == "works on every prompt"
                self.mode, self.box = "busy" if works else "idle", ""
            else:
                self.box = "" if key == "\x15" else self.box + (paste or key)
                if paste and self.fault == "dialog after paste":
                    self.mode, self.fault = "dialog", None
        self.draw()


if __name__ == "__main__":
    agent = Agent(sys.argv[1], sys.argv[2] if sys.argv[2:] else None)
    tty.setraw(0)
    signal.signal(signal.SIGUSR1, lambda *_: agent.become("dialog"))
    signal.signal(signal.SIGUSR2, lambda *_: agent.become("idle"))
    os.write(1, b"\x1b[?2004h")
    agent.draw()
    while data := os.read(0, 4096):
        agent.take(data.decode())
