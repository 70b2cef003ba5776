"""Guesses a project's test command, to suggest it as the check."""

import re
from contextlib import suppress
from pathlib import Path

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


def usual_check(project: Path) -> str | None:
    for name, pattern, command in _SIGNS:
        with suppress(OSError):
            if re.search(pattern.encode(), (project / name).read_bytes()):
                return command
    return "pytest" if any(project.glob("tests/test_*.py")) else None
