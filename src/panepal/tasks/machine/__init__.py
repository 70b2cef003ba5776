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
from panepal.errors import PanepalError
from panepal.mail.model.types import Conflict
from panepal.names import HUMAN, PANEPAL
from panepal.tasks import events, findings, letters, model
from panepal.tasks.events import Event, Facts, Log, Run, TellOwner
from panepal.tasks.machine import judging
from panepal.tasks.machine.moves import Step, block, enter, follow_up, freeze_shared_folder
from panepal.tasks.machine.rules import (
    WITHOUT_WORK,
    agent_at_limit,
    agent_trouble,
    as_earlier_task,
    can_retry,
    check_has_worktree,
    check_is_reviewing,
    check_may_discard,
    check_may_hand_over,
    check_may_land,
    check_may_rewind,
    is_answered,
    needs_review,
    objection_to,
    open_request,
    reviewer_has_stopped,
    reviewer_trouble,
    takes_feedback,
    why_not_landing,
)
from panepal.tasks.model import (
    NEEDS_CONSENT,
    Asking,
    AskingReviewer,
    Attempt,
    Blocked,
    Cancelled,
    Checking,
    Closing,
    Detour,
    Discarded,
    Discarding,
    Disputed,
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

__all__ = [
    "agent_at_limit",
    "agent_trouble",
    "as_earlier_task",
    "can_retry",
    "check_has_worktree",
    "check_is_reviewing",
    "check_may_discard",
    "check_may_hand_over",
    "check_may_rewind",
    "is_answered",
    "needs_review",
    "objection_to",
    "reviewer_trouble",
    "step",
    "takes_feedback",
    "why_not_landing",
]

MOST_LANDING_TRIES = 5


def step(task: Task, event: Event) -> Step:
    attempt = task.attempt
    match event, attempt.stage:
        case events.Observed(facts), _:
            return _observe(task, facts)
        case events.Failed(is_held=True), Merging(then, options) if options.is_automatic:
            return task.with_attempt(stage=then), ()
        case events.Failed(reason, agent_can_fix), _:
            return _fail(task, reason, agent_can_fix)

        case events.Prepared(worktree, spec, setup), Preparing():
            task = task.with_attempt(worktree=worktree, spec=spec)
            return enter(task, Setup(setup) if setup else Launching())
        case events.Done(), Launching():
            return enter(task, Asking() if task.is_assigned else Ready())
        case events.Sent(request), Asking() as asking:
            return _sent(task, asking, request)
        case events.Checked(verdict, facts), Checking() as checking:
            return judging.after_check(task, checking, verdict, facts)
        case events.Retry(), Blocked(then) if can_retry(attempt):
            return enter(task, then)
        case events.Retry(), Reviewing(request, reviewer):
            return enter(task, AskingReviewer(request, reviewer))
        case events.Consented(), stage:
            return task.with_attempt(stage=_with_consent(stage)), ()

        case events.ReviewerAsked(asked, tree), AskingReviewer(request, reviewer, reminds_of):
            return enter(task, Reviewing(request, reviewer, tree, asked, reminds_of is not None))
        case events.SendComments(key, by), _ if by == HUMAN:
            return judging.send_users_comments(task, key)
        case events.SendComments(key, by), _:
            return judging.send_findings(task, check_is_reviewing(task, by), key)
        case events.Approve(key, facts, by, tree), _ if by == HUMAN:
            return (
                judging.approve_plan(task, key)
                if task.is_planning
                else judging.user_approves(task, tree)
            )
        case events.Approve(key, facts, by), _:
            return judging.reviewer_approves(task, check_is_reviewing(task, by), key, facts)
        case events.Tested(tested, facts), Proving(asking=asking):
            task = task.with_review(returned_tree=facts.change and facts.change.tree)
            return enter(task, judging.with_findings(task, asking, tested))
        case events.Tested(tested, facts), Retesting(request, has_passed):
            return judging.after_retest(
                task.with_review(findings=tested), request, has_passed, facts
            )
        case events.Check(), Blocked(Checking() as checking) if not event.has_check:
            return enter(task, checking)
        case events.Check(), stage:
            check_has_worktree(task)
            return enter(task, Rechecking(stage))
        case events.Checked(Verdict() as verdict, facts), Rechecking(then):
            return judging.after_recheck(task, then, verdict, facts)

        case events.Land(kind, options, facts), stage:
            check_may_land(task, kind, facts)
            return enter(task.with_attempt(landing_tries=0), kind(stage, options))
        case events.AboutToMove(move, has_check, facts), stage:
            if not isinstance(stage, Merging):
                raise Conflict(f"Nothing was merged, as {task.id} is no longer being merged.")
            if has_check and not ((move.check and move.check.passed) or stage.options.no_check):
                raise PanepalError("Nothing was merged, as the result has not passed the check.")
            facts = replace(facts, has_check=has_check)
            if stage.options.is_automatic and (why := why_not_landing(task, facts)):
                raise PanepalError(f"Nothing was merged, as {why}.")
            return task.with_attempt(stage=structs.replace(stage, move=move)), ()
        case events.Done(facts), Merging(move=Move() as move):
            return _landed(task, move, facts)
        case events.Done(facts), Landed(move, request):
            return _merged(task, move, request, facts)
        case events.MergedByOther(move, facts), _ if attempt.request in move.also_lands:
            return _merged(task, move, None, facts)
        case events.Updated(conflicts, to_fix, key), Updating(then):
            task = task.with_attempt(obstacles=model.Obstacles(), handed_conflicts=conflicts)
            if to_fix:
                return enter(task, follow_up(task, then, *to_fix, key))
            return task.with_attempt(stage=then), ()
        case events.PullRequestFeedback(text, key, handled), stage if takes_feedback(attempt):
            pushed = attempt.pushed or model.Pushed("", "")
            task = task.with_attempt(pushed=replace(pushed, handled=(*pushed.handled, *handled)))
            # With no stage to go back to, a failure blocks the task, and the text is not lost.
            asking = structs.replace(follow_up(task, stage, PANEPAL, text, key), on_failure=None)
            return enter(task, asking)
        case events.PullRequestMerged(commit, facts), _ if attempt.kept_worktree:
            return _landed(task, Move(attempt.target or "", commit, is_on_remote=True), facts)

        case events.Rewind(to, name, present, facts), stage:
            check_may_rewind(task, facts)
            task = task.with_attempt(rewinds=(*attempt.rewinds, present))
            return enter(task, Rewinding(stage, to, name))
        case events.Rewound(kept), Rewinding() as rewinding:
            return _rewound(task.with_review(findings=kept), rewinding)
        case events.HandOver(spec, key, facts), _:
            return _hand_over(task, spec, key, facts)
        case events.Done(), Leaving(request, _, Asking() as asking):
            return enter(task, TakingOver(request, asking))
        case events.Done(), Leaving(resumes=stage) | TakingOver(asking=stage):
            return enter(task, stage)
        case events.ReplaceReviewer(name, spec), _:
            return judging.replace_reviewer(task, name, spec)

        case events.Discard(), stage:
            check_may_discard(task)
            return enter(task, Discarding(stage))
        case events.Done(facts), Discarding():
            return _end(task, Discarded(facts.change), open_request(attempt, facts))
        case events.Cancel(facts), _:
            if not (task.is_assigned and attempt.is_open):
                raise Conflict(f"{task.name} is not an open task. Nothing was changed.")
            return _cancel(task, facts)
        case events.Done(), Detour(then):
            return task.with_attempt(stage=then), ()
    return task, ()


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
            return enter(task, Discarding(stage, has_lost=True))
        case _ if judging.has_reviewer_to_dismiss(task.attempt, facts):
            return task, (events.DismissReviewer(),)
        case _ if judging.is_review_overruled(task.attempt, facts):
            return judging.finish(task, task.attempt.request or "")
        case Reviewing(request, reviewer) | AskingReviewer(request, reviewer) if (
            not facts.is_running
        ):
            # Its turn was cut off, so it begins again when the team does.
            return task.with_attempt(stage=AskingReviewer(request, reviewer)), ()
        case _ if not facts.is_running:
            pass
        case Queued() if facts.earlier == "dropped":
            return block(task, stage, f"it waits for {task.after}, which was dropped")
        case Queued(target, subfolder) if (
            facts.earlier == "done" and facts.has_room and not facts.is_over_budget
        ):
            if spec := task.attempt.spec:
                return enter(task, Preparing(target, subfolder) if spec.worktree else Launching())
            return enter(task, Asking())
        case Setup() if setup == "passed":
            return enter(task, Launching())
        case Setup() if setup == "failed":
            fix = f"fix it, then run 'panepal restart {task.attempt.agent}'"
            return block(task, stage, f"its setup failed; {fix}")
        case Writing():
            return _observe_request(task, stage, facts)
        case Reviewing() if reviewer_has_stopped(facts):
            return judging.after_silence(task, stage, facts)
        case Ready() if task.options.merge:
            return _land_if_due(task, stage, facts)
        case Blocked(reason=reason) if reason == NEEDS_CONSENT:
            pass
        case Blocked(then=Setup() as then) if setup in ("running", "passed"):
            return task.with_attempt(stage=then), ()
        case Blocked(then=Launching()) if facts.agent and not (setup or facts.agent.trouble):
            return enter(task, Launching())
        case Blocked(then=Queued() as then) if facts.earlier != "dropped":
            return task.with_attempt(stage=then), ()
        case _ if not isinstance(stage, (Setup, *WITHOUT_WORK)):
            return task, (Run(stage),)
    return task, ()


def _observe_request(task: Task, writing: Writing, facts: Facts) -> Step:
    attempt = task.attempt
    if (request := facts.request) is None:
        return task, ()
    if request.status in ("cancelled", "expired"):
        if writing.still_open:
            return enter(task, Writing(writing.still_open, writing.answered))
        if writing.answered and task.is_planning:
            return enter(task, Planned(writing.answered))
        if writing.answered:
            # Only a follow-up is cancelled. The last answer stands, and gets no more tries.
            return enter(task, Checking(writing.answered, failed_checks=judging.MOST_TRIES))
        return _cancel(task, facts) if task.is_assigned else enter(task, Ready())
    if request.holder not in (None, attempt.agent):
        # A task for `any` goes to whoever reads it, and to another agent if that one ends.
        return task.with_attempt(agent=request.holder), (events.FindWorktree(),)
    if request.status == "answered":
        # An agent that answers with the tool may still be changing files.
        if facts.agent and facts.agent.is_working:
            return task, ()
        if facts.is_over_budget and task.options.reviewers:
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
        return enter(task.with_attempt(plan=words), Planned(writing.request), Log("planned"))
    task = letters.with_answer(task, answer)
    task = task.with_review(findings=findings.with_answer(attempt.review.findings, words))
    return enter(task, Checking(writing.request, writing.answered is None, writing.failed_checks))


def _fail(task: Task, reason: str, agent_can_fix: bool) -> Step:
    attempt = task.attempt
    stage = attempt.stage
    if isinstance(stage, Asking) and isinstance(stage.on_failure, Checking):
        stage = stage.on_failure
    match stage:
        case Landed(move, request):
            return _merged(task, move, request, Facts())
        case _ if isinstance(stage, WITHOUT_WORK):
            return task, ()
        case Merging(then, options) if options.is_automatic and agent_can_fix:
            return _try_landing(task, then, Updating(then, MergeOptions(is_automatic=True)))
        case Merging() | Proposing() | Updating() if stage.options.is_automatic:
            return block(task, stage.then, reason)
        case Discarding(has_lost=True):
            return block(task, stage, f"{reason} Then run 'panepal discard {task.id}'.")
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
    return block(task, stage, reason)


def _with_consent(stage: Stage) -> Stage:
    if isinstance(stage, Blocked) and stage.reason == NEEDS_CONSENT:
        return stage.then
    if isinstance(stage, Detour):
        return structs.replace(stage, then=_with_consent(stage.then))
    return stage


def _sent(task: Task, asking: Asking, request: str) -> Step:
    unsent = tuple(one for one in task.attempt.review.comments if one not in asking.comments)
    task = task.with_review(comments=unsent).with_worktree(final_tree=None)
    if asking.findings and not task.is_planning:
        task = task.with_review(
            findings=findings.with_sent(task.attempt.review.findings, asking.findings)
        )
    if asking.approves_plan:
        task = task.with_attempt(is_plan_approved=True)
    return enter(task, Writing(request, asking.answered, asking.failed_checks, asking.still_open))


def _land_if_due(task: Task, ready: Ready, facts: Facts) -> Step:
    attempt = task.attempt
    change = facts.change
    is_busy = facts.rival or (facts.agent and facts.agent.is_working)
    if change is None or is_busy or why_not_landing(task, facts):
        return task, ()
    check = attempt.review.check
    is_checked = not facts.has_check or (check and check.tree == change.tree)
    if ready.request and (needs_review(task, facts) or not is_checked):
        return _try_landing(task, ready, Checking(ready.request))
    options = MergeOptions(seen_tree=change.tree, is_automatic=True)
    if not attempt.pull_request:
        return enter(task, Merging(ready, options))
    if attempt.pushed and attempt.pushed.tree == change.tree:
        return task, ()
    return _try_landing(task, ready, Proposing(ready, options))


def _try_landing(task: Task, ready: Stage, stage: Stage) -> Step:
    """These steps could follow each other for ever, with nobody watching."""
    tries = task.attempt.landing_tries + 1
    if tries > MOST_LANDING_TRIES:
        reason = f"it has not landed after {MOST_LANDING_TRIES} tries; look at it, and merge it"
        return block(task, ready, reason)
    return enter(task.with_attempt(landing_tries=tries), stage)


def _rewound(task: Task, rewinding: Rewinding) -> Step:
    """What was judged is gone, and nothing that the user has just undone may land by itself."""
    task = task.with_attempt(
        stage=rewinding.then,
        resting_tree=rewinding.to.tree,
        message=rewinding.to.message,
        obstacles=model.Obstacles(),
        handed_conflicts=model.HandedConflicts(),
    )
    stage = task.attempt.main_stage
    is_judged = isinstance(
        stage, Checking | Retesting | AskingReviewer | Reviewing | model.Proving | Disputed | Ready
    )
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
    return enter(task, Leaving(old.request, previous, resumes), Log("handed_over"))


def _landed(task: Task, move: Move, facts: Facts) -> Step:
    check = move.check or task.attempt.review.check
    if move.is_check_waived and check and check.passed:
        check = None
    request = open_request(task.attempt, facts)
    task = task.with_review(check=check).with_worktree(target=move.target)
    return enter(task, Landed(move, request))


def _merged(task: Task, move: Move, request: str | None, facts: Facts) -> Step:
    task = task.with_attempt(obstacles=model.Obstacles(), handed_conflicts=model.HandedConflicts())
    if not task.is_assigned:
        # The agent stays in its worktree, whose branch goes on from the merged commit.
        task = task.with_review(check=None, approval=None, findings=())
        task = task.with_attempt(pull_request=None, pushed=None, message=None)
        return enter(task, Writing(request) if request else Ready(), Log("merged"))
    if change := facts.change:
        files = tuple(file for file in change.files if file.path not in move.left_behind)
        change = replace(change, files=files)
    return _end(task, Merged(move.commit, change, move.is_check_waived), request)


def _cancel(task: Task, facts: Facts) -> Step:
    attempt = task.attempt
    stage = attempt.main_stage
    answered = stage.answered if isinstance(stage, Writing) else attempt.request
    request = open_request(attempt, facts)
    ending = Cancelled(
        answered, was_sent=attempt.request is not None and not isinstance(stage, Leaving)
    )
    return _end(freeze_shared_folder(task, facts), ending, request)


def _end(task: Task, ending: Merged | Discarded | Cancelled, request: str | None) -> Step:
    task = task.with_review(comments=(), seen_files=()).with_attempt(known_overlaps=())
    return enter(task, Closing(ending, request), Log(type(ending).__name__.lower()))
