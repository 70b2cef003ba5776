import argparse
import time
from dataclasses import replace
from pathlib import Path

from panepal.cli.context import add_workspace_option, channel_of, home_of
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.errors import BadInput, NotFound, did_you_mean
from panepal.hub.tokens import Grant, Tokens, check_token_name, parse_reach
from panepal.hub.urls import A2A, check_url, join_command, last_url, setup_lines
from panepal.mail.model.units import parse_lifetime
from panepal.mail.store import workspaces
from panepal.names import ALL, check_channel_name
from panepal.times import iso_time, minute_at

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
        help="also allow listing and writing to this channel, or 'all'; repeatable",
    )
    parser.add_argument(
        "--expires", metavar="DURATION", help="token lifetime, such as 8h; default: none"
    )
    parser.add_argument(
        "--code-expires",
        default="10m",
        metavar="DURATION",
        help="invitation lifetime; default: 10m",
    )
    parser.add_argument("--url", help="the hub's URL, as seen from the other machine")
    add_workspace_option(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    home = home_of(args)
    if args.action == "list":
        _list(Tokens(home), args.json)
        return
    if not args.address:
        raise BadInput(f"Name the agent, for example: panepal token {args.action} shop/laptop")
    channel, slash, name = args.address.rpartition("/")
    channel = check_channel_name(channel) if slash else channel_of(args)
    reach = parse_reach(one for given in args.allow for one in given.split(","))
    grant = Grant(channel, check_token_name(name), reach, time.time(), None)
    if args.action == "revoke":
        _revoke(Tokens(home), grant.address, args.json)
        return
    url = check_url(args.url) if args.url else last_url(workspaces.of_home(home).root)
    lifetime = parse_lifetime(args.expires, _LONGEST_TOKEN_DAYS) if args.expires else None
    if warning := Tokens(home).warning_for(grant):
        warn(warning)
    if args.action == "add":
        _add(home, grant, lifetime, url, args)
    else:
        _invite(home, grant, lifetime, url, args)


def _add(
    home: Path, grant: Grant, lifetime: float | None, url: str, args: argparse.Namespace
) -> None:
    grant = replace(grant, expires=lifetime and grant.created + lifetime)
    token = Tokens(home).issue(grant)
    lines = setup_lines(url, token)
    if args.json:
        urls = {"url": f"{url}/mcp", "a2a_url": f"{url}{A2A}"}
        print_json({"token": token, **urls, "setup": lines, **_summary(grant)})
        return
    warn(f"The token for {grant.address} is shown only once. Paste the line for your harness.")
    print(token, *(f"# {harness}\n{line}" for harness, line in lines.items()), sep="\n\n")


def _invite(
    home: Path, grant: Grant, lifetime: float | None, url: str, args: argparse.Namespace
) -> None:
    expires = grant.created + parse_lifetime(args.code_expires, _LONGEST_INVITATION_DAYS)
    grant = replace(grant, expires=expires, token_lifetime=lifetime)
    code = Tokens(home).invite(grant)
    line = join_command(url, code)
    if args.json:
        print_json({"code": code, "url": url, "command": line, **_summary(grant)})
    else:
        warn(f"Run this on the other machine before {minute_at(expires)}. It works once.")
        print(line)


def _revoke(tokens: Tokens, address: str, as_json: bool) -> None:
    if not (count := tokens.revoke(address)):
        known = [grant.address for _, grant in tokens.listed()]
        hint = did_you_mean(address, known) or " See 'panepal token list'."
        raise NotFound(f"{address} has no token.{hint}")
    if as_json:
        print_json({"revoked": count})
    else:
        warn(f"Revoked the tokens and invitations of {address}: {count} in all.")


def _list(tokens: Tokens, as_json: bool) -> None:
    found = [("expired" if grant.has_expired else kind, grant) for kind, grant in tokens.listed()]
    if as_json:
        print_json([{"kind": kind, **_summary(grant)} for kind, grant in found])
    elif found:
        rows = [_row(kind, grant) for kind, grant in found]
        print_table(("AGENT", "KIND", "ALSO REACHES", "MADE", "EXPIRES"), rows)
    else:
        warn("There are no tokens. Create one with 'panepal token add CHANNEL/NAME'.")


def _allowed(grant: Grant) -> list[str]:
    return [ALL] if grant.reach is None else list(grant.reach)


def _row(kind: str, grant: Grant) -> tuple[str, ...]:
    expires = "never" if grant.expires is None else minute_at(grant.expires)
    return grant.address, kind, ", ".join(_allowed(grant)), minute_at(grant.created), expires


def _summary(grant: Grant) -> dict[str, object]:
    return {
        "channel": grant.channel,
        "name": grant.name,
        "allow": _allowed(grant),
        "created_at": iso_time(grant.created),
        "expires_at": iso_time(grant.expires),
    }
