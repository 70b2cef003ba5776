"""Turns the agents that were asked for into records, or says why one cannot start."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from panepal.agent_spec import AgentSpec
from panepal.agents.record import AgentRecord
from panepal.calls.callers import Caller, Role
from panepal.config import Settings
from panepal.errors import BadInput, NotAllowed
from panepal.harness import Harness, find_harness, locate
from panepal.mail.model.addresses import Address
from panepal.mail.model.types import MailFilter, SendOptions
from panepal.mail.operations import mailbox
from panepal.mail.operations.connection import Connection
from panepal.mail.operations.local import LocalConnection
from panepal.names import ALL, check_agent_name

MOST_PANES = 200
_LOOK_BACK = 20


@dataclass(frozen=True)
class HarnessCatalog:
    """Harnesses as the user's settings change them."""

    home: Path
    extra: Mapping[str, Harness] = field(default_factory=dict)

    def find(self, name: str, settings: Settings) -> Harness:
        return settings.applied_to(self.extra.get(name) or find_harness(self.home, name))


def records_for(
    specs: Sequence[AgentSpec],
    harnesses: Sequence[Harness],
    taken: Collection[str],
    project: Path,
    promised: Collection[str] = (),
) -> list[AgentRecord]:
    """The names in `promised` are those of tasks' agents, which may not be running."""
    check_room(len(taken) + len(specs))
    chosen = [check_agent_name(spec.name) for spec in specs if spec.name is not None]
    for name in chosen:
        if name in taken:
            raise BadInput(
                f"{name!r} is already in this team. Choose another name, or run 'panepal attach'."
            )
        if name in promised:
            raise BadInput(
                f"{name!r} is the agent of another task. Choose another name, or bring that agent "
                f"back with 'panepal resume' or 'panepal restart {name}'."
            )
        if chosen.count(name) > 1:
            raise BadInput(f"Two agents are named {name!r}. Give each its own name.")
    used = {*taken, *chosen, *promised}
    records = []
    for spec, harness in zip(specs, harnesses, strict=True):
        name = check_agent_name(spec.name or _free_name(harness.name, used))
        used.add(name)
        folder = spec.folder or str(project)
        yolo = spec.yolo and harness.has_yolo
        args = list(spec.args)
        records.append(
            AgentRecord(name, harness.name, folder, spec.role, args, yolo, model=spec.model)
        )
    return records


def check_room(panes: int) -> None:
    if panes > MOST_PANES:
        raise BadInput(
            f"A team has at most {MOST_PANES} panes. Remove one, or use another --channel."
        )


def check_startable(record: AgentRecord, harness: Harness, environ: Mapping[str, str]) -> None:
    if not Path(record.folder).is_dir():
        raise BadInput(f"The folder of {record.name}, {record.folder}, does not exist. Create it.")
    if locate(harness, environ, Path(record.folder)) is None:
        fix = harness.install_hint or f"Install it, or correct `command` in {harness.path}."
        raise BadInput(f"Cannot start {record.name}: {harness.command[0]!r} was not found. {fix}")
    if record.model and not harness.launch.model_flags:
        raise BadInput(
            f"{harness.title} has no flag that chooses a model. "
            "Leave out --model, and choose the model in its own settings."
        )
    # The harness would take such a name for another flag.
    if record.model and (record.model.startswith("-") or not record.model.isprintable()):
        raise BadInput(f"{record.model[:60]!r} is not the name of a model. Correct --model.")


def check_may_start(caller: Caller, harness: Harness, yolo: bool, args: Sequence[str]) -> None:
    if (yolo or harness.skips_permissions(args)) and not caller.may_grant:
        raise NotAllowed(
            f"{caller.name} has permission prompts, so it cannot start an agent that skips them. "
            "Drop --yolo, or ask the user."
        )


def check_lead(name: str | None, starting: Sequence[AgentRecord], caller: Caller) -> str | None:
    """A lead gets its tools as it starts."""
    if name is None:
        return None
    if caller.role is not Role.PERSON:
        raise NotAllowed("Only the user can choose a lead. Ask them to do it.")
    if name.lower() not in (names := [record.name for record in starting]):
        raise BadInput(
            f"The lead {name!r} is not among the agents to start. Use one of: {', '.join(names)}."
        )
    return name.lower()


def _free_name(stem: str, used: Collection[str]) -> str:
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in used)


def give_task(mail: Connection, caller: Caller, task: str, names: Sequence[str]) -> None:
    """An agent that exited at its last start, before it read the task, has it waiting still."""
    here = mail.channel
    sender = mail.acting_as(caller)
    if caller.channel not in (None, here) and isinstance(mail, LocalConnection):
        sender = LocalConnection(mail.store.home, caller.channel or here, caller)
    from_sender = MailFilter(sender=Address(sender.channel, caller.name).seen_from(here))

    def has_it(name: str) -> bool:
        unread = mailbox.unread(mail.acting_as(Caller.named(name)), _LOOK_BACK, True, from_sender)
        return any(message.body == task for message in unread.messages)

    lacking = [name for name in names if not has_it(name)]
    for name in [ALL] if len(lacking) == len(names) else lacking:
        mailbox.send(sender, task, SendOptions(to=Address(here, name).seen_from(sender.channel)))
