import gc
import os
from dataclasses import replace

import pytest

from panepal.agent_spec import AgentSpec
from panepal.config.keys import ACTIONS, Action
from panepal.team.record import load_record
from panepal.terminal import TRUE_COLOR, Bell, Notify
from panepal.views.connection import PaneHandle
from panepal.window.actions.table import ActionTable
from panepal.window.app import Window
from panepal.window.panes.view import PaneView
from tests.support.screen import PREFIX, click_at, drag
from tests.support.waiting import until
from tests.support.window import WindowClient, make_team, run_action, start_agents


def width_of(team, name):
    return team.agents[name].terminal.cols


def background(window):
    return window.screen.terminal.runs(10)[1].style.bg ^ TRUE_COLOR


async def test_a_number_an_arrow_or_a_click_moves_the_focus(window, probes):
    window.type(f"{PREFIX}2a{PREFIX}\x1b[Db{click_at(70, 10)}c")
    await window.sees("┏━ 2 bob")
    await window.until(lambda: (probes.typed("ada"), probes.typed("bob")) == (b"b", b"ac"), "keys")
    await window.no_longer_sees("After ctrl+]")
    await window.from_menu("→ ↑ ↓ Go to")
    await window.sees("┏━ To everyone")
    window.command("\x1b[D")
    await window.sees("┏━ 2 bob")


async def test_the_menu_leads_to_the_palette_which_offers_each_action(window, monkeypatch):
    """The other tests run most actions only by their keys."""
    ran = []
    monkeypatch.setattr(ActionTable, "run", lambda _, action: ran.append(action))
    with window.app.error_boundary():
        window.app.menu.list_keys(window.app.services.team.snapshot.settings)
    styles = [span.style for span in window.app.menu.content.spans]
    linked = {style.meta.get("target") for style in styles if not isinstance(style, str)}
    assert linked >= {Action.PALETTE, Action.HELP}
    assert set(Action) == set(ACTIONS) == set(window.app.actions.handlers)
    choices = {choice.label: choice for choice in window.app.actions.palette_choices()}
    listed = [action for action in Action if action is not Action.PALETTE]
    for action in listed:
        choices[ACTIONS[action].label].do()
    assert ran == listed


async def test_a_key_a_double_click_or_the_palette_zooms_and_a_tab_switches(window, team):
    await run_action(window, "zoom")
    await window.until(lambda: width_of(team, "ada") == 99, "the zoom")
    await run_action(window, "zoom")
    await window.until(lambda: width_of(team, "ada") == 48, "the zoom to end")
    await window.no_longer_sees("zoomed")

    window.type(click_at(5, 0) * 2)
    await window.sees("zoomed", "[1 ada]")
    await window.click("2 bob")
    await window.sees("┏━ 2 bob")
    window.command("z")
    await window.no_longer_sees("zoomed")

    await window.from_menu("All commands")
    await window.sees("Type to filter")
    window.type("zoo")
    await window.no_longer_sees("Assign a task")
    await window.click("Zoom")
    await window.sees("zoomed")


async def test_the_sidebar_hides_and_the_layout_is_remembered(window, team):
    await run_action(window, "sidebar")
    await window.until(lambda: width_of(team, "ada") == 68, "the panes to widen")
    await run_action(window, "write")
    await window.sees("┏━ To everyone")

    for presses, name in ((4, "tabs"), (1, "list"), (2, "rows")):
        window.type(f"{PREFIX}l" * presses)
        await window.sees(f"Layout: {name}")
    await team.record_writer.save()
    assert load_record(team.address).view.layout == "rows"


async def test_keys_and_the_mouse_move_a_border_and_the_sidebars_edge(window, team, probes):
    for keys, widths in ((PREFIX + "LLLx", (54, 43)), (drag((56, 9), (52, 9)) + "y", (50, 47))):
        window.type(keys)
        await window.until(
            lambda widths=widths: (width_of(team, "ada"), width_of(team, "bob")) == widths, keys
        )
    await window.until(lambda: probes.typed("ada") + probes.typed("bob") == b"xy", "the keys alone")
    for keys, x in ((PREFIX + "<<", 98), (drag((97, 9), (93, 9)), 94)):
        window.type(keys)
        await window.until(lambda x=x: window.screen.place_of("Conversation") == (x, 0), keys)


async def test_an_agent_is_added_while_the_team_runs(window, team):
    await run_action(window, "add", "palette")
    await window.click("probe        ")
    await window.sees("▐✓▌ probe")
    await window.click("Name (optional")
    window.type("ada\r")
    await window.sees("'ada' is already in this team")
    window.type("m")
    await window.click("Add ")
    await window.sees("┏━ 3 adam")
    assert team.agents["adam"].harness.name == "probe"


