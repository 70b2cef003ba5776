"""Makes the README's picture: twelve tasks on Claude Code and Codex, with a scripted model."""

import io
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

from tests.real_harnesses import install, twelve_tasks
from tests.real_harnesses.model_server import ModelServer
from tests.real_harnesses.offline import isolate
from tests.real_harnesses.team import Team
from tests.support.screen import PREFIX
from tests.support.waiting import wait_for

SIZE = (176, 46)


def screen_of(team):
    twelve_tasks.run_until_settled(team)
    team.open_window("attach", cols=SIZE[0], rows=SIZE[1])
    team.press(f"{PREFIX}cT\x1b[27u".encode())
    shown = ("Queued", "To claude", "Approved.", "┏━ 1 claude")
    wait_for(lambda: all(one in team.window_text() for one in shown), team.window_text)
    wait_for(lambda: "→ codex-" not in team.window_text(), "the story of one task")
    return team.window_text(ansi=True)


def main(target):
    install.main(["claude", "codex"])
    isolate()
    models = twelve_tasks.Models()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, ModelServer(models) as model:
        team = Team(Path(folder), model)
        team.project = Path(folder, "shop")
        try:
            screen = screen_of(team)
        finally:
            models.go_on.set()
            team.close()
    console = Console(width=SIZE[0], record=True, file=io.StringIO(), color_system="truecolor")
    console.print(Text.from_ansi(screen), no_wrap=True)
    Path(target).write_text(console.export_svg(title="panepal", unique_id="window"))


if __name__ == "__main__":
    main(sys.argv[1])
