"""The word and the tone of each state. An interface only decides what a tone looks like."""

from enum import StrEnum
from typing import NamedTuple

from panepal.agents.turns.model import Usage
from panepal.names import HUMAN
from panepal.tasks.model import Verdict
from panepal.tasks.status import TaskView
from panepal.text import one_line


class Tone(StrEnum):
    QUIET = "quiet"
    BUSY = "busy"
    GOOD = "good"
    HELD = "held"
    BAD = "bad"


class Label(NamedTuple):
    text: str
    tone: Tone
    glyph: str = ""


_STATES = {
    label.text: label
    for label in (
        # The states of a pane.
        Label("starting", Tone.QUIET, "◌"),
        Label("ready", Tone.GOOD, "●"),
        Label("busy", Tone.BUSY, "◐"),
        Label("dialog", Tone.HELD, "▲"),
        Label("unknown", Tone.HELD, "?"),
        Label("exited", Tone.BAD, "✕"),
        # A program that has no turns, such as a shell.
        Label("running", Tone.QUIET, "●"),
        # The ends of a turn.
        Label("done", Tone.GOOD, "✓"),
        Label("failed", Tone.BAD, "✗"),
        Label("interrupted", Tone.HELD, "■"),
        # The other states of a task.
        Label("queued", Tone.QUIET),
        Label("working", Tone.BUSY),
        Label("blocked", Tone.BAD),
        Label("merged", Tone.GOOD),
        Label("discarded", Tone.QUIET),
        Label("cancelled", Tone.QUIET),
    )
}


def state_label(state: str) -> Label:
    """For the state of a pane, a turn or a task."""
    return _STATES[state]


def task_label(task: TaskView) -> Label | None:
    if task.awaits_review:
        return Label("to review", Tone.GOOD)
    return state_label(task.state) if task.is_assigned else None


def behind_label(task: TaskView) -> Label | None:
    if task.behind and not task.is_gone:
        return Label(f"{task.behind:,} behind", Tone.HELD)
    return None


def overlap_label(task: TaskView) -> Label | None:
    if task.conflicts:
        return Label("conflict", Tone.BAD)
    if any(overlap.conflicts for overlap in task.overlaps):
        return Label("would conflict", Tone.BAD)
    return Label("overlap", Tone.HELD) if task.overlaps else None


def check_label(task: TaskView) -> Label | None:
    if check := task.check:
        return _verdict_label(task, check, "check passed" if check.passed else "check failed")
    return None


def approval_label(task: TaskView) -> Label | None:
    if approval := task.approval:
        by = "you" if approval.by == HUMAN else one_line(approval.by, 40)
        return _verdict_label(task, approval, f"approved by {by}")
    return None


def _verdict_label(task: TaskView, verdict: Verdict, text: str) -> Label:
    if task.is_stale(verdict) and not task.is_gone:
        return Label(f"stale: {text}", Tone.HELD)
    return Label(text, Tone.GOOD, "✓") if verdict.passed else Label(text, Tone.BAD, "✗")


def usage_labels(usage: Usage | None) -> list[str]:
    if usage is None:
        return []
    return [str(usage)] if usage.cost_usd is None else [str(usage), f"~${usage.cost_usd:.2f}"]


def spending_labels(usage: Usage | None, budget: float) -> list[str]:
    if not budget:
        return usage_labels(usage)
    limit = f"${budget:,.0f}" if budget == int(budget) else f"${budget:,.2f}"
    if usage is None:
        return [f"budget {limit}"]
    if usage.cost_usd is not None:
        return [f"{label} of {limit}" for label in usage_labels(usage)]
    spent = f"counted as ${usage.budget_cost:.2f} of {limit}"
    return [f"{usage}, {spent}", spent]
