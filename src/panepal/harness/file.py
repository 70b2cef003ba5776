"""Parses one harness file. docs/harness-files.md describes the format."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from panepal.errors import BadInput
from panepal.harness.model import (
    Harness,
    LaunchRecipe,
    ResumeRecipe,
    SharedServices,
    TurnSources,
    UnlessSet,
)
from panepal.harness.screen import PLACES, InputBox, PaneState, Rule
from panepal.harness.turn_events import (
    NUMBER_FIELDS,
    TEXT_FIELDS,
    EventKind,
    EventRule,
    check_expression,
)
from panepal.names import is_name
from panepal.tomlfile import Table, read_toml, toml_files

BUILTIN = Path(__file__).with_name("builtin")
_KEYS = (
    *("extends", "title", "command", "args", "aliases", "notice", "install_hint", "tools_hint"),
    *("tested_version", "launch", "resume", "input", "rules", "shared", "for_person", "turns"),
    *("child_variables", "cancelling_mcp_clients", "account_variables", "command_files"),
)
_HOOK_LAUNCH_KEYS = ("args", "env", "files", "scripts")
_RULE_STATES = (PaneState.BUSY, PaneState.DIALOG, PaneState.STARTING)
_SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)\Z", re.IGNORECASE)
_CAN_CARRY_MAIL = (EventKind.STARTED, EventKind.STEP)


def load_harness_file(path: Path) -> Harness:
    return _load_builtin(path) if path.parent == BUILTIN else _load(path)


@cache
def _load_builtin(path: Path) -> Harness:
    """The end of every pane and every check needs all of these, and they never change."""
    return _load(path)


def _load(path: Path) -> Harness:
    table = read_toml(path).allow_only(*_KEYS)
    name = path.stem.lower()
    if not is_name(name):
        raise BadInput(f"{path}: rename the file, with letters, digits, '-' and '_' only.")
    base = _base(table, name)
    command = _strings(table, "command", base.command)
    if not command or not command[0]:
        raise table.error("command", 'must name a program, as in command = ["program", "arg"].')
    return Harness(
        name=name,
        title=table.get("title", str, base.title),
        command=command,
        path=path,
        args=_strings(table, "args", base.args),
        aliases=tuple(alias.lower() for alias in _strings(table, "aliases", base.aliases)),
        notice=table.optional("notice", str) or base.notice,
        install_hint=table.get("install_hint", str, base.install_hint),
        tools_hint=table.get("tools_hint", str, base.tools_hint),
        tested_version=table.optional("tested_version", str) or base.tested_version,
        launch=_launch(table.table("launch"), base.launch),
        resume=_resume(table.table("resume")) if "resume" in table else base.resume,
        box=_box(table.table("input"), base.box) if "input" in table else base.box,
        rules=_rules(table, base.rules),
        shared=_shared(table.table("shared"), base.shared),
        # A harness that only borrows from the shell's file may still run an agent.
        for_person=table.get("for_person", bool, base.for_person and base.name == name),
        turns=_turns(table, base.turns),
        child_variables=base.child_variables + table.strings("child_variables"),
        account_variables=_account_variables(table, base.account_variables),
        command_files=_command_files(table, base.command_files),
    )


@cache
def builtin_values(key: str) -> frozenset[str]:
    """Every value that the built-in files list under a key. This is faster than loading them."""
    lists = (
        read_toml(path).strings(key)
        for path in toml_files(BUILTIN).values()
        if key.encode() in path.read_bytes()
    )
    return frozenset(value for values in lists for value in values)


def _base(table: Table, name: str) -> Harness:
    if "extends" not in table:
        return Harness(name, name, (), table.path)
    builtin = toml_files(BUILTIN)
    base = load_harness_file(builtin[table.choice("extends", builtin, "")])
    return base if base.name == name else replace(base, aliases=())


def _strings(table: Table, key: str, default: tuple[str, ...]) -> tuple[str, ...]:
    values = table.strings(key) if key in table else default
    if any("\0" in value for value in values):
        raise table.error(key, "contains a NUL character. Remove it.")
    return values


def _account_variables(table: Table, base: tuple[str, ...]) -> tuple[str, ...]:
    names = table.strings("account_variables")
    for name in names:
        if _SECRET_VARIABLE.search(name):
            raise table.error(
                "account_variables",
                f"lists {name}, which looks like a secret, and its value would be stored. "
                "List only variables that name a folder or a profile.",
            )
    return base + names


def _command_files(table: Table, base: tuple[str, ...]) -> tuple[str, ...]:
    patterns = _strings(table, "command_files", base)
    if not all("{command}" in pattern for pattern in patterns):
        raise table.error("command_files", "must have {command} in each pattern. Add it.")
    return patterns


def _launch(table: Table, base: LaunchRecipe) -> LaunchRecipe:
    table.allow_only(
        *("args", "yolo", "yolo_aliases", "briefing", "env", "files", "unless_set"),
        *("scripts", "joined_flags", "forbidden_flags", "model_flags"),
    )
    forbidden = table.table("forbidden_flags")
    scripts = table.table("scripts")
    env = table.table("env").as_written
    files = dict(table.table("files").as_written)
    files |= {name: table.path.parent / scripts.require(name, str) for name in scripts}
    for variable in env:
        if not re.fullmatch(r"\w+", variable):
            raise table.error(f"env.{variable}", "is not a valid variable name. Rename it.")
    for name in files:
        if not Path(name).name or Path(name).is_absolute() or ".." in Path(name).parts:
            raise table.error(f"files.{name}", "must be a plain path, such as 'mcp.json'.")
    return LaunchRecipe(
        args=_strings(table, "args", base.args),
        yolo=_strings(table, "yolo", base.yolo),
        yolo_aliases=_strings(table, "yolo_aliases", base.yolo_aliases),
        model_flags=_strings(table, "model_flags", base.model_flags),
        briefing=table.get("briefing", str, base.briefing),
        env={**base.env, **env},
        files={**base.files, **files},
        unless_set=_unless(table.table("unless_set")) if "unless_set" in table else base.unless_set,
        joined_flags=_strings(table, "joined_flags", base.joined_flags),
        forbidden_flags={
            **base.forbidden_flags,
            **{flag: _strings(forbidden, flag, ()) for flag in forbidden},
        },
    )


def _turns(file: Table, base: TurnSources) -> TurnSources:
    table = file.table("turns")
    table.allow_only("interrupt", "launch", "hooks", "transcript", "notice", "mail_room")
    # A file that replaces the arguments may be for a program that would refuse those of the hooks.
    if "args" in file.table("launch") and base.launch.args and "turns" not in file:
        base = base.without_hooks()
    # Tests check the built-in expressions, which spares most commands the import of their parser.
    check = file.path.parent != BUILTIN
    return TurnSources(
        interrupt=_strings(table, "interrupt", base.interrupt),
        launch=_launch(table.table("launch").allow_only(*_HOOK_LAUNCH_KEYS), base.launch),
        hooks=event_rules(table, "hooks", base.hooks, check),
        transcript=event_rules(table, "transcript", base.transcript, check),
        notice=table.optional("notice", str)
        or (file.optional("notice", str) if "extends" in file else None)
        or base.notice,
        mail_room=table.number("mail_room", base.mail_room, 1000, 1_000_000),
    )


def _unless(table: Table) -> UnlessSet:
    table.allow_only("setting", "files", "args", "otherwise")
    files = _strings(table, "files", ())
    args = _strings(table, "args", ())
    return UnlessSet(table.require("setting", str), files, args, _strings(table, "otherwise", ()))


def _resume(table: Table) -> ResumeRecipe:
    table.allow_only("args", "unless_args", "files", "id")
    files = table.optional("files", str)
    id_pattern = _pattern(table, "id")
    if files is not None and (id_pattern is None or "id" not in id_pattern.groupindex):
        raise table.error("id", "must be a pattern with (?P<id>…) around the conversation's id.")
    args = _strings(table, "args", ())
    unless_args = _strings(table, "unless_args", ())
    return ResumeRecipe(args, unless_args, files, id_pattern)


def _shared(table: Table, base: SharedServices) -> SharedServices:
    table.allow_only("commands", "variables")
    commands = [_compile(table, "commands", source) for source in table.strings("commands")]
    if any(pattern.search("") for pattern in commands):
        raise table.error(
            "commands", "has a pattern that matches an empty command. Make it more specific."
        )
    return SharedServices((*base.commands, *commands), base.variables + table.strings("variables"))


def _box(table: Table, base: InputBox | None) -> InputBox:
    table.allow_only(
        *("box", "placeholder", "needs_cursor", "expects_report", "expects_tools"),
        *("enter_delay_ms", "start_delay_ms", "decoration", "background_report"),
        "offers_tools_at_once",
    )
    pattern = _pattern(table, "box") or (base.pattern if base else None)
    if pattern is None or "text" not in pattern.groupindex:
        raise table.error("box", "must be a pattern with (?P<text>…) around the typed text.")
    base = base or InputBox(pattern)
    return InputBox(
        pattern,
        placeholder=_pattern(table, "placeholder") or base.placeholder,
        decoration=table.get("decoration", str, base.decoration),
        background_report=_pattern(table, "background_report") or base.background_report,
        needs_cursor=table.get("needs_cursor", bool, base.needs_cursor),
        expects_report=table.get("expects_report", bool, base.expects_report),
        expects_tools=table.get("expects_tools", bool, base.expects_tools),
        offers_tools_at_once=table.get("offers_tools_at_once", bool, base.offers_tools_at_once),
        enter_delay=table.number("enter_delay_ms", round(base.enter_delay * 1e3), 0, 2000) / 1e3,
        start_delay=table.number("start_delay_ms", round(base.start_delay * 1e3), 0, 60000) / 1e3,
    )


def _rules(table: Table, base: tuple[Rule, ...]) -> tuple[Rule, ...]:
    """The file's own rules come first, and replace inherited ones of the same name."""
    own = [_rule(one, number) for number, one in enumerate(table.tables("rules"), 1)]
    names = {rule.name for rule in own}
    return (*own, *(rule for rule in base if rule.name not in names))


