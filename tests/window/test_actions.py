import os
from dataclasses import replace

import pytest

from panepal.config import AgentSpec
from panepal.host.team.record import load_record
from panepal.terminal import TRUE_COLOR, Bell, Notify
from panepal.window.panes.view import PaneView
from tests.support.screen import PREFIX, click_at, drag
from tests.support.window import WindowClient, make_team, start_agents


def width_of(team, name):
    return team.agents[name].terminal.cols


def background(desk):
    return desk.screen.terminal.runs(10)[1].style.bg ^ TRUE_COLOR


@pytest.mark.parametrize("keys", [PREFIX + "2", PREFIX + "\x1b[C", click_at(70, 10)])
async def test_a_number_an_arrow_or_a_click_moves_the_focus(desk, probes, keys):
    desk.type(keys + "hello")
    await desk.sees("┏━ 2 bob")
    await desk.until(lambda: probes.typed("bob") == b"hello", "the keys")


async def test_arrows_go_on_to_the_composer_and_back(desk):
    desk.command("\x1b[C")
    await desk.from_menu("→ ↑ ↓ Focus")
    await desk.sees("┏━ To everyone")
    desk.command("\x1b[D")
    await desk.sees("┏━ 2 bob")


async def test_zoom_gives_one_pane_the_room_of_all(desk, team, act):
    await act(desk, "zoom")
    await desk.until(lambda: width_of(team, "ada") == 99, "the zoom")
    await act(desk, "zoom")
    await desk.until(lambda: width_of(team, "ada") == 48, "the zoom to end")


async def test_a_double_click_on_a_title_zooms_and_a_click_on_a_tab_switches(desk):
    desk.type(click_at(5, 0) * 2)
    await desk.sees("zoomed", "[1 ada]")
    await desk.click("2 bob")
    await desk.sees("┏━ 2 bob")


async def test_next_layout_goes_round_and_is_remembered(desk, team, act):
    for name in ("rows", "grid", "main", "tabs", "columns", "rows"):
        await act(desk, "layout")
        await desk.sees(f"Layout: {name}")
    await team.record_writer.save()
    assert load_record(team.address).view.layout == "rows"


async def test_the_sidebar_hides_and_shows(desk, team, act):
    await act(desk, "sidebar")
    await desk.until(lambda: width_of(team, "ada") == 68, "the panes to widen")
    await act(desk, "write")
    await desk.sees("┏━ To everyone")


@pytest.mark.parametrize("keys", [PREFIX + "LLL", drag((50, 9), (56, 9))], ids=["keys", "mouse"])
async def test_a_border_moves(desk, team, probes, keys):
    desk.type(keys + "x")
    await desk.until(lambda: (width_of(team, "ada"), width_of(team, "bob")) == (54, 43), "sizes")
    await desk.until(lambda: probes.typed("ada") + probes.typed("bob") == b"x", "the key alone")


@pytest.mark.parametrize("keys", [PREFIX + "<<", drag((101, 9), (97, 9))], ids=["keys", "mouse"])
async def test_the_sidebar_resizes(desk, keys):
    desk.type(keys)
    await desk.until(lambda: desk.screen.place_of("Conversation") == (98, 0), "a wider sidebar")


async def test_an_agent_is_added_while_the_team_runs(desk, team, act):
    await act(desk, "add")
    await desk.click("probe        ")
    await desk.sees("chosen")
    await desk.click("Name (optional")
    desk.type("ada\r")
    await desk.sees("'ada' is already in this team")
    desk.type("m")
    await desk.click("Add ")
    await desk.sees("┏━ 3 adam")
    assert team.agents["adam"].harness.name == "probe"


async def test_removing_a_running_agent_asks_first(desk, team, act):
    await act(desk, "remove")
    await desk.sees("Remove ada?")
    desk.type("\r")
    await desk.no_longer_sees("Remove ada?")
    assert list(team.agents) == ["ada", "bob"]
    await act(desk, "remove")
    await desk.click("Remove (y)")
    await desk.sees("┏━ 1 bob")


