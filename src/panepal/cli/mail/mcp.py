import argparse
import os
import signal
import sys
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from panepal.cli import context
from panepal.cli.parser import add_as_option
from panepal.errors import BadInput, PanepalError
from panepal.mail import briefing
from panepal.mail.defaults import named_agent, named_channel
from panepal.mail.directory import channels
from panepal.mail.layout import Layout
from panepal.mail.presence import is_under_letterbox
from panepal.mail.store import Store
from panepal.names import check_agent_name
from panepal.paths import tools_sign, write_private_file


def configure(parser: argparse.ArgumentParser) -> None:
    add_as_option(parser)
    parser.add_argument("--role", metavar="TEXT", help="added to the agent's briefing")
    parser.add_argument("--project", metavar="DIR", help="attachments must be inside this folder")
    parser.add_argument("--pane", action="store_true", help="a host holds this agent's presence")
    parser.add_argument("--instance-id", help="accepted as letterbox's is, and not needed")


def run(args: argparse.Namespace) -> None:
    if sys.stdin.isatty():
        raise BadInput(
            "'panepal mcp' is the MCP server that a harness starts and talks to on stdin. "
            "To start agents, run 'panepal claude codex'; to write to one, 'panepal send'."
        )
    home, name = context.home_of(args), named_agent(args.as_name)
    if not (name and named_channel(args.channel)):
        from panepal.mcp_server import Dormant, server, stdio

        stdio.serve(Dormant(lambda: channels(Store(home))), server.DORMANT)
        return
    name = check_agent_name(name)
    channel = context.open_channel(args)
    with ExitStack() as held:
        if not (args.pane or is_under_letterbox(Layout(home, channel.name), name)):
            held.enter_context(channel.present(name))
        channel.join(name)
        _leave_on_signals(held)
        # Importing mcp takes a second, which a refusal should not have to wait for.
        from panepal.mcp_server import Caller, stdio

        project = Path(args.project or context.project_of_agent()).absolute()
        others = [other for other in channel.members() if other != name]
        instructions = briefing(name, channel.name, others, args.role)
        on_listed = partial(_tell_host, tools_sign(home, channel.name, name)) if args.pane else None
        stdio.serve(Caller(name, channel, project, home), instructions, on_listed)


def _tell_host(sign: Path) -> None:
    with suppress(PanepalError):  # Without the sign, the first wake only comes later.
        write_private_file(sign, b"")


def _leave_on_signals(held: ExitStack) -> None:
    """An orderly exit would wait for the thread that is blocked on stdin."""

    def leave(number: int, frame: object) -> None:
        held.close()
        os._exit(128 + number)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, leave)
