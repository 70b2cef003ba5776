"""Finds the check that a target asks for, or guesses one to suggest."""

import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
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
    for name, pattern, command in _SIGNS:
        with suppress(OSError):
            if re.search(pattern.encode(), (project / name).read_bytes()):
                return command
    return "pytest" if any(project.glob("tests/test_*.py")) else None
