"""Prints what the running Python's panepal declares: commands, settings and the Python API.

It is run as a script, so that the release can run it too.
"""

import inspect
import json
import sys
from pathlib import Path

import panepal
from panepal.cli.commands import COMMANDS, START
from panepal.cli.parser import Parser, add_command
from panepal.config import load_settings
from panepal.config.play import load_play
from panepal.config.themes import load_theme
from panepal.harness import find_harness, load_harnesses

FILES = Path(__file__).with_name("files")
MESSAGE_ATTRIBUTES = (
    *("id", "short_id", "channel", "sender", "recipient", "timestamp", "body", "subject"),
    *("labels", "source", "in_reply_to", "thread", "is_request", "origin", "parse_error"),
)


def flags(command):
    found = {}
    positionals = (f"argument {number}" for number in range(1, 9))
    for action in add_command(Parser(), command)._actions:
        for name in action.option_strings or [next(positionals)]:
            found[name] = {
                "kind": type(action).__name__,
                "count": action.nargs,
                "default": action.default,
                "required": bool(action.option_strings) and action.required,
                "choices": dict.fromkeys(action.choices or (), True),
            }
    return found


def parameters(function):
    return {
        name: {
            "kind": each.kind.name,
            "default": repr(each.default),
            "position": None if each.kind is each.KEYWORD_ONLY else position,
        }
        for position, (name, each) in enumerate(inspect.signature(function).parameters.items())
    }


def python_api():
    ada, bob = (panepal.open_channel("api", name=name) for name in ("ada", "bob"))
    asked = ada.send("Why?", to="bob", request=True, subject="S", labels=["l"], key="k")
    steps = [bob.wait(0), len(bob.inbox()), len(bob.read(1)), bob.inbox(), bob.wait(0)]
    answer = bob.send("So.", in_reply_to=asked.id)
    try:
        ada.send("x", to="nobody")
    except panepal.PanepalError:
        steps.append("refused")
    methods = (getattr(panepal.Mailbox, name) for name in ("send", "inbox", "read", "wait"))
    return {
        "names": dict.fromkeys(panepal.__all__, True),
        "signatures": {one.__name__: parameters(one) for one in (panepal.open_channel, *methods)},
        "mailbox": [ada.channel, ada.name, *steps],
        "messages": [
            {name: getattr(message, name) for name in MESSAGE_ATTRIBUTES} | message.to_json()
            for message in (asked, answer)
        ],
    }


def fields(value, names):
    return {name: getattr(value, name) for name in names.split()}


def settings(environ):
    loaded = load_settings(FILES / "home", FILES / "project", environ=environ)
    return fields(loaded, "prefix keys theme layout scrollback loop_guard alert") | {
        "agents": [fields(one, "name harness role folder args worktree") for one in loaded.agents],
        "harnesses": {
            name: fields(one, "command args notice") for name, one in loaded.harnesses.items()
        },
    }


def harness(name):
    found = find_harness(FILES / "home", name)
    delays = "enter_delay start_delay needs_cursor expects_report expects_tools"
    return fields(found, "name title command args aliases notice install_hint tested_version") | {
        "input": fields(found.box, f"pattern placeholder {delays}"),
        "rules": [fields(rule, "name state patterns hold") for rule in found.rules],
    }


def files():
    variables = {"PREFIX": "f2", "THEME": "ember", "LAYOUT": "tabs", "ALERT": "off"}
    variables |= {"SCROLLBACK": "7", "LOOP_GUARD": "8"}
    play, theme = load_play(FILES / "home", "own"), load_theme(FILES / "home", "own")
    builtin = load_harnesses(FILES)
    return {
        "settings": settings({}),
        "variables": settings({f"PANEPAL_{name}": value for name, value in variables.items()}),
        "default keys": load_settings(FILES, FILES, environ={}).keys,
        "play": {
            "roles": play.roles,
            "steps": [fields(step, "title to say wait_for until sealed") for step in play.steps],
        },
        "theme": theme.colors,
        "harness": harness("own-alias"),
        "extended": fields(find_harness(FILES / "home", "extended"), "title command"),
        "built in": {name: dict.fromkeys(one.aliases, True) for name, one in builtin.items()},
    }


if __name__ == "__main__":
    commands = {name: flags(command) for name, command in {"": START, **COMMANDS}.items()}
    surface = {"commands": commands, "python": python_api(), "files": files()}
    text = json.dumps(surface, default=lambda value: getattr(value, "pattern", str(value)))
    sys.stdout.write(text.replace(str(FILES), "<files>"))