async def test_stop_asks_first(desk, team, act):
    await act(desk, "stop")
    await desk.sees("Stop the team?")
    assert not team.stopping.is_set()
    desk.type("y")
    assert "panepal resume shop" in (await desk.session)["farewell"]
    assert team.stopping.is_set()


async def test_the_stop_dialog_and_the_resumed_pane_say_that_a_turn_is_cut_off(
    team, attach, probes, home, project
):
    await start_agents(team, "ada=agent", "bob=agent")
    desk = await attach()
    probes.report("ada", "working")
    await desk.sees("ada ◐ busy")
    desk.command("q")
    await desk.sees("Still working: ada. The turn will be cut off.")
    await team.close()
    again = make_team(home, project, load_record(team.address))
    await again.open()
    await again.resume(os.environ)
    desk = await WindowClient.attach(again)
    try:
        await desk.sees("last turn was cut off ━", "ada's last turn was cut off")
        assert again.turns.cut_off == {"ada"}
        desk.type("go on")
        await desk.no_longer_sees("cut off")
    finally:
        await desk.close()
        await again.close()


async def test_the_window_shows_the_project_folders_own_name(team, attach, tmp_path):
    await start_agents(team, "ada=probe")
    team.record.project = str(tmp_path / "项目")
    desk = await attach()
    await desk.sees("项目 (shop)")
    assert desk.screen.terminal.title == "panepal 项目 (shop)"


async def test_detach_closes_only_the_window(desk, team, act):
    await act(desk, "detach")
    assert "panepal attach shop" in (await desk.session)["farewell"]
    assert [one.ending for one in team.agents.values()] == [None, None]


async def test_help_opens_and_a_click_outside_closes_it(desk, act):
    await act(desk, "help")
    await desk.sees("Every key goes to the pane")
    desk.type(click_at(0, 0))
    await desk.no_longer_sees("Every key goes to the pane")


async def test_the_palette_opens_from_the_menu_and_takes_a_click(desk):
    await desk.from_menu("Command palette")
    await desk.sees("Type to narrow")
    await desk.click("Zoom")
    await desk.sees("zoomed")


async def test_a_theme_is_chosen_for_the_window_and_the_panes(desk, team, act):
    await act(desk, "theme")
    await desk.click("paper")
    await desk.until(lambda: background(desk) == 0xF8F1E3, "the new background")
    assert team.agents["bob"].terminal.palette.background == 0xF8F1E3


async def test_a_users_theme_reloads_on_save_and_a_mistake_is_named(desk, home):
    file = home / "themes/mine.toml"
    file.write_text('[window]\nbackground = "#101010"')
    desk.command("tmine\r")
    await desk.until(lambda: background(desk) == 0x101010, "the theme")
    file.write_text('[window]\nbackground = "#202020"')
    await desk.until(lambda: background(desk) == 0x202020, "the saved theme")
    file.write_text('[window]\nbackgruond = "#303030"')
    await desk.sees("'window.backgruond' is not a known key")
    assert background(desk) == 0x202020


async def test_pause_holds_a_wake_and_the_same_key_lets_it_go(team, attach, probes, act):
    await start_agents(team, "ada=agent", "bob=probe")
    desk = await attach()
    await act(desk, "pause")
    await desk.sees("PAUSED")
    team.channel.send("bob", "a thought", to="ada")
    await desk.sees("waiting: the talk is")
    assert probes.typed("ada") == b""
    await act(desk, "pause")
    await desk.sees("ada woken")
    assert probes.typed("ada").endswith(b"\r")


async def test_one_key_delivers_to_a_pane_that_the_rules_cannot_read(team, attach, probes, act):
    await start_agents(team, "ada=agent")
    desk = await attach()
    await desk.sees("● ready")
    probes.print("ada", "\x1b[H\x1b[2Ja redesigned prompt: ")
    await desk.sees("? unknown")
    team.channel.send("human", "hello")
    await desk.sees("1 needs you", "Mail for ada is stuck")
    assert probes.typed("ada") == b""
    await act(desk, "deliver")
    await desk.until(lambda: probes.typed("ada").endswith(b"\r"), "the wake")


