import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from panepal.agent_spec import AgentSpec
from panepal.cli.commands import COMMANDS
from panepal.cli.context import channel_of, home_of
from panepal.cli.output import warn
from panepal.cli.team import launching, relay
from panepal.cli.team.lookup import absolute, ask_consent, is_running
from panepal.cli.team.switching import with_hub_names
from panepal.config import load_settings
from panepal.config.play import is_path
from panepal.errors import BadInput, did_you_mean
from panepal.ipc.address import TeamAddress
from panepal.names import check_agent_name
from panepal.paths import project_root

if TYPE_CHECKING:
    from panepal.team.record import TeamRecord


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agents", nargs="*", metavar="AGENT", help="HARNESS or NAME=HARNESS")
    parser.add_argument("--task", metavar="TEXT", help="the first message, from you to everyone")
    parser.add_argument("--play", metavar="NAME", help="review, debate, pair, lead, or your own")
    parser.add_argument(
        "--lead", metavar="NAME", help="let this agent assign tasks and start workers"
    )
    parser.add_argument("--as", dest="as_name", metavar="NAME", help="the name of a single agent")
    parser.add_argument("--role", metavar="TEXT", help="add this to each agent's briefing")
    parser.add_argument("--solo", action="store_true", help="give one agent the whole terminal")
    parser.add_argument("--cwd", metavar="DIR", help="where the agents work (default: here)")
    parser.add_argument(
        "--worktree", action="store_true", help="give each agent its own git worktree"
    )
    parser.add_argument(
        "--yolo", action="store_true", help="skip the harnesses' permission prompts"
    )
    launching.add_start_options(parser)
    parser.epilog = "Arguments after -- go to a single agent's harness."
    parser.set_defaults(passed_on=[])


def run(args: argparse.Namespace) -> int:
    home = home_of(args)
    project = project_root(Path.cwd())
    specs = _specs_from_words(args, home)
    settings = load_settings(home, project, launching.flags_of(args))
    address = TeamAddress(home, channel_of(args))
    if not specs and not is_running(address):
        if _was_cut_off(address) and not (args.task or args.play or args.lead):
            from panepal.cli.team.stop_resume import resume_team  # It is slow to import.

            return resume_team(args, address)
        specs = list(settings.agents)
    if not specs and (args.task or args.play or args.lead or args.detach):
        raise BadInput("No agent was given. Choose from 'panepal harness list'.")
    if not args.detach and not relay.has_terminal():
        _check_harnesses(specs, home)
    play = absolute(args.play) if args.play and is_path(args.play) else args.play
    ask_consent(home, settings, trust=args.trust)
    specs = with_hub_names([_with_options(spec, args) for spec in specs], address, args.play)
    with launching.reach_host(args, address, project, "start" if specs else "choose") as client:
        saved = _saved_team(address) if client.started else None
        names = launching.add_agents(client, specs, args.task, play, args.lead) if specs else []
        if saved and (
            dropped := [seat.name for seat in saved.seats if names and seat.name not in names]
        ):
            warn(f"The saved team with {', '.join(dropped)} is kept: panepal resume --previous")
        return launching.show(args, client, names, solo=args.solo)


def _saved_team(address: TeamAddress) -> "TeamRecord | None":
    from panepal.team.record import load_record  # The host can start while this loads.

    return load_record(address)


def _was_cut_off(address: TeamAddress) -> bool:
    """Whether the team ended without a `stop`, as at a reboot."""
    record = _saved_team(address)
    return bool(record and record.seats and record.should_run)


def _specs_from_words(args: argparse.Namespace, home: Path) -> list[AgentSpec]:
    specs = []
    for word in args.agents:
        name, named, harness = word.rpartition("=")
        specs.append(AgentSpec(harness, check_agent_name(name) if named else None))
    if args.agents:
        _refuse_misspelled_command(args.agents[0], home)
    for option, given in (("--as", args.as_name), ("--solo", args.solo), ("--", args.passed_on)):
        if given and len(specs) != 1:
            raise BadInput(
                f"{option} is for exactly one agent. Start each with its own command, "
                "or name them as NAME=HARNESS."
            )
    if len(specs) == 1:
        name = specs[0].name if args.as_name is None else check_agent_name(args.as_name)
        specs = [replace(specs[0], name=name, args=args.passed_on)]
    return specs


def _refuse_misspelled_command(word: str, home: Path) -> None:
    if did_you_mean(word, COMMANDS):
        from panepal.harness import load_harnesses

        harnesses = load_harnesses(home)
        known = [*harnesses, *(alias for one in harnesses.values() for alias in one.aliases)]
        if not did_you_mean(word, known) and not (home / "harnesses" / f"{word}.toml").exists():
            raise BadInput(
                f"{word!r} is not a known command or harness.{did_you_mean(word, COMMANDS)}"
            )


def _check_harnesses(specs: list[AgentSpec], home: Path) -> None:
    """The host does this, but a start with no terminal is refused before it gets that far."""
    from panepal.demo import HARNESS
    from panepal.harness import find_harness

    for spec in specs:
        if spec.harness != HARNESS:
            find_harness(home, spec.harness)


def _with_options(spec: AgentSpec, args: argparse.Namespace) -> AgentSpec:
    return replace(
        spec,
        folder=spec.folder or absolute(args.cwd or "."),
        role=spec.role or args.role,
        worktree=spec.worktree or args.worktree,
        yolo=args.yolo,
    )