async def test_removing_an_agent_or_stopping_the_team_asks_first(window, team):
    await run_action(window, "remove")
    await window.sees("Remove ada?")
    window.type("\r")
    await window.no_longer_sees("Remove ada?")
    assert list(team.agents) == ["ada", "bob"]
    await run_action(window, "remove")
    await window.click("Remove (y)")
    await window.sees("┏━ 1 bob")

    await run_action(window, "stop")
    await window.sees("Stop the team and all")
    assert not team.changes.stopping.is_set()
    window.type("y")
    assert "panepal resume shop" in (await window.session)["farewell"]
    assert team.changes.stopping.is_set()


async def test_the_stop_dialog_and_the_resumed_pane_say_that_a_turn_is_cut_off(
    team, attach, probes, home, project
):
    await start_agents(team, "ada=agent", "bob=agent")
    window = await attach()
    await window.until(lambda: team.agents["ada"].state.value == "ready", "ada to be ready")
    probes.report("ada", "working")
    await window.sees("ada ◐ busy")
    window.command("q")
    await window.sees("Still working: ada. That work will be cut off.")
    await team.close()
    again = make_team(home, project, load_record(team.address))
    await again.open()
    await again.agents.resume(os.environ)
    window = await WindowClient.attach(again)
    try:
        await window.sees(
            "last turn was cut off · ctrl+] C continues ━", "ada's last turn was cut off"
        )
        assert again.supervisor.turns.cut_off == {"ada"}
        window.type("go on")
        await window.no_longer_sees("cut off")
    finally:
        await window.close()
        await again.close()


async def test_an_agent_that_was_cut_off_is_not_asked_for_its_answer(team, probes):
    await start_agents(team, "ada=agent", "bob=agent")
    team.supervisor.turns.cut_off.add("ada")
    for name in ("ada", "bob"):
        asked = team.channel.send("human", "Well?", to=name, request=True, wake=False).message
        team.channel.mark_read(name, [asked.id])
    await until(lambda: probes.typed("bob").endswith(b"\r"), "the reminder of the other")
    assert probes.typed("ada") == b""


async def test_the_window_names_the_projects_folder_and_marks_yolo(team, attach, tmp_path):
    await team.agents.start(
        [AgentSpec("agent", "ada", yolo=True), AgentSpec("agent", "bob")], os.environ
    )
    team.record.project = str(tmp_path / "项目")
    window = await attach()
    await window.sees("项目 (shop)", "ada YOLO", "bob ● ready")
    assert window.screen.terminal.title == "panepal 项目 (shop)"


async def test_a_closed_window_is_freed(team, attach):
    def windows():
        gc.collect()
        return sum(isinstance(one, Window) for one in gc.get_objects())

    await start_agents(team, "ada=probe", "bob=probe")
    for keys in (f"mhello\r{PREFIX}l{PREFIX}?q", f"tpaper\r{PREFIX}cr"):
        window = await attach()
        assert windows() == 1
        window.command(f"{keys}{PREFIX}d")
        await window.session
        await window.until(lambda: windows() == 0, "the closed window to be freed")


async def test_help_closes_on_a_click_outside_and_detach_closes_only_the_window(window, team):
    await run_action(window, "help")
    await window.sees("Every key goes to the pane")
    window.type(click_at(0, 0))
    await window.no_longer_sees("Every key goes to the pane")

    await run_action(window, "detach")
    assert "panepal attach shop" in (await window.session)["farewell"]
    assert [one.ending for one in team.agents.values()] == [None, None]


async def test_a_theme_is_chosen_and_reloads_on_save_and_a_mistake_is_named(window, team, home):
    await run_action(window, "theme")
    await window.click("paper")
    await window.until(lambda: background(window) == 0xF8F1E3, "the new background")
    assert team.agents["bob"].terminal.palette.background == 0xF8F1E3

    file = home / "themes/mine.toml"
    file.write_text('[window]\nbackground = "#101010"')
    window.command("tmine\r")
    await window.until(lambda: background(window) == 0x101010, "the theme")
    file.write_text('[window]\nbackground = "#202020"')
    await window.until(lambda: background(window) == 0x202020, "the saved theme")
    file.write_text('[window]\nbackgruond = "#303030"')
    await window.sees("'window.backgruond' is not a known key")
    assert background(window) == 0x202020


async def test_pause_holds_a_wake_and_the_same_key_lets_it_go(team, attach, probes):
    await start_agents(team, "ada=agent", "bob=probe")
    window = await attach()
    await run_action(window, "pause")
    await window.sees("PAUSED")
    team.channel.send("bob", "a thought", to="ada")
    await window.sees("waiting: delivery is")
    assert probes.typed("ada") == b""
    await run_action(window, "pause")
    await window.sees("ada woken")
    assert probes.typed("ada").endswith(b"\r")