def _rule(table: Table, number: int) -> Rule:
    table.allow_only("name", "state", "hold", *PLACES)
    table.require("state", str)
    state = PaneState(table.choice("state", [state.value for state in _RULE_STATES], ""))
    patterns = tuple((place, found) for place in PLACES if (found := _pattern(table, place)))
    if not patterns:
        raise table.error("screen", f"is missing. Give a pattern for one of: {', '.join(PLACES)}.")
    name = table.get("name", str, f"rule {number}")
    return Rule(name, state, patterns, table.optional("hold", str))


def _pattern(table: Table, key: str) -> re.Pattern[str] | None:
    source = table.optional(key, str)
    return None if source is None else _compile(table, key, source)


def _compile(table: Table, key: str, source: str) -> re.Pattern[str]:
    try:
        return re.compile(source, re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise table.error(key, f"is not a valid regular expression: {error}. Fix it.") from error


def event_rules(
    table: Table, key: str, base: tuple[EventRule, ...], check: bool
) -> tuple[EventRule, ...]:
    """A file's own list replaces the inherited one."""
    return tuple(_event_rule(one, check) for one in table.tables(key)) if key in table else base


def _event_rule(table: Table, check: bool) -> EventRule:
    table.allow_only("event", "when", "output", *TEXT_FIELDS, *NUMBER_FIELDS)
    table.require("event", str)
    table.require("when", str)
    kind = EventKind(table.choice("event", [kind.value for kind in EventKind], ""))
    keys = ("when", "output", *TEXT_FIELDS, *NUMBER_FIELDS)
    sources = {key: table.require(key, str) for key in keys if key in table}
    for key, source in sources.items():
        if check and (problem := check_expression(source)):
            raise table.error(key, f"is not a JMESPath expression: {problem}. Fix it.")
    if "output" in sources and kind not in _CAN_CARRY_MAIL:
        raise table.error("output", "is only for the events 'started' and 'step'. Remove it.")
    when = sources.pop("when")
    output = sources.pop("output", None)
    return EventRule(kind, when, sources, output)
