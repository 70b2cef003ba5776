import argparse
import shlex
from datetime import datetime
from pathlib import Path

from panepal.agents.turns.model import iso_time
from panepal.cli.context import add_workspace_option, home_of
from panepal.cli.hub.links import (
    add_console_options,
    last_console_url,
    login_lifetime,
    print_link,
    remember_console_url,
    require_person,
)
from panepal.cli.hub.listening import add_address_options, listening
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.cli.team.paths import environ_for_host
from panepal.errors import BadInput
from panepal.hub.tokens import Tokens
from panepal.hub.urls import DEFAULT_PORT, check_url
from panepal.hub.web.logins import Logins

_IF_TAKEN = " If the console is running already, 'panepal web link' prints a new link."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=("link", "list", "revoke"),
        help="print another link, list the logins, or end one; with none, serve the console",
    )
    parser.add_argument("login", nargs="?", metavar="ID", help="the login to revoke, or 'all'")
    add_console_options(parser)
    add_address_options(parser, DEFAULT_PORT + 1)
    add_workspace_option(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    home = home_of(args)
    require_person(home)
    if (args.action == "revoke") != bool(args.login):
        raise BadInput("Only 'revoke' takes a login, and needs one: panepal web revoke ID|all")
    if args.action and args.control:
        raise BadInput("--control is for the console as a whole. Start it again with that flag.")
    logins = Logins(home)
    if args.action == "list":
        _list(logins, args.json)
    elif args.action == "revoke":
        _revoke(logins, args)
    elif args.action == "link":
        print_link(home, check_url(args.url) if args.url else last_console_url(home), args)
    else:
        _serve(home, args)


def _serve(home: Path, args: argparse.Namespace) -> None:
    login_lifetime(args)
    with listening(args, _IF_TAKEN) as (listener, site, url):
        from panepal.hub.server.running import serve
        from panepal.hub.web.app import ConsoleServer
        from panepal.hub.web.visit import Options

        remember_console_url(home, url)
        console = ConsoleServer(home, Options(url, args.control, False, environ_for_host()), site)
        serve(console, listener, args.cert, args.key, lambda: print_link(home, url, args))
    warn("The console has stopped.")


def _list(logins: Logins, as_json: bool) -> None:
    found = [(one.id, one.access) for one in logins.current()]
    if as_json:
        print_json(
            [
                {
                    "id": id,
                    "browser": access.browser,
                    "created_at": iso_time(access.created),
                    "expires_at": iso_time(access.expires),
                }
                for id, access in found
            ]
        )
    elif found:
        rows = [(id, one.browser, *map(_local, (one.created, one.expires))) for id, one in found]
        print_table(("ID", "BROWSER", "MADE", "EXPIRES"), rows)
    else:
        warn("Nobody is logged in.")


def _local(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"


def _revoke(logins: Logins, args: argparse.Namespace) -> None:
    id = None if args.login == "all" else args.login.lower()
    count = logins.revoke(id) if id else logins.revoke_all()
    addresses = Tokens(logins.home).made_in_console(id)
    if args.json:
        print_json({"revoked": count, "tokens": addresses})
    else:
        ended = "1 login" if count == 1 else f"{count} logins"
        warn(f"Ended {ended}." if id else f"Ended {ended} and every open link.")
    for address in addresses:
        command = ["panepal", "token", "revoke", address]
        if args.workspace:
            command += ["--workspace", args.workspace]
        if args.home:
            command += ["--home", str(args.home)]
        warn(
            f"{address} was let in from the console and still has access. "
            f"To end that, run: {shlex.join(command)}"
        )
