"""What a harness file describes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from panepal.harness.screen import InputBox, Rule


@dataclass(frozen=True)
class LaunchRecipe:
    """What is added to the command for one launch. Every text may hold placeholders."""

    args: tuple[str, ...] = ()
    yolo: tuple[str, ...] = ()
    briefing: str = "{briefing}"
    env: Mapping[str, object] = field(default_factory=dict)
    files: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class ResumeRecipe:
    args: tuple[str, ...] = ()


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
    launch: LaunchRecipe = field(default_factory=LaunchRecipe)
    resume: ResumeRecipe = field(default_factory=ResumeRecipe)
    box: InputBox | None = None
    rules: tuple[Rule, ...] = ()

    @property
    def wakeable(self) -> bool:
        return self.box is not None

    @property
    def can_resume(self) -> bool:
        return bool(self.resume.args)

    @property
    def has_yolo(self) -> bool:
        return bool(self.launch.yolo)