async def test_one_key_delivers_to_a_pane_that_the_rules_cannot_read(team, attach, probes):
    await start_agents(team, "ada=agent")
    window = await attach()
    await window.sees("● ready")
    probes.print("ada", "\x1b[H\x1b[2Ja redesigned prompt: ")
    await window.sees("? unknown")
    team.channel.send("human", "hello")
    await window.sees("1 needs you", "Mail for ada is stuck")
    assert probes.typed("ada") == b""
    await run_action(window, "deliver")
    await window.until(lambda: probes.typed("ada").endswith(b"\r"), "the wake")


async def test_all_that_needs_the_user_forms_one_queue(team, attach, probes):
    await start_agents(team, "ada=probe", "bob=agent", "cy=probe")
    window = await attach(size=(200, 40))
    await window.sees("● bob")
    probes.report("bob", "blocked")
    probes.exit("cy", 1)
    team.channel.send("ada", "which database?", to="human")
    await window.sees("3 need you")
    assert Bell() in window.screen.events
    assert window.screen.terminal.title.startswith("(3) panepal shop")
    for arrival in ("┏━ 2 bob", "┏━ 3 cy", "█ ada → human"):
        await run_action(window, "next")
        await window.sees(arrival)
    await window.sees("2 need you")


async def test_an_unanswered_request_is_reminded_of_once_for_good_and_one_key_cancels_it(
    team, attach, probes
):
    await start_agents(team, "ada=agent")
    window = await attach()
    request = team.channel.send("human", "Well?", to="ada", request=True).message
    for wakes in (1, 2):
        await window.until(lambda n=wakes: probes.typed("ada").count(b"\r") == n, "the notice")
        probes.report("ada", "working")
        await window.sees("ada ◐ busy")
        team.channel.mark_read("ada", [request.id])
        probes.report("ada", "idle")
    await window.sees("ada has left a request unanswered")
    await window.until(lambda: team.channel.overview(["ada"]).owed["ada"][0].reminded, "the note")
    window.command("n")
    await window.sees("ctrl+] X: cancel a request")
    window.command("X")
    await window.sees("Cancelled “Well?”", "request: cancelled")
    await window.no_longer_sees("needs you")


async def test_a_desktop_notice_carries_no_control_character(team, attach):
    team.settings = replace(team.settings, alert="desktop")
    await start_agents(team, "ada=probe")
    window = await attach()
    team.channel.send("ada", "look\x07\x1b]52;c;aGk=\x07", to="human")
    await window.until(lambda: window.screen.events, "the notice")
    assert window.screen.events == [Notify("panepal: ada: look␇␛]52;c;aGk=␇")]


async def test_the_loop_guard_says_why_and_one_click_continues(window, team):
    for sender in ("ada", "bob") * 5:
        team.channel.send(sender, "Thanks!")
    await window.sees("PAUSED", "Delivery was paused", "‖ Paused. ")
    await window.click("resumes.")
    await window.no_longer_sees("PAUSED")
    window.command(" ")
    await window.click("PAUSED")
    await window.no_longer_sees("PAUSED")


async def test_the_launcher_starts_a_team_with_a_task(team, attach):
    window = await attach()
    await window.sees("Start a team")
    await window.click("agent        ")
    await window.click("probe        ")
    await window.click("Task (optional)")
    window.type("tidy up\r")
    await window.sees("1 agent", "2 probe", "human → all", "tidy up")
    assert [one.body for one in team.channel.unread("probe").messages] == ["tidy up"]


async def test_a_solo_agent_fills_the_terminal_and_its_end_is_the_windows(team, attach, probes):
    await start_agents(team, "ada=probe", "bob=probe")
    window = await attach(size=(90, 20), solo="bob")
    await window.until(lambda: probes.sizes("bob")[-1:] == ["90x20"], "the whole terminal")
    assert window.screen.text.strip() == "probe ready"
    probes.exit("bob", 4)
    assert (await window.session)["status"] == 4
    await window.until(lambda: list(team.agents) == ["ada"], "bob to leave the team")


@pytest.mark.parametrize("is_deferred", [False, True])
async def test_an_exception_in_the_window_ends_no_agent(
    window, team, attach, probes, monkeypatch, is_deferred
):
    with monkeypatch.context() as patch:
        patch.setattr(PaneHandle, "caught_up", lambda _: not is_deferred)
        patch.setattr(PaneView, "changes", lambda _, **__: 1 / 0)
        probes.print("ada", "survivor")
        with pytest.raises(ZeroDivisionError):
            await window.session
    again = await attach()
    again.type("hello")
    await again.sees("survivor")
    await again.until(lambda: probes.typed("ada") == b"hello", "the keys")


async def test_the_palette_prefers_the_label_that_was_typed_in_full(window, team, probes):
    await start_agents(team, "ab=probe")
    await window.sees("● ab")
    window.command("pFocus ab\rx")
    await window.until(lambda: probes.typed("ab") == b"x", "the key in that pane")
