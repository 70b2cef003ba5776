"""`panepal harness`: lists the harnesses, and helps to describe a new or changed one."""

import argparse
import os
from pathlib import Path

from panepal.cli.context import home_of
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.errors import BadInput
from panepal.names import is_name
from panepal.paths import write_private_file


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("list", "new", "record", "check"))
    parser.add_argument("harness", nargs="?", metavar="HARNESS")
    parser.add_argument(
        "--file", metavar="FILE", help="the recording to use instead of the default one"
    )
    add_json_option(parser)
    parser.epilog = "With 'record', arguments after -- are passed to the harness."
    parser.set_defaults(passed_on=[])


def run(args: argparse.Namespace) -> int:
    home = home_of(args)
    if args.action == "list":
        _list(home, args.json)
        return 0
    if not args.harness:
        raise BadInput(f"Name a harness, for example: panepal harness {args.action} mycli")
    if args.action == "new":
        _new(home, args.harness.lower(), args.json)
        return 0
    from panepal.cli.harness.recording import check, record
    from panepal.harness import find_harness

    harness = find_harness(home, args.harness)
    path = Path(args.file or home / "harnesses" / f"{harness.name}.screens.json").expanduser()
    if args.action == "check":
        return check(harness, path, args.json)
    return record(home, harness, args.passed_on, path)


def _list(home: Path, as_json: bool) -> None:
    from panepal.config import load_settings
    from panepal.harness import broken_harness_files, load_harnesses, locate

    settings = load_settings(home, home)
    found = [
        {
            "name": name,
            "title": harness.title,
            "program": locate(settings.applied_to(harness), os.environ),
            "tested_version": harness.tested_version,
            "woken": harness.wakeable,
            "file": str(harness.path),
        }
        for name, harness in load_harnesses(home).items()
    ]
    if as_json:
        print_json(found)
    else:
        rows = [
            (one["name"], one["title"], one["tested_version"] or "-", one["program"] or "not found")
            for one in found
        ]
        print_table(("NAME", "TITLE", "TESTED WITH", "PROGRAM"), rows)
    for error in broken_harness_files(home).values():
        warn(str(error))


def _new(home: Path, name: str, as_json: bool) -> None:
    from panepal.harness.file import BUILTIN
    from panepal.tomlfile import toml_files

    if not is_name(name):
        raise BadInput(f"{name[:40]!r} is not a valid name. Use letters, digits, '-' and '_'.")
    if existing := toml_files(home / "harnesses").get(name):
        raise BadInput(f"{existing} already exists. Edit it, or choose another name.")
    template = "extending_template" if name in toml_files(BUILTIN) else "template"
    text = BUILTIN.with_name(f"{template}.toml").read_text("utf-8").replace("NAME", name)
    path = home / "harnesses" / f"{name}.toml"
    write_private_file(path, text.encode())
    if as_json:
        print_json({"file": str(path)})
    else:
        print(path)
    warn(f"Edit that file, then run: panepal harness record {name}")
