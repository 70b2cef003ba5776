"""Settings, in order of priority: flags, environment, the project's file, the user's file."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from panepal.agent_spec import AgentSpec
from panepal.config.keys import DEFAULT_KEYS, DEFAULT_PREFIX, read_keys, read_prefix
from panepal.errors import BadInput
from panepal.names import check_agent_name, is_name
from panepal.tomlfile import Table, read_toml

if TYPE_CHECKING:
    from panepal.harness import Harness

PROJECT_FILE = "panepal.toml"
USER_FILE = "config.toml"
LAYOUTS = ("columns", "rows", "grid", "main", "tabs", "list")
ALERTS = ("bell", "desktop", "both", "off")
PANE_COPY = ("focused", "off")

_SCALARS = (
    "prefix",
    "theme",
    "layout",
    "scrollback",
    "loop_guard",
    "alert",
    "pane_copy",
    "hooks",
    "budget",
)
_ONLY_THE_USERS = {
    "auto_continue": "spends your money",
    "fallback": "spends your money",
    "alert_command": "runs a program",
    "alert_after": "is for all projects",
    "retention_days": "deletes mail",
    "trash_gb": "deletes ended worktrees",
    "prices": "decides what your budget counts",
}
_TASK_COMMANDS = ("setup", "check", "check_file", "run", "review")
_NUMBERS = ("scrollback", "loop_guard")
_TRUTH = {"true": True, "1": True, "on": True, "false": False, "0": False, "off": False}
_LARGEST_BUDGET = 1_000_000
_REQUIRED_PRICES = ("input", "output")
_CACHE_PRICES = ("cache_read", "cache_write", "cache_write_1h")
# A letterbox home has a config.toml too, whose tables may stand beside ours.
_LETTERBOX_TABLES = ("letterbox", "channels")

ModelPrices = Mapping[str, Mapping[str, float]]
"""By a model's name in lower case, the US dollars for a million tokens of each kind."""


@dataclass(frozen=True)
class HarnessOverride:
    command: tuple[str, ...] | None = None
    args: tuple[str, ...] | None = None
    notice: str | None = None


@dataclass(frozen=True)
class TaskSettings:
    copy: tuple[str, ...] = ()
    setup: str | None = None
    check: str | None = None
    check_file: str | None = None
    run: str | None = None
    review: str | None = None
    workers: int = 4
    parallel: int = 9


@dataclass(frozen=True)
class Settings:
    prefix: str = DEFAULT_PREFIX
    keys: Mapping[str, str] = field(default_factory=lambda: DEFAULT_KEYS)
    theme: str = "auto"
    layout: str = "auto"
    scrollback: int = 10_000
    loop_guard: int = 30
    alert: str = "bell"
    pane_copy: str = "focused"
    agents: tuple[AgentSpec, ...] = ()
    harnesses: Mapping[str, HarnessOverride] = field(default_factory=dict)
    project_commands: Mapping[Path, tuple[str, ...]] = field(default_factory=dict)
    """The commands in each of the project's files. They need the user's consent."""
    hooks: bool = True
    budget: float = 0
    """In US dollars. 0 is no budget."""
    prices: ModelPrices = field(default_factory=dict)
    auto_continue: bool = False
    fallback: tuple[str, ...] = ()
    """The harnesses that take a task over at a usage limit, in this order."""
    alert_command: tuple[str, ...] = ()
    alert_after: int = 30
    """In seconds."""
    retention_days: int = 0
    """0 keeps mail forever."""
    trash_gb: int = 20
    tasks: TaskSettings = TaskSettings()

    def override_for(self, harness: "Harness") -> HarnessOverride | None:
        names = (harness.name, *harness.aliases)
        return next((self.harnesses[name] for name in names if name in self.harnesses), None)

    def applied_to(self, harness: "Harness") -> "Harness":
        override = self.override_for(harness) or HarnessOverride()
        changes = {key: value for key, value in vars(override).items() if value is not None}
        turns = replace(harness.turns, notice=override.notice or harness.turns.notice)
        return replace(harness, **changes, turns=turns if self.hooks else turns.without_hooks())


