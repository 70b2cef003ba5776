"""Pictures of the window around a real team. `make snapshots` renews them; look at each."""

import base64
import json
import os
import re
import shutil
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode
from textual.events import Resize
from textual.geometry import Size
from textual.widgets import Static

from panepal import times
from panepal.agent_spec import AgentSpec
from panepal.agents import agent as agent_module
from panepal.agents import delivery, turn_log
from panepal.agents.operations import turns
from panepal.agents.record import AgentRecord
from panepal.agents.turns.model import Turn, TurnState, Usage
from panepal.calls.callers import PERSON
from panepal.config import LAYOUTS
from panepal.config.themes import BUILTIN
from panepal.harness.turn_events import EventKind, TurnEvent
from panepal.ipc.address import TeamAddress
from panepal.mail.model.types import SendOptions, Upload
from panepal.mail.service import drafts, sending
from panepal.tasks import starting
from panepal.tasks.model import Comment
from panepal.tasks.operations import review
from panepal.tasks.status import TaskState, TaskView
from panepal.team import last_look, needs
from panepal.team.needs import Need
from panepal.team.operations import window_state
from panepal.team.record import TeamRecord, save_record
from panepal.team.team import TeamSession
from panepal.terminal import capture
from panepal.views.connection import TeamConnection
from panepal.views.team_view import AgentView, TeamView
from panepal.window.app import Window
from panepal.window.dialogs.base import ConsentDialog
from panepal.window.sidebar import captions, card
from tests.support.channel import Channel
from tests.support.repository import commit
from tests.support.screen import PREFIX
from tests.support.waiting import until
from tests.support.window import make_team, start_agents
from tests.window.shop import Shop

ESCAPE = "\x1b[27u"
PAUSE = "\0"
"""Among the keys, this waits until the window is still."""
NOW = datetime(2026, 3, 4, 14, 30, tzinfo=UTC)
GIT = shutil.which("git")
COLOURS = "".join(f"\x1b[{n}m██" for n in (*range(30, 38), *range(90, 98))) + "\x1b[0m"
WORK = (
    "\x1b[H\x1b[2J\x1b[1m● Update(slug.py)\x1b[0m\r\n"
    "\x1b[31m-  return title.lower()\x1b[0m\r\n\x1b[32m+  return '-'.join(words)\x1b[0m\r\n"
    "\x1b[2mdim\x1b[0m \x1b[3mitalic\x1b[0m \x1b[4munderlined\x1b[0m \x1b[7mreverse\x1b[0m\r\n"
    f"{COLOURS}\r\n\r\n> "
)
CODE = "Please review:\n\n```python\ndef slug(title):\n    return '-'.join(words)\n```"
FINDINGS = """## Findings
1. **Overflow** in `total()`, when the cart holds more than a thousand items
| File | Lines |
|---|---|
| cart.py | 12 |
Traceback:
  File "__main__.py", line 1"""


