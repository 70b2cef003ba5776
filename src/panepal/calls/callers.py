"""Who asks for an operation. That comes from a process or a token, never from an argument."""

from dataclasses import dataclass
from enum import Flag, auto

from panepal import names


class Role(Flag):
    PERSON = auto()
    AGENT = auto()
    """An agent on this machine."""
    TOKEN = auto()
    """The holder of a hub's token: an agent or a user on another machine."""
    HOST = auto()
    """panepal itself, as when it leads a play."""

    LOCAL = PERSON | AGENT | HOST
    ANYONE = LOCAL | TOKEN


@dataclass(frozen=True)
class Caller:
    role: Role
    name: str
    channel: str | None = None
    """For an agent in a pane, that pane's channel. It may call a team on another one."""
    skips_permissions: bool = False
    person: str | None = None
    """For a token, the name under which the user of its machine writes, if that is allowed."""

    @property
    def may_grant(self) -> bool:
        """Whether it may skip permission prompts, with `--yolo` or `--trust`."""
        return self.role is Role.PERSON or self.skips_permissions

    @classmethod
    def named(cls, name: str) -> "Caller":
        """The user or a local agent, as `--as` names them."""
        is_person = name.lower() == names.HUMAN
        return PERSON if is_person else cls(Role.AGENT, names.check_agent_name(name))


PERSON = Caller(Role.PERSON, names.HUMAN)
HOST = Caller(Role.HOST, names.PANEPAL)
