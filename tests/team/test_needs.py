from panepal.agents.wake import tracker
from panepal.cli.doctor import checks
from panepal.paths import tools_sign
from tests.support.waiting import until
from tests.support.window import start_agents


def kinds(team):
    return [(need.kind, need.pane) for need in team.needs]


async def test_a_dialog_outranks_what_earlier_panes_need(team, probes):
    await start_agents(team, "ada=probe", "bob=agent", "cy=agent")
    request = team.channel.send("human", "Why?", to="bob", request=True).message
    team.channel.mark_read("bob", [request.id])
    probes.exit("ada", 3)
    probes.report("cy", "blocked")
    wanted = [("dialog", "cy"), ("exit", "ada"), ("unanswered", "bob")]
    await until(lambda: kinds(team) == wanted, lambda: kinds(team))
    assert team.needs[-1].message_id == request.id


async def test_tools_that_never_arrive_are_told_of_until_they_do(team, home, project, monkeypatch):
    def doctor():
        return next(one for one in checks.check_harnesses(home, project) if one.check == "agent")

    monkeypatch.setattr(tracker, "TOOLS_WAIT", 0.1)
    monkeypatch.setenv("PATH", "/nonexistent")
    path = home / "harnesses/agent.toml"
    path.write_text(f'tools_hint = "Plug it in."\n{path.read_text()}expects_tools = true\n')
    await start_agents(team, "ada=agent")
    (need,) = await until(lambda: team.needs, "the need")
    assert need.text == "panepal's tools have not arrived in ada. Plug it in."
    assert (doctor().level, doctor().fix) == ("fault", "Plug it in.")
    tools_sign(home, "shop", "ada").parent.mkdir(parents=True, exist_ok=True)
    tools_sign(home, "shop", "ada").touch()
    await until(lambda: not team.needs, "the need to go")
    assert doctor().level == "ok"
