"""What a harness file describes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from panepal.harness.screen import InputBox, Rule
from panepal.harness.turn_events import EventKind, EventRule


@dataclass(frozen=True)
class UnlessSet:
    """Arguments that would override a setting, and so are left out if the user has set it."""

    setting: str = ""
    files: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    otherwise: tuple[str, ...] = ()
    """The arguments to use in that case."""


@dataclass(frozen=True)
class LaunchRecipe:
    """What is added to the command for one launch. Any string may contain placeholders."""

    args: tuple[str, ...] = ()
    yolo: tuple[str, ...] = ()
    yolo_aliases: tuple[str, ...] = ()
    """Other flags, each perhaps with its value, that have the same effect as `yolo`."""
    model_flags: tuple[str, ...] = ()
    """The flag that chooses the model, and then its other spellings."""
    briefing: str = "{briefing}"
    env: Mapping[str, object] = field(default_factory=dict)
    files: Mapping[str, object] = field(default_factory=dict)
    """By name: a text, data to write as JSON, or the path of a script to copy."""
    unless_set: UnlessSet = field(default_factory=UnlessSet)
    joined_flags: tuple[str, ...] = ()
    forbidden_flags: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each flag, the files that make the harness refuse it."""


@dataclass(frozen=True)
class ResumeRecipe:
    args: tuple[str, ...] = ()
    unless_args: tuple[str, ...] = ()
    files: str | None = None
    id: re.Pattern[str] | None = None


@dataclass(frozen=True)
class TurnSources:
    """How panepal learns of a harness's turns, and steers them."""

    interrupt: tuple[str, ...] = ()
    launch: LaunchRecipe = field(default_factory=LaunchRecipe)
    """The `args`, `env` and `files` that add the hooks."""
    hooks: tuple[EventRule, ...] = ()
    transcript: tuple[EventRule, ...] = ()
    notice: str | None = None
    """The notice for a wake that brings its mail."""
    mail_room: int = 9000
    """The bytes that a hook can hand over before the harness cuts them."""
    stale_files: tuple[str, ...] = ()
    """What an earlier launch with hooks may have written, and the harness would still load."""

    def hands_over_at(self, kind: EventKind) -> bool:
        """Only the transcript can show that the harness has taken the mail."""
        return bool(self.transcript) and any(r.kind is kind and r.output for r in self.hooks)

    def without_hooks(self) -> "TurnSources":
        return TurnSources(self.interrupt, stale_files=tuple(self.launch.files))


@dataclass(frozen=True)
class SharedServices:
    """How to recognise processes that a pane may start, but that the user's other work needs."""

    commands: tuple[re.Pattern[str], ...] = ()
    variables: tuple[str, ...] = ()

    def includes(self, argv: Sequence[str], environ: Mapping[str, str]) -> bool:
        return any(pattern.search(" ".join(argv)) for pattern in self.commands) or any(
            name in environ for name in self.variables
        )


@dataclass(frozen=True)
class Harness:
    name: str
    title: str
    command: tuple[str, ...]
    path: Path
    args: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    notice: str | None = None
    install_hint: str = ""
    tools_hint: str = "Check in the harness that its MCP server `panepal` may start."
    tested_version: str | None = None
    launch: LaunchRecipe = field(default_factory=LaunchRecipe)
    resume: ResumeRecipe = field(default_factory=ResumeRecipe)
    box: InputBox | None = None
    rules: tuple[Rule, ...] = ()
    shared: SharedServices = field(default_factory=SharedServices)
    for_person: bool = False
    """Whether the user works in its pane, so that commands from there are theirs."""
    turns: TurnSources = field(default_factory=TurnSources)
    child_variables: tuple[str, ...] = ()
    """The variables that it sets for the programs that it runs, which may include panepal."""
    account_variables: tuple[str, ...] = ()
    """The variables that locate its login and conversations. Their values are stored."""
    command_files: tuple[str, ...] = ()
    """Glob patterns for the file that defines the user's own slash command `{command}`."""

    def skips_permissions(self, argv: Sequence[str]) -> bool:
        given = {
            *argv,
            *map(" ".join, pairwise(argv)),
            *(word.replace("=", " ", 1) for word in argv),
        }
        has_flag = self.has_yolo and given.issuperset(self.launch.yolo)
        return has_flag or not given.isdisjoint(self.launch.yolo_aliases)

    @property
    def wakeable(self) -> bool:
        return self.box is not None

    @property
    def has_yolo(self) -> bool:
        return bool(self.launch.yolo)
