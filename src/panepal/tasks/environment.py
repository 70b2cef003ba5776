"""Keeps a task's agent and commands from running the code in the user's own checkout."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from panepal.git.command import REPOSITORY_VARIABLES

_PYTHON_ENVIRONMENTS = ("VIRTUAL_ENV", "CONDA_PREFIX")
# For a project at /app, `http://app` has no path, but `sqlite:////app/db` and `file:///app` do.
_START_OF_A_PATH = r"(?:(?<![\w./])|(?<=///)|(?<=file://))"


def task_environment(
    environ: Mapping[str, str], project: Path, folder: Path, home: Path, keep: Collection[str] = ()
) -> dict[str, str]:
    """Each path into `project` becomes the same path in `folder`.

    A variable that names something which only the project has, such as its `.venv`, is dropped.
    """
    roots = {str(project), os.path.realpath(project)}
    # The shell's own name for the folder may lead through a link.
    shown = Path(environ.get("PWD", project))
    roots |= {str(one) for one in (shown, *shown.parents) if os.path.realpath(one) in roots}
    inside = re.compile(rf"{_START_OF_A_PATH}(?:{_any_of(roots)})(?![^/:;,\s'\"])")
    # panepal's home and the user's are no part of the project, even if they lie in its folder.
    homes = [one for one in (str(home), environ.get("HOME", "")) if inside.match(one)]

    def move(found: re.Match[str]) -> str:
        is_in_a_home = any(found.string.startswith(one, found.start()) for one in homes)
        return found[0] if is_in_a_home else str(folder)

    result = {}
    for name, value in environ.items():
        moved = value if name in keep else inside.sub(move, value)
        is_lost = moved != value and os.path.exists(value) and not os.path.exists(moved)
        if not (is_lost or name in REPOSITORY_VARIABLES):
            result[name] = moved
    if editable := [inside.sub(move, one) for one in _import_paths(result) if inside.match(one)]:
        result["PYTHONPATH"] = os.pathsep.join(filter(None, [*editable, result.get("PYTHONPATH")]))
    return result


def _any_of(texts: Collection[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))


def _import_paths(environ: Mapping[str, str]) -> Iterator[str]:
    """The folders that editable installs have added to an active Python environment."""
    for prefix in filter(None, map(environ.get, _PYTHON_ENVIRONMENTS)):
        for packages in Path(prefix).glob("lib/python*/site-packages"):
            with suppress(OSError):
                for file in packages.glob("*.pth"):
                    yield from os.fsdecode(file.read_bytes()).splitlines()
                # For a flat layout, setuptools maps each package to its folder.
                for file in packages.glob("__editable___*_finder.py"):
                    mapped = re.findall(r"'\w+': '(/[^']+)'", os.fsdecode(file.read_bytes()))
                    yield from map(os.path.dirname, mapped)
