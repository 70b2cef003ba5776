"""Installs the pinned harnesses under .tools/: `python -m tests.real_harnesses.install [NAME…]`.

A harness that cannot be installed is reported, and its tests are skipped with the reason.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".tools" / "harnesses"
VIBE_PYTHON = (3, 12)


@dataclass(frozen=True)
class Pin:
    name: str
    registry: str
    package: str
    version: str

    @property
    def folder(self) -> Path:
        return TOOLS / f"{self.name}-{self.version}"

    @property
    def bin(self) -> Path:
        return self.folder / ("node_modules/.bin" if self.registry == "npm" else "bin")


PINS = {
    pin.name: pin
    for pin in (
        Pin("claude", "npm", "@anthropic-ai/claude-code", "2.1.358"),
        Pin("codex", "npm", "@openai/codex", "0.177.3"),
        Pin("gemini", "npm", "@google/gemini-cli", "0.72.0"),
        Pin("opencode", "npm", "opencode-ai", "1.19.5"),
        Pin("vibe", "pypi", "mistral-vibe", "3.0.2"),
    )
}
# From before status reports and the present screens. Only `record` installs these.
OLDER = {
    name: replace(PINS[name], version=version)
    for name, version in {"claude": "2.1.81", "codex": "0.130.0", "gemini": "0.36.0"}.items()
}

A2A_CLIENT = Pin("a2a-js", "npm", "@a2a-js/sdk", "1.3.0")
"""The official JavaScript client. It is a library, and has no program."""
_WANTED = {**PINS, A2A_CLIENT.name: A2A_CLIENT}


class CannotInstall(Exception):
    pass


def why_missing(name: str) -> str | None:
    """None if the harness is installed at its pinned version."""
    folder = _WANTED[name].folder
    if (folder / "installed").exists():
        return None
    failure = folder / "failed"
    reason = failure.read_text() if failure.exists() else "run `make test-harnesses`"
    return f"{name} {_WANTED[name].version} IS NOT INSTALLED: {reason}"


def install(pin: Pin) -> None:
    shutil.rmtree(pin.folder, ignore_errors=True)
    pin.folder.mkdir(parents=True)
    try:
        (_install_from_npm if pin.registry == "npm" else _install_from_pypi)(pin)
        if pin is not A2A_CLIENT and not os.access(pin.bin / pin.name, os.X_OK):
            raise CannotInstall(f"{pin.package} left no program named {pin.name}")
    except CannotInstall as error:
        (pin.folder / "failed").write_text(str(error))
    else:
        (pin.folder / "installed").touch()


def _install_from_npm(pin: Pin) -> None:
    # Two of the packages put their native program in place with an install script.
    (pin.folder / "package.json").write_text(f'{{"allowScripts": {{"{pin.package}": true}}}}')
    options = ["--no-audit", "--no-fund", "--save-exact", "--ignore-scripts=false"]
    _run("npm", "install", "--prefix", str(pin.folder), *options, f"{pin.package}@{pin.version}")


def _install_from_pypi(pin: Pin) -> None:
    python = next(filter(_is_new_enough, _pythons()), None)
    if python is None:
        raise CannotInstall("it needs Python 3.12 or newer, and none was found")
    _run(python, "-m", "venv", str(pin.folder))
    inside, wanted = str(pin.bin / "python"), f"{pin.package}=={pin.version}"
    if shutil.which("uv"):
        _run("uv", "pip", "install", "--compile-bytecode", "--python", inside, wanted)
    else:
        _run(inside, "-m", "pip", "install", wanted)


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
    check = f"import sys; sys.exit(sys.version_info < {VIBE_PYTHON})"
    return subprocess.run([python, "-c", check], capture_output=True).returncode == 0


def _run(*argv: str) -> None:
    try:
        result = subprocess.run(argv, capture_output=True, text=True, timeout=900)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CannotInstall(f"{argv[0]} did not run: {error}") from error
    if result.returncode:
        raise CannotInstall(f"{argv[0]} failed: {' '.join(result.stderr.split())[-400:]}")


def main(names: list[str]) -> None:
    for name in names or _WANTED:
        if why_missing(name):
            print(f"Installing {name} {_WANTED[name].version}…", flush=True)
            install(_WANTED[name])
        problem = why_missing(name)
        print(
            f"*** SKIPPED: {problem}" if problem else f"{name} {_WANTED[name].version} is installed"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