def load_settings(
    home: Path,
    project: Path,
    flags: Mapping[str, object] | None = None,
    environ: Mapping[str, str] = os.environ,
) -> Settings:
    letterbox_file = environ.get("LETTERBOX_CONFIG")
    of_project = _read_present(project / PROJECT_FILE)
    of_user = _read_present(home / USER_FILE)
    for table in of_project:
        for key, why in _ONLY_THE_USERS.items():
            if key in table:
                raise table.error(key, f"{why}. Move it to {home / USER_FILE}.")
        table.allow_only(*_SCALARS, "keys", "harness", "channel", "agents", "tasks")
    for table in of_user:
        table.allow_only(*_SCALARS, "keys", "harness", *_ONLY_THE_USERS, *_LETTERBOX_TABLES)
    if letterbox_file:
        of_letterbox = [read_toml(Path(letterbox_file).expanduser())]
    else:
        of_letterbox = _read_present(project / "letterbox.toml")
    layers = [
        Table(Path("the command line"), flags or {}),
        _environment_layer(environ),
        *of_project,
        *of_user,
    ]
    letterbox_users = _read_present(Path.home() / ".letterbox" / USER_FILE)
    unasked = of_project if letterbox_file else [*of_project, *of_letterbox]
    return replace(
        _read_scalars(layers),
        keys=read_keys(layers),
        prices=next(map(_read_prices, of_user), {}),
        agents=tuple(spec for table in of_project for spec in _read_agents(table)),
        tasks=next(map(_read_tasks, of_project), TaskSettings()),
        harnesses=_read_overrides([*layers, *of_letterbox, *letterbox_users]),
        project_commands={table.path: lines for table in unasked if (lines := _commands(table))},
    )


def _read_present(path: Path) -> list[Table]:
    return [read_toml(path)] if os.path.exists(path) else []


def _environment_layer(environ: Mapping[str, str]) -> Table:
    values: dict[str, object] = {}
    for key in _SCALARS:
        if text := environ.get(f"PANEPAL_{key.upper()}"):
            values[key] = _from_text(key, text)
    return Table(Path("the PANEPAL_ variables"), values)


def _from_text(key: str, text: str) -> object:
    """Text that does not fit the setting stays text, so that the setting's reader refuses it."""
    if key == "hooks":
        return _TRUTH.get(text.lower(), text)
    if key == "budget" and text.replace(".", "", 1).isdecimal():
        return float(text)
    return int(text) if key in _NUMBERS and text.isdecimal() else text


def _read_scalars(layers: Sequence[Table]) -> Settings:
    settings = Settings()
    for table in reversed(layers):
        pane_copy = table.choice("pane_copy", PANE_COPY, settings.pane_copy)
        settings = Settings(
            prefix=read_prefix(table) if "prefix" in table else settings.prefix,
            theme=table.get("theme", str, settings.theme).strip().lower(),
            layout=table.choice("layout", ("auto", *LAYOUTS), settings.layout),
            scrollback=table.number("scrollback", settings.scrollback, 0, 1_000_000),
            loop_guard=table.number("loop_guard", settings.loop_guard, 0, 1_000_000),
            alert=table.choice("alert", ALERTS, settings.alert),
            # A project's file must not turn on what the user has turned off.
            pane_copy="off" if settings.pane_copy == "off" else pane_copy,
            hooks=table.get("hooks", bool, settings.hooks),
            budget=_read_budget(table, settings.budget),
            auto_continue=table.get("auto_continue", bool, settings.auto_continue),
            fallback=_read_fallback(table) or settings.fallback,
            alert_command=_read_alert_command(table) or settings.alert_command,
            alert_after=table.number("alert_after", settings.alert_after, 1, 86_400),
            retention_days=table.number("retention_days", settings.retention_days, 0, 36_500),
            trash_gb=table.number("trash_gb", settings.trash_gb, 0, 1_000_000),
        )
    return settings


def _read_fallback(table: Table) -> tuple[str, ...]:
    names = tuple(name.strip().lower() for name in table.strings("fallback"))
    if wrong := [name for name in names if not is_name(name)]:
        raise table.error("fallback", f'has {wrong[0]!r}. Name harnesses, such as ["codex"].')
    return names


def _read_alert_command(table: Table) -> tuple[str, ...]:
    if isinstance(table.optional("alert_command", object), str):
        raise table.error(
            "alert_command", 'runs with no shell. Give a list of words, such as ["notify", "-u"].'
        )
    words = table.strings("alert_command")
    if words and (not words[0] or any("\0" in word for word in words)):
        raise table.error(
            "alert_command", "must start with a program and contain no NUL character."
        )
    return words


def _read_budget(table: Table, weaker: float) -> float:
    budget = table.get("budget", float, weaker)
    if not 0 <= budget <= _LARGEST_BUDGET:
        raise table.error("budget", f"must be from 0 to {_LARGEST_BUDGET} dollars, not {budget:g}.")
    # A project's file may lower the user's budget, but not raise or remove it.
    is_capped = weaker and table.path.name == PROJECT_FILE
    return min(budget or weaker, weaker) if is_capped else budget


