import os

import pytest

from panepal.config.play import BUILTIN, load_play
from panepal.errors import BadInput
from panepal.team.record import load_record
from tests.support.waiting import until
from tests.support.window import make_team, start_agents


def read(team, name):
    messages = team.channel.unread(name).messages
    team.channel.mark_read(name, [one.id for one in messages])
    return [one.body for one in messages]


async def reaches(team, status):
    await until(
        lambda: team.supervisor.monitor.play_runner.status == status,
        lambda: team.supervisor.monitor.play_runner.status,
    )


async def test_a_debate_seals_the_first_answers_then_has_two_rounds_and_a_summary(team):
    await start_agents(team, "ada=probe", "bob=probe", task="Tabs or spaces?", play="debate")
    assert read(team, "ada")[0] == read(team, "bob")[0] == "Tabs or spaces?"
    team.channel.send("ada", "Tabs, for access.")
    await reaches(team, "debate: first answers, waiting for bob")
    assert read(team, "bob") == []
    assert not team.channel.page(limit=9, viewer="bob", sender="ada")
    team.channel.send("bob", "Spaces, for alignment.")
    for number in (1, 2):
        await reaches(team, f"debate: round {number} of 2, waiting for ada, bob")
        other, call = read(team, "bob")
        assert other.startswith("Tabs")
        assert call.startswith(f"Round {number} of 2.")
        team.channel.send("ada", f"Tabs still, reason number {'one' if number == 1 else 'two'}.")
        team.channel.send("bob", f"Spaces still, since {'diffs' if number == 1 else 'editors'}.")
    await reaches(team, "debate: summary, waiting for ada")
    team.channel.send("ada", "We disagree.", to="human")
    await reaches(team, "debate: done")


async def test_a_step_goes_on_until_the_awaited_agent_says_its_word(team):
    await start_agents(team, "ada=probe", "bob=probe", task="Fix it.", play="pair")
    assert "bob" in team.agents["ada"].record.role
    team.channel.send("ada", "DONE, I say", to="bob")
    team.channel.send("bob", "Not DONE: a.py:3 leaks.", to="ada")
    await team.supervisor.monitor.refresh()
    assert team.supervisor.monitor.play_runner.status == "pair: pairing, waiting for bob"
    team.channel.send("bob", "**DONE**", to="human")
    await reaches(team, "pair: done")


async def test_a_resumed_play_goes_on_where_it_was_and_repeats_nothing(team, home, project):
    await start_agents(team, "ada=probe", "bob=probe", task="Fix it.", play="pair")
    await team.close()
    again = make_team(home, project, record=load_record(team.address))
    await again.open()
    try:
        await again.agents.resume(os.environ)
        assert again.supervisor.monitor.play_runner.status == "pair: pairing, waiting for bob"
        assert len(again.channel.page(limit=9, sender="panepal")) == 1
    finally:
        await again.close()


async def test_a_debater_that_is_removed_does_not_keep_the_answers_sealed(team):
    await start_agents(team, "ada=probe", "bob=probe", "cy=probe", task="Why?", play="debate")
    team.channel.send("ada", "Because of the moon.")
    team.channel.send("bob", "It is the tides.")
    await team.agents.remove("cy")
    assert "Because of the moon." in read(team, "bob")


def test_a_users_copy_of_a_play_wins_and_its_mistakes_are_named(home):
    (home / "plays").mkdir(parents=True)
    debate, copy = (BUILTIN / "debate.toml").read_text(), home / "plays/Debate.TOML"
    copy.write_text(debate.replace("rounds = 2", "rounds = 5"))
    assert len(load_play(home, "debate").steps) == 7
    copy.write_text(debate.replace('to = ["chair"]', 'to = ["chiar"]'))
    with pytest.raises(BadInput, match=r"steps\[3\].to.*Did you mean 'chair'"):
        load_play(home, "debate")


@pytest.mark.parametrize("leaver", ["ada", "bob"])
async def test_a_play_stops_and_says_why_when_one_of_its_agents_is_removed(team, leaver):
    await start_agents(team, "ada=probe", "bob=probe", task="Fix it.", play="debate")
    await team.agents.remove(leaver)
    assert (
        team.supervisor.monitor.play_runner.status == f"debate: stopped, as {leaver} left the team"
    )
    await start_agents(team, f"{leaver}=probe")
    team.channel.send("bob", "DONE", to="ada")
    await team.supervisor.monitor.refresh()
    (told,) = team.supervisor.monitor.overview.for_human
    assert told.body == f"The play 'debate' stopped before its end, as {leaver} left the team."
    await team.record_writer.save()
    assert load_record(team.address).play is None


async def test_a_step_waits_for_the_person_and_takes_no_progress_report_for_an_answer(team, home):
    (home / "plays").mkdir()
    (home / "plays/ask.toml").write_text(
        'roles.worker = ""\n[[steps]]\nsay = "Go."\nwait_for = ["worker", "human"]\n'
    )
    await start_agents(team, "ada=probe", task="Why?", play="ask")
    asked = team.channel.send("human", "How far?", to="ada", request=True).message
    team.channel.send("ada", "Half way.", in_reply_to=asked.id, status="progress")
    await team.supervisor.monitor.refresh()
    assert team.supervisor.monitor.play_runner.status == "ask: under way, waiting for ada"
    team.channel.send("ada", "Done.")
    await reaches(team, "ask: done")


async def test_a_step_for_the_person_alone_is_not_skipped(team, home):
    (home / "plays").mkdir()
    (home / "plays/ask.toml").write_text(
        'roles.worker = ""\n[[steps]]\nsay = "May we?"\nto = ["human"]\nwait_for = ["human"]\n'
    )
    await start_agents(team, "ada=probe", task="Why?", play="ask")
    assert team.supervisor.monitor.play_runner.status == "ask: under way, waiting for human"
