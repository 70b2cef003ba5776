"""The life of a task: `step(task, event) -> (task, effects)`. It does no I/O and reads no clock.

These always hold:
- An attempt is in one stage. A detour holds the stage that follows it.
- Entering a stage that has work asks for `Run`. The state is stored before any effect begins, so
  after a crash `Observed` finds the stage and asks again. A detour that the user asked for is not
  repeated; the attempt goes back to where it was.
- The target moves only after `AboutToMove`, which needs a passed check or the user's waiver.
- A reviewer approves only by saying so, and only the content that it was given.
- An attempt that cannot go on by itself is `Blocked`, or `status` says what it waits for.
"""

from dataclasses import replace

from msgspec import structs

from panepal.agent_spec import AgentSpec
from panepal.errors import BadInput, NotAllowed, PanepalError
from panepal.git.changes import Change
from panepal.mail.model.types import Conflict
from panepal.names import HUMAN, PANEPAL
from panepal.tasks import events, findings, letters, model
from panepal.tasks.events import Effect, Event, Facts, Log, Run, TellOwner, TellUser
from panepal.tasks.model import (
    MOST_ROUNDS,
    NEEDS_CONSENT,
    Asking,
    AskingReviewer,
    Attempt,
    Blocked,
    Cancelled,
    Checking,
    Closing,
    Comment,
    Detour,
    Discarded,
    Discarding,
    Disputed,
    Finding,
    Landed,
    Launching,
    Leaving,
    Merged,
    MergeOptions,
    Merging,
    Move,
    Planned,
    Preparing,
    Proposing,
    Proving,
    Queued,
    Ready,
    Rechecking,
    Retesting,
    Reviewing,
    Rewinding,
    Setup,
    Stage,
    TakingOver,
    Task,
    Updating,
    Verdict,
    Writing,
)

MOST_TRIES = 3
MOST_LANDING_TRIES = 5

Step = tuple[Task, tuple[Effect, ...]]
_WITHOUT_WORK = (
    *(Queued, Writing, Planned, Reviewing, Disputed, Ready),
    *(Blocked, Merged, Discarded, Cancelled),
)


