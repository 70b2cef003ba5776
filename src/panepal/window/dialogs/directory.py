"""The agents of all projects, and who talks to whom, as lists to pick from."""

from collections.abc import Callable, Sequence
from functools import partial

from panepal.mail.model.addresses import Address
from panepal.mail.model.types import Agent, Traffic
from panepal.text import one_line
from panepal.times import age_of
from panepal.window.dialogs.picker import LABEL_WIDTH, Choice, Picker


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
