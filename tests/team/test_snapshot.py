import os
from dataclasses import FrozenInstanceError

import pytest

from panepal.agents.operations import turns
from panepal.calls.callers import PERSON, Caller
from panepal.errors import NotAllowed
from panepal.team.operations import lifecycle, window_state
from panepal.team.record import load_record
from panepal.team.view_state import ViewState
from panepal.views.connection import TeamConnection
from tests.support.window import start_agents


async def test_a_snapshot_stays_as_it_was_and_the_next_shows_the_change(team):
    await start_agents(team, "ada=probe", "bob=probe")
    connection = TeamConnection(team, PERSON)
    before = connection.snapshot
    await connection.run(lifecycle.remove, "bob")
    await connection.run(window_state.remember_sent, "hello")
    team.channel.send("human", "Well?", to="ada")
    await team.supervisor.monitor.refresh()
    after = connection.snapshot
    assert (list(before.agents), before.agents["ada"].unread, before.sent) == (
        ["ada", "bob"],
        0,
        (),
    )
    assert (list(after.agents), after.agents["ada"].unread, after.sent) == (["ada"], 1, ("hello",))
    assert list(connection.panes) == ["ada"]
    with pytest.raises(FrozenInstanceError):
        after.view_state.zoomed = True


async def test_a_second_windows_view_does_not_undo_the_chosen_theme(team):
    first, second = TeamConnection(team, PERSON), TeamConnection(team, PERSON)
    await first.run(window_state.choose_theme, "paper")
    await second.run(window_state.save_view, ViewState(layout="rows"))
    await team.record_writer.save()
    assert load_record(team.address).view == ViewState(layout="rows", theme="paper")


async def test_an_agent_may_not_do_what_only_the_window_does(team):
    await start_agents(team, "ada=agent")
    agent = TeamConnection(team, Caller.named("ada"))
    for operation, argument in [
        (turns.deliver_anyway, "ada"),
        (turns.cancel_request, "any"),
        (window_state.save_draft, "Approved."),
        (window_state.remember_sent, "Approved."),
        (window_state.save_view, ViewState(zoomed=True)),
        (window_state.choose_theme, "paper"),
        (window_state.note_login, dict(os.environ)),
    ]:
        with pytest.raises(NotAllowed):
            await agent.run(operation, argument)