def step(task: Task, event: Event) -> Step:
    attempt = task.attempt
    match event, attempt.stage:
        case events.Observed(facts), _:
            return _observe(task, facts)
        case events.Failed(reason, agent_can_fix), _:
            return _fail(task, reason, agent_can_fix)

        case events.Prepared(worktree, spec, setup), Preparing():
            task = task.with_attempt(worktree=worktree, spec=spec)
            return _enter(task, Setup(setup) if setup else Launching())
        case events.Done(), Launching():
            return _enter(task, Asking() if task.is_assigned else Ready())
        case events.Sent(request), Asking() as asking:
            return _sent(task, asking, request)
        case events.Checked(verdict, facts), Checking() as checking:
            return _checked(task, checking, verdict, facts)
        case events.Retry(), Blocked(then) if can_retry(attempt):
            return _enter(task, then)
        case events.Retry(), Reviewing(request, reviewer):
            return _enter(task, AskingReviewer(request, reviewer))
        case events.Consented(), stage:
            return task.with_attempt(stage=_with_consent(stage)), ()

        case events.ReviewerAsked(asked, tree), AskingReviewer(request, reviewer, reminds_of):
            return _enter(task, Reviewing(request, reviewer, tree, asked, reminds_of is not None))
        case events.SendComments(key, by), _ if by == HUMAN:
            return _send_users_comments(task, key)
        case events.SendComments(key, by), _:
            return _send_findings(task, check_is_reviewing(task, by), key)
        case events.Approve(key, facts, by, tree), _ if by == HUMAN:
            return _approve_plan(task, key) if task.is_planning else _user_approves(task, tree)
        case events.Approve(key, facts, by), _:
            return _reviewer_approves(task, check_is_reviewing(task, by), key, facts)
        case events.Tested(tested, facts), Proving(asking=asking):
            task = task.with_review(returned_tree=facts.change and facts.change.tree)
            return _enter(task, _with_findings(task, asking, tested))
        case events.Tested(tested, facts), Retesting(request, has_passed):
            return _retested(task.with_review(findings=tested), request, has_passed, facts)
        case events.Check(), Blocked(Checking() as checking) if not event.has_check:
            return _enter(task, checking)
        case events.Check(), stage:
            check_has_worktree(task)
            return _enter(task, Rechecking(stage))
        case events.Checked(Verdict() as verdict, facts), Rechecking(then):
            return _rechecked(task, then, verdict, facts)

        case events.Land(kind, options, facts), stage:
            _check_may_land(task, kind, facts)
            return _enter(task.with_attempt(landing_tries=0), kind(stage, options))
        case events.AboutToMove(move, has_check), stage:
            if not isinstance(stage, Merging):
                raise Conflict(f"Nothing was merged, as {task.id} is no longer being merged.")
            if has_check and not ((move.check and move.check.passed) or stage.options.no_check):
                raise PanepalError("Nothing was merged, as the result has not passed the check.")
            if stage.options.is_automatic and not (has_check or attempt.review.approval):
                raise PanepalError("Nothing was merged, as nothing has checked or reviewed it.")
            return task.with_attempt(stage=structs.replace(stage, move=move)), ()
        case events.Done(facts), Merging(move=Move() as move):
            return _landed(task, move, facts)
        case events.Done(facts), Landed(move, request):
            return _merged(task, move, request, facts)
        case events.MergedByOther(move, facts), _ if attempt.request in move.also_lands:
            return _merged(task, move, None, facts)
        case events.Updated(conflicts, follow_up, key), Updating(then):
            task = task.with_attempt(obstacles=model.Obstacles(), handed_conflicts=conflicts)
            if follow_up:
                return _enter(task, _follow_up(task, then, *follow_up, key))
            return task.with_attempt(stage=then), ()
        case events.PullRequestFeedback(text, key, handled), stage if takes_feedback(attempt):
            pushed = attempt.pushed or model.Pushed("", "")
            task = task.with_attempt(pushed=replace(pushed, handled=(*pushed.handled, *handled)))
            # With no stage to go back to, a failure blocks the task, and the text is not lost.
            asking = structs.replace(_follow_up(task, stage, PANEPAL, text, key), on_failure=None)
            return _enter(task, asking)
        case events.PullRequestMerged(commit, facts), _ if attempt.kept_worktree:
            return _landed(task, Move(attempt.target or "", commit, is_on_remote=True), facts)

        case events.Rewind(to, name, present, facts), stage:
            check_may_rewind(task, facts)
            task = task.with_attempt(rewinds=(*attempt.rewinds, present))
            return _enter(task, Rewinding(stage, to, name))
        case events.Done(), Rewinding() as rewinding:
            return _rewound(task, rewinding)
        case events.HandOver(spec, key, facts), _:
            return _hand_over(task, spec, key, facts)
        case events.Done(), Leaving(request, _, Asking() as asking):
            return _enter(task, TakingOver(request, asking))
        case events.Done(), Leaving(resumes=stage) | TakingOver(asking=stage):
            return _enter(task, stage)
        case events.ReplaceReviewer(spec), Reviewing(request, place):
            return _enter(_with_reviewer(task, place, spec), AskingReviewer(request, place))

        case events.Discard(), stage:
            check_may_discard(task)
            return _enter(task, Discarding(stage))
        case events.Done(facts), Discarding():
            return _end(task, Discarded(facts.change), _open_request(attempt, facts))
        case events.Cancel(facts), _:
            if not (task.is_assigned and attempt.is_open):
                raise Conflict(f"{task.name} is not an open task. Nothing was changed.")
            return _cancel(task, facts)
        case events.Done(), Detour(then):
            return task.with_attempt(stage=then), ()
    return task, ()


def is_answered(attempt: Attempt, facts: Facts) -> bool:
    if isinstance(stage := attempt.main_stage, Writing):
        return facts.request is not None and facts.request.status == "answered"
    return attempt.request is not None or isinstance(stage, Ready)


def as_earlier_task(attempt: Attempt, change: Change | None) -> events.EarlierTask:
    """Work on a branch has to be merged first, or the next task would not have its code."""
    match attempt.main_stage:
        case Merged():
            return "done"
        case Cancelled() | Discarded():
            return "dropped"
    has_branch = attempt.worktree is not None and attempt.worktree.branch is not None
    awaits_merge = has_branch and (change is None or change.files)
    return "done" if isinstance(attempt.stage, Ready) and not awaits_merge else "open"


def can_retry(attempt: Attempt) -> bool:
    """Whether restarting its agent takes up what has failed. A check has a command of its own."""
    stage = attempt.stage
    if not isinstance(stage, Blocked):
        return False
    return not isinstance(stage.then, (Checking, *_WITHOUT_WORK))


def takes_feedback(attempt: Attempt) -> bool:
    """What a pull request has brought waits while the task has other work."""
    return isinstance(attempt.stage, Ready | Disputed)


def reviewer_trouble(task: Task, facts: Facts) -> str | None:
    """Why the review stands still."""
    stage = task.attempt.stage
    if not (isinstance(stage, Reviewing) and facts.has_agents):
        return None
    name = task.reviewer_names[stage.reviewer]
    if facts.reviewer is None:
        trouble = f"its reviewer {name} is not in the team"
    elif facts.reviewer.trouble:
        trouble = f"its reviewer {facts.reviewer.trouble.rstrip('.')}"
    elif stage.was_reminded and _reviewer_has_stopped(facts):
        trouble = f"its reviewer {name} has given no verdict"
    else:
        return None
    return f"{trouble}; run 'panepal restart {name}', or judge the change yourself"


