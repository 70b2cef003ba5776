import argparse
import shlex
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from panepal.cli.context import add_workspace_option, channel_of, home_of
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.errors import BadInput, NotFound, did_you_mean
from panepal.hub.tokens import Grant, Tokens, check_token_name
from panepal.hub.urls import A2A, check_url, is_in_the_clear, last_url, setup_lines
from panepal.mail.model.units import parse_duration
from panepal.mail.operations import directory
from panepal.mail.operations.local import LocalConnection
from panepal.mail.store import workspaces
from panepal.names import ALL, check_channel_name

_LONGEST_TOKEN_DAYS = 3650
_LONGEST_INVITATION_DAYS = 1


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("add", "invite", "revoke", "list"))
    parser.add_argument("address", nargs="?", metavar="CHANNEL/NAME")
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="CHANNEL",
        help="another channel that it may list and write to, or 'all'; may be repeated",
    )
    parser.add_argument(
        "--expires", metavar="DURATION", help="the token's life, such as 8h; default: none"
    )
    parser.add_argument(
        "--code-expires", default="10m", metavar="DURATION", help="the invitation's; default: 10m"
    )
    parser.add_argument("--url", help="the hub as the other machine reaches it")
    add_workspace_option(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    home = home_of(args)
    if args.action == "list":
        _list(Tokens(home), args.json)
        return
    if not args.address:
        raise BadInput(f"Say whose token it is, as in: panepal token {args.action} shop/laptop")
    channel, slash, name = args.address.rpartition("/")
    channel = check_channel_name(channel) if slash else channel_of(args)
    grant = Grant(channel, check_token_name(name), _reach(args.allow), time.time(), None)
    if args.action == "revoke":
        _revoke(Tokens(home), grant.address, args.json)
        return
    url = check_url(args.url) if args.url else last_url(workspaces.of_home(home).root)
    lifetime = _lifetime(args.expires, _LONGEST_TOKEN_DAYS) if args.expires else None
    _warn_of_surprises(home, grant)
    (_add if args.action == "add" else _invite)(home, grant, lifetime, url, args)


def _add(
    home: Path, grant: Grant, lifetime: float | None, url: str, args: argparse.Namespace
) -> None:
    grant = replace(grant, expires=lifetime and grant.created + lifetime)
    directory.register(LocalConnection(home, grant.channel, grant.caller))
    token = Tokens(home).add(grant)
    lines = setup_lines(url, token)
    if args.json:
        urls = {"url": f"{url}/mcp", "a2a_url": f"{url}{A2A}"}
        print_json({"token": token, **urls, "setup": lines, **_summary(grant)})
        return
    warn(f"The token for {grant.address} is shown only this once. Paste its harness's line.")
    print(token, *(f"# {harness}\n{line}" for harness, line in lines.items()), sep="\n\n")


def _invite(
    home: Path, grant: Grant, lifetime: float | None, url: str, args: argparse.Namespace
) -> None:
    expires = grant.created + _lifetime(args.code_expires, _LONGEST_INVITATION_DAYS)
    grant = replace(grant, expires=expires, token_lifetime=lifetime)
    code = Tokens(home).invite(grant)
    line = shlex.join(["panepal", "join", url, code, *["--insecure-http"] * is_in_the_clear(url)])
    if args.json:
        print_json({"code": code, "url": url, "command": line, **_summary(grant)})
    else:
        warn(f"Run this on the other machine before {_local(expires)}. It works once.")
        print(line)


def _revoke(tokens: Tokens, address: str, as_json: bool) -> None:
    if not (count := tokens.revoke(address)):
        known = [each.grant.address for each in (*tokens.tokens(), *tokens.invitations())]
        hint = did_you_mean(address, known) or " See 'panepal token list'."
        raise NotFound(f"{address} has no token.{hint}")
    if as_json:
        print_json({"revoked": count})
    else:
        warn(f"Revoked {count} token(s) and invitation(s) of {address}.")


def _list(tokens: Tokens, as_json: bool) -> None:
    found = [("expired" if e.grant.has_expired else "token", e.grant) for e in tokens.tokens()]
    found += [("invitation", each.grant) for each in tokens.invitations()]
    found.sort(key=lambda pair: (pair[1].address, pair[1].created))
    if as_json:
        print_json([{"kind": kind, **_summary(grant)} for kind, grant in found])
    elif found:
        rows = [
            (
                each.address,
                kind,
                ", ".join(_allowed(each)),
                *map(_local, (each.created, each.expires)),
            )
            for kind, each in found
        ]
        print_table(("AGENT", "KIND", "ALSO REACHES", "MADE", "EXPIRES"), rows)
    else:
        warn("There are no tokens. Make one with 'panepal token add CHANNEL/NAME'.")


def _warn_of_surprises(home: Path, grant: Grant) -> None:
    mail = LocalConnection(home, grant.channel)
    if not mail.exists():
        known = [summary.name for summary in directory.channels(mail)]
        warn(f"The channel {grant.channel!r} is new.{did_you_mean(grant.channel, known)}")
        return
    with suppress(NotFound):
        if directory.whois(mail, grant.address).present:
            warn(f"{grant.address} is running now. This token will share its name and its mail.")


def _reach(allowed: list[str]) -> tuple[str, ...] | None:
    names = [name.strip().lower() for given in allowed for name in given.split(",")]
    return None if {ALL, "*"} & {*names} else tuple(sorted(set(map(check_channel_name, names))))


def _allowed(grant: Grant) -> list[str]:
    return [ALL] if grant.reach is None else list(grant.reach)


def _lifetime(text: str, most_days: int) -> float:
    seconds = parse_duration(text)
    if not 0 < seconds <= most_days * 86400:
        raise BadInput(f"{text!r} is out of range. Give over 0 seconds and at most {most_days}d.")
    return seconds


def _local(seconds: float | None) -> str:
    return "never" if seconds is None else f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"


def _summary(grant: Grant) -> dict[str, object]:
    created, expires = (
        seconds and datetime.fromtimestamp(seconds, UTC).isoformat()
        for seconds in (grant.created, grant.expires)
    )
    return {
        "channel": grant.channel,
        "name": grant.name,
        "allow": _allowed(grant),
        "created_at": created,
        "expires_at": expires,
    }