async def test_all_that_needs_the_person_forms_one_queue(team, attach, probes, act):
    await start_agents(team, "ada=probe", "bob=agent", "cy=probe")
    desk = await attach(size=(200, 40))
    await desk.sees("● ready")
    probes.report("bob", "blocked")
    probes.exit("cy", 1)
    team.channel.send("ada", "which database?", to="human")
    await desk.sees("3 need you")
    assert Bell() in desk.screen.events
    assert desk.screen.terminal.title.startswith("(3) panepal shop")
    for arrival in ("┏━ 2 bob", "┏━ 3 cy", "█ ada → human"):
        await act(desk, "next")
        await desk.sees(arrival)
    await desk.sees("2 need you")


async def test_an_unanswered_request_is_reminded_of_once_for_good_and_one_key_cancels_it(
    team, attach, probes
):
    await start_agents(team, "ada=agent")
    desk = await attach()
    request = team.channel.send("human", "Well?", to="ada", request=True).message
    for wakes in (1, 2):
        await desk.until(lambda n=wakes: probes.typed("ada").count(b"\r") == n, "the notice")
        probes.report("ada", "working")
        await desk.sees("ada ◐ busy")
        team.channel.mark_read("ada", [request.id])
        probes.report("ada", "idle")
    await desk.sees("ada has left a request unanswered")
    await desk.until(lambda: team.channel.overview(["ada"]).owed["ada"][0].reminded, "the note")
    desk.command("n")
    await desk.sees("ctrl+] X: cancel a request")
    desk.command("X")
    await desk.sees("Cancelled “Well?”", "request: cancelled")
    await desk.no_longer_sees("needs you")


async def test_a_desktop_notice_carries_no_control_character(team, attach):
    team.settings = replace(team.settings, alert="desktop")
    await start_agents(team, "ada=probe")
    desk = await attach()
    team.channel.send("ada", "look\x07\x1b]52;c;aGk=\x07", to="human")
    await desk.until(lambda: desk.screen.events, "the notice")
    assert desk.screen.events == [Notify("panepal: ada: look␇␛]52;c;aGk=␇")]


@pytest.mark.parametrize("link", ["PAUSED", "on."])
async def test_the_loop_guard_says_why_and_one_click_continues(desk, team, link):
    for sender in ("ada", "bob") * 5:
        team.channel.send(sender, "Thanks!")
    await desk.sees("PAUSED", "The talk paused itself", "‖ Paused. ")
    await desk.click(link)
    await desk.no_longer_sees("PAUSED")


async def test_yolo_shows_in_the_title(team, attach):
    await team.add([AgentSpec("agent", "ada", yolo=True), AgentSpec("agent", "bob")], os.environ)
    desk = await attach()
    await desk.sees("ada YOLO", "bob ● ready")


async def test_the_launcher_starts_a_team_with_a_task(team, attach):
    desk = await attach()
    await desk.sees("Start a team")
    await desk.click("agent        ")
    await desk.click("probe        ")
    await desk.click("Task (optional)")
    desk.type("tidy up\r")
    await desk.sees("1 agent", "2 probe", "human → all", "tidy up")
    assert [one.body for one in team.channel.unread("probe").messages] == ["tidy up"]


async def test_a_solo_agent_fills_the_terminal_and_its_end_is_the_windows(team, attach, probes):
    await start_agents(team, "ada=probe", "bob=probe")
    desk = await attach(size=(90, 20), solo="bob")
    await desk.until(lambda: probes.sizes("bob")[-1:] == ["90x20"], "the whole terminal")
    assert desk.screen.text.strip() == "probe ready"
    probes.exit("bob", 4)
    assert (await desk.session)["status"] == 4
    await desk.until(lambda: list(team.agents) == ["ada"], "bob to leave the team")


async def test_an_exception_in_the_window_ends_no_agent(desk, team, attach, probes, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(PaneView, "changes", lambda _: 1 / 0)
        probes.print("ada", "survivor")
        with pytest.raises(ZeroDivisionError):
            await desk.session
    again = await attach()
    again.type("hello")
    await again.sees("survivor")
    await again.until(lambda: probes.typed("ada") == b"hello", "the keys")
