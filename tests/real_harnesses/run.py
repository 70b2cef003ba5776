"""Installs the harnesses and runs their tests: `python -m tests.real_harnesses.run --help`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.real_harnesses import install, results
from tests.real_harnesses.fixture import all_fixtures
from tests.real_harnesses.offline import isolate
from tests.support.fork_server import STARTUP_VARIABLES


def parse_arguments():
    parser = argparse.ArgumentParser(epilog="Other arguments go to pytest.", allow_abbrev=False)
    parser.add_argument("--only", default="", metavar="NAMES", help="these, with blanks between")
    parser.add_argument("--latest", action="store_true", help="try the newest versions")
    parser.add_argument("--short", action="store_true", help="only each harness's main path")
    parser.add_argument("--install", action="store_true", help="install them, and run no test")
    args, for_pytest = parser.parse_known_args()
    if unknown := set(args.only.split()) - all_fixtures().keys():
        parser.error(f"{min(unknown)} has no fixture. There are: {', '.join(all_fixtures())}")
    return args, for_pytest


def main():
    args, for_pytest = parse_arguments()
    names = args.only.split() or list(all_fixtures())
    if args.latest:
        newest = {name: install.newest_version(install.pin_of(name)) for name in names}
        os.environ[install.VERSIONS_VARIABLE] = json.dumps(newest)
    # Some of a harness's tests run it beside another.
    beside = [name for name, one in all_fixtures().items() if one.is_core]
    if not args.short:
        beside.append(install.A2A_CLIENT.name)
    install.main(list(dict.fromkeys([*names, *beside])))
    if args.install:
        return
    missing = list(filter(None, map(install.why_missing, names)))
    isolate()
    # A harness's sandbox puts a `.git` into /tmp for a moment, which misleads other tests.
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        outcomes = Path(folder, "outcomes.jsonl")
        outcomes.touch()
        options = [f"--basetemp={folder}/t", f"--outcomes={outcomes}", f"--only={args.only}"]
        if args.short:
            options.append("--short")
        tests = ["-m", "real_harness", str(Path(__file__).parent), *options, *for_pytest]
        # The fork server only serves processes that have the same Python settings as pytest.
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(STARTUP_VARIABLES)
        }
        command = [sys.executable, "-m", "pytest", *tests]
        status = subprocess.run(command, env=env | {"LANG": "C.UTF-8"}).returncode
        found = [json.loads(line) for line in outcomes.read_text().splitlines()]
    if not (args.latest or args.short):
        results.save(found)
    print(*results.report(found), *missing, sep="\n")
    # A newest version that no longer installs is news; a pinned one is this machine's trouble.
    sys.exit(status or bool(args.latest and missing))


if __name__ == "__main__":
    main()
