"""The moves between an answer and `Ready`: the check, the plan, comments and the review."""

from dataclasses import replace

from msgspec import structs

from panepal.agent_spec import AgentSpec
from panepal.errors import BadInput
from panepal.mail.model.types import Conflict
from panepal.names import HUMAN, PANEPAL
from panepal.tasks import events, findings, letters, model
from panepal.tasks.events import Effect, Facts, Log, TellOwner, TellUser
from panepal.tasks.machine.moves import Step, block, enter, follow_up, freeze_shared_folder
from panepal.tasks.machine.rules import check_has_worktree, needs_review
from panepal.tasks.model import (
    MOST_ROUNDS,
    Asking,
    AskingReviewer,
    Attempt,
    Checking,
    Comment,
    Disputed,
    Finding,
    Planned,
    Proving,
    Ready,
    Retesting,
    Reviewing,
    Stage,
    Task,
    Verdict,
)

MOST_TRIES = 3


def approve_plan(task: Task, key: str) -> Step:
    stage = task.attempt.stage
    if not isinstance(stage, Planned):
        raise Conflict(f"{task.name} has no plan to approve yet. Wait for its agent's answer.")
    if task.attempt.review.comments:
        raise Conflict(f"You have comments on the plan. Run 'panepal comment {task.id} --send'.")
    asking = follow_up(task, stage, HUMAN, letters.PLAN_APPROVED, key)
    return enter(task, structs.replace(asking, approves_plan=True), events.MarkAnswersRead())


def send_users_comments(task: Task, key: str) -> Step:
    if not (comments := task.attempt.review.comments_by(HUMAN)):
        raise BadInput(f"{task.name} has no comments to send. Write one first.")
    asking = follow_up(task, task.attempt.stage, HUMAN, "", key)
    task = task.with_review(rounds_left=MOST_ROUNDS).with_attempt(landing_tries=0)
    return _send(task, asking, comments, None)


def send_findings(task: Task, stage: Reviewing, key: str) -> Step:
    name = task.reviewer_names[stage.reviewer]
    review = task.attempt.review
    standing = (one.comment for one in review.open_findings if one.comment.by == name)
    if not (comments := review.comments_by(name) or tuple(standing)):
        raise BadInput("You have no findings to send. Comment on a line first, or approve.")
    asking = Asking(PANEPAL, "", key, answered=stage.request)
    return _send(_submitted(task, stage), asking, comments, stage.tree)


def _send(task: Task, asking: Asking, comments: tuple[Comment, ...], tree: str | None) -> Step:
    round = task.attempt.review.round
    new = tuple(Finding(one, round) for one in sorted(comments, key=lambda one: one.place))
    asking = with_findings(task, structs.replace(asking, comments=comments), new)
    has_tests = any(comment.test for comment in comments)
    stage = Proving(task.attempt.request, asking, tree) if has_tests else asking
    return enter(task, stage, events.MarkAnswersRead())


def with_findings(task: Task, asking: Asking, new: tuple[Finding, ...]) -> Asking:
    return structs.replace(asking, findings=new, text=letters.findings_for_writer(task, new))


def after_check(task: Task, checking: Checking, verdict: Verdict | None, facts: Facts) -> Step:
    review = task.attempt.review
    earlier = review.check
    task = freeze_shared_folder(task, facts)
    effects: list[Effect] = []
    if verdict:
        task = task.with_review(check=_noting_flakiness(verdict, earlier))
        effects.append(Log("check_passed" if verdict.passed else "check_failed"))
    if verdict is None or verdict.passed:
        if any(finding.proving_test for finding in review.findings):
            return enter(task, Retesting(checking.request), *effects)
        return _review_or_finish(task, checking, facts, *effects)

    effects.append(events.MarkAnswersRead())
    tries = checking.failed_checks + 1
    if verdict.tree == review.returned_tree and findings.any_reproduced(review.findings):
        return enter(task, Retesting(checking.request, has_passed=False), *effects)
    if verdict.fails_on_target and earlier and earlier.tree == verdict.tree:
        reason = f"its check also fails on {task.attempt.target} without this task"
        return block(task, checking, reason, *effects)
    if tries > MOST_TRIES:
        return block(task, checking, _still_fails(task), *effects)
    # What a check prints must not have the user's authority.
    text = letters.failed_check(task.attempt, verdict, f"try {tries} of {MOST_TRIES}")
    asking = follow_up(task, checking, PANEPAL, text, f"check-{checking.request}")
    task = task.with_review(returned_tree=verdict.tree)
    return enter(task, structs.replace(asking, failed_checks=tries), *effects)


def after_recheck(task: Task, then: Stage, verdict: Verdict, facts: Facts) -> Step:
    """The user has the result, so a failure does not go to the agent."""
    checking = model.without_detours(then)
    if verdict.passed and isinstance(checking, Checking):
        return after_check(task, checking, verdict, facts)
    result = Log("check_passed" if verdict.passed else "check_failed")
    check = _noting_flakiness(verdict, task.attempt.review.check)
    return task.with_review(check=check).with_attempt(stage=then), (result,)


def _noting_flakiness(verdict: Verdict, earlier: Verdict | None) -> Verdict:
    if not (verdict.passed and earlier and not earlier.passed):
        return verdict
    is_same = (earlier.tree, earlier.tip, earlier.by) == (verdict.tree, verdict.tip, verdict.by)
    return replace(verdict, is_flaky=is_same)


