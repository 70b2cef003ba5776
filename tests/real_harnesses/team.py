"""Drives real harnesses through the real `panepal` command, in a clean environment."""

import json
import os
import re
import shlex
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest
from ptyprocess import PtyProcess

from panepal.terminal import Terminal, capture
from tests.real_harnesses.fixture import all_fixtures
from tests.real_harnesses.install import pin_of, why_missing
from tests.real_harnesses.offline import clean_environment, offline
from tests.support.command import PANEPAL
from tests.support.waiting import wait_for

OWN_SERVER = [sys.executable, str(Path(__file__).with_name("own_server.py")), "ping"]
PATIENCE = 90


class Team:
    def __init__(self, folder, model):
        self.home, self.project, self.model = folder / "home", folder / "project", model
        self.env = clean_environment(self.home, model.url)
        self._window = self._outer = None
        self._tool_dialog = None
        self.approvals = 0
        self.program = PANEPAL

    def set_up(self, harness, **options):
        if problem := why_missing(harness):
            pytest.skip(problem)
        self._tool_dialog = all_fixtures()[harness].asks_before_our_tools
        self.env |= offline(harness, self.home, self.project, self.model.url, **options)[1]

    def run_once(self, harness, prompt, *, set_up="true"):
        """Run one prompt outside any pane. `set_up` is a shell line that comes first."""
        subprocess.run(["git", "init", "-q", self.project], check=True, capture_output=True)
        return self.shell(f"{set_up} && {all_fixtures()[harness].one_prompt} {shlex.quote(prompt)}")

    def shell(self, line, folder=None):
        result = subprocess.run(
            ["/bin/sh", "-c", line],
            cwd=folder or self.project,
            env=self.env | {"PATH": f"{self.env['PATH']}{os.pathsep}{Path(PANEPAL).parent}"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    def run(self, *args, check=True):
        result = subprocess.run(
            [self.program, *args],
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert not (check and result.returncode), f"panepal {args}: {result.stderr}"
        return result.stdout

    def open_window(self, *args, cols, rows):
        self.open_terminal(*args, cols=cols, rows=rows)
        wait_for(self._agents, self.window_text, PATIENCE)

    def open_terminal(self, *args, cols, rows):
        """Start the command in a terminal of its own."""
        self._outer = Terminal(cols, rows)
        self._window = PtyProcess.spawn(
            [PANEPAL, *args], self.project, self.env, dimensions=(rows, cols)
        )
        threading.Thread(target=self._show_window, daemon=True).start()

    def keep_only_on_path(self, *harnesses):
        others = {str(pin_of(name).bin) for name in all_fixtures().keys() - set(harnesses)}
        folders = self.env["PATH"].split(os.pathsep)
        self.env["PATH"] = os.pathsep.join(one for one in folders if one not in others)

    def press(self, keys):
        self._window.write(keys)

    def window_text(self, *, ansi=False):
        return capture(self._outer, ansi=ansi)

    def close(self):
        if self.project.exists():
            self.run("stop", check=False)
        if self._window:
            self._window.terminate(force=True)

    def status(self, name):
        return self._agents()[name]

    def screen(self, name):
        return self.run("capture", name)

    def box(self, name):
        return json.loads(self.run("explain", name, "--json"))["box"]

    def messages(self, from_pane=False):
        lines = self.run("tail", "--json").splitlines()
        sent = (message for message in map(json.loads, lines) if message["from_pane"] == from_pane)
        return [(message["sender"], message["body"]) for message in sent]

    def turn(self, name):
        return self.status(name)["turn"] or {}

    def wait_turn(self, name, **wanted):
        self.wait(
            name,
            lambda: wanted.items() <= self.turn(name).items(),
            lambda: (wanted, self.turn(name)),
        )

    def wait(self, name, condition, what):
        def describe():
            awaited = what() if callable(what) else what
            if self._window and not self._agents():
                return f"{awaited}\nThe team has ended.\n{self.window_text()}"
            return f"{awaited}\n{self.run('explain', name)}\n{self.screen(name)}"

        def holds():
            if self._tool_dialog:
                self._approve_our_tools(*self._tool_dialog)
            return condition()

        return wait_for(holds, describe, PATIENCE)

    def _approve_our_tools(self, pattern, key):
        for name, agent in self._agents().items():
            if agent["state"] == "dialog" and re.search(pattern, screen := self.screen(name)):
                self.run("keys", name, key)
                self.approvals += 1
                wait_for(lambda n=name, old=screen: self.screen(n) != old, "the dialog to close")

    def wait_status(self, name, **wanted):
        self.wait(name, lambda: wanted.items() <= self.status(name).items(), wanted)

    def wait_message(self, name, body):
        self.wait(name, lambda: (name, body) in self.messages(), f"{body!r} from {name}")

    def replies(self, name, count):
        self.wait_message(name, f"count {count} of 99")
        self.wait_status(name, state="ready", unread=0)

    def stays_held(self, name, hold):
        """No condition can show that nothing happens, so this watches longer than a wake takes."""
        self.wait_status(name, hold=hold)
        asked, end = len(self.model.requests), time.monotonic() + 2
        while time.monotonic() < end:
            assert self.status(name)["hold"] == hold, self.screen(name)
            time.sleep(0.1)
        assert (self.status(name)["unread"], len(self.model.requests)) == (1, asked)

    def type(self, name, text):
        self.run("keys", name, "--literal", text)
        self.wait(name, lambda: self.box(name) == text, f"{text!r} in the box")

    def prompt(self, name, text):
        self.submit(name, text)
        self.wait(name, lambda: self.asked(text), f"the model to be asked {text!r}")

    def submit(self, name, text):
        """As a person would: type, look, and press Enter."""
        self.wait_status(name, state="ready")
        self.type(name, text)
        self.press_enter(name)

    def press_enter(self, name):
        # Some take an Enter just after a burst of keys for part of a paste, and show no sign.
        time.sleep(0.5)
        self.run("keys", name, "Enter")

    def allow(self, name):
        """A dialog that has only just opened ignores keys, so Enter may take several tries."""

        def closed():
            if self.status(name)["state"] != "dialog":
                return True
            self.run("keys", name, "Enter")
            return False

        self.wait(name, closed, "the dialog to close")

    def asked(self, text):
        """The model's requests that hold the text."""
        return [request for request in self.model.requests if text in request.raw]

    def _agents(self):
        status = json.loads(self.run("status", "--json", check=False) or "{}")
        return {agent["name"]: agent for agent in status.get("agents", [])}

    def _show_window(self):
        with suppress(EOFError, OSError):
            while True:
                self._outer.feed(self._window.read(65536))
                self._window.write(self._outer.take_replies())
