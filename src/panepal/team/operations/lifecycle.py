"""Starting and ending agents, and the team as a whole.

A command imports this before it starts a host, so slow imports are left to the functions.
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from panepal.agent_spec import AgentSpec
from panepal.calls.callers import Role
from panepal.config.play import Play, load_play, players_of
from panepal.errors import BadInput, NotFound
from panepal.ipc.installation import HostCommand
from panepal.ipc.operation import operation
from panepal.ipc.protocol import is_size
from panepal.paths import project_root
from panepal.team.view_state import Destination

if TYPE_CHECKING:
    from panepal.team.team import TeamSession


@operation(Role.PERSON | Role.AGENT)
async def add(
    session: "TeamSession",
    agents: list[AgentSpec],
    environ: dict[str, str],
    task: str | None = None,
    play: str | None = None,
    lead: str | None = None,
) -> list[str]:
    """Start agents, and post the task as the caller. An agent needs `--yolo` to pass it on."""
    import asyncio

    home = session.team.address.home
    if play and (loaded := await asyncio.to_thread(load_play, home, play)).reviewed:
        return await _assign_for_review(session, loaded, agents, environ, task, lead)
    names = await session.agents.start(
        agents, environ, task=task, play=play, lead=lead, caller=session.caller
    )
    await session.supervisor.activity.note_action(session.caller, f"started {', '.join(names)}")
    return names


async def _assign_for_review(
    session: "TeamSession",
    play: Play,
    agents: list[AgentSpec],
    environ: dict[str, str],
    task: str | None,
    lead: str | None,
) -> list[str]:
    """Such a play is `assign --review`. Returns only the writer, since reviewers start later."""
    from panepal.tasks.model import Order

    players = players_of(play, agents)
    if not task:
        raise BadInput(f'The play {play.name!r} needs a task. Add --task "…".')
    if lead:
        raise BadInput(f"The play {play.name!r} has no lead. Leave out --lead.")
    project = session.tasks.board.project
    writer, *others = players.pop(play.reviewed or "")
    if writer.folder and project_root(Path(writer.folder)) != project:
        raise BadInput(f"The play {play.name!r} works in {project}. Start it from {writer.folder}.")
    if (runner := session.supervisor.monitor.play_runner) and runner.is_under_way:
        raise runner.in_the_way()

    def in_role(spec: AgentSpec, role: str) -> AgentSpec:
        return replace(spec, role=" ".join(filter(None, [play.roles[role], spec.role])) or None)

    reviewers = [in_role(spec, role) for role, specs in players.items() for spec in specs]
    order = Order(
        in_role(writer, play.reviewed or ""),
        task,
        environ,
        folder=writer.folder,
        reviewers=(*reviewers, *others),
        play=play.name,
    )
    (live,) = await session.tasks.assign(session.caller, order)
    session.supervisor.run_play(None)
    return [live.attempt.agent or ""]


@operation(Role.PERSON | Role.AGENT)
async def wait_for_play(session: "TeamSession", seconds: float) -> dict[str, Any] | None:
    """Wait until the play has ended. None if the time runs out first."""
    from panepal.tasks.status import TaskState

    monitor = session.supervisor.monitor
    tasks = session.tasks
    if play := monitor.play_runner:
        if not await session.changes.wait_for(
            lambda: not play.is_under_way or monitor.play_runner is not play, seconds
        ):
            return None
        status = play.status if monitor.play_runner is play else f"{play.progress.name}: replaced"
        return {"play": status, "finished": play.finished}
    if not (live := tasks.board.of_play):
        raise NotFound("This team has no play. Start one with --play.")
    if not await session.changes.wait_for(lambda: tasks.has_settled(live), seconds):
        return None
    is_finished = tasks.board.view(live).state in (TaskState.DONE, TaskState.MERGED)
    return {"play": tasks.board.play_status, "finished": is_finished}


@operation(Role.PERSON | Role.AGENT)
async def resume(session: "TeamSession", environ: dict[str, str]) -> list[str]:
    """Start the saved team again."""
    was_running = bool(session.team.agents)
    if session.caller.role is Role.PERSON and not session.agents.records:
        session.agents.environ = environ
        await session.tasks.start_waiting()
    names = await session.agents.resume(environ, caller=session.caller)
    if not was_running:
        await session.supervisor.activity.note_action(session.caller, f"resumed {', '.join(names)}")
    return names


@operation(Role.PERSON | Role.AGENT)
async def remove(session: "TeamSession", name: str, may_return: bool = False) -> None:
    """End an agent and close its pane.

    Unless it may return, it gets no more of the mail to everyone.
    """
    name = session.agents.find(name).name
    # The note comes first, because an agent that removes itself could not post it afterwards.
    await session.supervisor.activity.note_action(session.caller, f"removed {name}")
    await session.agents.remove(name, may_return=may_return)


@operation(Role.PERSON | Role.AGENT)
async def restart(session: "TeamSession", name: str, fresh: bool = False) -> None:
    """Start an agent again, also a task's agent that has failed to start or was removed."""
    if not (session.caller.role is Role.PERSON and await session.tasks.start_missing(name.lower())):
        await session.agents.restart(name, fresh=fresh, caller=session.caller)
        await session.tasks.retry(name.lower())
    await session.supervisor.activity.note_action(session.caller, f"restarted {name.lower()}")


@operation(Role.PERSON | Role.AGENT)
async def stop(session: "TeamSession") -> int:
    """End the team and all its processes. Returns the host's pid."""
    await session.supervisor.activity.note_action(session.caller, "stopped the team")
    session.team.record.should_run = False
    session.changes.stopping.set()
    return os.getpid()


@operation(Role.PERSON)
async def reload(session: "TeamSession", successor: HostCommand) -> None:
    """Prepare for another host to take over the agents. This one then ends."""
    await session.team.prepare_to_leave(successor)


@operation(Role.PERSON)
async def attach(
    session: "TeamSession",
    size: list[int],
    solo: str | None,
    environ: dict[str, str],
    destination: Destination | None = None,
) -> None:
    """Check that the caller may open a window, and note its login. The host then opens it."""
    if not is_size(size):
        raise BadInput(f"The size {size!r:.40} is not valid. Give columns and rows.")
    if solo:
        session.agents.find(solo)
    session.agents.login.note(environ)


@operation(Role.PERSON)
async def suit_terminal(session: "TeamSession", background: int) -> None:
    """Choose the dark or the light theme by the terminal's background."""
    session.team.themes.match_background(background)
    session.team.keeper.keep("background", background)
