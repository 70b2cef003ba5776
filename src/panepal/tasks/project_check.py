"""Finds the check that a target asks for, or guesses one to suggest."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from panepal.config.consent import ConsentNeeded, awaiting_consent
from panepal.config.settings import PROJECT_FILE, TaskSettings, load_settings
from panepal.errors import BadInput
from panepal.tasks.worktrees import Repository

# Each row is a file, something that it must hold, and the command. The first that fits is taken.
_SIGNS = (
    ("Makefile", r"(?m)^test *:", "make test"),
    ("justfile", r"(?m)^test\b.*:", "just test"),
    ("pnpm-lock.yaml", "", "pnpm test"),
    ("yarn.lock", "", "yarn test"),
    ("package.json", r'"test"\s*:\s*"(?!echo \\"Error)', "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("uv.lock", r'name = "pytest"', "uv run pytest"),
    ("pytest.ini", "", "pytest"),
    ("conftest.py", "", "pytest"),
    ("pyproject.toml", "pytest", "pytest"),
    ("tox.ini", "", "tox"),
    ("gradlew", "", "./gradlew test"),
    ("pom.xml", "", "mvn test"),
    ("mix.exs", "", "mix test"),
    (".rspec", "", "bundle exec rspec"),
)
# These programs do not fetch what a project needs by themselves. Each row is a file and a command.
_INSTALLS = {
    "npm": (("package-lock.json", "npm ci"), ("node_modules", "npm install --no-package-lock")),
    "pnpm": (("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),),
    "yarn": (("yarn.lock", "yarn install --frozen-lockfile"),),
    "mix": (("mix.lock", "mix deps.get"),),
}


class TargetNeedsConsent(ConsentNeeded):
    """`--trust` agrees only to the file that is checked out."""

    def __init__(self, file: Path, commands: Sequence[str], target: str) -> None:
        super().__init__(file, commands)
        self.args = (
            f"The {PROJECT_FILE} of {target} names commands that you have not agreed to run. "
            f"Switch to {target}, and try again.",
        )


def settings_of_target(repository: Repository, target: str) -> TaskSettings | None:
    """None if the user's checkout is on the target, or the target has no settings of its own."""
    project = repository.git
    if project.branch() == target:
        return None
    found = project.attempt("cat-file", "--filters", f"refs/heads/{target}:{PROJECT_FILE}")
    if found.returncode:
        return None
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, PROJECT_FILE)
        copy.write_bytes(found.stdout)
        try:
            settings = load_settings(repository.home, copy.parent, environ=project.environ)
        except BadInput as error:
            raise BadInput(str(error).replace(str(copy), f"{target}:{PROJECT_FILE}")) from error
    file = project.folder / PROJECT_FILE
    commands = settings.project_commands.get(copy, ())
    as_checked_out = replace(settings, project_commands={file: commands})
    if commands and file in awaiting_consent(repository.home, as_checked_out):
        raise TargetNeedsConsent(file, commands, target)
    return settings.tasks


def usual_check(project: Path) -> str | None:
    return next(_checks_of(project), None)


def runnable_check(project: Path, environ: Mapping[str, str]) -> str | None:
    """One that this machine can run, also in a clean checkout."""
    for command in _checks_of(project):
        program = command.split()[0]
        if program.startswith("./") or shutil.which(program, path=environ.get("PATH")):
            installs = (
                one for name, one in _INSTALLS.get(program, ()) if (project / name).exists()
            )
            return " && ".join([*islice(installs, 1), command])
    return None


def _checks_of(project: Path) -> Iterator[str]:
    for name, pattern, command in _SIGNS:
        content = None
        with suppress(OSError):
            content = (project / name).read_bytes()
        if content is not None and re.search(pattern.encode(), content):
            yield command
    if any(project.glob("tests/test_*.py")) or any(project.glob("test_*.py")):
        yield "pytest"
