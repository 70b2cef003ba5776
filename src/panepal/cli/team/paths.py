"""The host runs in `/`, so each path is made absolute here, where the command was typed."""

import os


def absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def environ_for_host() -> dict[str, str]:
    environ = dict(os.environ)
    if config := environ.get("LETTERBOX_CONFIG"):
        environ["LETTERBOX_CONFIG"] = absolute(config)
    return environ
