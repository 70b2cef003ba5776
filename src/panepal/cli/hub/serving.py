"""`serve` and `web`: where they listen, and the link that logs a browser in."""

import argparse
import io
import os
import shlex
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from panepal.calls.callers import Role
from panepal.cli.context import add_workspace_option, home_of
from panepal.cli.mail.options import count
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.cli.team.lookup import environ_for_host
from panepal.errors import BadInput, NotAllowed, NotFound, PanepalError
from panepal.hub.server.limits import Limits, Site
from panepal.hub.tokens import Tokens
from panepal.hub.urls import (
    DEFAULT_PORT,
    check_url,
    host_of,
    ip_of,
    is_loopback,
    remember_url,
    remembered_url,
)
from panepal.hub.web.logins import LINK_MINUTES, LONGEST_LOGIN_DAYS, Logins
from panepal.mail.model.units import parse_lifetime
from panepal.mail.store import workspaces
from panepal.text import counted
from panepal.times import iso_time, minute_at

_HIGHEST_PORT = 65535
_CONSOLE_FILE = "console.json"


class Listening(NamedTuple):
    listener: socket.socket
    site: Site
    url: str


def add_address_options(parser: argparse.ArgumentParser, port: int) -> None:
    add = parser.add_argument
    add("--host", default="127.0.0.1", metavar="H", help="default: 127.0.0.1, this machine only")
    add("--port", type=count, default=port, metavar="P", help="default: %(default)s")
    add("--cert", metavar="FILE", help="the TLS certificate, as PEM")
    add("--key", metavar="FILE", help="the certificate's private key")
    add("--insecure-http", action="store_true", help="allow plain HTTP on another address")
    add("--url", help="the URL that other machines use, if not --host")
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="also accept this host name",
    )
    add(
        "--allow-origin",
        action="append",
        default=[],
        metavar="ORIGIN",
        help="also accept this Origin",
    )


@contextmanager
def listening(args: argparse.Namespace, if_taken: str = "") -> Iterator[Listening]:
    """`if_taken` is added to the error when the address cannot be had."""
    host = args.host.strip("[]").lower()
    _check(args, host)
    public_url = check_url(args.url) if args.url else None
    address = ip_of(host)
    is_everywhere = bool(address and address.is_unspecified)
    own_name = socket.gethostname().lower() if is_everywhere else host
    hosts = [host_of(name if "//" in name else f"//{name}") for name in args.allow_host]
    site = Site(
        frozenset({own_name, host_of(public_url or ""), *hosts} - {""}),
        frozenset(origin.lower().rstrip("/") for origin in args.allow_origin),
        any_address=is_everywhere,
    )
    with _listen(host, args.port, if_taken) as listener:
        shown = f"[{own_name}]" if ":" in own_name else own_name
        scheme = "https" if args.cert else "http"
        url = public_url or f"{scheme}://{shown}:{listener.getsockname()[1]}"
        yield Listening(listener, site, url)


def _check(args: argparse.Namespace, host: str) -> None:
    if args.key and not args.cert:
        raise BadInput("--key needs a certificate. Add --cert FILE.")
    if not (is_loopback(host) or args.cert or args.insecure_http):
        raise BadInput(
            f"Plain HTTP on {host!r} would show tokens and mail to the network. "
            "Use an SSH tunnel, give --cert and --key, or add --insecure-http."
        )
    if args.port > _HIGHEST_PORT:
        raise BadInput(f"--port must be at most {_HIGHEST_PORT}. 0 picks a free one.")


def _listen(host: str, port: int, if_taken: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise PanepalError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port.{if_taken}"
        ) from error
    # Connections inherit this. Without it each response waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


_WHITE_ON_BLACK = "\x1b[97;40m"
_PLAIN = "\x1b[0m"


def add_console_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the console").add_argument
    add("--control", action="store_true", help="also allow answering dialogs, interrupts, merges")
    add("--expires", default="24h", metavar="DURATION", help="login lifetime; default: 24h")


def require_user(home: Path) -> None:
    from panepal.team.callers import caller_of  # psutil is slow to import.

    homes = (one.home for one in workspaces.every(workspaces.of_home(home).root))
    callers = (caller_of(os.getpid(), each) for each in homes)
    if caller := next((one for one in callers if one.role is not Role.PERSON), None):
        raise NotAllowed(
            f"Only the user may open the console, not the agent {caller.name!r}. Ask the user to "
            "do it."
        )


def login_lifetime(args: argparse.Namespace) -> float:
    return parse_lifetime(args.expires, LONGEST_LOGIN_DAYS)


def last_console_url(home: Path) -> str:
    if url := remembered_url(workspaces.of_home(home).root, _CONSOLE_FILE):
        return url
    raise NotFound("No console has been served from this home. Run 'panepal web'.")