def _still_fails(task: Task) -> str:
    return f"its check still fails; send comments, or fix it and run 'panepal check {task.id}'"


def after_retest(task: Task, request: str, has_passed: bool, facts: Facts) -> Step:
    checking = Checking(request, is_first_answer=False, failed_checks=MOST_TRIES)
    if has_passed or findings.any_reproduced(task.attempt.review.findings):
        return _review_or_finish(task, checking, facts)
    return block(task, checking, _still_fails(task))


def _review_or_finish(task: Task, checking: Checking, facts: Facts, *first: Effect) -> Step:
    review = task.attempt.review
    if not needs_review(task, facts):
        return finish(task, checking.request, *first, is_news=not checking.is_first_answer)
    if not review.rounds_left:
        return _dispute(task, checking.request, *first)
    task = task.with_review(round=review.round + 1, rounds_left=review.rounds_left - 1)
    return enter(task, AskingReviewer(checking.request), *first)


def finish(task: Task, request: str, *first: Effect, is_news: bool = True) -> Step:
    """It is no news to the owner if the agent's own answer has said as much."""
    review = task.attempt.review
    if findings.any_reproduced(review.findings):
        return _dispute(task, request, *first)
    check = review.check
    if check and review.approval and check.tree == review.approval.tree and not check.passed:
        checking = Checking(request, is_first_answer=False, failed_checks=MOST_TRIES)
        return block(task, checking, _still_fails(task), *first)
    told = [TellOwner(f"Task {task.id} is done, after further work.")] if is_news else []
    return enter(task, Ready(request), *first, Log("done"), *told)


def _dispute(task: Task, request: str, *first: Effect) -> Step:
    told = TellUser(letters.dispute(task)), TellOwner(f"Task {task.id} is blocked. See list_tasks.")
    return enter(task, Disputed(request), *first, Log("blocked"), *told)


def user_approves(task: Task, tree: str | None) -> Step:
    """A review that is under way ends when the task is next observed."""
    check_has_worktree(task)
    task = task.with_review(
        approval=Verdict(tree or "", True, HUMAN),
        findings=findings.all_settled(task.attempt.review.findings),
        rounds_left=MOST_ROUNDS,
    )
    return task, (Log("approved"),)


def is_review_overruled(attempt: Attempt, facts: Facts) -> bool:
    approval = attempt.review.approval
    if not (approval and approval.by == HUMAN and facts.change):
        return False
    is_in_review = isinstance(attempt.main_stage, AskingReviewer | Reviewing | Disputed)
    is_current = approval.tree == facts.change.tree
    return is_in_review and is_current and not attempt.review.open_findings


def reviewer_approves(task: Task, stage: Reviewing, key: str, facts: Facts) -> Step:
    """Every finding goes to the writer, so a reviewer that has comments has not approved."""
    review = task.attempt.review
    name = task.reviewer_names[stage.reviewer]
    if review.comments_by(name):
        return send_findings(task, stage, key)
    task = _submitted(task, stage)
    task = task.with_review(
        findings=findings.after_verdict(review.findings, [name, *task.past_reviewer_names])
    )
    if facts.change and facts.change.tree != stage.tree:
        return enter(task, Checking(stage.request, is_first_answer=False))
    if stage.reviewer + 1 < len(task.options.reviewers):
        return enter(task, AskingReviewer(stage.request, stage.reviewer + 1))
    approval = Verdict(stage.tree, True, " and ".join(task.reviewer_names))
    task = task.with_review(approval=approval, rounds_left=MOST_ROUNDS, seen_tree=None)
    return finish(task, stage.request, Log("approved"))


def _submitted(task: Task, stage: Reviewing) -> Task:
    reviewer = model.Reviewer(task.reviewer_names[stage.reviewer], has_submitted=True)
    return task.with_attempt(reviewer=reviewer).with_review(reviewed_tree=stage.tree)


def after_silence(task: Task, stage: Reviewing, facts: Facts) -> Step:
    """Silence is never an approval."""
    if task.attempt.review.comments_by(task.reviewer_names[stage.reviewer]):
        return send_findings(task, stage, f"findings-{stage.review_request}")
    if stage.was_reminded or (facts.reviewer and facts.reviewer.owes_an_answer):
        return task, ()
    return enter(task, AskingReviewer(stage.request, stage.reviewer, reminds_of=stage.tree))


def has_reviewer_to_dismiss(attempt: Attempt, facts: Facts) -> bool:
    """One that has submitted may end its turn first, so that all it has used is counted."""
    reviewer = attempt.reviewer
    if reviewer is None or isinstance(attempt.main_stage, AskingReviewer | Reviewing):
        return False
    return not (reviewer.has_submitted and facts.reviewer and facts.reviewer.is_working)


def replace_reviewer(task: Task, name: str, spec: AgentSpec) -> Step:
    """If that one is at work, its round begins again."""
    options = task.options
    if name not in task.reviewer_names:
        raise Conflict(f"{name} no longer reviews {task.id}. See 'panepal log {task.id}'.")
    place = task.reviewer_names.index(name)
    reviewers = list(options.reviewers)
    past = (*options.past_reviewers, reviewers[place])
    reviewers[place] = spec
    task = replace(task, options=replace(options, reviewers=tuple(reviewers), past_reviewers=past))
    stage = task.attempt.main_stage
    if isinstance(stage, AskingReviewer | Reviewing) and stage.reviewer == place:
        return enter(task, AskingReviewer(stage.request, place))
    return task, ()
