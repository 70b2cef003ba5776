"""Throws answers, failures, crashes and moves of the target at the task machine.

`python -m tests.tasks.simulation FIRST LAST` runs those seeds. The world plays the runner's part:
it stores each state, and carries out one effect at a time, so a crash can come between any two.
"""

import random
import sys
from collections import deque
from contextlib import suppress
from dataclasses import replace

import msgspec

from panepal.agent_spec import AgentSpec
from panepal.agents.interface import AgentState
from panepal.errors import PanepalError
from panepal.git.changes import Change, FileStat
from panepal.mail.model.types import RequestState
from panepal.tasks import events, machine, model
from panepal.tasks.model import Attempt, Comment, MergeOptions, Move, Proof, Task, Verdict, Worktree
from panepal.tasks.status import TaskState, state_of

_STEPS = 250
_TEST = model.AddedTest("test_a.py", model.FileVersion("100644", "blob"))
_FILES = (FileStat("a.py", None, "M", 1, 0),)


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        chance = self.chance
        self.has_check = chance(0.8)
        self.setup = "make" if chance(0.4) else None
        self.earlier = "open" if chance(0.3) else "done"
        spec = AgentSpec("claude", "ada", worktree=chance(0.8)) if chance(0.8) else None
        attempt = Attempt(model.Queued("main"), "ada" if spec or chance(0.5) else None, spec)
        owner = "lead" if chance(0.3) else "human"
        has_worktree = bool(spec and spec.worktree)
        names = self.random.choice(([], ["bob"], ["bob"], ["bob", "cy"])) if has_worktree else []
        options = model.Options(
            plan=chance(0.2),
            reviewers=tuple(AgentSpec("codex", name) for name in names),
            merge=has_worktree and bool(names or self.has_check) and chance(0.4),
        )
        after = "e" if self.earlier == "open" else None
        self.task = Task("t", "Fix it", (attempt,), owner, after, options)
        self.reviewer = None
        self.approved = set()
        """Each name, with a tree that it has approved."""
        self.rival = None
        self.is_in_race = has_worktree and chance(0.2)
        self.writers = set()
        """The agents that are running in the task's folder."""
        self.is_stubborn = chance(0.2)
        self.meddling = self.random.choice((1, 0.1))
        self.stored = msgspec.json.encode(self.task)
        self.effects = deque()
        self.agent = None if spec else AgentState()
        self.is_running = True
        self.is_calm = False
        self.requests = {}
        self.tree = 0
        self.tip = 0
        self.broken_trees = set()
        self.passed = set()
        """Each tree and tip that have passed the check together."""
        self.landed = []
        self.moves = set()
        """The changes of the main stage that were seen."""

    def chance(self, share):
        return self.random.random() < share

    def goes_wrong(self, share=0.15):
        return not self.is_calm and self.chance(share)

    @property
    def facts(self):
        stage = self.task.attempt.main_stage
        return events.Facts(
            is_running=self.is_running,
            has_agents=self.is_running,
            agent=self.agent if self.is_running else None,
            request=self.requests.get(self.task.attempt.request),
            earlier=self.earlier,
            change=Change("base", str(self.tree), _FILES),
            has_check=self.has_check,
            rival=self.rival,
            reviewer=self.reviewer if self.is_running else None,
            review_request=self.requests.get(getattr(stage, "review_request", None)),
        )

    @property
    def state(self):
        return state_of(self.task, self.facts)

    def feed(self, event):
        before = self.task
        self.task, effects = machine.step(before, event)
        self.effects += effects
        if self.task != before:
            self.stored = msgspec.json.encode(self.task)
            names = tuple(type(one.attempt.main_stage).__name__ for one in (before, self.task))
            if names[0] != names[1]:
                self.moves.add(names)
        return self.task != before or bool(effects)

    def carry_out(self):
        match self.effects.popleft():
            case events.Run(stage):
                assert stage == self.task.attempt.stage
                try:
                    result = self.run(stage)
                except PanepalError as error:
                    result = events.Failed(str(error), agent_can_fix=self.chance(0.5))
                if result:
                    self.feed(result)
            case events.RecoverMerge(stage):
                has_landed = stage.move.commit in self.landed
                self.feed(events.Done(self.facts) if has_landed else events.Failed("Cut short"))
            case events.FindWorktree():
                self.task = self.task.with_attempt(worktree=Worktree("shop", start="0"))
            case events.DismissReviewer():
                self.dismiss_reviewer()
            case "move":
                self.move_target()

    def run(self, stage):
        if self.goes_wrong() and not isinstance(stage, model.Landed):
            raise PanepalError(model.NEEDS_CONSENT if self.chance(0.3) else "It failed.")
        match stage:
            case model.Preparing():
                worktree = Worktree("ada.t", "branch", "main", "0", ends_with_task=True)
                spec = replace(self.task.attempt.spec, worktree=False)
                return events.Prepared(worktree, spec, self.setup)
            case model.Setup():
                self.agent = self.agent or AgentState(setup="running")
                return None
            case model.Launching() | model.TakingOver():
                self.writers.add(self.task.attempt.agent)
                assert len(self.writers) == 1, "Two agents write at once"
                self.agent = AgentState()
            case model.Leaving(previous=previous):
                self.writers.discard(previous)
                self.agent = None
                for id, request in self.requests.items():
                    if request.holder == previous:
                        self.set_request(id, holder=self.task.attempt.agent)
            case model.Rewinding():
                self.tree += 1
                return None if self.crashes() else events.Rewound(self.task.attempt.review.findings)
            case model.Asking(key=key):
                if not self.task.attempt.worktree:
                    self.task = self.task.with_attempt(worktree=Worktree("shop", start="0"))
                self.requests.setdefault(
                    key or "t", RequestState("open", key and self.task.attempt.agent, False)
                )
                return None if self.crashes() else events.Sent(key or "t")
            case model.Checking():
                return events.Checked(self.check() if self.has_check else None, self.facts)
            case model.AskingReviewer(reviewer=place, reminds_of=tree):
                if not tree:
                    self.dismiss_reviewer()
                    reviewer = model.Reviewer(self.task.reviewer_names[place])
                    self.task = self.task.with_attempt(reviewer=reviewer)
                    self.reviewer = AgentState()
                self.requests[key := self.new_key()] = RequestState("open", "bob", False)
                return None if self.crashes() else events.ReviewerAsked(key, tree or str(self.tree))
            case model.Proving(asking=asking):
                return events.Tested(tuple(map(self.prove, asking.findings)), self.facts)
            case model.Retesting():
                findings = self.task.attempt.review.findings
                return events.Tested(tuple(map(self.retest, findings)), self.facts)
            case model.Proposing():
                pushed = model.Pushed(str(self.tree), "commit")
                self.task = self.task.with_attempt(pull_request="address", pushed=pushed)
            case model.Rechecking():
                return events.Checked(self.check(), self.facts)
            case model.Merging():
                self.build_merge(stage.options)
                return None
            case model.Updating():
                follow_up = ("human", "Resolve it") if self.chance(0.7) else None
                conflicts = model.HandedConflicts(("a.py",), needs_answer=self.chance(0.5))
                return events.Updated(conflicts, follow_up, self.new_key())
            case model.Landed() | model.Discarding() if self.task.attempt.owns_worktree:
                self.agent = None
            case model.Closing(open_request=request) if request:
                self.set_request(request, status="cancelled")
        return events.Done(self.facts)

    def dismiss_reviewer(self):
        self.reviewer = None
        reviewer = self.task.attempt.reviewer
        if reviewer and not reviewer.has_submitted:
            self.task = self.task.with_review(
                comments=self.task.attempt.review.comments_by("human")
            )
        self.task = self.task.with_attempt(reviewer=None)

    def prove(self, finding):
        if not finding.comment.test:
            return finding
        if self.chance(0.3):
            return replace(finding, proof=Proof.NOT_REPRODUCED)
        self.tree += 1
        self.broken_trees.add(self.tree)
        return replace(finding, proof=Proof.REPRODUCED)

    def retest(self, finding):
        if not (finding.proving_test and finding.is_open):
            return finding
        if self.tree in self.broken_trees or self.goes_wrong():
            return replace(finding, proof=Proof.REPRODUCED)
        return replace(finding, proof=Proof.FIXED, is_open=False)

    def reviewer_acts(self):
        stage = self.task.attempt.stage
        if not (self.reviewer and self.is_running) or self.reviewer.trouble or self.effects:
            return
        if not isinstance(stage, model.Reviewing):
            self.reviewer = AgentState()
        elif self.goes_wrong():
            self.reviewer = AgentState(trouble="bob has stopped")
        elif self.goes_wrong(0.2):
            self.set_request(stage.review_request, status="answered")
        elif self.requests[stage.review_request].status == "open":
            name = self.task.reviewer_names[stage.reviewer]
            self.reviewer = AgentState(is_working=self.chance(0.5))
            if self.goes_wrong(0.7) or self.is_stubborn:
                test = _TEST if self.chance(0.5) else None
                comment = Comment("a.py", 1, "Wrong", by=name, test=test)
                self.task = self.task.with_review(
                    comments=(*self.task.attempt.review.comments, comment)
                )
                self.feed(events.SendComments(self.new_key(), name))
            else:
                self.approved.add((name, stage.tree))
                self.feed(events.Approve(self.new_key(), self.facts, name))

    def user_approves(self):
        self.approved.add(("human", str(self.tree)))
        self.feed(events.Approve(self.new_key(), self.facts, tree=str(self.tree)))

    def is_approved(self, tree):
        by_all = all((name, tree) in self.approved for name in self.task.reviewer_names)
        return by_all or ("human", tree) in self.approved

    def check(self):
        has_passed = self.tree not in self.broken_trees
        if has_passed:
            self.passed.add((self.tree, self.tip))
        fails_on_target = not has_passed and self.chance(0.2)
        return Verdict(str(self.tree), has_passed, "test", fails_on_target=fails_on_target)

    def build_merge(self, options):
        """Now and then this forgets the check or its result, which the machine has to catch."""
        if options.seen_tree not in (None, str(self.tree)):
            raise PanepalError("It has changed.")
        is_checked = self.has_check and not options.no_check and not self.goes_wrong()
        verdict = self.check() if is_checked else None
        if verdict and not verdict.passed and not self.goes_wrong(0.5):
            raise PanepalError("The check fails.")
        move = Move("main", f"{self.tree} {self.tip}", verdict, self.has_check and options.no_check)
        self.feed(events.AboutToMove(move, self.has_check, self.facts))
        self.effects.append("move")

    def move_target(self):
        stage = self.task.attempt.stage
        tree, tip = map(int, stage.move.commit.split())
        if tip != self.tip:
            self.effects.append(events.Run(stage))
            return
        assert (tree, tip) in self.passed or stage.options.no_check or not self.has_check
        assert msgspec.json.decode(self.stored, type=Task).attempt.stage.move == stage.move
        if stage.options.is_automatic:
            assert self.is_approved(str(tree)) and not self.task.attempt.review.open_findings
        assert not self.rival, "Two rivals have landed"
        self.landed.append(stage.move.commit)
        self.tip += 1
        if not self.crashes():
            self.feed(events.Done(self.facts))

    def crashes(self):
        if has_crashed := self.goes_wrong():
            self.crash()
        return has_crashed

    def crash(self):
        self.task = msgspec.json.decode(self.stored, type=Task)
        self.effects.clear()
        self.is_running = False
        self.feed(events.Observed(self.facts))

    def resume(self):
        if not self.is_running:
            self.is_running = True
            self.start_pane(self.agent is not None)

    def start_pane(self, is_wanted=True):
        if is_wanted:
            is_setup = isinstance(self.task.attempt.main_stage, model.Setup)
            self.agent = AgentState(setup="running" if is_setup else None)

    def new_key(self):
        return f"key-{self.random.getrandbits(32)}"

    def set_request(self, id, **fields):
        if self.requests[id].status in ("open", "blocked"):
            self.requests[id] = replace(self.requests[id], **fields)

    def agent_acts(self):
        agent = self.agent
        request = self.task.attempt.request
        if not (agent and self.is_running) or agent.trouble:
            return
        if agent.setup == "running":
            self.agent = AgentState(setup="failed" if self.goes_wrong(0.3) else "passed")
        elif agent.setup:
            pass
        elif self.goes_wrong():  # A usage limit, or an interrupt.
            self.agent = AgentState(trouble="ada has stopped" if self.chance(0.5) else None)
        elif agent.is_working:
            if not self.goes_wrong(0.3):  # Otherwise it stands by what it has written.
                self.tree += 1
                if self.goes_wrong(0.4):
                    self.broken_trees.add(self.tree)
            if request:
                self.set_request(request, status="blocked" if self.goes_wrong() else "answered")
            self.agent = AgentState(is_working=self.goes_wrong())
        elif request and self.requests[request].status in ("open", "blocked"):
            self.set_request(request, is_read=True, holder=self.task.attempt.agent or "ada")
            self.agent = AgentState(is_working=True)

    def restart(self):
        attempt = self.task.attempt
        if self.is_running and self.rival:
            self.feed(events.Retry())
        elif self.is_running and not attempt.has_ended:
            waits = model.Queued | model.Preparing | model.Leaving
            self.start_pane(not isinstance(attempt.main_stage, waits))
            self.feed(events.Retry())

    def user_acts(self):
        pick = self.random.random()
        options = MergeOptions(no_check=self.chance(0.2))
        with suppress(PanepalError):
            if pick < 0.25:
                self.restart()
            elif pick < 0.3:
                self.feed(events.Consented())
            elif pick < 0.38:
                self.user_approves()
            elif pick < 0.5 and self.task.attempt.kept_worktree:
                self.task = self.task.with_review(comments=(Comment("a.py", 1, "Why?"),))
                self.feed(events.SendComments(self.new_key()))
            elif pick < 0.56:
                self.feed(events.Check())
            elif pick < 0.62:
                present = model.Checkpoint(str(self.tree))
                self.feed(events.Rewind(present, "turn 1", present, self.facts))
            elif pick < 0.68 and self.is_running:
                old = self.task.attempt.spec
                spec = AgentSpec("codex", self.new_key(), worktree=bool(old and old.worktree))
                self.feed(events.HandOver(spec, self.new_key(), self.facts))
            elif pick < 0.9:
                kind = self.random.choice((model.Merging, model.Proposing, model.Updating))
                self.feed(events.Land(kind, options, self.facts))
            elif pick < 0.93:
                self.feed(events.Discard())
            elif pick < 0.95 and self.task.attempt.pull_request:
                self.feed(events.PullRequestFeedback("CI failed", self.new_key(), ("run",)))
            elif pick < 0.96:
                self.feed(events.Cancel(self.facts))
            elif request := self.task.attempt.request:
                self.set_request(request, status="cancelled")

    def tick(self):
        pick = self.random.random()
        if pick < 0.03 * self.meddling:
            self.crash()
        elif pick < 0.08:
            self.tip += 1
        elif pick < 0.1 and self.agent and self.chance(self.meddling):
            self.agent = None
        elif pick < 0.102 and self.is_in_race and not self.landed:
            if not isinstance(self.task.attempt.stage, model.Merging):
                self.rival = "landed"
        elif pick < 0.15 and self.earlier == "open":
            self.earlier = "dropped" if self.chance(0.3) else "done"
        elif pick < 0.3:
            self.agent_acts()
        elif pick < 0.4:
            self.reviewer_acts()
        elif self.effects:
            self.carry_out()
        elif pick < 0.5 and self.chance(self.meddling):
            self.user_acts()
        elif pick < 0.52 and isinstance(self.task.attempt.stage, model.Planned):
            with suppress(PanepalError):
                self.user_approves()
        elif pick < 0.6:
            self.resume()
        else:
            self.feed(events.Observed(self.facts))

    def settle(self):
        """Nothing goes wrong, and the user does nothing, until nothing changes."""
        for _ in range(300):
            if self.effects:
                self.carry_out()
            elif not self.feed(events.Observed(self.facts)):
                before = self.facts, self.task
                self.agent_acts()
                self.reviewer_acts()
                if (self.facts, self.task) == before:
                    return
        raise AssertionError(f"It never comes to rest: {self.task}")

    def check_what_is_shown(self):
        attempt = self.task.attempt
        state, _ = self.state
        assert len(self.landed) <= 1, "It has landed twice"
        assert state is not TaskState.MERGED or self.landed, "It shows as merged, and is not"
        if state is TaskState.DONE and self.has_check and not self.landed:
            assert attempt.review.check, "It shows as done, and was never checked"
        if approval := attempt.review.approval:
            assert self.is_approved(approval.tree), "It shows as approved, and is not"
        if state is TaskState.DONE and self.task.options.reviewers and not self.landed:
            assert approval, "It shows as done, and was never approved"

    def finish(self):
        self.is_calm = True
        self.earlier = "done" if self.earlier == "open" else self.earlier
        self.broken_trees.clear()
        self.resume()
        self.start_pane(self.task.attempt.agent is None)
        self.settle()
        if self.rival:
            self.restart()
            self.settle()
            assert self.state[0] is TaskState.DISCARDED, self.task
        state, reason = self.state
        assert (state is TaskState.MERGED) == bool(self.landed)
        assert state not in (TaskState.QUEUED, TaskState.WORKING), f"It is stuck: {self.task}"
        if state is TaskState.BLOCKED:
            assert reason
            if self.earlier == "dropped" and not self.task.attempt.has_begun:
                return
            self.follow_the_advice()
            assert self.state[0] not in (TaskState.QUEUED, TaskState.WORKING), self.task
            assert self.state[0] is not TaskState.BLOCKED or self.waits_for_merge, self.task
        if self.task.attempt.kept_worktree and self.task.attempt.owns_worktree:
            self.feed(events.Land(model.Merging, MergeOptions(), self.facts))
            self.settle()
            assert (self.state[0], len(self.landed)) == (TaskState.MERGED, 1)

    def follow_the_advice(self):
        self.feed(events.Consented())
        self.settle()
        self.restart()
        self.settle()
        for _ in range(3):
            if self.state[0] is not TaskState.BLOCKED or self.waits_for_merge:
                return
            if isinstance(self.task.attempt.stage, model.Planned | model.Disputed):
                self.task = self.task.with_review(comments=())
                self.user_approves()
            elif "restart" in self.state[1]:
                self.restart()
            else:
                self.feed(events.Check())
            self.settle()

    @property
    def waits_for_merge(self):
        """An automatic merge has failed, and the user is to try."""
        return isinstance(self.task.attempt.main_stage, model.Ready)


def simulate(seed):
    world = World(seed)
    try:
        for _ in range(_STEPS):
            world.tick()
            world.check_what_is_shown()
        world.finish()
    except AssertionError as error:
        error.add_note(f"The seed is {seed}.")
        raise
    return world.moves


if __name__ == "__main__":
    first, last = map(int, sys.argv[1:] or (0, 100_000))
    for seed in range(first, last):
        simulate(seed)
    print(f"{last - first:,} seeds held.")
