"""A team in a real repository, whose agents the test plays."""

import os
import time
from pathlib import Path

from panepal.agents.turns.model import Turn, TurnState
from panepal.calls.callers import PERSON, Caller, Role
from panepal.config import load_settings
from panepal.config.consent import awaiting_consent, give_consent
from panepal.tasks.model import Reviewing
from panepal.tasks.operations import review, tasks
from panepal.team.team import TeamSession
from tests.support.repository import make_repository
from tests.support.waiting import until


class Shop:
    def __init__(self, team, folder):
        self.team, self.folder = team, make_repository(folder)
        self.session = TeamSession(team, PERSON)

    def task(self, name):
        return self.team.tasks.board.view(self.team.tasks.board.find(name))

    def mail_to(self, name):
        page = self.team.channel.page(limit=50, agent=name)
        return [entry.message for entry in page if entry.message.recipient == name]

    def set_check(self, command, *, consent=True):
        (self.folder / "panepal.toml").write_text(f"[tasks]\ncheck = '''{command}'''\n")
        if consent:
            home = self.team.address.home
            for file, commands in awaiting_consent(home, load_settings(home, self.folder)).items():
                give_consent(home, file, commands)

    async def assign(self, name, text, files, **options):
        await tasks.assign(self.session, f"{name}=probe", text, dict(os.environ), True, **options)
        self.team.channel.mark_read(name, [self.mail_to(name)[0].id])
        await self.edit(name, files)

    def write(self, name, files):
        for path, text in files.items():
            file = Path(self.task(name).folder, path)
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(text.encode())

    async def edit(self, name, files):
        self.write(name, files)
        await review.find_change(self.session, name)

    async def end_turn(self, name):
        await self.team.tasks.turn_ended(name, Turn(TurnState.DONE, time.time()))

    def answer(self, name, text):
        request = self.mail_to(name)[-1].id
        self.team.channel.mark_read(name, [request])
        self.team.channel.send(name, text, in_reply_to=request, wake=False)

    async def until_review(self, files):
        """`ada` writes these. Returns the session of `bob`, who is then asked to review them."""
        await self.assign("ada", "Fix", files, reviewers=("bob=probe",))
        self.answer("ada", "Done.")
        board = self.team.tasks.board
        await until(lambda: isinstance(board.find("ada").attempt.stage, Reviewing), "the review")
        return TeamSession(self.team, Caller(Role.AGENT, "bob", self.team.address.channel))

    async def finish(self, name):
        self.team.channel.send(name, "Done.", in_reply_to=self.mail_to(name)[0].id, wake=False)
        await until(lambda: self.task(name).awaits_review, "the task to be done")
