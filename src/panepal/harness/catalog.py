"""The built-in harnesses and the user's own, which win where names are the same."""

from pathlib import Path

from panepal.errors import BadInput, did_you_mean
from panepal.harness.file import BUILTIN, load_harness_file
from panepal.harness.model import Harness, SharedServices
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
    """Those of every harness, since any pane can run any of them."""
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
