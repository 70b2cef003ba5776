import argparse
import sys
from functools import partial

from panepal.cli.context import home_of
from panepal.cli.hub.links import (
    add_console_options,
    login_lifetime,
    print_link,
    remember_console_url,
    require_person,
)
from panepal.cli.hub.listening import add_address_options, listening
from panepal.cli.mail.options import count
from panepal.cli.output import print_json, warn
from panepal.cli.parser import add_json_option
from panepal.cli.team.paths import environ_for_host
from panepal.errors import BadInput
from panepal.hub.server.limits import Limits
from panepal.hub.setup import remember_url
from panepal.hub.urls import DEFAULT_PORT


def configure(parser: argparse.ArgumentParser) -> None:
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


def run(args: argparse.Namespace) -> None:
    home = home_of(args)
    if 0 in (args.max_body, args.max_rate, args.max_waiting):
        raise BadInput("A limit of 0 would refuse everything. Give 1 or more.")
    if args.control and not args.web:
        raise BadInput("--control is for the console. Add --web.")
    if args.web:
        require_person(home)
        login_lifetime(args)
    with listening(args) as (listener, site, url):
        # Importing mcp takes a second, which a refusal should not have to wait for.
        from panepal.hub.server.app import Hub
        from panepal.hub.server.running import serve
        from panepal.hub.web.app import Console
        from panepal.hub.web.responses import NoConsole
        from panepal.hub.web.visit import Options

        def announce() -> None:
            warn(f"Serving {url}/mcp. Let an agent in with 'panepal token add CHANNEL/NAME'.")
            if args.web:
                print_link(home, url, args)
            else:
                print_json({"url": url}) if args.json else print(url)
                sys.stdout.flush()

        remember_url(home, url)
        limits = Limits(args.max_body, args.max_rate, args.max_waiting)
        if args.web:
            remember_console_url(home, url)
            options = Options(url, args.control, True, environ_for_host())
            hub = Hub(home, site, limits, partial(Console, home, options), has_console=True)
        else:
            hub = Hub(home, site, limits, lambda _: NoConsole(url))
        serve(hub, listener, args.cert, args.key, announce)
    warn("The hub has stopped.")
