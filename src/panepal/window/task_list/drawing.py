"""A line of the list as text: one row where there is room, and else two."""

from collections.abc import Sequence

from textual.content import Content

from panepal.times import age_at
from panepal.views.task_list import Line
from panepal.window.commands import LinkTarget, link
from panepal.window.task_labels import LOOKS, counts_label, joined

Hint = tuple[str, str, LinkTarget]
"""A key, what it does, and the command for a click."""

_NARROWEST_ON_ONE_ROW = 100
_NARROWEST_WITH_NAMES = 38
_NAME = 12
_STAGE = 14
_CHANGE = 13
_AGE = 5
_TITLE_SHARE = 0.28
_WIDEST_TITLE = 44


def appearance(line: Line) -> tuple[object, ...]:
    """Lines that are equal in this are drawn the same."""
    change = line.task and (line.task.added, line.task.removed)
    age = line.since and age_at(line.since)
    return line.key, line.title, line.stage, line.doing, line.pane, bool(line.need), change, age


def rows_of(line: Line, width: int, *, is_pinned: bool) -> list[Content]:
    look = LOOKS[line.stage.tone]
    indent = "  " if line.is_reviewer else ""
    title = Content.assemble(
        indent,
        (f"{line.stage.glyph or ' '} ", look),
        (line.title, "" if line.is_reviewer else "bold"),
    )
    stage = Content.styled(line.stage.text, look)
    age = Content.styled(age_at(line.since).replace("now", "<1m") if line.since else "", "$muted")
    change = Content()
    if is_pinned:
        change = Content.styled("pinned", "$primary")
    elif line.task and (line.task.added or line.task.removed) and not line.is_reviewer:
        change = counts_label(line.task)
    is_named = line.is_reviewer or line.pane == line.title or line.key == line.pane
    name = Content.styled("" if is_named else line.pane or "", "$muted")
    doing = Content.styled(line.doing, "" if line.need else "$muted")
    if width >= _NARROWEST_ON_ONE_ROW:
        widths = (min(int(width * _TITLE_SHARE), _WIDEST_TITLE), _NAME, _STAGE, _AGE, _CHANGE)
        cells = map(_cell, (title, name, stage, age, change), widths)
        return [Content.assemble(*cells, doing).truncate(width, ellipsis=True)]
    if width < _NARROWEST_WITH_NAMES:
        name = Content()
    state = Content(" ").join(filter(None, (name, stage, age)))
    below = Content.assemble(f"{indent}  ", joined(state, doing))
    return [
        _cell(title, width - change.cell_length) + change,
        below.truncate(width, ellipsis=True),
    ]


def hint_rows(hints: Sequence[Hint], width: int, count: int, *, with_keys: bool) -> list[Content]:
    """Those that do not fit are left out, so the ones that matter most come first."""
    rows = [Content() for _ in range(count)]
    for key, text, target in hints:
        if with_keys:
            hint = link(Content.assemble((key, "$muted"), f" {text}"), "", target)
        else:
            hint = link(text.capitalize(), "$primary", target)
        for at, row in enumerate(rows):
            longer = Content.assemble(row, "  ", hint) if row else hint
            if longer.cell_length <= width:
                rows[at] = longer
                break
    return sorted(rows, key=bool)


def stand_in(line: Line | None) -> Content:
    """What shows in place of the pane that a line lacks."""
    if line is None:
        return Content.styled("Nothing is chosen.", "$muted")
    parts = [
        Content.styled(line.title, "bold"),
        joined(Content.styled(line.stage.text, LOOKS[line.stage.tone]), counts_label(line.task)),
        Content(line.doing),
        Content.styled("It has no pane. Press Enter to open it.", "$muted"),
    ]
    return Content("\n\n").join(filter(None, parts))


def _cell(text: Content, width: int) -> Content:
    return text.truncate(max(width - 1, 1), ellipsis=True, pad=True) + " "