def why_not_landing(task: Task, facts: Facts) -> str | None:
    """What keeps a ready task with `--merge` from landing by itself."""
    review = task.attempt.review
    if facts.change and not facts.change.files:
        return "it has no changes"
    if review.comments_by(HUMAN):
        return "you have comments that are not sent"
    if changed := next((one for one in review.open_findings if one.test_change), None):
        return f"{task.attempt.agent} has {changed.test_change} a finding's test"
    if review.open_findings:
        return "a finding is open"
    if not (facts.has_check or review.approval):
        return "nothing has checked or reviewed it"
    if task.attempt.pull_request and review.check and not review.check.passed:
        return "its check has failed"
    return None


def check_is_reviewing(task: Task, name: str) -> Reviewing:
    stage = task.attempt.main_stage
    if isinstance(stage, Reviewing) and task.reviewer_names[stage.reviewer] == name:
        return stage
    if name in task.reviewer_names:
        raise Conflict(f"This round of the review of {task.id} is over. End your turn.")
    raise NotAllowed(f"Only the user or its reviewer can judge task {task.id}. Send a message.")


def agent_trouble(attempt: Attempt, facts: Facts) -> str | None:
    """Why the agent that the attempt is waiting for cannot work."""
    is_waiting = isinstance(attempt.stage, Setup | Writing)
    if not (is_waiting and attempt.agent and facts.has_agents):
        return None
    if facts.agent:
        return facts.agent.trouble
    if attempt.owns_worktree:
        return f"{attempt.agent} is not in the team; run 'panepal restart {attempt.agent}'"
    return f"{attempt.agent} is not in the team"


def check_has_worktree(task: Task) -> model.Worktree:
    attempt = task.attempt
    _check_not_gone(task)
    if attempt.worktree is None:
        why = "its folder is not a git repository" if attempt.has_begun else "it has not begun"
        raise BadInput(f"{task.name} has no changes to show, as {why}.")
    return attempt.worktree


def check_may_rewind(task: Task, facts: Facts) -> None:
    worktree = check_has_worktree(task)
    name = task.attempt.agent
    if worktree.branch is None:
        raise BadInput(
            f"{task.name} is in {worktree.folder}, and panepal changes nothing there. Only a task "
            "with a worktree can be rewound."
        )
    if facts.agent and facts.agent.is_working:
        raise Conflict(f"{name} is still working. Wait for it, or run 'panepal interrupt {name}'.")


def check_may_hand_over(task: Task) -> None:
    attempt = task.attempt
    _check_not_gone(task)
    if not (task.is_assigned and attempt.is_open):
        raise BadInput(f"{task.name} is not an open task. Assign a new one.")
    if attempt.agent is None:
        raise BadInput(f"No agent has taken {task.id} yet. Cancel it, and assign it again.")
    if attempt.worktree and attempt.worktree.branch and not attempt.owns_worktree:
        raise BadInput(
            f"{task.name} is in the worktree of {attempt.agent}, which goes with that agent. "
            "Merge it, and assign the rest."
        )


def check_may_discard(task: Task) -> None:
    _check_not_gone(task)
    if (worktree := task.attempt.worktree) and not worktree.ends_with_task:
        raise BadInput(
            f"{task.name} has no worktree of its own, and panepal deletes nothing in "
            f"{worktree.folder}. To stop it, run 'panepal cancel {task.id}'."
        )


def _enter(task: Task, stage: Stage, *first: Effect) -> Step:
    work = () if isinstance(stage, _WITHOUT_WORK) else (Run(stage),)
    return task.with_attempt(stage=stage), (*first, *work)


def _block(task: Task, then: Stage, reason: str, *first: Effect) -> Step:
    told = TellOwner(f"Task {task.id} is blocked. See list_tasks.")
    return _enter(task, Blocked(then, reason), *first, Log("blocked"), told)