@pytest.fixture(autouse=True)
def fixed_clock(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(times, "now", lambda: NOW)
        # A turn's start is its id, so this clock must move, though never by a whole minute.
        began = time.monotonic()
        slow = SimpleNamespace(time=lambda: NOW.timestamp() + (time.monotonic() - began) / 1000)
        for module in (delivery, agent_module, needs, last_look):
            patch.setattr(module, "time", slow)
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


class Scene:
    def __init__(self, team, probes):
        self.team, self.probes, self.channel = team, probes, team.channel

    async def start_agents(self, *names):
        await start_agents(self.team, *(f"{name}=agent" for name in names))
        for name in names:
            await self.show(name, WORK, "ready")

    async def show(self, name, text, state):
        agent = self.team.agents[name]
        self.probes.print(name, text + "\x1b]2;drawn\a")
        await until(lambda: agent.terminal.title == "drawn" and agent.state == state, state)
        self.probes.print(name, "\x1b]2;\a")
        await until(lambda: not agent.terminal.title and agent.pane.caught_up(), "the title")
        agent.delivery.explain()  # Only a look at a finished screen begins or ends a turn.

    def say(self, sender, body, *, read_by=(), minutes_ago=5, **options):
        when = NOW - timedelta(minutes=minutes_ago)
        options.setdefault("wake", not read_by)
        message = self.channel.send(sender, body, sent_at=when, **options).message
        for name in read_by:
            self.channel.mark_read(name, [message.id])
        return message


async def talking(scene, names=("ada", "bob")):
    await scene.start_agents(*names)
    await scene.show("bob", "\x1b]7501;state=working\a", "busy")
    scene.say("human", "Write `slug()`. Ada writes, Bob reviews.", read_by=names, minutes_ago=9)
    scene.say("ada", CODE, to="bob", request=True)


async def four_talking(scene):
    await talking(scene, ("ada", "bob", "cy", "di"))


async def nobody(_):
    pass


async def every_message_state(scene):
    await scene.start_agents("ada", "bob", "cy")
    await scene.show("bob", "fix the par", "ready")
    asked = scene.say("human", "Answered.", to="ada", request=True, read_by=["ada"])
    scene.say("ada", "Read.", in_reply_to=asked.id, read_by=["bob", "cy"])
    scene.channel.join("eve")
    scene.say("ada", "Queued, as eve is offline.", to="eve", request=True, minutes_ago=75)
    scene.say("ada", "Held.", to="bob", labels=["api"], attachments=[Upload("a.txt", b"12")])
    scene.say("ada", "Expired.", to="eve", ttl=1)
    scene.channel.withhold(scene.say("bob", "Withheld.", to="eve").id, "eve")
    scene.say("bob", "For the person.", to="human", subject="A subject")
    scene.say("human", "Woken.", to="cy")
    scene.channel.seal(["ada", "eve"])
    scene.say("ada", "Sealed.", to="eve")
    await until(lambda: scene.probes.typed("cy").endswith(b"\r"), "the wake")
    await scene.show("cy", "\x1b]7501;state=working\a", "busy")


async def unusual_messages(scene):
    await scene.start_agents("ada", "bob")
    home, minute = scene.team.address.home, timedelta(minutes=1)
    billing = Channel(home, "billing")
    billing.join("dee")
    billing.send("dee", "From another project.", to="shop/ada", wake=False, sent_at=NOW - minute)
    scene.say("ada", "To another project.", to="billing/dee", source="ai_summary")
    scene.say("ada", "For whoever is free.", to="any", request=True, wake=False)
    scene.say("bob", "[bold]Text[/] stays \x1b[31mtext\u202e.", read_by=["ada"])
    # A token may not date its message, so this one goes in below the operations.
    options = SendOptions(to="bob", wake=False, sent_at=NOW)
    remote = drafts.draft("eve", "From another machine.", options, True)
    sending.send(scene.team.mail.store, "shop", remote, options)
    (home / f"channels/shop/msg-20260304T143000000001-{'0' * 32}.json").write_text("{]")
    await until(lambda: scene.channel.count_after(0) == 6, "the corrupt file")


async def every_pane_state(scene):
    await scene.start_agents("ada", "bob", "cy", "di")
    await scene.team.agents.start([AgentSpec("agent", "eve", yolo=True)], os.environ)
    await until(lambda: capture(scene.team.agents["eve"].terminal).strip(), "eve")
    await scene.show("eve", WORK, "ready")
    await start_agents(scene.team, "fay=mute")
    await scene.show("ada", "\x1b]7501;state=working\a", "busy")
    await scene.show("bob", "\r\nAllow this? (y/n)\x1b]7501;state=blocked\a", "dialog")
    await scene.show("cy", "\x1b[H\x1b[2Ja new look: ", "unknown")
    scene.probes.exit("di", 2)
    await until(lambda: scene.team.agents["di"].state == "exited", "the exit")


async def every_turn_state(scene):
    team, names = scene.team, ("ada", "bob", "cy", "di", "eve", "fay")
    await scene.start_agents(*names)
    for name in names:
        await scene.show(name, "\x1b]7501;state=working\a", "busy")
    team.agents["fay"].delivery.user_typed(b"\x1b")
    await until(lambda: scene.probes.typed("fay"), "the key")
    await scene.show("fay", "\x18" + WORK, "busy")
    errors = {"di": b"Usage limit reached. Try again in 2 hours.", "eve": b"Please log in."}
    for name in ("ada", "cy", "di", "eve", "fay"):
        error = name in errors and f"error:msg={base64.b64encode(errors[name]).decode()}"
        scene.probes.report(name, error or "idle")
        await until(lambda n=name: not team.agents[n].delivery.is_at_work, "the turn's end")
    for name, model in (("ada", "gpt-4o"), ("bob", "gpt-4o"), ("cy", "gpt-4o")):
        reply = TurnEvent(EventKind.REPLY, model=model, input_tokens=48_000, output_tokens=900)
        team.supervisor.spending.add(name, 0, reply, None)
    await until(lambda: team.supervisor.spending.of("cy"), "the usage")
    options = SendOptions(to="human", wake=False, sent_at=NOW)
    answer = replace(drafts.draft("ada", "It keeps accents.", options, False), from_pane=True)
    sending.send(team.mail.store, "shop", answer, options)


async def with_recorded_turns(scene):
    await scene.start_agents("ada", "bob")
    answer = "It lowers the title, splits it at each run of other characters, and joins the words."
    for minutes, prompt in ((9, "What does slug() do?"), (5, "Say it again.")):
        start = NOW.timestamp() - 60 * minutes
        turn = Turn(TurnState.DONE, start, start + 12, prompt, answer)
        turn_log.append_turn(turn_log.log_path(scene.team.address, "ada"), turn)


async def formatted(scene):
    await scene.start_agents("ada", "bob")
    scene.say("human", r"See __init__.py, **a*b*c** and `\\server\share`", read_by=["ada", "bob"])
    asked = scene.say("human", "Never mind.", to="bob", request=True, wake=False)
    scene.channel.cancel(asked.id, "human")
    scene.say("ada", FINDINGS, to="bob", read_by=["bob"])
    scene.say("ada", "**As** its `source`", to="bob", read_by=["bob"])
    scene.team.supervisor.turns.cut_off.add("bob")


async def paused(scene):
    await talking(scene)
    await turns.pause(TeamSession(scene.team, PERSON))
    scene.say("bob", "\n".join(f"Finding {number}" for number in range(1, 30)), to="ada")


async def paused_with_mail_for_all(scene):
    await talking(scene, ("ada", "bob", "cy"))
    await turns.pause(TeamSession(scene.team, PERSON))
    scene.say("bob", "Let us rewrite it all.")


async def looping(scene):
    await scene.start_agents("ada", "bob")
    for sender, reader in [("ada", "bob"), ("bob", "ada")] * 5:
        if not scene.channel.overview([]).pause:
            scene.say(sender, "Thanks!", to=reader, read_by=[reader])


CART = """from decimal import Decimal


def total(items, rate):
    # Prices are in cents.
    net = sum(item.price for item in items)
    return int(net * (1 + rate))


def label(item):
    return f"{item.name}: {item.price}"
"""
ROUNDED_CART = CART.replace(
    "    return int(net * (1 + rate))",
    "    gross = Decimal(net) * (1 + Decimal(str(rate)))\n"
    '    return int(gross.quantize(Decimal("1"), rounding="ROUND_HALF_EVEN"))'
    "  # As the tax office does it, to the nearest even cent.",
)


async def with_tasks(scene):
    team = scene.team
    shop = Shop(team, Path(team.record.project))
    commit(shop.folder, {"cart.py": CART})
    shop.set_check("echo FAILED test_cart.py::test_total; echo 1 failed, 11 passed; false")
    await shop.assign("ada", "Round the total to the even cent", {"cart.py": ROUNDED_CART})
    await shop.assign("bob", "Add discounts", {"cart.py": CART.replace("(1 + rate)", "rate")})
    commit(shop.folder, {"README": "Shop\n"})
    folder = Path(shop.task("ada").folder)
    (folder / "notes.md").rename(folder / "résumé [new].md")
    await review.approve(shop.session, "ada")
    await shop.edit("ada", {"logo.png": "\0", "prices.csv": "日本茶\t450\r\n\x1b[31m\t0\r\n"})
    await review.check(shop.session, "ada")
    code = "    gross = Decimal(net) * (1 + Decimal(str(rate)))"
    await review.set_comment(shop.session, "ada", Comment("cart.py", 7, "Why str?", code=code))
    await team.tasks.watch.refresh()
    for name in team.agents:
        scene.channel.mark_read(name, [message.id for message in shop.mail_to(name)])


@pytest.fixture
def task_pictures(pictures, monkeypatch, tmp_path_factory):
    """Ids and the times of real requests would differ from run to run."""
    ids = iter(range(0xA1, 0xFF, 0x11))
    random = SimpleNamespace(urandom=lambda size: bytes([next(ids)]) * size)
    monkeypatch.setattr(starting, "os", random)
    monkeypatch.setattr(card, "time_of", lambda _: "14:30")
    monkeypatch.setattr(captions, "age_of", lambda _: "now")
    tools = tmp_path_factory.mktemp("tools")
    (tools / "git").symlink_to(GIT)
    monkeypatch.setenv("PATH", str(tools))
    return partial(pictures, with_tasks)


class Svg(SingleFileSnapshotExtension):
    file_extension = "svg"
    _write_mode = WriteMode.TEXT


async def settle(pilot):
    window = pilot.app

    def is_still():
        views = [frame.view for frame in window.stage.frames.values() if frame.display]
        diff = window.actions.tasks.view
        lists = window.actions.task_list
        return (
            window.router.idle
            and (window.sidebar.conversation.is_current or not window.sidebar.display)
            and (not window.stage.display or all(map(is_drawn, views)))
            and (not window.task_list.shows_all_teams or lists.saved_teams is not None)
            and (not diff or diff.is_ready)
        )

    def is_drawn(view):
        return view.fits and not view.viewport.is_busy and capture(view.pane.terminal).strip()

    while True:
        was_still = is_still()
        window.services.updates.now()
        await pilot.pause()
        if was_still and is_still():
            return


@pytest.fixture
def pictures(snapshot, home, project, probes, monkeypatch):
    """Takes pictures of one window, each after its own step: keys, or a function of the window."""
    mute = json.dumps(["/bin/sh", "-c", "echo Loading; read line"])
    (home / "harnesses/mute.toml").write_text(f"command = {mute}\n[input]\nbox = '^>(?P<text>.*)'")
    monkeypatch.setenv("PATH", "/nowhere")  # So that the launcher lists the same everywhere.
    snapshot = snapshot.use_extension(Svg)

    async def take(pilot, team, step):
        window = pilot.app
        if callable(step):
            await step(window)
        for keys in ("",) if callable(step) else step.split(PAUSE):
            await team.supervisor.monitor.refresh()
            window.router.feed(keys.encode())
            await settle(pilot)
        return re.sub(r"\bterminal-\d+-", "terminal-", window.export_screenshot(simplify=True))

    async def pictures(story, size, steps=None, *, solo=None, others=(), **flags):
        team = make_team(home, project, **flags)
        await team.open()
        try:
            await story(Scene(team, probes))
            await team.supervisor.monitor.refresh()
            window = Window(TeamConnection(team, PERSON), os.environ, lambda _: None, solo)
            async with window.run_test(size=size) as pilot:
                await window.services.others.loaded()
                window.services.others.teams = {one.channel: one for one in others}
                await settle(pilot)
                steps = steps or {"start": ""}
                taken = {name: await take(pilot, team, step) for name, step in steps.items()}
        finally:
            await team.close()
        assert [name for name, svg in taken.items() if snapshot(name=name) != svg] == []

    return pictures


async def test_a_large_window(pictures):
    await pictures(talking, (200, 50))


async def test_layouts(pictures):
    async def use(layout, window):
        window.stage.use_layout(layout)

    await pictures(four_talking, (180, 40), {name: partial(use, name) for name in LAYOUTS})


async def test_themes(pictures):
    async def use(theme, window):
        await window.services.team.run(window_state.choose_theme, theme)

    themes = sorted(path.stem for path in BUILTIN.glob("*.toml"))
    await pictures(talking, (120, 24), {name: partial(use, name) for name in themes})


async def test_dialogs(pictures):
    keys = {"menu": "", "help": "?", "palette": "pthe", "themes": "t", "add": "a", "remove": "x"}
    keys |= {"restart": "r", "stop": "q", "directory": "@", "traffic": "pwho talks\r"}
    steps = {name: f"{ESCAPE}{PREFIX}{keys}" for name, keys in keys.items()}
    await pictures(talking, (80, 24), steps | {"menu": PREFIX})


@pytest.mark.parametrize("size", [(80, 24), (120, 30), (200, 36)], ids=lambda size: size[0])
async def test_list(pictures, size):
    steps = {"start": "", "pinned": f"{PREFIX}Gpj", "filtered": "p/a"}
    await pictures(every_turn_state, size, steps)


async def test_list_in_each_theme(pictures):
    async def use(theme, window):
        await window.services.team.run(window_state.choose_theme, theme)

    themes = sorted(path.stem for path in BUILTIN.glob("*.toml"))
    steps = {"keys": f"{PREFIX}G"} | {name: partial(use, name) for name in themes}
    await pictures(every_turn_state, (80, 24), steps)


async def test_modes(pictures):
    steps = {
        "start": "",
        "scroll": f"{PREFIX}[kkkkkvjj$",
        "zoom": f"q{PREFIX}z",
        "completion": f"{PREFIX}z{PREFIX}m@",
        "filter": f"\x7f{PREFIX}cf",
        "search": f"{ESCAPE}/",
        "reply": f"{ESCAPE}{PAUSE}rYes, but",
    }
    await pictures(talking, (80, 24), steps)


async def test_launcher(pictures):
    await pictures(nobody, (80, 24), {"ticked": " "})


async def test_solo(pictures):
    await pictures(talking, (80, 24), solo="ada")


async def test_message_states(pictures):
    await pictures(every_message_state, (200, 56))


async def test_unusual_messages(pictures):
    await pictures(unusual_messages, (200, 44))


async def test_formatting(pictures):
    await pictures(formatted, (170, 36), {"source": PREFIX + "cs"})


async def test_pane_states(pictures):
    await pictures(every_pane_state, (200, 36), layout="grid")


async def test_turn_states(pictures):
    async def narrow(window):
        window.post_message(Resize(Size(100, 30), Size(100, 30)))

    async def use_tabs(window):
        window.stage.use_layout("tabs")

    steps = {"wide": PREFIX + "m", "narrow": narrow, "tabs": use_tabs}
    await pictures(every_turn_state, (170, 45), steps, layout="grid", budget=5.0)


async def test_recorded_turns(pictures):
    await pictures(with_recorded_turns, (100, 30), {"search": PREFIX + "/splits\rn"})


async def test_paused(pictures):
    await pictures(paused, (120, 40), {"browsing": PREFIX + "c"})


async def test_withhold(pictures):
    await pictures(paused_with_mail_for_all, (80, 24), {"picker": PREFIX + "cw"})


async def test_loop_guard(pictures):
    await pictures(looping, (120, 40))


@pytest.mark.parametrize(
    ("size", "theme"), [((170, 45), "light"), ((100, 30), "dark")], ids=["wide", "narrow"]
)
async def test_tasks(task_pictures, size, theme):
    steps = {
        "frames": "",
        "assign": f"{PREFIX}TAdd coupons",
        "list": f"{ESCAPE}{PREFIX}G",
        "diff": f"{ESCAPE}{PREFIX}g{PAUSE}njjjj",
        "merge": "m",
        "check": f"{ESCAPE}R",
        "comment": f"{ESCAPE}jcToo long",
    }
    await task_pictures(size, steps, theme=theme)


BOTH_SIZES = pytest.mark.parametrize("size", [(80, 24), (170, 45)], ids=["small", "large"])
REVIEW = f"""The rounding is right, but three things stand in the way of an approval.

1. **Overflow** in `total()`: a cart of more than a thousand items passes through a float.
2. The tax rate is read once at import, so a change of the config needs a restart.
3. No test covers half a cent.

```python
{ROUNDED_CART}```

Ask again when they are fixed."""


def minutes_ago(minutes):
    return NOW.timestamp() - 60 * minutes


def other_teams():
    usage, answer = Usage(180_000, 2_400, 0, 0.61), "The feed validates, and has all 40 posts."
    branch = "panepal/blog/add-an-atom-feed"
    feed = TaskView("a1", "Add an Atom feed", TaskState.DONE, "claude", added=212, removed=18)
    feed = replace(feed, branch=branch, stage="ready", awaits_review=True)
    of_claude = {"task": feed, "branch": branch, "answer": answer, "usage": usage}
    blog = TeamView(
        "blog",
        "/home/you/blog",
        {
            "claude": AgentView("claude", "claude", "/", "done", minutes_ago(12), **of_claude),
            "codex": AgentView("codex", "codex", "/", "dialog", minutes_ago(47), branch="main"),
        },
        (feed, TaskView("b2", "Link the feed from each page", TaskState.QUEUED, None)),
        (
            Need("dialog", "codex has a dialog open", "codex", since=minutes_ago(47)),
            Need(
                "review", "“Add an Atom feed” is ready for review", task="a1", since=minutes_ago(12)
            ),
        ),
        usage=usage,
    )
    trouble = "The host of 'api' does not answer. End it with 'panepal stop api'."
    return TeamView("api", "/home/you/api", trouble=trouble), blog


async def beside_a_stopped_team(scene):
    await talking(scene)
    scene.say("ada", "Should slugs keep their accents?", to="human")
    saved = TeamRecord("/home/you/docs", seats=[AgentRecord("gemini", "gemini", "/")])
    save_record(TeamAddress(scene.team.address.home, "docs"), saved.encode())
    scene.team.record.project = "/home/you/shop"


async def with_a_review(scene):
    await scene.start_agents("ada", "bob")
    scene.say("ada", "Please review the rounding.", to="bob", read_by=["bob"])
    scene.say("bob", REVIEW, to="ada", read_by=["ada"])


async def coming_back(scene):
    team, names = scene.team, ("ada", "bob", "cy", "di")
    await scene.start_agents(*names[:2])
    for name in names[2:]:
        scene.channel.join(name)
    scene.say("human", "Round the totals.", read_by=names[:3], minutes_ago=95)
    team.record.looked_at, team.record.seen_message = minutes_ago(90), 1
    for number in range(6):
        scene.say("ada", f"Question {number}?", to="cy", request=True, wake=False)
    await scene.show("bob", "\r\nAllow this? (y/n)\x1b]7501;state=blocked\a", "dialog")
    log = turn_log.log_path(team.address, "ada")
    for minutes in (80, 30):
        start, answer = minutes_ago(minutes), "The totals round to the even cent now."
        turn_log.append_turn(log, Turn(TurnState.DONE, start, start + 200, "Round.", answer))
        turn_log.append_usage(log, start, Usage(90_000, 1_200, 0, 0.3))


@BOTH_SIZES
async def test_overview(pictures, size):
    async def complete_a_folder(window):
        def shown():
            return [str(label.content) for label in window.screen.query(Static)]

        for name in ("blog", "docs", "docs-old"):
            (Path.home() / name).mkdir()
        window.router.feed(b"a~/d\t")
        await until(lambda: "docs-old/  docs/" in shown(), "the folders")
        await until(lambda: window.focused.value == "~/docs", "the completion")

    steps = {"teams": PREFIX + "o", "folder": complete_a_folder}
    await pictures(beside_a_stopped_team, size, steps, others=other_teams())


@BOTH_SIZES
async def test_reading(pictures, size):
    await pictures(with_a_review, size, {"sidebar": "", "wide": PREFIX + "v"})


@BOTH_SIZES
async def test_coming_back(pictures, size, monkeypatch):
    monkeypatch.setattr("panepal.window.actions.recap._LONG_ABSENCE", float("inf"))
    await pictures(coming_back, size, {"recap": PREFIX + "R", "new": "q"})


async def test_shell_and_consent(pictures, tmp_path, monkeypatch):
    async def ask_consent(window):
        commands = ["setup: npm ci", f"check: npm test -- {'--project [b]shop ' * 6}"]
        await window.push_screen(ConsentDialog(Path("/shop/panepal.toml"), commands))

    shell = tmp_path / "sh"
    shell.write_text("#!/bin/sh\nprintf '$ '; read line")
    shell.chmod(0o700)
    monkeypatch.setenv("SHELL", str(shell))
    await pictures(talking, (80, 24), {"shell": PREFIX + "!", "consent": ask_consent})
