import asyncio
from collections.abc import Sequence
from pathlib import Path

from textual.app import ComposeResult
from textual.containers import VerticalScroll

from panepal.text import one_line
from panepal.window.dialogs.confirm import Confirm


class ConsentDialog(Confirm):
    """Asks whether the commands in a project's file may run. Any other way out means no."""

    AUTO_FOCUS = "VerticalScroll"

    def __init__(self, file: Path, commands: Sequence[str]) -> None:
        lines = [f"{file} asks to run:", "", *commands]
        super().__init__("\n".join(map(one_line, lines)), "Allow", lambda: None)
        self.is_allowed: asyncio.Future[bool] = asyncio.get_running_loop().create_future()

    def compose_question(self) -> ComposeResult:
        yield VerticalScroll(*super().compose_question())

    def action_agree(self) -> None:
        self.action_close()
        self._answer(True)

    def on_unmount(self) -> None:
        self._answer(False)

    def _answer(self, is_allowed: bool) -> None:
        if not self.is_allowed.done():
            self.is_allowed.set_result(is_allowed)