def _observe(task: Task, facts: Facts) -> Step:
    stage = task.attempt.stage
    setup = facts.agent.setup if facts.agent else None
    match stage:
        case Merging(move=move, is_in_worktree=is_in_worktree) if move or is_in_worktree:
            return task, (events.RecoverMerge(stage),)
        case Landed() | Closing() | Rewinding():
            return task, (Run(stage),)
        case Detour(then) if not isinstance(stage, Blocked):
            return task.with_attempt(stage=then), ()
        case Blocked(then=Discarding()):
            pass
        case _ if facts.rival == "landed" and not isinstance(stage, Merged | Discarded):
            return _enter(task, Discarding(stage, has_lost=True))
        case _ if _has_reviewer_to_dismiss(task.attempt, facts):
            return task, (events.DismissReviewer(),)
        case _ if _is_review_overruled(task.attempt, facts):
            return _finish(task, task.attempt.request or "")
        case Reviewing(request, reviewer) | AskingReviewer(request, reviewer) if (
            not facts.is_running
        ):
            # Its turn was cut off, so it begins again when the team does.
            return task.with_attempt(stage=AskingReviewer(request, reviewer)), ()
        case _ if not facts.is_running:
            pass
        case Queued() if facts.earlier == "dropped":
            return _block(task, stage, f"it waits for {task.after}, which was dropped")
        case Queued(target, subfolder) if facts.earlier == "done" and facts.has_room:
            if spec := task.attempt.spec:
                return _enter(task, Preparing(target, subfolder) if spec.worktree else Launching())
            return _enter(task, Asking())
        case Setup() if setup == "passed":
            return _enter(task, Launching())
        case Setup() if setup == "failed":
            fix = f"fix it, then run 'panepal restart {task.attempt.agent}'"
            return _block(task, stage, f"its setup failed; {fix}")
        case Writing():
            return _observe_request(task, stage, facts)
        case Reviewing() if _reviewer_has_stopped(facts):
            return _reviewer_stopped(task, stage)
        case Ready() if task.options.merge:
            return _land_if_due(task, stage, facts)
        case Blocked(reason=reason) if reason == NEEDS_CONSENT:
            pass
        case Blocked(then=Setup() as then) if setup in ("running", "passed"):
            return task.with_attempt(stage=then), ()
        case Blocked(then=Launching()) if facts.agent and not (setup or facts.agent.trouble):
            return _enter(task, Launching())
        case Blocked(then=Queued() as then) if facts.earlier != "dropped":
            return task.with_attempt(stage=then), ()
        case _ if not isinstance(stage, (Setup, *_WITHOUT_WORK)):
            return task, (Run(stage),)
    return task, ()


def _observe_request(task: Task, writing: Writing, facts: Facts) -> Step:
    attempt = task.attempt
    if (request := facts.request) is None:
        return task, ()
    if request.status in ("cancelled", "expired"):
        if writing.still_open:
            return _enter(task, Writing(writing.still_open, writing.answered))
        if writing.answered and task.is_planning:
            return _enter(task, Planned(writing.answered))
        if writing.answered:
            # Only a follow-up is cancelled. The last answer stands, and gets no more tries.
            return _enter(task, Checking(writing.answered, failed_checks=MOST_TRIES))
        return _cancel(task, facts) if task.is_assigned else _enter(task, Ready())
    if request.holder not in (None, attempt.agent):
        # A task for `any` goes to whoever reads it, and to another agent if that one ends.
        return task.with_attempt(agent=request.holder), (events.FindWorktree(),)
    if request.status == "answered":
        # An agent that answers with the tool may still be changing files.
        if facts.agent and facts.agent.is_working:
            return task, ()
        return _answered(task, writing, request.answer or "")
    trouble = agent_trouble(attempt, facts)
    if task.owner != HUMAN and trouble != writing.reported:
        task = task.with_attempt(stage=structs.replace(writing, reported=trouble))
        if trouble:
            return task, (TellOwner(f"Task {task.id} is blocked: {trouble}."),)
    return task, ()


def _answered(task: Task, writing: Writing, answer: str) -> Step:
    attempt = task.attempt
    words = letters.without_commit_message(answer)
    if task.is_planning:
        return _enter(task.with_attempt(plan=words), Planned(writing.request), Log("planned"))
    task = task.with_attempt(message=letters.commit_message_in(answer) or attempt.message)
    task = task.with_review(findings=findings.with_answer(attempt.review.findings, words))
    return _enter(task, Checking(writing.request, writing.answered is None, writing.failed_checks))


def _fail(task: Task, reason: str, agent_can_fix: bool) -> Step:
    attempt = task.attempt
    stage = attempt.stage
    if isinstance(stage, Asking) and isinstance(stage.on_failure, Checking):
        stage = stage.on_failure
    match stage:
        case Landed(move, request):
            return _merged(task, move, request, Facts())
        case _ if isinstance(stage, _WITHOUT_WORK):
            return task, ()
        case Merging(then, options) if options.is_automatic and agent_can_fix:
            return _try_landing(task, then, Updating(then, MergeOptions(is_automatic=True)))
        case Merging() | Proposing() | Updating() if stage.options.is_automatic:
            return _block(task, stage.then, reason)
        case Discarding(has_lost=True):
            return _block(task, stage, f"{reason} Then run 'panepal discard {task.id}'.")
        case Detour(before) | Asking(on_failure=before) if before:
            return task.with_attempt(stage=before), ()
        case Proving(asking=Asking(on_failure=before)) if before:
            return task.with_attempt(stage=before), ()
    name = attempt.agent
    if isinstance(stage, AskingReviewer):
        name = task.reviewer_names[stage.reviewer]
    if reason != NEEDS_CONSENT and isinstance(stage, Checking):
        reason += f" To try again, run 'panepal check {task.id}'."
    elif reason != NEEDS_CONSENT and name:
        reason += f" Then run 'panepal restart {name}'."
    return _block(task, stage, reason)


