"""The dialogs for another try at a task: rewinding, handing over, and comparing rivals."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from panepal.harness import Harness
from panepal.tasks.operations import attempts
from panepal.tasks.status import TaskView
from panepal.text import one_line
from panepal.views import comparison
from panepal.views.assigning import installed_harnesses
from panepal.window.dialogs.base import Dialog
from panepal.window.dialogs.picker import Choice, Picker
from panepal.window.services import Services

_MOST_LINES_COMPARED = 2000


def offer_hand_over(services: Services, task: TaskView, name: str | None = None) -> None:
    """`name` is its writer or its reviewer.

    The first choice is another harness that is not at its limit, so Enter is enough."""
    team = services.team.snapshot
    name = name or task.at_limit or task.agent or ""
    agent = team.agents.get(name)
    to_replace = name if name in task.reviewers else task.id

    async def hand_over(harness: str) -> None:
        taken = await services.team.run(attempts.hand_over, to_replace, harness, services.environ)
        services.note.show(f"{taken['successor']} has taken “{task.title}” over.")

    async def load() -> list[Choice]:
        installed = await asyncio.to_thread(
            installed_harnesses, team.home, team.settings, services.environ
        )
        free = await services.team.run(attempts.free_harnesses, [one.name for one in installed])

        def rank(harness: Harness) -> tuple[bool, bool]:
            return harness.name not in free, agent is not None and harness.name == agent.harness

        return [
            Choice(
                one_line(one.title, 40),
                partial(lambda name: services.tasks.start(hand_over(name)), one.name),
                "" if one.name in free else "at its limit",
                one.name,
            )
            for one in sorted(installed, key=rank)
        ]

    services.dialogs.await_and_open(load(), partial(Picker, f"End {name}, and hand over to"))


def rewind_picker(task: TaskView, turn: int | None, rewind: Callable[[str], object]) -> Picker:
    """The turn that is shown comes first."""
    turns = [number for number in range(task.turns, 0, -1) if number != turn]
    choices = [
        Choice(f"The end of turn {number}", partial(rewind, str(number)))
        for number in filter(None, [turn, *turns])
    ]
    choices.append(Choice("The start", partial(rewind, "0")))
    choices += [
        Choice(f"Where it was before rewind {number}", partial(rewind, f"u{number}"))
        for number in range(task.rewinds, 0, -1)
    ]
    return Picker("Put its files back to", choices)


class Comparison(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,enter", "close")]

    def __init__(self, rivals: Sequence[attempts.Rival]) -> None:
        super().__init__()
        self._rivals = rivals

    def compose(self) -> ComposeResult:
        width = self.app.size.width - 8
        lines = [Content(line) for line in comparison.figures(self._rivals, width)]
        for number, line in enumerate(comparison.diffs(self._rivals, width)):
            if number == _MOST_LINES_COMPARED:
                lines.append(Content.styled("Run 'panepal compare' to see the rest.", "$warning"))
                break
            lines.append(_coloured(line))
        with VerticalScroll(classes="box") as box:
            box.border_title = "The race"
            box.border_subtitle = "↑ ↓ scroll · esc close"
            yield Static(Content("\n").join(lines))


def _coloured(line: str) -> Content:
    looks = {"+": "$success", "-": "$error", "@": "$muted", "─": "bold"}
    cells = line.split(comparison.BETWEEN)
    styled = (Content.styled(cell, looks.get(cell[:1], "")) for cell in cells)
    return Content(comparison.BETWEEN).join(styled)
