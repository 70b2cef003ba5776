"""The one queue of things that wait for the person."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, get_args

from panepal.harness import PaneState
from panepal.host.team.agent import RunningAgent
from panepal.mail.model.types import Overview
from panepal.text import one_line

# What blocks an agent comes first, and what only waits to be read or dismissed comes last.
NeedKind = Literal["dialog", "exit", "stuck", "tools", "loop", "message", "unanswered", "cut_off"]
_MOST_URGENT_FIRST = get_args(NeedKind)


@dataclass(frozen=True)
class Need:
    """A need that names neither a pane nor a message is about the paused talk."""

    kind: NeedKind
    text: str = field(compare=False)
    pane: str | None = None
    message_id: str | None = None


def needs_of(agents: Iterable[RunningAgent], overview: Overview) -> list[Need]:
    needs = [need for agent in agents for need in _needs_of_pane(agent)]
    if overview.pause and overview.pause.by_guard:
        needs.append(Need("loop", f"The talk paused itself: {overview.pause.reason}"))
    needs += [
        Need("message", f"{one.sender}: {one_line(one.subject or one.body, 80)}", None, one.id)
        for one in overview.for_human
    ]
    return sorted(needs, key=lambda need: _MOST_URGENT_FIRST.index(need.kind))


def _needs_of_pane(agent: RunningAgent) -> Iterator[Need]:
    name = agent.name
    if agent.ending:
        yield Need("exit", f"{name} {agent.ending}", name)
    elif agent.state is PaneState.DIALOG:
        yield Need("dialog", f"{name} has a dialog open", name)
    elif agent.delivery.stuck:
        yield Need("stuck", f"Mail for {name} is stuck: {agent.delivery.stuck}", name)
    elif agent.delivery.lacks_tools:
        hint = agent.harness.tools_hint
        yield Need("tools", f"panepal's tools never arrived in {name}. {hint}", name)
    for message_id in sorted(agent.delivery.unanswered):
        yield Need("unanswered", f"{name} has left a request unanswered", name, message_id)