def _with_consent(stage: Stage) -> Stage:
    if isinstance(stage, Blocked) and stage.reason == NEEDS_CONSENT:
        return stage.then
    if isinstance(stage, Detour):
        return structs.replace(stage, then=_with_consent(stage.then))
    return stage


def _follow_up(task: Task, before: Stage, sender: str, text: str, key: str) -> Asking:
    _check_was_sent(task)
    asking = Asking(sender, text, key, answered=task.attempt.request, on_failure=before)
    match task.attempt.main_stage:
        case Writing(request, answered):
            return structs.replace(asking, answered=answered, still_open=request)
        case Cancelled(answered):
            return structs.replace(asking, answered=answered)
    return asking


def _check_was_sent(task: Task) -> None:
    stage = task.attempt.main_stage
    if isinstance(stage, Leaving | TakingOver):
        raise Conflict(f"{task.name} has no agent yet. Run 'panepal restart {task.attempt.agent}'.")
    may_reopen = isinstance(stage, Cancelled) and stage.was_sent
    if not (task.attempt.request or may_reopen or isinstance(stage, Ready)):
        raise Conflict(f"{task.name} has not been sent to an agent, so nothing can follow it up.")


def _sent(task: Task, asking: Asking, request: str) -> Step:
    unsent = tuple(one for one in task.attempt.review.comments if one not in asking.comments)
    task = task.with_review(comments=unsent).with_worktree(final_tree=None)
    if asking.findings and not task.is_planning:
        task = task.with_review(
            findings=findings.with_sent(task.attempt.review.findings, asking.findings)
        )
    if asking.text == letters.PLAN_APPROVED:
        task = task.with_attempt(is_plan_approved=True)
    return _enter(task, Writing(request, asking.answered, asking.failed_checks, asking.still_open))


def _approve_plan(task: Task, key: str) -> Step:
    stage = task.attempt.stage
    if not isinstance(stage, Planned):
        raise Conflict(f"{task.name} has no plan to approve yet. Wait for its agent's answer.")
    if task.attempt.review.comments:
        raise Conflict(f"You have comments on the plan. Run 'panepal comment {task.id} --send'.")
    asking = _follow_up(task, stage, HUMAN, letters.PLAN_APPROVED, key)
    return _enter(task, asking, events.MarkAnswersRead())


def _send_users_comments(task: Task, key: str) -> Step:
    if not (comments := task.attempt.review.comments_by(HUMAN)):
        raise BadInput(f"{task.name} has no comments to send. Write one first.")
    asking = _follow_up(task, task.attempt.stage, HUMAN, "", key)
    task = task.with_review(rounds_left=MOST_ROUNDS).with_attempt(landing_tries=0)
    return _send(task, asking, comments, None)


def _send_findings(task: Task, stage: Reviewing, key: str) -> Step:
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
    asking = _with_findings(task, structs.replace(asking, comments=comments), new)
    has_tests = any(comment.test for comment in comments)
    stage = Proving(task.attempt.request, asking, tree) if has_tests else asking
    return _enter(task, stage, events.MarkAnswersRead())


def _with_findings(task: Task, asking: Asking, new: tuple[Finding, ...]) -> Asking:
    return structs.replace(asking, findings=new, text=letters.findings_for_writer(task, new))


def _checked(task: Task, checking: Checking, verdict: Verdict | None, facts: Facts) -> Step:
    review = task.attempt.review
    earlier = review.check
    task = _freeze_shared_folder(task, facts)
    effects: list[Effect] = []
    if verdict:
        task = task.with_review(check=_noting_flakiness(verdict, earlier))
        effects.append(Log("check_passed" if verdict.passed else "check_failed"))
    if verdict is None or verdict.passed:
        if any(finding.proving_test for finding in review.findings):
            return _enter(task, Retesting(checking.request), *effects)
        return _review_or_finish(task, checking, facts, *effects)

    effects.append(events.MarkAnswersRead())
    tries = checking.failed_checks + 1
    if verdict.tree == review.returned_tree and findings.any_reproduced(review.findings):
        return _enter(task, Retesting(checking.request, has_passed=False), *effects)
    if verdict.fails_on_target and earlier and earlier.tree == verdict.tree:
        reason = f"its check also fails on {task.attempt.target} without this task"
        return _block(task, checking, reason, *effects)
    if tries > MOST_TRIES:
        return _block(task, checking, _still_fails(task), *effects)
    # What a check prints must not have the user's authority.
    text = letters.failed_check(task.attempt, verdict, f"try {tries} of {MOST_TRIES}")
    asking = _follow_up(task, checking, PANEPAL, text, f"check-{checking.request}")
    task = task.with_review(returned_tree=verdict.tree)
    return _enter(task, structs.replace(asking, failed_checks=tries), *effects)


