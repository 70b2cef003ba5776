import asyncio
import json
import os
import signal
import sys

import pytest

from panepal.agents.delivery import Delivery
from panepal.agents.pty.keeper_link import KeeperLink
from panepal.agents.pty.pane import Pane
from panepal.agents.pty.program import Program
from panepal.agents.turns.steering import TurnEnded
from panepal.agents.wake import machine, tracker
from panepal.harness import SharedServices, load_harness_file
from panepal.mail.model.types import Waiting
from panepal.pane_mark import PANE_MARK
from panepal.terminal import Terminal, capture
from tests.agents.wake import agent
from tests.support.waiting import until

NOTICE = "panepal: mail from bob. Call the panepal tool check_messages."
MAIL = [Waiting("m1", "bob")]


class Rig:
    def __init__(self, folder, argv, rules):
        self.log = folder / "log"
        self.log.touch()
        (folder / "ada.toml").write_text(f'command = ["unused"]\n{rules}')
        self.changes, self.written, self.reminded = 0, [], []
        self.keeper = KeeperLink()
        environ = {**os.environ, PANE_MARK: os.urandom(8).hex()}
        self.pane = Pane(
            Program(self.keeper, self.keeper.start(argv, environ, folder, (40, 10))),
            Terminal(40, 10),
            lambda: self.delivery.output_seen(),
            lambda: self.delivery.exited(),
        )
        harness = load_harness_file(folder / "ada.toml")
        self.delivery = Delivery(
            "ada",
            "work",
            harness,
            self,
            self._changed,
            (folder / "tools").exists,
            self.reminded.append,
            self._carry_out,
        )
        self.terminal = self.pane.terminal
        self.is_foreground, self.caught_up = self.pane.is_foreground, self.pane.caught_up

    def write(self, data):
        self.written.append(data)
        self.pane.write(data)

    def _carry_out(self, effect):
        if isinstance(effect, TurnEnded):
            asyncio.get_running_loop().call_soon(self.delivery.turn_was_finished)

    def _changed(self):
        self.changes += 1

    def prompts(self):
        return [line.partition(" ")[2] for line in self.log.read_text().splitlines()]

    def signal(self, number):
        os.kill(self.pane.program.pid, number)

    async def sees(self, **wanted):
        def holds():
            return all(getattr(self.delivery, key) == value for key, value in wanted.items())

        await until(holds, lambda: f"{wanted}: {self.delivery.explain()}\n{capture(self.terminal)}")

    async def gets(self, *prompts):
        await until(lambda: self.prompts() == list(prompts), lambda: f"{prompts}: {self.prompts()}")

    async def holds_mail(self, reason):
        """The waker runs on this loop, so by the end of this it has had its chance to type."""
        written = list(self.written)
        self.delivery.set_mail(MAIL, [], False)
        await self.sees(hold=reason)
        await asyncio.sleep(machine.SETTLE + 0.1)
        assert (self.delivery.hold, self.written) == (reason, written)


@pytest.fixture
async def start(tmp_path, monkeypatch):
    # tests/agents/wake checks the real length of these waits, on a simulated clock.
    monkeypatch.setattr(tracker, "UNKNOWN_START", 0.5)
    monkeypatch.setattr(tracker, "ECHO_WAIT", 1.0)
    monkeypatch.setattr(machine, "REPORT_UNKNOWN", 0.2)
    rigs = []

    def start(*fault, argv=None, rules=agent.HARNESS_FILE):
        argv = argv or [sys.executable, agent.__file__, "log", *fault]
        rigs.append(Rig(tmp_path, argv, rules))
        return rigs[-1]

    yield start
    for rig in rigs:
        rig.delivery.close()
        await rig.pane.close(SharedServices())
        await rig.keeper.close()


async def test_mail_that_waits_from_the_start_is_pasted_and_entered(start):
    rig = start()
    rig.delivery.set_mail(MAIL, [], False)
    assert (rig.delivery.state, rig.delivery.hold) == ("starting", "ada is starting")
    await until(lambda: "m1" in rig.delivery.woken_for, "the wake")
    assert rig.written[:2] == [f"\x1b[200~{NOTICE}\x1b[201~".encode(), b"\r"]
    assert rig.prompts() == [NOTICE] and rig.changes >= 2


async def test_the_first_wake_waits_until_the_harness_has_its_tools(start, tmp_path):
    rig = start(rules=agent.HARNESS_FILE.replace("[input]", "[input]\nexpects_tools = true"))
    await until(lambda: "you>" in capture(rig.terminal), "the box")
    await rig.holds_mail("ada is starting")
    (tmp_path / "tools").touch()
    await rig.gets(NOTICE)


