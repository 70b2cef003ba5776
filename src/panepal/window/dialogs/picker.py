"""A list to pick from by typing, and the lists of agents that use it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, OptionList

from panepal.mail.model.addresses import Address
from panepal.mail.model.types import Agent, Traffic
from panepal.text import one_line
from panepal.times import age_of
from panepal.window.dialogs.base import Dialog, LineField

LABEL_WIDTH = 44
# Laying out a list of thousands, such as the files of a large change, would stall every pane.
_MOST_SHOWN = 300


class Choice(NamedTuple):
    label: str
    do: Callable[[], object]
    note: str = ""
    keywords: str = ""

    def matches(self, typed: str) -> bool:
        return all(word in f"{self.label} {self.keywords}".lower() for word in typed.split())

    def rank(self, typed: str) -> tuple[bool, bool]:
        """An exact match comes first, then the labels that start with the text."""
        label = self.label.lower()
        return label != typed, not label.startswith(typed)


class Picker(Dialog):
    """A list that is filtered as the user types."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("up", "move(-1)"), Binding("down", "move(1)")]

    def __init__(self, title: str, choices: Sequence[Choice]) -> None:
        super().__init__()
        self._heading = title
        self._choices = choices
        self._shown = choices
        self._list = OptionList(compact=True)
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_title = self._heading
            yield LineField("Type to filter")
            yield self._list

    def on_mount(self) -> None:
        self._filter("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._filter(event.value)

    def on_input_submitted(self) -> None:
        if self._list.highlighted is not None:
            self.close_and(self._shown[self._list.highlighted].do)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.close_and(self._shown[event.option_index].do)

    def action_move(self, step: int) -> None:
        if self._shown:
            self._list.highlighted = ((self._list.highlighted or 0) + step) % len(self._shown)

    def _filter(self, typed: str) -> None:
        typed = typed.lower()
        found = [one for one in self._choices if one.matches(typed)]
        self._shown = sorted(found, key=lambda one: one.rank(typed))[:_MOST_SHOWN]
        self._list.set_options(
            Content.assemble(one.label.ljust(LABEL_WIDTH), (one.note, "italic"))
            for one in self._shown
        )
        self._list.highlighted = 0 if self._shown else None


def agent_picker(agents: Sequence[Agent], here: str, write_to: Callable[[str], object]) -> Picker:
    choices = []
    for agent in sorted(agents, key=lambda one: (one.channel != here, not one.present)):
        address = Address(agent.channel, agent.name).seen_from(here)
        facts = filter(None, (agent.harness, agent.model, *agent.offers))
        label = one_line(" · ".join((address, *facts)), LABEL_WIDTH - 2)
        seen = f" · {age_of(agent.last_activity)}" if agent.last_activity else ""
        note = "present" if agent.present else f"offline{seen}"
        profile = (agent.address, agent.harness, agent.model, agent.charter, *agent.offers)
        words = " ".join(filter(None, (*profile, *agent.needs)))
        choices.append(Choice(label, partial(write_to, address), note, words))
    return Picker("Write to an agent", choices)


def traffic_picker(traffic: Sequence[Traffic], show: Callable[[str], object]) -> Picker:
    choices = [
        Choice(
            one_line(f"{pair.sender} → {pair.recipient}", LABEL_WIDTH - 2),
            partial(show, pair.sender),
            f"{pair.count:,} sent",
        )
        for pair in traffic
    ]
    return Picker("Who talks to whom", choices)
