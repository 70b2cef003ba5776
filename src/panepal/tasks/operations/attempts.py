"""Going back a turn, handing a task over, and comparing the rivals of a race."""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from panepal.calls.callers import Role
from panepal.errors import BadInput, NotFound
from panepal.git.diffs import Diff, diff_between
from panepal.ipc.operation import operation
from panepal.tasks.operations import TaskSession
from panepal.tasks.snapshots import with_store
from panepal.tasks.status import TaskView

if TYPE_CHECKING:
    from panepal.git.command import Git
    from panepal.tasks.board import LiveTask


@dataclass(frozen=True)
class Span:
    """Two contents, with where a command finds them."""

    folder: str
    stores: tuple[str, ...]
    base: str
    tree: str
    prompt: str | None = None
    answer: str | None = None


@dataclass(frozen=True)
class Rival:
    task: TaskView
    harness: str | None
    model: str | None
    turns: int
    seconds: float
    usage: dict[str, Any] | None
    diff: Diff | None
    """None once it has ended."""


@operation(Role.PERSON)
async def find_span(
    session: TaskSession, task: str, turn: int | None = None, against: str | None = None
) -> Span:
    """What one turn has changed, or else how the task's content differs from another task's."""
    return (await _span(session, task, turn, against))[0]


@operation(Role.PERSON)
async def read_span(
    session: TaskSession, task: str, turn: int | None = None, against: str | None = None
) -> tuple[Span, Diff]:
    """As `find_span`, with its lines."""
    span, git = await _span(session, task, turn, against)
    return span, await asyncio.to_thread(diff_between, git, span.base, span.tree)


@operation(Role.PERSON)
async def rewind(session: TaskSession, task: str, to: str, environ: dict[str, str]) -> str:
    """Put the files back to the end of a turn, or to the start with 0. Says how to undo that."""
    return await session.tasks.rewind(session.tasks.board.find(task), to, environ)


@operation(Role.PERSON)
async def hand_over(
    session: TaskSession,
    task: str,
    agent: str,
    environ: dict[str, str],
    model: str | None = None,
    args: tuple[str, ...] = (),
) -> dict[str, Any]:
    """End the task's agent, and have a new `[NAME=]HARNESS[:MODEL]` go on in the same folder.

    If the task is named by its reviewer, that one is replaced. The new agent is `successor`.
    """
    from panepal.tasks import starting  # A command that only asks must start quickly.

    board = session.tasks.board
    live = board.find(task)
    if board.agents.records and not board.agents.running_names:
        raise NotFound("The team is stopped. Run 'panepal resume', and then hand the task over.")
    board.agents.environ = environ
    spec = starting.spec_from(agent, model, args)
    starting.check_takes_mail(board, spec)
    if (name := task.strip().lower()) in live.task.reviewer_names:
        successor: str | None = await session.tasks.replace_reviewer(live, name, spec)
    else:
        await session.tasks.hand_over(live, spec)
        successor = live.attempt.agent
    return board.view(live).to_json() | {"successor": successor}


@operation(Role.PERSON)
async def free_harnesses(session: TaskSession, names: list[str]) -> list[str]:
    """Those that are not known to be at a usage limit."""
    from panepal.tasks.fallback import is_at_limit

    home = session.tasks.board.address.home
    return [name for name in names if not await asyncio.to_thread(is_at_limit, home, name)]


@operation(Role.PERSON)
async def compare(session: TaskSession, task: str) -> list[Rival]:
    """All tasks of that one's race, in the order in which they were named."""
    from panepal.tasks import history

    board = session.tasks.board
    live = board.find(task)
    if not live.task.options.race:
        raise BadInput(f"{live.task.name} is not in a race. Start one with 'assign A,B TEXT'.")
    await session.tasks.refresh()
    rivals = []
    for one in [one for one in board.tasks if one is live or one.races_with(live)]:
        spec = one.attempt.spec
        so_far = (
            None if one.attempt.has_ended else await history.sum_up_last(board.address, one.task)
        )
        totals = history.totals(one.task, so_far)
        diff = None
        if one.attempt.kept_worktree and (change := one.change):
            git = await _reader(session, one)
            diff = await asyncio.to_thread(
                diff_between, git, change.base, change.tree, change.only_named
            )
        rivals.append(
            Rival(
                board.view(one),
                spec.harness if spec else None,
                spec.model if spec else None,
                totals.turns if totals else 0,
                totals.seconds if totals else 0,
                totals.usage.to_json() if totals and totals.usage else None,
                diff,
            )
        )
    return rivals


async def _span(
    session: TaskSession, task: str, turn: int | None, against: str | None
) -> tuple[Span, "Git"]:
    from panepal.tasks import checkpoints, history

    runner = session.tasks
    board = runner.board
    live = board.find(task)
    if turn is None:
        other = board.find(against or "")
        theirs, ours = [(await runner.watch.look_at(one)).change.tree for one in (other, live)]
        git = await _reader(session, live, other)
        return Span(str(git.folder), (str(live.store), str(other.store)), theirs, ours), git
    await board.agents.finish_turns(live.attempt.agent or "")
    checkpoint = checkpoints.of_turn(live.task, turn)
    folder, store = checkpoints.place_of_store(runner.work(live))
    git = await asyncio.to_thread(with_store, board.repository().git.at(folder), store)
    prompt, answer = await asyncio.to_thread(
        history.prompt_and_answer, board.address, board.mail, live.task, turn
    )
    tree = checkpoint.tree or ""
    return Span(str(folder), (str(store),), checkpoint.before or tree, tree, prompt, answer), git


async def _reader(session: TaskSession, live: "LiveTask", *others: "LiveTask") -> "Git":
    git = live.open_worktree(session.tasks.board.agents.environ).git
    return await asyncio.to_thread(with_store, git, live.store, *(one.store for one in others))