def _noting_flakiness(verdict: Verdict, earlier: Verdict | None) -> Verdict:
    if not (verdict.passed and earlier and not earlier.passed):
        return verdict
    is_same = (earlier.tree, earlier.tip, earlier.by) == (verdict.tree, verdict.tip, verdict.by)
    return replace(verdict, is_flaky=is_same)


def _still_fails(task: Task) -> str:
    return f"its check still fails; send comments, or fix it and run 'panepal check {task.id}'"


def _retested(task: Task, request: str, has_passed: bool, facts: Facts) -> Step:
    checking = Checking(request, is_first_answer=False, failed_checks=MOST_TRIES)
    if has_passed or findings.any_reproduced(task.attempt.review.findings):
        return _review_or_finish(task, checking, facts)
    return _block(task, checking, _still_fails(task))


def _review_or_finish(task: Task, checking: Checking, facts: Facts, *first: Effect) -> Step:
    review = task.attempt.review
    if not _needs_review(task, facts):
        return _finish(task, checking.request, *first, is_news=not checking.is_first_answer)
    if not review.rounds_left:
        return _dispute(task, checking.request, *first)
    task = task.with_review(round=review.round + 1, rounds_left=review.rounds_left - 1)
    return _enter(task, AskingReviewer(checking.request), *first)


def _needs_review(task: Task, facts: Facts) -> bool:
    change = facts.change
    approval = task.attempt.review.approval
    if not (task.options.reviewers and change and change.files):
        return False
    return approval is None or approval.tree != change.tree


def _finish(task: Task, request: str, *first: Effect, is_news: bool = True) -> Step:
    """It is no news to the owner if the agent's own answer has said as much."""
    review = task.attempt.review
    if findings.any_reproduced(review.findings):
        return _dispute(task, request, *first)
    check = review.check
    if check and review.approval and check.tree == review.approval.tree and not check.passed:
        checking = Checking(request, is_first_answer=False, failed_checks=MOST_TRIES)
        return _block(task, checking, _still_fails(task), *first)
    told = [TellOwner(f"Task {task.id} is done, after further work.")] if is_news else []
    return _enter(task, Ready(request), *first, Log("done"), *told)


def _dispute(task: Task, request: str, *first: Effect) -> Step:
    told = TellUser(letters.dispute(task)), TellOwner(f"Task {task.id} is blocked. See list_tasks.")
    return _enter(task, Disputed(request), *first, Log("blocked"), *told)


def _user_approves(task: Task, tree: str | None) -> Step:
    """A review that is under way ends when the task is next observed."""
    check_has_worktree(task)
    task = task.with_review(
        approval=Verdict(tree or "", True, HUMAN),
        findings=findings.all_settled(task.attempt.review.findings),
        rounds_left=MOST_ROUNDS,
    )
    return task, (Log("approved"),)


def _is_review_overruled(attempt: Attempt, facts: Facts) -> bool:
    approval = attempt.review.approval
    if not (approval and approval.by == HUMAN and facts.change):
        return False
    is_in_review = isinstance(attempt.main_stage, AskingReviewer | Reviewing | Disputed)
    is_current = approval.tree == facts.change.tree
    return is_in_review and is_current and not attempt.review.open_findings


def _reviewer_approves(task: Task, stage: Reviewing, key: str, facts: Facts) -> Step:
    """Every finding goes to the writer, so a reviewer that has comments has not approved."""
    review = task.attempt.review
    name = task.reviewer_names[stage.reviewer]
    if review.comments_by(name):
        return _send_findings(task, stage, key)
    task = _submitted(task, stage)
    task = task.with_review(
        findings=findings.after_verdict(review.findings, [name, *task.past_reviewer_names])
    )
    if facts.change and facts.change.tree != stage.tree:
        return _enter(task, Checking(stage.request, is_first_answer=False))
    if stage.reviewer + 1 < len(task.options.reviewers):
        return _enter(task, AskingReviewer(stage.request, stage.reviewer + 1))
    approval = Verdict(stage.tree, True, " and ".join(task.reviewer_names))
    task = task.with_review(approval=approval, rounds_left=MOST_ROUNDS, seen_tree=None)
    return _finish(task, stage.request, Log("approved"))


