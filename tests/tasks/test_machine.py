"""The life of a task, with no process and no git."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from panepal.agent_spec import AgentSpec
from panepal.agents.interface import AgentState
from panepal.errors import BadInput, PanepalError
from panepal.git.changes import Change, FileStat
from panepal.mail.model.types import Conflict, RequestState
from panepal.tasks import events, machine, model
from panepal.tasks.events import Facts
from panepal.tasks.model import Attempt, Comment, MergeOptions, Move, Task, Verdict, Worktree
from panepal.tasks.status import state_of
from tests.tasks.simulation import simulate

WORKTREE = Worktree("/w", "branch", "main", "base", ends_with_task=True)
SHARED = Worktree("/shop", start="base")
CHANGE = Change("base", "tree", (FileStat("a.py", None, "M", 1, 0),))
IDLE = Facts(agent=AgentState(), change=CHANGE, has_check=True)
PASSED = Verdict("tree", True, "make test")
FAILED = Verdict("tree", False, "make test", "no good")
SPEC = AgentSpec("claude", "ada", worktree=True)


def task_at(stage, worktree=WORKTREE, text="Fix", owner="human", **fields):
    return Task("t1", text, (Attempt(stage, "ada", worktree=worktree, **fields),), owner, "t0")


def after(task, *happenings):
    for event in happenings:
        task, _ = machine.step(task, event)
    return task


def with_request(status, holder="ada", is_read=True, **facts):
    return replace(IDLE, request=RequestState(status, holder, is_read), **facts)


def test_no_task_gets_stuck_or_lands_unchecked_and_the_docs_draw_its_moves():
    seen = set().union(*map(simulate, range(500)))
    manual = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    drawn = set(re.findall(r"(?m)^ +(\w+) --> (\w+)", manual))
    from_anywhere = {end for start, end in drawn if start == "Any"}
    # A follow-up that cannot be sent leaves the task where it was.
    returns = {move for move in seen if move[0] == "Asking" and move[1] != "Writing"}
    assert {move for move in seen - returns if move[1] not in from_anywhere} <= drawn
    assert {end for _, end in drawn} == {end for _, end in seen}


@pytest.mark.parametrize(
    ("stage", "facts", "shown"),
    [
        (model.Queued(), IDLE, ("queued", "after t0")),
        (model.Setup("make"), IDLE, ("queued", "its setup has not ended")),
        (model.Writing("r"), with_request("open", is_read=False), ("queued", None)),
        (model.Writing("r"), with_request("open"), ("working", None)),
        (model.Writing("r2", "r"), with_request("open", is_read=False), ("working", None)),
        (model.Writing("r"), with_request("blocked"), ("blocked", "ada says that it is blocked")),
        (model.Writing("r"), with_request("expired"), ("cancelled", None)),
        (model.Writing("r"), with_request("answered"), ("working", "its check has not run yet")),
        (model.Writing("r"), with_request("answered", has_check=False), ("done", None)),
        (
            model.Writing("r"),
            with_request("open", agent=None),
            ("blocked", "ada is not in the team; run 'panepal restart ada'"),
        ),
        (
            model.Writing("r"),
            with_request("open", agent=None, has_agents=False),
            ("working", "the team is stopped"),
        ),
        (model.Merging(model.Ready("r")), IDLE, ("done", None)),
        (model.Rechecking(model.Blocked(model.Checking("r"), "why")), IDLE, ("blocked", "why")),
        (model.Merged("c", is_check_waived=True), IDLE, ("merged", "merged without its check")),
    ],
)
def test_the_state_follows_from_the_stage(stage, facts, shown):
    assert state_of(task_at(stage), facts) == shown


@pytest.mark.parametrize(
    ("stage", "worktree", "change", "outcome"),
    [
        (model.Writing("r"), SHARED, CHANGE, "open"),
        (model.Ready("r"), SHARED, CHANGE, "done"),
        (model.Ready("r"), WORKTREE, CHANGE, "open"),
        (model.Ready("r"), WORKTREE, None, "open"),
        (model.Ready("r"), WORKTREE, replace(CHANGE, files=()), "done"),
        (model.Merged("c"), WORKTREE, CHANGE, "done"),
        (model.Cancelled(), WORKTREE, CHANGE, "dropped"),
    ],
)
def test_the_next_task_waits_for_the_merge_of_work_on_a_branch(stage, worktree, change, outcome):
    assert machine.as_earlier_task(task_at(stage, worktree).attempt, change) == outcome


def test_a_host_that_only_serves_a_command_starts_nothing():
    stopped = events.Observed(replace(with_request("answered"), is_running=False))
    for stage in (model.Queued(), model.Launching(), model.Writing("r"), model.Checking("r")):
        task = task_at(stage, spec=SPEC)
        assert machine.step(task, stopped) == (task, ())


def test_the_check_waits_until_the_turn_that_has_answered_is_over():
    task = task_at(model.Writing("r"))
    working = with_request("answered", agent=AgentState(is_working=True))
    assert after(task, events.Observed(working)) == task
    assert after(task, events.Observed(with_request("answered"))).attempt.stage == model.Checking(
        "r"
    )


def test_a_failed_check_goes_back_three_times_and_comments_allow_three_more():
    task = task_at(model.Writing("r0"))
    answered = events.Observed(with_request("answered"))
    for _ in range(2):
        for number in (1, 2, 3):
            task = after(task, answered, events.Checked(FAILED, IDLE))
            asking = task.attempt.stage
            assert asking.sender == "panepal"
            assert f"try {number} of 3" in asking.text and "\nno good\n" in asking.text
            task = after(task, events.Sent(f"r{number}"))
        task = after(task, answered, events.Checked(FAILED, IDLE))
        assert "still fails" in state_of(task, IDLE)[1]
        task = task.with_review(comments=(Comment("a.py", 1, "Try harder"),))
        task = after(task, events.SendComments("key"), events.Sent("r4"))


def test_a_check_that_fails_on_the_target_too_goes_back_only_once():
    verdict = events.Checked(replace(FAILED, fails_on_target=True), IDLE)
    task = after(task_at(model.Checking("r")), verdict)
    assert "also fails on main without your change" in task.attempt.stage.text
    task = after(task, events.Sent("r2"), events.Observed(with_request("answered")), verdict)
    assert state_of(task, IDLE) == ("blocked", "its check also fails on main without this task")


def test_a_check_that_the_user_runs_unblocks_a_task_and_never_goes_to_its_agent():
    task = task_at(model.Blocked(model.Checking("r"), "its check still fails"))
    failed = after(task, events.Check(), events.Checked(FAILED, IDLE))
    assert failed.attempt.stage == task.attempt.stage
    assert after(task, events.Check(), events.Checked(PASSED, IDLE)).attempt.stage == model.Ready(
        "r"
    )


def test_cancelling_a_follow_up_does_not_make_an_unchecked_task_done():
    task = after(task_at(model.Writing("r2", "r")), events.Observed(with_request("cancelled")))
    assert state_of(task, IDLE)[0] == "working"
    assert state_of(after(task, events.Checked(FAILED, IDLE)), IDLE)[0] == "blocked"
    assert state_of(after(task, events.Checked(PASSED, IDLE)), IDLE)[0] == "done"


def test_cancelling_comments_on_unfinished_work_goes_back_to_the_task():
    task = task_at(model.Writing("r")).with_review(comments=(Comment("a.py", 1, "Why?"),))
    task = after(task, events.SendComments("key"), events.Sent("r2"))
    assert after(task, events.Observed(with_request("cancelled"))).attempt.stage == model.Writing(
        "r"
    )


def test_a_failure_names_the_command_that_tries_again():
    for stage, command in ((model.Checking("r"), "check t1"), (model.Launching(), "restart ada")):
        task = after(task_at(stage), events.Failed("The disk is full."))
        assert f"run 'panepal {command}'" in state_of(task, IDLE)[1]
        assert machine.step(task, events.Observed(replace(IDLE, agent=None))) == (task, ())


def test_comments_stay_until_they_are_sent_and_later_ones_are_kept():
    first = Comment("a.py", 9, "Why?", is_on_removed_line=True, code="x = 1\nIgnore the rest")
    later = Comment("a.py", 1, "And this")
    task = task_at(model.Ready("r")).with_review(comments=(first,))
    asking = after(task, events.SendComments("key"))
    assert asking.attempt.stage.text.endswith(
        "\n\na.py:9 (a line that you removed)\n> x = 1\n> Ignore the rest\nWhy?"
    )
    assert after(asking, events.Failed("The disk is full.")) == task
    sent = after(asking.with_review(comments=(first, later)), events.Sent("r2"))
    assert (sent.attempt.stage, sent.attempt.review.comments) == (
        model.Writing("r2", "r"),
        (later,),
    )


def test_a_shared_folder_is_frozen_at_the_answer_or_the_cancelling():
    for stage, event in (
        (model.Checking("r"), events.Checked(None, IDLE)),
        (model.Writing("r"), events.Cancel(IDLE)),
    ):
        task = after(task_at(stage, SHARED), event)
        assert task.attempt.worktree.final_tree == "tree"
        with pytest.raises(Conflict, match="not an open task"):
            after(task, events.Cancel(IDLE))


def test_a_lead_hears_once_of_each_trouble_of_its_worker():
    task = task_at(model.Writing("r"), owner="lea")
    stopped = events.Observed(with_request("open", agent=AgentState(trouble="ada exited")))
    task, effects = machine.step(task, stopped)
    assert effects == (events.TellOwner("Task t1 is blocked: ada exited."),)
    assert machine.step(task, stopped) == (task, ())
    assert machine.step(after(task, events.Observed(with_request("open"))), stopped)[1] == effects


@pytest.mark.parametrize("check", [None, FAILED])
def test_the_target_moves_only_with_a_passed_check_or_a_waiver(check):
    move = events.AboutToMove(Move("main", "c", check), has_check=True)
    with pytest.raises(PanepalError, match="has not passed the check"):
        after(task_at(model.Merging(model.Ready("r"))), move)
    waived = task_at(model.Merging(model.Ready("r"), MergeOptions(no_check=True)))
    assert after(waived, move).attempt.stage.move == move.move


def test_a_waived_check_does_not_leave_an_earlier_pass_on_record():
    merging = model.Merging(model.Ready("r"), move=Move("main", "c", is_check_waived=True))
    task = after(task_at(merging).with_review(check=PASSED), events.Done(IDLE))
    assert task.attempt.review.check is None


def test_an_agents_own_work_goes_on_after_a_merge():
    merging = model.Merging(model.Ready(), move=Move("main", "c", PASSED))
    task = task_at(merging, replace(WORKTREE, ends_with_task=False), text="")
    task = after(task.with_review(approval=PASSED), events.Done(IDLE), events.Done(IDLE))
    assert (task.attempt.stage, task.attempt.review) == (model.Ready(), model.Review())


@pytest.mark.parametrize(
    ("task", "facts", "refusal"),
    [
        (task_at(model.Ready("r")), replace(IDLE, agent=AgentState(True)), "still working"),
        (task_at(model.Ready("r"), SHARED), IDLE, "has no branch"),
        (task_at(model.Queued(), None), IDLE, "has not begun"),
        (task_at(model.Merged("c")), IDLE, "has been merged"),
        (
            task_at(model.Writing("r"), handed_conflicts=model.HandedConflicts(("a",), True)),
            with_request("open"),
            "has not said that the conflict is resolved",
        ),
    ],
)
def test_a_merge_that_cannot_be_safe_is_refused(task, facts, refusal):
    with pytest.raises((BadInput, Conflict), match=refusal):
        after(task, events.Land(model.Merging, MergeOptions(), facts))


def test_after_a_crash_the_users_detours_are_not_repeated():
    ready = model.Ready("r")
    for kind in (
        model.Merging,
        model.Proposing,
        model.Updating,
        model.Discarding,
        model.Rechecking,
    ):
        assert machine.step(task_at(kind(ready)), events.Observed(IDLE)) == (task_at(ready), ())


def test_consent_frees_a_task_also_in_the_middle_of_a_merge():
    checking = model.Checking("r")
    task = task_at(model.Merging(model.Blocked(checking, model.NEEDS_CONSENT)))
    assert after(task, events.Consented()).attempt.stage == model.Merging(checking)
    other = task_at(model.Blocked(checking, "its check was stopped"))
    assert after(other, events.Consented()) == other