def _read_prices(file: Table) -> ModelPrices:
    models = file.table("prices")
    return {model.lower(): _read_model_prices(models, model) for model in models}


def _read_model_prices(models: Table, model: str) -> dict[str, float]:
    if not isinstance(models.optional(model, object), dict):
        raise models.error(model, "must be a table, such as { input = 5, output = 25 }.")
    table = models.table(model)
    for key, value in table.as_written.items():
        if isinstance(value, dict):
            raise models.error(
                f"{model}.{key}", f'has a dot, so it needs quotes: [prices."{model}.{key}"].'
            )
    table.allow_only(*_REQUIRED_PRICES, *_CACHE_PRICES)
    kinds = [*_REQUIRED_PRICES, *(kind for kind in _CACHE_PRICES if kind in table)]
    prices = {kind: table.require(kind, float) for kind in kinds}
    for kind, price in prices.items():
        if not 0 <= price <= _LARGEST_BUDGET:
            raise table.error(kind, f"must be from 0 to {_LARGEST_BUDGET} dollars, not {price:g}.")
    return prices


def _read_agents(file: Table) -> list[AgentSpec]:
    specs = []
    for table in file.tables("agents"):
        table.allow_only("name", "harness", "role", "folder", "args", "worktree")
        name = table.optional("name", str)
        folder = table.optional("folder", str)
        try:
            name = name and check_agent_name(name)
        except BadInput as error:
            raise table.error("name", f"is invalid: {error}") from error
        specs.append(
            AgentSpec(
                harness=table.require("harness", str),
                name=name,
                role=table.optional("role", str),
                folder=folder and str(file.path.parent / os.path.expanduser(folder)),
                args=table.strings("args"),
                worktree=table.get("worktree", bool, False),
            )
        )
    return specs


def _read_tasks(file: Table) -> TaskSettings:
    table = file.table("tasks")
    if "merge" in table:
        raise table.error("merge", "cannot be set by a project. Use 'panepal assign --merge'.")
    table.allow_only("copy", *_TASK_COMMANDS, "workers", "parallel")
    if any("\0" in pattern for pattern in table.strings("copy")):
        raise table.error("copy", "contains a NUL character. Remove it.")
    return TaskSettings(
        copy=table.strings("copy"),
        setup=_shell_command(table, "setup"),
        check=_shell_command(table, "check"),
        check_file=_shell_command(table, "check_file"),
        run=_shell_command(table, "run"),
        review=table.get("review", str, "").strip().lower() or None,
        workers=table.number("workers", TaskSettings.workers, 1, 8),
        parallel=table.number("parallel", TaskSettings.parallel, 1, 100),
    )


def _shell_command(table: Table, key: str) -> str | None:
    is_words = isinstance(table.optional(key, object), list)
    command = shlex.join(table.strings(key)) if is_words else table.get(key, str, "").strip()
    if "\0" in command:
        raise table.error(key, "contains a NUL character. Remove it.")
    return command or None


def _read_overrides(layers: Sequence[Table]) -> dict[str, HarnessOverride]:
    """The highest-priority file that mentions a harness sets all of its keys."""
    return {
        name.lower(): _read_override(file.table("harness").table(name))
        for file in reversed(layers)
        for name in file.table("harness")
    }


def _read_override(table: Table) -> HarnessOverride:
    table.allow_only("command", "args", "notice", "default_args", "notification_template")
    command: tuple[str, ...] | None = None
    if "command" in table:
        one_word = isinstance(table.optional("command", object), str)
        command = (table.require("command", str),) if one_word else table.strings("command")
        if not command or not command[0]:
            raise table.error("command", 'is empty. Name a program, such as ["mycli"].')
    args_key = "args" if "args" in table else "default_args"
    return HarnessOverride(
        command=command,
        args=table.strings(args_key) if args_key in table else None,
        notice=table.optional("notice", str) or table.optional("notification_template", str),
    )


def _commands(file: Table) -> tuple[str, ...]:
    """Arguments count too: they can name a command, or switch permission prompts off."""
    lines = [
        f"harness {name}: {key} = {value!r}"
        for name, override in _read_overrides([file]).items()
        for key, value in vars(override).items()
        if value
    ]
    lines += [
        f"agent {spec.name or spec.harness}: args = {spec.args!r}"
        for spec in _read_agents(file)
        if spec.args
    ]
    tasks = _read_tasks(file)
    lines += [
        f"tasks: {key} = {command!r}" for key in _TASK_COMMANDS if (command := getattr(tasks, key))
    ]
    return tuple(lines)
