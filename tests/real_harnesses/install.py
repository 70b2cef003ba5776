"""Installs the pinned harnesses under .tools/: `python -m tests.real_harnesses.install [NAME…]`.

A harness that cannot be installed is reported, and its tests are skipped with the reason.
"""

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.real_harnesses.fixture import all_fixtures

TOOLS = (Path(__file__).parents[2] / ".tools" / "harnesses").resolve()
VERSIONS_VARIABLE = "REAL_HARNESS_VERSIONS"
"""JSON that gives some harnesses another version than the tested one."""
OLDEST_PYTHON = (3, 12)
OLDEST_NEW_NODE = (22, 19)
_DOWNLOADS_AT_ONCE = 2


@dataclass(frozen=True)
class Pin:
    name: str
    registry: str
    package: str
    version: str
    program: str | None = None
    needs_new_node: bool = False
    helper_programs: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        return TOOLS / f"{self.name}-{self.version}"

    @property
    def bin(self) -> Path:
        return self.folder / ("node_modules/.bin" if self.registry == "npm" else "bin")

    @property
    def is_installed(self) -> bool:
        return (self.folder / "installed").exists()


A2A_CLIENT = Pin("a2a-js", "npm", "@a2a-js/sdk", "1.3.0")
"""The official JavaScript client. It is a library, and has no program."""
_NODE_BUILDS = (
    Pin("node", "conda-forge", "nodejs", "24", "node"),
    Pin("node-from-npm", "npm", "node", "24", "node"),
)


def pin_of(name: str) -> Pin:
    if name == A2A_CLIENT.name:
        return A2A_CLIENT
    fixture = all_fixtures()[name]
    harness, versions = fixture.harness, json.loads(os.environ.get(VERSIONS_VARIABLE, "{}"))
    version, program = versions.get(name, harness.tested_version), harness.command[0]
    needs = fixture.needs_new_node, fixture.helper_programs
    return Pin(name, fixture.registry, fixture.package, version, program, *needs)


def newest_version(pin: Pin) -> str:
    if pin.registry == "npm":
        return _run("npm", "view", pin.package, "version").strip()
    if pin.registry == "conda-forge":
        found = _run("micromamba", "search", "-c", "conda-forge", pin.package)
        return re.search(r"(?m)^ *Version +(\d\S*)", found)[1]
    found = _run(_python(), "-m", "pip", "index", "versions", pin.package)
    return re.search(r"\((.+?)\)", found)[1]


@cache
def new_node_folder() -> Path:
    """That of the Node on PATH if it is new enough, or else of one that is installed for this."""
    if node := shutil.which("node"):
        version = tuple(map(int, _run(node, "--version").strip("v\n").split(".")[:2]))
        if version >= OLDEST_NEW_NODE:
            return Path(node).resolve().parent
    for pin in _NODE_BUILDS:
        if not any(one.is_installed for one in _NODE_BUILDS):
            install(pin)
        if pin.is_installed:
            return pin.bin
    raise CannotInstall(f"it needs Node 22.19 or newer: {(pin.folder / 'failed').read_text()}")


class CannotInstall(Exception):
    pass


def why_missing(name: str) -> str | None:
    """None if the harness is installed at its pinned version."""
    if (pin := pin_of(name)).is_installed:
        return None
    failure = pin.folder / "failed"
    reason = failure.read_text() if failure.exists() else "run `make test-harnesses`"
    return f"{name} {pin.version} IS NOT INSTALLED: {reason}"


def install(pin: Pin) -> None:
    """Another thread or process may be installing it too."""
    TOOLS.mkdir(parents=True, exist_ok=True)
    with open(f"{pin.folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not pin.is_installed:
            print(f"Installing {pin.name} {pin.version}…", flush=True)
            _install(pin)


def _install(pin: Pin) -> None:
    shutil.rmtree(pin.folder, ignore_errors=True)
    pin.folder.mkdir(parents=True)
    installers = {
        "npm": _install_from_npm,
        "pypi": _install_from_pypi,
        "conda-forge": _install_from_conda,
    }
    try:
        installers[pin.registry](pin)
        for pattern in pin.helper_programs:
            for path in pin.folder.glob(pattern):
                path.chmod(0o755)
        if pin.program and not os.access(pin.bin / pin.program, os.X_OK):
            raise CannotInstall(f"{pin.package} left no program named {pin.program}")
    except CannotInstall as error:
        pin.folder.mkdir(exist_ok=True)
        (pin.folder / "failed").write_text(str(error))
    else:
        (pin.folder / "installed").touch()


def _install_from_npm(pin: Pin) -> None:
    # Some packages put their native program in place with an install script.
    (pin.folder / "package.json").write_text(f'{{"allowScripts": {{"{pin.package}": true}}}}')
    options = ["--no-audit", "--no-fund", "--save-exact", "--ignore-scripts=false"]
    path = [os.environ["PATH"]]
    if pin.needs_new_node:
        path.insert(0, str(new_node_folder()))
    wanted = f"{pin.package}@{pin.version}"
    _run(
        "npm", "install", "--prefix", str(pin.folder), *options, wanted, PATH=os.pathsep.join(path)
    )


def _install_from_conda(pin: Pin) -> None:
    pin.folder.rmdir()  # micromamba refuses a folder that it has not made.
    options = ["-y", "-q", "-p", str(pin.folder), "-c", "conda-forge"]
    _run("micromamba", "create", *options, f"{pin.package}={pin.version}")


def _install_from_pypi(pin: Pin) -> None:
    _run(_python(), "-m", "venv", str(pin.folder))
    inside, wanted = str(pin.bin / "python"), f"{pin.package}=={pin.version}"
    if shutil.which("uv"):
        _run("uv", "pip", "install", "--compile-bytecode", "--python", inside, wanted)
    else:
        _run(inside, "-m", "pip", "install", wanted)


def _python() -> str:
    if (python := next(filter(_is_new_enough, _pythons()), None)) is None:
        raise CannotInstall("it needs Python 3.12 or newer, and none was found")
    return python


def _pythons() -> Iterator[str]:
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")) / "versions"
    uv = Path.home() / ".local/share/uv/python"
    for minor in ("3.12", "3.13", "3.14"):
        if on_path := shutil.which(f"python{minor}"):
            yield on_path
        yield from map(str, pyenv.glob(f"{minor}.*/bin/python"))
        yield from map(str, uv.glob(f"cpython-{minor}.*/bin/python3"))
    yield sys.executable


def _is_new_enough(python: str) -> bool:
    check = f"import sys; sys.exit(sys.version_info < {OLDEST_PYTHON})"
    return subprocess.run([python, "-c", check], capture_output=True).returncode == 0


def _run(*argv: str, **variables: str) -> str:
    try:
        env = os.environ | variables
        result = subprocess.run(argv, capture_output=True, text=True, timeout=900, env=env)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CannotInstall(f"{argv[0]} did not run: {error}") from error
    if result.returncode:
        raise CannotInstall(f"{argv[0]} failed: {' '.join(result.stderr.split())[-400:]}")
    return result.stdout


def main(names: list[str]) -> None:
    pins = [pin_of(name) for name in names or [*all_fixtures(), A2A_CLIENT.name]]
    with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
        list(pool.map(install, pins))
    for pin in pins:
        if problem := why_missing(pin.name):
            print(f"*** SKIPPED: {problem}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
