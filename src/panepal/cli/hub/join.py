import argparse
import ssl
from pathlib import Path

from panepal.cli.context import home_of
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.errors import BadInput, NotFound
from panepal.hub.client import memberships
from panepal.hub.client.link import HubLink
from panepal.hub.client.memberships import Membership
from panepal.hub.protocol import Admission
from panepal.hub.urls import check_url, is_in_the_clear
from panepal.mail.service.projects import main_project
from panepal.names import check_agent_name, check_channel_name
from panepal.text import decode_lines


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "url", nargs="?", metavar="URL", help="the hub's URL; omit it to list joined hubs"
    )
    parser.add_argument("code", nargs="?", metavar="CODE", help="from 'panepal token invite'")
    parser.add_argument("--ca", type=Path, metavar="FILE", help="trust this certificate")
    parser.add_argument(
        "--insecure-http", action="store_true", help="allow plain HTTP to another machine"
    )
    parser.add_argument("--leave", metavar="CHANNEL[/NAME]", help="forget a token")
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    home = home_of(args)
    if args.leave and not args.url:
        _leave(home, args.leave.lower())
    elif args.url and args.code and not args.leave:
        _join(home, args)
    elif args.url:
        raise BadInput("Give both URL and CODE, or --leave alone. See 'panepal join --help'.")
    elif args.json:
        print_json([_summary(each) for each in memberships.load(home)])
    elif joined := memberships.load(home):
        print_table(("AGENT", "HUB"), [(each.address, each.url) for each in joined])
    else:
        warn("This machine has not joined a hub. Run 'panepal token invite' on the hub's machine.")


def _join(home: Path, args: argparse.Namespace) -> None:
    url = check_url(args.url)
    if is_in_the_clear(url) and not args.insecure_http:
        raise BadInput(
            f"Over plain HTTP, anyone between here and {url} could steal the token. Use an SSH "
            "tunnel or https, or add --insecure-http."
        )
    authority = _authority(args.ca) if args.ca else None
    # The code works once, so it is spent only when its token can be saved.
    with memberships.changing(home) as joined:
        link = HubLink(url, None, authority, warn)
        granted = link.call("join", Admission, {"code": args.code}, lambda: False)
        channel = check_channel_name(granted.channel)
        name = check_agent_name(granted.name)
        project = str(main_project(Path.cwd()))
        new = Membership(url, channel, name, granted.token, project, authority)
        joined[:] = [new, *(each for each in joined if each.address != new.address)]
    if args.json:
        print_json(_summary(new))
    warn(f"Joined {channel!r} as {name!r}. Mail commands and new agents here now use the hub.")
    if (home / "channels" / channel).is_dir():
        warn(
            f"The local channel {channel!r} is hidden until you run 'panepal join --leave "
            f"{channel}'."
        )


def _authority(path: Path) -> str:
    try:
        text = decode_lines(path.read_bytes())
        # The file may hold the key as well, which has no business in the home.
        end = ssl.PEM_FOOTER
        text = text[text.index(ssl.PEM_HEADER) : text.rindex(end) + len(end)]
        ssl.create_default_context(cadata=text)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it holds no certificate"
        raise BadInput(f"Cannot use {path}: {cause}. Give a certificate as a PEM file.") from error
    return text


def _leave(home: Path, which: str) -> None:
    with memberships.changing(home) as joined:
        leaving = [each for each in joined if which in (each.channel, each.address)]
        if not leaving:
            raise NotFound(
                f"This machine has not joined {which!r}. Run 'panepal join' to list joined hubs."
            )
        joined[:] = [each for each in joined if each not in leaving]
    for each in leaving:
        warn(f"Left {each.address}. On the hub, run: panepal token revoke {each.address}")


def _summary(membership: Membership) -> dict[str, str]:
    return {"url": membership.url, "channel": membership.channel, "name": membership.name}
