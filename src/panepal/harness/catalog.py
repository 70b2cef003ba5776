"""The known harnesses and what is installed. The user's files override built-in ones."""

import re
import subprocess
from pathlib import Path

from panepal.errors import BadInput, PanepalError, did_you_mean
from panepal.harness.file import BUILTIN, load_harness_file
from panepal.harness.model import Harness, SharedServices
from panepal.paths import write_private_file
from panepal.tomlfile import toml_files


def load_harnesses(home: Path) -> dict[str, Harness]:
    """Every harness whose file loads, by name."""
    return {name: one for name, one in _load(_files(home)).items() if isinstance(one, Harness)}


def broken_harness_files(home: Path) -> dict[str, BadInput]:
    return {name: one for name, one in _load(_files(home)).items() if isinstance(one, BadInput)}


def find_harness(home: Path, name: str) -> Harness:
    if path := _files(home).get(name.lower()):
        return load_harness_file(path)
    harnesses = load_harnesses(home)
    aliased = {alias: one for one in harnesses.values() for alias in one.aliases}
    if name.lower() in aliased:
        return aliased[name.lower()]
    hint = did_you_mean(name, [*harnesses, *aliased]) or (
        f" Use one of {', '.join(harnesses)}, or describe it in a file in {home / 'harnesses'}."
    )
    raise BadInput(f"{name!r} is not a known harness.{hint}")


def shared_services(home: Path) -> SharedServices:
    """The services of every harness, since any pane can run any of them."""
    files = toml_files(BUILTIN), toml_files(home / "harnesses")
    harnesses = [one for each in files for one in _load(each).values() if isinstance(one, Harness)]
    return SharedServices(
        tuple(pattern for one in harnesses for pattern in one.shared.commands),
        tuple(name for one in harnesses for name in one.shared.variables),
    )


def _files(home: Path) -> dict[str, Path]:
    return toml_files(BUILTIN) | toml_files(home / "harnesses")


def _load(files: dict[str, Path]) -> dict[str, Harness | BadInput]:
    loaded: dict[str, Harness | BadInput] = {}
    for name, path in files.items():
        try:
            loaded[name] = load_harness_file(path)
        except BadInput as error:
            loaded[name] = error
    return loaded


def note_tools(home: Path, harness: Harness, *, missing: bool) -> None:
    """Remembers whether it last started without panepal's tools, so that `doctor` can say so."""
    if missing:
        write_private_file(_no_tools_file(home, harness), b"")
    else:
        _no_tools_file(home, harness).unlink(missing_ok=True)


def last_lacked_tools(home: Path, harness: Harness) -> bool:
    return _no_tools_file(home, harness).exists()


def _no_tools_file(home: Path, harness: Harness) -> Path:
    return home / "no-tools" / harness.name


def installed_version(harness: Harness, program: str, within_seconds: float) -> str | None:
    """None if it prints nothing that looks like one."""
    try:
        result = subprocess.run(
            [program, *harness.command[1:], "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=within_seconds,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise PanepalError(f"{program} does not run: {error}") from error
    if result.returncode:
        said = result.stderr.strip()[-200:] or f"status {result.returncode}"
        raise PanepalError(f"{program} does not run: {said}")
    found = re.search(r"\d+(?:\.\d+)+", result.stdout)
    return found[0] if found else None