async def test_a_reminder_is_reported_once_and_then_has_its_turn_to_be_answered(start):
    rig = start("works on every prompt")
    rig.delivery.set_mail([], MAIL, False)
    await rig.sees(state="busy")
    rig.delivery.set_mail([], [Waiting("m1", "bob", reminded=True)], False)
    assert not rig.delivery.unanswered
    rig.signal(signal.SIGUSR2)
    await rig.sees(unanswered={"m1"})
    assert (rig.reminded, len(rig.prompts())) == ([["m1"]], 1)


async def test_a_permission_dialog_stays_open(start):
    rig = start()
    await rig.sees(state="ready")
    rig.signal(signal.SIGUSR1)
    await rig.sees(state="dialog")
    await rig.holds_mail("ada has a dialog open")
    assert rig.delivery.force() == "ada has a dialog open"
    assert json.loads(json.dumps(rig.delivery.explain()))["rule"] == "question"
    rig.delivery.user_typed(b"y")
    await rig.gets("answered 'y'", NOTICE)


async def test_a_dialog_between_the_notice_and_its_enter_gets_no_enter(start):
    rig = start("dialog after paste")
    rig.delivery.set_mail(MAIL, [], False)
    await rig.sees(state="dialog")
    await rig.holds_mail("ada has a dialog open")
    rig.signal(signal.SIGUSR2)
    await rig.gets(NOTICE)


async def test_a_draft_survives(start):
    rig = start()
    await rig.sees(state="ready")
    rig.delivery.user_typed(b"fix the par")
    await rig.holds_mail("you have a draft in ada")
    rig.delivery.user_typed(b"ser\r")
    await rig.gets("fix the parser", NOTICE)


async def test_a_silent_turn_stays_busy_and_mail_follows_it(start):
    rig = start()
    await rig.sees(state="ready")
    rig.delivery.user_typed(b"work\r")
    await rig.holds_mail("ada is busy")
    rig.signal(signal.SIGUSR2)
    await rig.gets("work", NOTICE)


async def test_a_swallowed_enter_is_pressed_again(start):
    rig = start("swallows enter")
    rig.delivery.set_mail(MAIL, [], False)
    await rig.gets(NOTICE)
    assert sum(NOTICE.encode() in data for data in rig.written) == 1


async def test_keys_typed_during_the_wake_come_after_it(start):
    rig = start(rules=agent.HARNESS_FILE.replace("[input]", "[input]\nenter_delay_ms = 300"))
    rig.delivery.set_mail(MAIL, [], False)
    await until(lambda: rig.written, "the paste")
    for key in b"hi\r":
        rig.delivery.user_typed(bytes([key]))
    await rig.gets(NOTICE, "hi")


async def test_broken_rules_hold_the_mail_tell_the_person_and_can_be_overruled(start):
    rig = start("redesigned")
    rig.delivery.set_mail(MAIL, [], False)
    reason = "panepal does not recognise the screen of ada"
    await rig.sees(state="unknown", hold=reason, stuck=f"mail is held: {reason}")
    assert rig.written == []
    assert rig.delivery.force() is None
    await rig.gets(NOTICE)


async def test_a_harness_without_rules_is_never_typed_into_and_is_not_stuck(start):
    rig = start(rules="")
    await rig.holds_mail("ada cannot be woken, and reads its mail when it chooses")
    assert rig.delivery.force() == rig.delivery.hold
    assert (rig.delivery.state, rig.delivery.stuck, rig.written) == ("unknown", None, [])


async def test_a_shell_left_behind_by_the_harness_is_not_typed_into(start):
    rig = start(argv=["/bin/sh", "-c", "printf 'you> \\n\\n'; PS1= exec /bin/sh"])
    await rig.sees(state="unknown")
    await rig.holds_mail("panepal does not recognise the screen of ada")


async def test_a_box_drawn_by_another_foreground_program_is_not_typed_into(start):
    rig = start(argv=["/bin/bash", "-c", f"set -m; {sys.executable} {agent.__file__} log; :"])
    await until(lambda: "you>" in capture(rig.terminal), "the box")
    await rig.holds_mail("another program is in the foreground in ada")
    assert rig.delivery.force() == rig.delivery.hold


async def test_nothing_is_typed_after_an_exit(start):
    rig = start()
    await rig.sees(state="ready")
    rig.signal(signal.SIGKILL)
    await rig.sees(state="exited")
    await rig.holds_mail("ada has exited")


async def test_a_half_drawn_frame_gets_no_keystroke(start):
    rig = start()
    await rig.sees(state="ready")
    rig.terminal.feed(b"\x1b[?2026h")
    await rig.holds_mail(None)
    rig.terminal.end_synchronized()
    await rig.gets(NOTICE)


async def test_an_idle_pane_without_mail_sets_no_timer(start):
    rig = start()
    await rig.sees(state="ready")
    await until(lambda: rig.delivery._timer is None, "the last look")
    rig.delivery.set_mail([], [], False)
    rig.delivery.user_typed(b"", counts=False)
    assert rig.delivery._timer is None