def _submitted(task: Task, stage: Reviewing) -> Task:
    reviewer = model.Reviewer(task.reviewer_names[stage.reviewer], has_submitted=True)
    return task.with_attempt(reviewer=reviewer).with_review(reviewed_tree=stage.tree)


def _reviewer_has_stopped(facts: Facts) -> bool:
    request = facts.review_request
    is_closed = request is not None and request.status != "open"
    return is_closed and facts.reviewer is not None and not facts.reviewer.is_working


def _reviewer_stopped(task: Task, stage: Reviewing) -> Step:
    """Silence is never an approval."""
    if task.attempt.review.comments_by(task.reviewer_names[stage.reviewer]):
        return _send_findings(task, stage, f"findings-{stage.review_request}")
    if stage.was_reminded:
        return task, ()
    return _enter(task, AskingReviewer(stage.request, stage.reviewer, reminds_of=stage.tree))


def _has_reviewer_to_dismiss(attempt: Attempt, facts: Facts) -> bool:
    """One that has submitted may end its turn first, so that all it has used is counted."""
    reviewer = attempt.reviewer
    if reviewer is None or isinstance(attempt.main_stage, AskingReviewer | Reviewing):
        return False
    return not (reviewer.has_submitted and facts.reviewer and facts.reviewer.is_working)


def _land_if_due(task: Task, ready: Ready, facts: Facts) -> Step:
    attempt = task.attempt
    change = facts.change
    is_busy = facts.rival or (facts.agent and facts.agent.is_working)
    if change is None or is_busy or why_not_landing(task, facts):
        return task, ()
    check = attempt.review.check
    is_checked = not facts.has_check or (check and check.tree == change.tree)
    if ready.request and (_needs_review(task, facts) or not is_checked):
        return _try_landing(task, ready, Checking(ready.request))
    options = MergeOptions(seen_tree=change.tree, is_automatic=True)
    if not attempt.pull_request:
        return _enter(task, Merging(ready, options))
    if attempt.pushed and attempt.pushed.tree == change.tree:
        return task, ()
    return _try_landing(task, ready, Proposing(ready, options))


def _try_landing(task: Task, ready: Stage, stage: Stage) -> Step:
    """These steps could follow each other for ever, with nobody watching."""
    tries = task.attempt.landing_tries + 1
    if tries > MOST_LANDING_TRIES:
        reason = f"it has not landed after {MOST_LANDING_TRIES} tries; look at it, and merge it"
        return _block(task, ready, reason)
    return _enter(task.with_attempt(landing_tries=tries), stage)


def _rewound(task: Task, rewinding: Rewinding) -> Step:
    """What was judged is gone, and nothing that the user has just undone may land by itself."""
    task = task.with_attempt(
        stage=rewinding.then,
        resting_tree=rewinding.to.tree,
        obstacles=model.Obstacles(),
        handed_conflicts=model.HandedConflicts(),
    )
    stage = task.attempt.main_stage
    is_judged = isinstance(stage, Retesting | AskingReviewer | Reviewing | Disputed | Ready)
    request = task.attempt.request
    if request and is_judged and (task.options.reviewers or task.options.merge):
        reason = f"you have rewound it; send comments, or go on with 'panepal check {task.id}'"
        task = task.with_attempt(stage=Blocked(Checking(request, is_first_answer=False), reason))
    return task, (Log("rewound"),)


def _hand_over(task: Task, spec: AgentSpec, key: str, facts: Facts) -> Step:
    """The new attempt goes on with all of the old one but its agent."""
    check_may_hand_over(task)
    old = task.attempt
    stage = old.main_stage
    if isinstance(stage, Queued):
        return task.with_attempt(agent=spec.name, spec=spec), (Log("handed_over"),)
    previous = old.agent or ""
    brief = Asking(PANEPAL, "", key, answered=old.request, is_brief=True)
    resumes: Stage = brief
    match stage:
        case Preparing() | Setup() | Launching() | Asking(text=None):
            resumes = stage
        case Leaving(_, previous, resumes):
            pass
        case TakingOver(asking=asking):
            resumes = asking
        case Proving() | Asking(is_brief=False):
            raise Conflict(f"{task.name} has a request that is not sent. Restart its agent first.")
        case Asking(answered=answered, still_open=still_open):
            resumes = structs.replace(brief, answered=answered, still_open=still_open)
        case Writing(request, answered) if not is_answered(old, facts):
            resumes = structs.replace(brief, answered=answered, still_open=request)
        case AskingReviewer() | Reviewing():  # The round that is cut off does not count.
            task = task.with_review(rounds_left=old.review.rounds_left + 1)
    ended = Attempt(model.HandedOver(), old.agent, old.spec, started_at=old.started_at)
    new = replace(task.attempt, agent=spec.name, spec=spec, started_at=None, known_overlaps=())
    task = replace(task, attempts=(*task.attempts[:-1], ended, new))
    return _enter(task, Leaving(old.request, previous, resumes), Log("handed_over"))


