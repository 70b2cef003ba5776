"""Where `serve` and `web` listen, and the names that they answer to."""

import argparse
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from panepal.cli.mail.options import count
from panepal.errors import BadInput, PanepalError
from panepal.hub.server.limits import Site
from panepal.hub.urls import check_url, host_of, ip_of, is_loopback

_HIGHEST_PORT = 65535


class Listening(NamedTuple):
    listener: socket.socket
    site: Site
    url: str


def add_address_options(parser: argparse.ArgumentParser, port: int) -> None:
    add = parser.add_argument
    add("--host", default="127.0.0.1", metavar="H", help="default: 127.0.0.1, this machine only")
    add("--port", type=count, default=port, metavar="P", help="default: %(default)s")
    add("--cert", metavar="FILE", help="the TLS certificate, as PEM")
    add("--key", metavar="FILE", help="its key")
    add("--insecure-http", action="store_true", help="allow plain HTTP on another address")
    add("--url", help="how other machines reach it, if that is not by --host")
    add("--allow-host", action="append", default=[], metavar="NAME", help="another name for it")
    add("--allow-origin", action="append", default=[], metavar="ORIGIN", help="may be repeated")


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
        url = public_url or f"http{'s' * bool(args.cert)}://{shown}:{listener.getsockname()[1]}"
        yield Listening(listener, site, url)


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
