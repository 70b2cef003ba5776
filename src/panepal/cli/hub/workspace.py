import argparse
import time

from panepal.cli.context import add_workspace_option, home_of
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.errors import BadInput, NotAllowed
from panepal.mail.model.units import parse_lifetime, parse_size, show_size
from panepal.mail.service import workspaces as managing
from panepal.mail.service.defaults import pane_name
from panepal.mail.store import workspaces
from panepal.mail.store.workspaces import Workspace
from panepal.times import iso_time, minute_at

_USAGE = {
    "list": "",
    "add": "NAME",
    "remove": "NAME",
    "quota": "NAME SIZE",
    "invite": "",
    "connect": "CODE",
    "disconnect": "NAME",
}
_LONGEST_INVITATION_DAYS = 30


def configure(parser: argparse.ArgumentParser) -> None:
    forms = "; ".join(f"{action} {words}".strip() for action, words in _USAGE.items())
    parser.add_argument("action", choices=_USAGE, metavar="ACTION", help=forms)
    parser.add_argument("words", nargs="*", metavar="ARGUMENT")
    parser.add_argument("--quota", metavar="SIZE", help="for add: such as 500M; default: 1G")
    parser.add_argument("--delete", action="store_true", help="for remove: erase its files too")
    parser.add_argument("--expires", metavar="DURATION", help="for invite; default: 1d")
    add_workspace_option(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    if name := pane_name():
        raise NotAllowed(
            f"This pane belongs to {name!r}. Manage workspaces from your own terminal."
        )
    action = args.action
    words = args.words
    if len(words) != len(_USAGE[action].split()):
        raise BadInput(f"Usage: panepal workspace {action} {_USAGE[action]}".strip())
    for flag, owner in (("quota", "add"), ("delete", "remove"), ("expires", "invite")):
        if vars(args)[flag] and action != owner:
            raise BadInput(f"--{flag} only applies to 'workspace {owner}'.")
    result = _act(workspaces.of_home(home_of(args)), args)
    if args.json:
        print_json(result)


def _act(own: Workspace, args: argparse.Namespace) -> object:
    match args.action, *args.words:
        case "add", name:
            size = parse_size(args.quota) if args.quota else managing.DEFAULT_QUOTA
            added = managing.add(own.root, name, size)
            warn(
                f"Added the workspace {added.name!r}. To connect an agent to it, run 'panepal "
                f"token invite CHANNEL/NAME --workspace {added.name}'."
            )
            return _summary(added)
        case "remove", name:
            kept = managing.remove(workspaces.named(own.root, name.lower()), delete=args.delete)
            files = f"Its files are kept in {kept}." if kept else "Its files are deleted."
            warn(f"Removed the workspace {name!r}, and ended its tokens and logins. {files}")
            return {"removed": name.lower(), "kept_in": kept and str(kept)}
        case "quota", name, text:
            managing.set_quota(workspaces.named(own.root, name.lower()), size := parse_size(text))
            warn(f"The quota of {name!r} is now {show_size(size) if size else 'none'}.")
            return _summary(workspaces.named(own.root, name.lower()))
        case ("invite",):
            return _invite(own, args)
        case "connect", code:
            other = managing.connect(own, code)
            warn(
                f"Connected {own.name!r} and {other!r}. Each sees the agents that the other has "
                "listed with 'panepal register --public'."
            )
            return {"workspace": own.name, "connected": other}
        case "disconnect", name:
            managing.disconnect(own, name.lower())
            warn(f"Disconnected {own.name!r} and {name!r}, and cancelled their open requests.")
            return {"workspace": own.name, "disconnected": name.lower()}
    return _list([own] if args.workspace else workspaces.every(own.root), args.json)


def _invite(own: Workspace, args: argparse.Namespace) -> object:
    seconds: float = managing.INVITATION_SECONDS
    if args.expires:
        seconds = parse_lifetime(args.expires, _LONGEST_INVITATION_DAYS)
    code = managing.invite(own, seconds)
    ends = time.time() + seconds
    if not args.json:
        warn(
            f"This code connects one workspace to {own.name!r}, until "
            f"{minute_at(ends)}. Enter it in their console, or run "
            "'panepal workspace connect CODE --workspace NAME'."
        )
        print(code)
    return {"workspace": own.name, "code": code, "expires_at": iso_time(ends)}


def _list(found: list[Workspace], as_json: bool) -> object:
    if as_json:
        return list(map(_summary, found))
    rows = [
        (
            each.name,
            show_size(workspaces.disk_usage(each.home)),
            show_size(each.record.quota) if each.record.quota else "none",
            ", ".join(each.record.connected),
        )
        for each in found
    ]
    print_table(("WORKSPACE", "USED", "QUOTA", "CONNECTED TO"), rows)
    return None


def _summary(workspace: Workspace) -> dict[str, object]:
    return {
        "name": workspace.name,
        "home": str(workspace.home),
        "used_bytes": workspaces.disk_usage(workspace.home),
        "quota_bytes": workspace.record.quota,
        "connected": workspace.record.connected,
    }
