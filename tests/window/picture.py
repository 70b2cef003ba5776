"""Makes the README's picture: what `panepal demo` really draws in a terminal."""

import io
import os
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

from panepal.terminal import capture
from tests.support.command import panepal
from tests.support.user import User

SIZE = (150, 44)


def main(target):
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(PANEPAL_HOME=home, COLORTERM="truecolor")
        user = User("demo", size=SIZE)
        try:
            user.sees("Reading the fix", "ada → human")
            screen = capture(user.screen.terminal, ansi=True)
        finally:
            user.close()
            panepal("stop", "demo")
    # The demo's check names the Python that runs it, and a picture must not show that path.
    screen = screen.replace(f'"{sys.executable}', '"python'.rjust(len(sys.executable) + 1))
    console = Console(width=SIZE[0], record=True, file=io.StringIO(), color_system="truecolor")
    console.print(Text.from_ansi(screen), no_wrap=True)
    Path(target).write_text(console.export_svg(title="panepal demo", unique_id="window"))


if __name__ == "__main__":
    main(sys.argv[1])
