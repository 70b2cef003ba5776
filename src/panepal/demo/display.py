"""A demo agent's screen: a transcript that scrolls, above an input box."""

import os
import sys

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from panepal.text import visible


class Display:
    def __init__(self, name: str) -> None:
        self.typed = ""
        self._name = name
        self._transcript: list[Text] = []
        self._status = "starting"

    def say(self, mark: str, style: str, text: str) -> None:
        self._transcript = [*self._transcript[-200:], Text.assemble((mark, style), visible(text))]
        self.draw()

    def report(self, state: str, status: str) -> None:
        self._status = status
        sys.stdout.write(f"\x1b]7501;state={state}:app=panepal-demo\x1b\\")
        self.draw()

    def draw(self) -> None:
        cols, rows = os.get_terminal_size()
        console = Console(width=cols, color_system="standard", force_terminal=True)
        rule = Text("─" * cols, "bright_black")
        typed = Text(visible(self.typed)).wrap(console, max(cols - 3, 1))
        box = [Text.assemble("  " if n else ("❯ ", "bold"), line) for n, line in enumerate(typed)]
        status = Text(f"{self._name} · scripted · {self._status}"[:cols], "dim")
        above = [line for entry in self._transcript for line in entry.wrap(console, cols)]
        room = max(rows - len(box) - 3, 0)
        above = above[-room:] if room else []
        lines = [*above, *[Text()] * (room - len(above)), rule, *box, rule, status][-rows:]
        with console.capture() as drawn:
            for y, line in enumerate(lines, 1):
                console.out(f"\x1b[{y}H\x1b[2K", end="", highlight=False)
                console.print(line, end="", soft_wrap=True)
        cursor = f"\x1b[{max(rows - 2, 1)};{cell_len(box[-1].plain) + 1}H"
        sys.stdout.write(f"\x1b[?2026h{drawn.get()}{cursor}\x1b[?2026l")
        sys.stdout.flush()
