"""Parses the tables `[[turns.hooks]]` and `[[turns.transcript]]` of a harness file."""

from panepal.harness.turn_events import (
    NUMBER_FIELDS,
    TEXT_FIELDS,
    EventKind,
    EventRule,
    check_expression,
)
from panepal.tomlfile import Table

_CAN_CARRY_MAIL = (EventKind.STARTED, EventKind.STEP)


def event_rules(
    table: Table, key: str, base: tuple[EventRule, ...], check: bool
) -> tuple[EventRule, ...]:
    """A file's own list replaces the inherited one."""
    return tuple(_rule(one, check) for one in table.tables(key)) if key in table else base


def _rule(table: Table, check: bool) -> EventRule:
    table.allow_only("event", "when", "output", *TEXT_FIELDS, *NUMBER_FIELDS)
    table.require("event", str)
    table.require("when", str)
    kind = EventKind(table.choice("event", [kind.value for kind in EventKind], ""))
    keys = ("when", "output", *TEXT_FIELDS, *NUMBER_FIELDS)
    sources = {key: table.require(key, str) for key in keys if key in table}
    for key, source in sources.items() if check else ():
        if problem := check_expression(source):
            raise table.error(key, f"is not a JMESPath expression: {problem}. Fix it.")
    if "output" in sources and kind not in _CAN_CARRY_MAIL:
        raise table.error("output", "is only for the events 'started' and 'step'. Remove it.")
    when = sources.pop("when")
    output = sources.pop("output", None)
    return EventRule(kind, when, sources, output)
