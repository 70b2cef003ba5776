import argparse
import importlib
import os
import signal
import sys
import threading
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import get_args

from panepal.cli import context
from panepal.cli.parser import add_as_option
from panepal.errors import BadInput, PanepalError
from panepal.mail.model.briefing import Duty, briefing
from panepal.mail.operations import directory
from panepal.mail.service.defaults import named_agent, named_channel
from panepal.mail.service.presence import is_under_letterbox
from panepal.mail.store.channels import Store
from panepal.mail.store.layout import Layout
from panepal.mail.store.queries.directory import channels
from panepal.mcp_server.client import Dormant, ToolClient
from panepal.mcp_server.lean_import import lean_mcp_import
from panepal.names import check_agent_name
from panepal.paths import tools_sign, write_private_file

_USED_BY_SOME_TOOLS = (
    "msgspec",
    "panepal.ipc.live_hosts",
    "panepal.mail.store.watch",
    "panepal.tomlfile",
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_as_option(parser)
    context.add_workspace_option(parser)
    parser.add_argument("--role", metavar="TEXT", help="added to the agent's briefing")
    parser.add_argument("--project", metavar="DIR", help="attachments must be inside this folder")
    parser.add_argument("--pane", action="store_true", help="the agent runs in a panepal pane")
    parser.add_argument("--has-hooks", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--duty", choices=get_args(Duty), help=argparse.SUPPRESS)
    parser.add_argument("--instance-id", help="ignored; accepted for letterbox")


def run(args: argparse.Namespace) -> None:
    if sys.stdin.isatty():
        raise BadInput(
            "'panepal mcp' is an MCP server for a harness to run. To start agents, run "
            "'panepal'. To write to one, run 'panepal send'."
        )
    home = context.home_of(args)
    name = named_agent(args.as_name)
    if not (name and named_channel(args.channel)):
        with lean_mcp_import():
            from panepal.mcp_server import server, stdio

        stdio.serve(Dormant(lambda: channels(Store(home))), server.DORMANT)
        return
    name = check_agent_name(name)
    mail = context.connect(args)
    context.catch_up(mail)
    with ExitStack() as held:
        if not (args.pane or is_under_letterbox(Layout(home, mail.channel), name)):
            held.enter_context(mail.present())
        directory.register(mail)
        _leave_on_signals(held)
        # Importing mcp is slow, which a refusal should not have to wait for.
        with lean_mcp_import():
            from panepal.mcp_server import stdio

        project = Path(args.project or context.project_of_agent()).absolute()
        others = [other for other in directory.members(mail) if other != name]
        instructions = briefing(
            name, mail.channel, others, args.role, has_hooks=args.has_hooks, duty=args.duty
        )
        on_listed = partial(_tell_host, tools_sign(home, mail.channel, name)) if args.pane else None
        stdio.serve(ToolClient(mail, project, home), instructions, on_listed, args.duty)


def _tell_host(marker: Path) -> None:
    with suppress(PanepalError):  # Without this file, the first wake only comes later.
        write_private_file(marker, b"")
    threading.Thread(target=_load_the_rest, daemon=True).start()


def _load_the_rest() -> None:
    """A pane's server outlives an upgrade, which deletes the files that it would load later."""
    from panepal.harness.file import builtin_values

    builtin_values("cancelling_mcp_clients")
    for name in _USED_BY_SOME_TOOLS:
        importlib.import_module(name)


def _leave_on_signals(held: ExitStack) -> None:
    """An orderly exit would wait for the thread that is blocked on stdin."""

    def leave(number: int, frame: object) -> None:
        held.close()
        os._exit(128 + number)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, leave)