def _with_reviewer(task: Task, place: int, spec: AgentSpec) -> Task:
    options = task.options
    reviewers = list(options.reviewers)
    past = (*options.past_reviewers, reviewers[place])
    reviewers[place] = spec
    return replace(task, options=replace(options, reviewers=tuple(reviewers), past_reviewers=past))


def _rechecked(task: Task, then: Stage, verdict: Verdict, facts: Facts) -> Step:
    """The user has the result, so a failure does not go to the agent."""
    checking = model.without_detours(then)
    if verdict.passed and isinstance(checking, Checking):
        return _checked(task, checking, verdict, facts)
    result = Log("check_passed" if verdict.passed else "check_failed")
    check = _noting_flakiness(verdict, task.attempt.review.check)
    return task.with_review(check=check).with_attempt(stage=then), (result,)


def _check_may_land(task: Task, kind: type[Stage], facts: Facts) -> None:
    attempt = task.attempt
    name = attempt.agent
    if facts.agent and facts.agent.is_working:
        raise Conflict(f"{name} is still working. Wait for it, or run 'panepal interrupt {name}'.")
    worktree = check_has_worktree(task)
    if worktree.branch is None:
        raise BadInput(
            f"{task.name} has no branch: its changes are in {worktree.folder}. Commit them there."
        )
    if facts.rival and kind is Merging:
        raise Conflict(f"A rival of {task.id} is landing, and only one can. See 'panepal tasks'.")
    if task.is_planning and kind is Updating:
        raise Conflict(f"{task.name} is still being planned. Approve its plan first.")
    if kind is Updating:
        _check_was_sent(task)
        return
    if attempt.handed_conflicts.needs_answer and _open_request(attempt, facts):
        raise Conflict(f"{name} has not said that the conflict is resolved. Wait for that.")


def _landed(task: Task, move: Move, facts: Facts) -> Step:
    check = move.check or task.attempt.review.check
    if move.is_check_waived and check and check.passed:
        check = None
    request = _open_request(task.attempt, facts)
    task = task.with_review(check=check).with_worktree(target=move.target)
    return _enter(task, Landed(move, request))


def _merged(task: Task, move: Move, request: str | None, facts: Facts) -> Step:
    task = task.with_attempt(obstacles=model.Obstacles(), handed_conflicts=model.HandedConflicts())
    if not task.is_assigned:
        # The agent stays in its worktree, whose branch goes on from the merged commit.
        task = task.with_review(check=None, approval=None, findings=())
        task = task.with_attempt(pull_request=None, pushed=None, message=None)
        return _enter(task, Writing(request) if request else Ready(), Log("merged"))
    if change := facts.change:
        files = tuple(file for file in change.files if file.path not in move.left_behind)
        change = replace(change, files=files)
    return _end(task, Merged(move.commit, change, move.is_check_waived), request)


def _cancel(task: Task, facts: Facts) -> Step:
    attempt = task.attempt
    stage = attempt.main_stage
    answered = stage.answered if isinstance(stage, Writing) else attempt.request
    request = _open_request(attempt, facts)
    ending = Cancelled(
        answered, was_sent=attempt.request is not None and not isinstance(stage, Leaving)
    )
    return _end(_freeze_shared_folder(task, facts), ending, request)


def _end(task: Task, ending: Merged | Discarded | Cancelled, request: str | None) -> Step:
    task = task.with_review(comments=()).with_attempt(known_overlaps=())
    return _enter(task, Closing(ending, request), Log(type(ending).__name__.lower()))


def _open_request(attempt: Attempt, facts: Facts) -> str | None:
    return None if is_answered(attempt, facts) else attempt.request


def _check_not_gone(task: Task) -> None:
    stage = task.attempt.main_stage
    if isinstance(stage, Merged | Discarded):
        ending = type(stage).__name__.lower()
        raise BadInput(f"{task.name} has been {ending}. See 'panepal tasks'.")


def _freeze_shared_folder(task: Task, facts: Facts) -> Task:
    """With no branch, what changes in the folder from now on is not this task's."""
    worktree = task.attempt.worktree
    if worktree is None or worktree.branch or not task.is_assigned:
        return task
    return task.with_worktree(final_tree=facts.change.tree if facts.change else worktree.start)