def print_link(home: Path, url: str, args: argparse.Namespace) -> None:
    link = f"{url}/login?code={Logins(home).add_link(login_lifetime(args))}"
    if sys.stderr.isatty() and not args.json:
        _draw_qr_code(link)
    warn(
        f"Open this link within {LINK_MINUTES} minutes. It works once, and anyone who uses it "
        "can direct your agents. Run 'panepal web link' for another."
    )
    if args.json:
        print_json({"url": url, "link": link})
    else:
        print(link)
    sys.stdout.flush()


def _draw_qr_code(link: str) -> None:
    """It has colours of its own, as a light terminal would show it inverted."""
    import segno

    picture = io.StringIO()
    segno.make(link, micro=False).terminal(picture, compact=True, border=2)
    for row in picture.getvalue().splitlines():
        print(f"{_WHITE_ON_BLACK}{row}{_PLAIN}", file=sys.stderr)


def configure_serve(parser: argparse.ArgumentParser) -> None:
    add_address_options(parser, DEFAULT_PORT)
    parser.add_argument("--web", action="store_true", help="serve the console too")
    add_console_options(parser)
    add = parser.add_argument_group("limits for each token").add_argument
    for flag, default, unit in (
        ("--max-body", Limits.body_mib, "MiB in a request"),
        ("--max-rate", Limits.rate, "requests a second"),
        ("--max-waiting", Limits.waiting, "calls that wait for mail"),
    ):
        add(flag, type=count, default=default, metavar="N", help=f"{unit}; default: {default}")
    add_json_option(parser)


def run_serve(args: argparse.Namespace) -> None:
    home = home_of(args)
    if 0 in (args.max_body, args.max_rate, args.max_waiting):
        raise BadInput("A limit of 0 would refuse every request. Use 1 or more.")
    if args.control and not args.web:
        raise BadInput("--control only applies to the console. Add --web.")
    if args.web:
        require_user(home)
        login_lifetime(args)
    with listening(args) as (listener, site, url):
        # Importing mcp takes a second, which a refusal should not have to wait for.
        from panepal.hub.server.app import Hub
        from panepal.hub.server.running import serve
        from panepal.hub.web.app import Console, NoConsole
        from panepal.hub.web.visit import Options

        def announce() -> None:
            warn(f"Serving {url}/mcp. To connect an agent, run 'panepal token add CHANNEL/NAME'.")
            if args.web:
                print_link(home, url, args)
            elif args.json:
                print_json({"url": url})
            else:
                print(url)
            sys.stdout.flush()

        remember_url(home, url)
        limits = Limits(args.max_body, args.max_rate, args.max_waiting)
        if args.web:
            remember_url(workspaces.of_home(home).root, url, _CONSOLE_FILE)
            options = Options(url, args.control, True, environ_for_host())
            hub = Hub(home, site, limits, partial(Console, home, options), has_console=True)
        else:
            hub = Hub(home, site, limits, lambda _: NoConsole(url))
        serve(hub, listener, args.cert, args.key, announce)
    warn("The hub has stopped.")


_IF_TAKEN = " If the console is running already, 'panepal web link' prints a new link."


def configure_web(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=("link", "list", "revoke"),
        help="print a new link, list the logins, or end one; omit it to serve the console",
    )
    parser.add_argument("login", nargs="?", metavar="ID", help="the login to revoke, or 'all'")
    add_console_options(parser)
    add_address_options(parser, DEFAULT_PORT + 1)
    add_workspace_option(parser)
    add_json_option(parser)


def run_web(args: argparse.Namespace) -> None:
    home = home_of(args)
    require_user(home)
    if (args.action == "revoke") != bool(args.login):
        raise BadInput("Only 'revoke' takes a login, and it needs one: panepal web revoke ID|all")
    if args.action and args.control:
        raise BadInput(
            "--control applies to the whole console. Restart the console with that flag."
        )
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

        remember_url(workspaces.of_home(home).root, url, _CONSOLE_FILE)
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
        rows = [
            (id, one.browser, minute_at(one.created), minute_at(one.expires)) for id, one in found
        ]
        print_table(("ID", "BROWSER", "MADE", "EXPIRES"), rows)
    else:
        warn("Nobody is logged in.")


def _revoke(logins: Logins, args: argparse.Namespace) -> None:
    id = None if args.login == "all" else args.login.lower()
    count = logins.revoke(id) if id else logins.revoke_all()
    addresses = Tokens(logins.home).made_in_console(id)
    if args.json:
        print_json({"revoked": count, "tokens": addresses})
    else:
        ended = counted(count, "login")
        warn(f"Ended {ended}." if id else f"Ended {ended} and every open link.")
    for address in addresses:
        command = ["panepal", "token", "revoke", address]
        if args.workspace:
            command += ["--workspace", args.workspace]
        if args.home:
            command += ["--home", str(args.home)]
        warn(
            f"{address} has a token from the console and still has access. To revoke it, run: "
            f"{shlex.join(command)}"
        )
