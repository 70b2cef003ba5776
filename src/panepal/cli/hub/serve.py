import argparse
import socket
import sys

from panepal.cli.context import home_of
from panepal.cli.mail.options import count
from panepal.cli.output import print_json, warn
from panepal.cli.parser import add_json_option
from panepal.errors import BadInput, PanepalError
from panepal.hub.server.limits import Limits, Site
from panepal.hub.setup import remember_url
from panepal.hub.urls import DEFAULT_PORT, check_url, host_of, ip_of, is_loopback

_HIGHEST_PORT = 65535


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--host", default="127.0.0.1", metavar="H", help="default: 127.0.0.1, this machine only")
    add("--port", type=count, default=DEFAULT_PORT, metavar="P", help="default: %(default)s")
    add("--cert", metavar="FILE", help="the TLS certificate, as PEM")
    add("--key", metavar="FILE", help="its key")
    add("--insecure-http", action="store_true", help="allow plain HTTP on another address")
    add("--url", help="the hub as other machines reach it, if that is not by --host")
    add("--allow-host", action="append", default=[], metavar="NAME", help="another name for it")
    add("--allow-origin", action="append", default=[], metavar="ORIGIN", help="may be repeated")
    add = parser.add_argument_group("limits for each token").add_argument
    for flag, default, unit in (
        ("--max-body", Limits.body_mib, "MiB in a request"),
        ("--max-rate", Limits.rate, "requests a second"),
        ("--max-waiting", Limits.waiting, "calls that wait for mail"),
    ):
        add(flag, type=count, default=default, metavar="N", help=f"{unit}; default: {default}")
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    home, host = home_of(args), args.host.strip("[]").lower()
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
    with _listen(host, args.port) as listener:
        shown = f"[{own_name}]" if ":" in own_name else own_name
        url = public_url or f"http{'s' * bool(args.cert)}://{shown}:{listener.getsockname()[1]}"
        # Importing mcp takes a second, which a refusal should not have to wait for.
        from panepal.hub.server.app import Hub
        from panepal.hub.server.running import serve

        def announce() -> None:
            warn(f"Serving {url}/mcp. Let an agent in with 'panepal token add CHANNEL/NAME'.")
            print_json({"url": url}) if args.json else print(url)
            sys.stdout.flush()

        remember_url(home, url)
        hub = Hub(home, site, Limits(args.max_body, args.max_rate, args.max_waiting))
        serve(hub, listener, args.cert, args.key, announce)
    warn("The hub has stopped.")


def _check(args: argparse.Namespace, host: str) -> None:
    if args.key and not args.cert:
        raise BadInput("--key needs its certificate. Add --cert FILE.")
    if not (is_loopback(host) or args.cert or args.insecure_http):
        raise BadInput(
            f"Plain HTTP on {host!r} would show tokens and mail to the network. "
            "Use an SSH tunnel, give --cert and --key, or add --insecure-http."
        )
    if args.port > _HIGHEST_PORT:
        raise BadInput(f"--port must be at most {_HIGHEST_PORT}. 0 picks a free one.")
    if 0 in (args.max_body, args.max_rate, args.max_waiting):
        raise BadInput("A limit of 0 would refuse everything. Give 1 or more.")


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise PanepalError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        ) from error
    # Connections inherit this. Without it each response waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
