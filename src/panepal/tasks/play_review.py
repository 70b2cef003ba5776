"""Turns the end of a `review` play into an approval of the writer's content."""

import asyncio

from panepal.mail.model.types import MailFilter
from panepal.mail.operations import history
from panepal.names import HUMAN
from panepal.tasks.board import LiveTask, TaskBoard
from panepal.tasks.change_watch import ChangeWatch
from panepal.tasks.model import Verdict


class PlayReviews:
    def __init__(self, board: TaskBoard, watch: ChangeWatch) -> None:
        self._board = board
        self._watch = watch
        self._offered: dict[str, tuple[str, str]] = {}
        """For each run of a play: the writer's last message, and the content at that time."""

    async def follow(self) -> None:
        for live in list(self._board.tasks) if self._board.agents.has_run else ():
            if run := live.attempt.review.play_run:
                await self._follow(live, run)

    async def _follow(self, live: LiveTask, run: str) -> None:
        """The reviewers are taken to have seen the content of the writer's last word to them."""
        board = self._board
        writer = live.attempt.agent
        play = board.monitor.play_runner
        if play is None or play.progress.run != run or play.stopped:
            await board.update(live, live.task.with_review(play_run=None))
            return
        is_finished = play.finished
        said = await asyncio.to_thread(history.page, board.mail, 1, only=MailFilter(sender=writer))
        last_word = said[0].message.id if said else ""
        offered = self._offered.get(run)
        is_after_review = is_finished and said and said[0].seq > play.answered_at
        if offered is None or (offered[0] != last_word and not is_after_review):
            offered = last_word, (await self._watch.look_at(live)).change.tree
            self._offered[run] = offered
        if is_finished:
            awaited = {name for step in play.progress.steps for name in step.wait_for}
            approval = Verdict(offered[1], True, " and ".join(sorted(awaited - {writer, HUMAN})))
            await self._watch.look_at(live)
            task = live.task.with_review(approval=approval, play_run=None, seen_tree=None)
            await board.update(live, task)
            board.log(live, "approved")
