"""The word and the tone of each state. An interface only decides what a tone looks like."""

from enum import StrEnum
from typing import NamedTuple

from panepal.agents.turns.model import Usage
from panepal.names import HUMAN
from panepal.tasks.letters import marks_of
from panepal.tasks.model import Finding, Proof, Verdict
from panepal.tasks.status import TaskState, TaskView
from panepal.text import counted, one_line, path_list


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
    if task.waits_for:
        return Label("plan to read" if task.waits_for == "plan" else "disputed", Tone.HELD)
    if task.stage == "landing":
        return Label(task.stage, Tone.BUSY)
    if task.state is TaskState.WORKING and task.stage in ("planning", "reviewing"):
        return Label(task.stage, Tone.BUSY)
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


def breakage_label(task: TaskView) -> Label | None:
    if task.breaks_with and task.is_open:
        return Label(f"fails the check with {path_list(task.breaks_with, most=2)}", Tone.BAD, "✗")
    return None


def check_label(task: TaskView) -> Label | None:
    if (check := task.check) is None:
        return None
    if check.is_flaky:
        return _verdict_label(task, check, "check is flaky: it failed, then passed")
    return _verdict_label(task, check, "check passed" if check.passed else "check failed")


def findings_label(task: TaskView) -> Label | None:
    """The user's own comments count only once a test has proved them."""
    findings = [one for one in task.findings if one.comment.by != HUMAN or one.proving_test]
    if changed := [one for one in findings if one.test_change]:
        return Label(f"a finding's test was {changed[0].test_change}", Tone.BAD, "✗")
    if still_open := [one for one in findings if one.is_open]:
        is_proved = any(one.proof is Proof.REPRODUCED for one in still_open)
        return Label(counted(len(still_open), "open finding"), Tone.BAD if is_proved else Tone.HELD)
    if fixed := [one for one in findings if one.proof is Proof.FIXED]:
        return Label(f"{counted(len(fixed), 'finding')} fixed", Tone.GOOD, "✓")
    return None


def proof_label(finding: Finding) -> Label:
    tones = {Proof.REPRODUCED: Tone.BAD, Proof.FIXED: Tone.GOOD}
    tone = tones.get(finding.proof) if finding.proof else None
    quiet_tone = Tone.HELD if finding.is_open else Tone.QUIET
    return Label(marks_of(finding), Tone.BAD if finding.test_change else tone or quiet_tone)


def approval_label(task: TaskView) -> Label | None:
    if approval := task.approval:
        by = "you" if approval.by == HUMAN else one_line(approval.by, 40)
        return _verdict_label(task, approval, f"approved by {by}")
    return None


def merge_labels(task: TaskView, unseen: int) -> list[Label]:
    """What the user should know before a merge. `unseen` counts the files without a mark."""
    labels = [approval_label(task), check_label(task), findings_label(task)]
    if proved := sum(one.is_open and one.proof is Proof.REPRODUCED for one in task.findings):
        labels.append(Label(f"{counted(proved, 'finding')} reproduced by a test", Tone.BAD))
    labels += [breakage_label(task), overlap_label(task)]
    if task.comments:
        labels.append(Label(f"{counted(len(task.comments), 'comment')} not sent yet", Tone.HELD))
    if unseen:
        labels.append(Label(f"{counted(unseen, 'file')} not marked as seen", Tone.HELD))
    return [label for label in labels if label]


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
