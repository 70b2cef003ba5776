"""Prints the link that logs a browser in to the console."""

import argparse
import io
import json
import os
import sys
from pathlib import Path

from panepal.calls.callers import Role
from panepal.cli.output import print_json, warn
from panepal.errors import BadInput, NotAllowed, NotFound
from panepal.hub.urls import check_url
from panepal.hub.web.logins import LINK_MINUTES, LONGEST_LOGIN_DAYS, Logins
from panepal.mail.model.times import parse_duration
from panepal.mail.store import workspaces
from panepal.paths import write_private_file
from panepal.project_homes import trusted_path

_WHITE_ON_BLACK = "\x1b[97;40m"
_PLAIN = "\x1b[0m"


def add_console_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the console").add_argument
    add("--control", action="store_true", help="also allow answering dialogs, interrupts, merges")
    add("--expires", default="24h", metavar="DURATION", help="a login's life; default: 24h")


def require_person(home: Path) -> None:
    from panepal.team.callers import caller_of  # psutil is slow to import.

    homes = (one.home for one in workspaces.every(workspaces.of_home(home).root))
    callers = (caller_of(os.getpid(), each) for each in homes)
    if caller := next((one for one in callers if one.role is not Role.PERSON), None):
        raise NotAllowed(
            f"Only the person may open the console, and this comes from the agent {caller.name!r}. "
            "Ask the person to do it."
        )


def login_lifetime(args: argparse.Namespace) -> float:
    if not 0 < (seconds := parse_duration(args.expires)) <= LONGEST_LOGIN_DAYS * 86400:
        raise BadInput(
            f"--expires {args.expires} is out of range. "
            f"Give over 0 seconds and at most {LONGEST_LOGIN_DAYS}d."
        )
    return seconds


def remember_console_url(home: Path, url: str) -> None:
    write_private_file(_url_file(home), json.dumps({"version": 1, "url": url}).encode())


def last_console_url(home: Path) -> str:
    try:
        return check_url(json.loads(_url_file(home).read_bytes())["url"])
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise NotFound("No console has been served from this home. Run 'panepal web'.") from error


def _url_file(home: Path) -> Path:
    return trusted_path(workspaces.of_home(home).root, "hub") / "console.json"


def print_link(home: Path, url: str, args: argparse.Namespace) -> None:
    link = f"{url}/login?code={Logins(home).add_link(login_lifetime(args))}"
    if sys.stderr.isatty() and not args.json:
        _draw_qr_code(link)
    warn(
        f"Open this link within {LINK_MINUTES} minutes. It works once, and whoever uses it can "
        "direct your agents. 'panepal web link' prints another."
    )
    print_json({"url": url, "link": link}) if args.json else print(link)
    sys.stdout.flush()


def _draw_qr_code(link: str) -> None:
    """It has colours of its own, as a light terminal would show it inverted."""
    import segno

    picture = io.StringIO()
    segno.make(link, micro=False).terminal(picture, compact=True, border=2)
    for row in picture.getvalue().splitlines():
        print(f"{_WHITE_ON_BLACK}{row}{_PLAIN}", file=sys.stderr)
