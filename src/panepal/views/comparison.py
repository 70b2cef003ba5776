"""A race's rivals in columns: their figures, and then their changes file by file."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import set_cell_size

from panepal.git.diffs import FileDiff
from panepal.tasks.model import Proof
from panepal.tasks.operations.attempts import Rival
from panepal.text import counted, one_line, visible
from panepal.times import duration
from panepal.views import words

BETWEEN = " │ "
_HEADING_CELLS = 10
_NARROWEST_COLUMN = 20


def to_json(rival: Rival) -> dict[str, object]:
    change = rival.task.change
    return rival.task.to_json() | {
        "harness": rival.harness,
        "model": rival.model,
        "files": [file.path for file in change.files] if change else [],
        "turns": rival.turns,
        "seconds": round(rival.seconds, 1),
        "usage": rival.usage,
    }


def figures(rivals: Sequence[Rival], width: int) -> Iterator[str]:
    columns = [figures_of(rival) for rival in rivals]
    for name in columns[0]:
        cells = [one_line(column[name] or "-") for column in columns]
        yield f"{name:<{_HEADING_CELLS}}{_row(cells, width - _HEADING_CELLS)}"


def diffs(rivals: Sequence[Rival], width: int) -> Iterator[str]:
    sides = [{one.stat.path: one for one in rival.diff.files} for rival in rivals if rival.diff]
    names = [rival.task.agent or "" for rival in rivals if rival.diff]
    for path in sorted({path for side in sides for path in side}):
        yield ""
        yield f"── {one_line(path)}"
        yield _row(names, width)
        for cells in zip_longest(*(_lines_of(side.get(path)) for side in sides), fillvalue=""):
            yield _row(cells, width)


def figures_of(rival: Rival) -> dict[str, str | None]:
    task = rival.task
    check = words.check_label(task)
    approval = words.approval_label(task)
    proved = sum(one.proof in (Proof.REPRODUCED, Proof.FIXED) for one in task.findings)
    still_open = sum(one.is_open for one in task.findings)
    cost = rival.usage and rival.usage["cost_usd"]
    size = None
    if task.change:
        size = f"{counted(len(task.change.files), 'file')}, +{task.added} -{task.removed}"
    return {
        "Task": task.id,
        "Agent": task.agent,
        "Harness": ":".join(filter(None, (rival.harness, rival.model))),
        "State": task.state,
        "Check": check and check.text,
        "Review": approval and approval.text,
        "Findings": f"{len(task.findings)}: {proved} reproduced, {still_open} open"
        if task.findings
        else None,
        "Size": size,
        "Time": f"{duration(rival.seconds)} in {counted(rival.turns, 'turn')}",
        "Cost": f"~${cost:.2f}" if isinstance(cost, float) else "not known",
    }


def _lines_of(file: FileDiff | None) -> list[str]:
    if file is None:
        return ["(not changed)"]
    if not file.lines:
        return ["(too long to show)" if file.is_too_long else "(no lines to show)"]
    texts = (line.text if line.sign == "@" else line.sign + line.text for line in file.lines)
    return [visible(text).expandtabs(4) for text in texts]


def _row(cells: Sequence[str], width: int) -> str:
    room = max((width - len(BETWEEN) * (len(cells) - 1)) // len(cells), _NARROWEST_COLUMN)
    return BETWEEN.join(_fitted(cell, room) for cell in cells).rstrip()


def _fitted(text: str, room: int) -> str:
    cut = set_cell_size(text, room)
    return cut if cut.startswith(text) else f"{set_cell_size(text, room - 1)}…"
