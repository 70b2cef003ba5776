"""What the demo's agents say, and the throw-away repository that they work in."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from panepal.config.consent import give_consent
from panepal.config.settings import PROJECT_FILE, load_settings
from panepal.demo import TASK
from panepal.git.command import Git
from panepal.names import HUMAN
from panepal.paths import write_private_file

FILE = "blog.py"
_CODE = '''"""A tiny blog."""
{imports}
{slugify}
def post_url(title):
    return f"/posts/{{{part}}}"
'''
FIRST_CODE = _CODE.format(imports="", slugify="", part="title")
_DRAFT_CODE = _CODE.format(
    imports="",
    slugify='\ndef slugify(title):\n    s = title.lower()\n    return s.replace(" ", "-")\n\n',
    part="slugify(title)",
)
_FIXED_CODE = _CODE.format(
    imports="\nimport re\n",
    slugify='\ndef slugify(title):\n    s = title.lower()\n    w = re.findall(r"\\w+", s)\n'
    '    return "-".join(w)\n\n',
    part="slugify(title)",
)

_TEST = """from blog import post_url


def test_{name}():
    assert post_url({title!r}) == "/posts/hello-world"
"""
_CHECK = """# Runs every test_*.py, so that the demo needs no test framework.

import pathlib
import runpy

for path in sorted(pathlib.Path().glob("test_*.py")):
    for name, test in runpy.run_path(str(path)).items():
        if name.startswith("test_"):
            test()
            print("ok", name)
"""
_DRAFT = """`slugify` is written, with a test.

```commit
Give posts readable addresses
```"""
_FINDING = {
    "path": FILE,
    "line": 6,
    "text": '"Hello, world!" keeps its punctuation.',
    "test": "test_punctuation.py",
}
_FIXED = "Fixed: it now keeps only the words."
_APPROVED = "I approve. Now you try: `ctrl+] n` shows the change, and `m` merges it."
# The user's own identity, signing key and hooks must not apply here.
_CONFIG = {
    "user.name": "panepal demo",
    "user.email": "demo@localhost",
    "commit.gpgsign": "false",
    "core.hooksPath": "/dev/null",
}


@dataclass(frozen=True)
class Turn:
    work: str
    files: Mapping[str, str] = field(default_factory=dict)
    calls: Sequence[tuple[str, Mapping[str, object]]] = ()
    """The tools that it calls, with their arguments."""
    answer: str | None = None


# Each is known by its agent, and by how its request begins.
_STORY = {
    ("ada", TASK): Turn(
        "Writing slugify",
        {FILE: _DRAFT_CODE, "test_blog.py": _TEST.format(name="spaces", title="Hello world")},
        answer=_DRAFT,
    ),
    ("bob", "Review the change by ada (round 1)"): Turn(
        "Trying edge cases",
        {"test_punctuation.py": _TEST.format(name="punctuation", title="Hello, world!")},
        [("comment_on_change", _FINDING), ("submit_review", {"approve": False})],
    ),
    ("ada", "bob has reviewed"): Turn("Fixing the finding", {FILE: _FIXED_CODE}, answer=_FIXED),
    ("bob", "Review the change"): Turn(
        "Reading the fix",
        calls=[
            ("send_message", {"to": HUMAN, "body": _APPROVED}),
            ("submit_review", {"approve": True}),
        ],
    ),
}


def turn_for(name: str, sender: str, body: str) -> Turn | None:
    for (agent, start), turn in _STORY.items():
        if agent == name and body.startswith(start):
            return turn
    return Turn("Answering you", answer=small_talk(name, body)) if sender == HUMAN else None


def small_talk(name: str, heard: str) -> str:
    words = heard.split()
    quote = " ".join(words[:20]) + ("…" if len(words) > 20 else "")
    return (
        f"You said “{quote}”. I am {name}, a script with no model, so I cannot answer "
        "that. For real agents, run `panepal` in your project."
    )


def reset_repository(home: Path, folder: Path) -> None:
    """Create the repository, or undo the last demo's merge. Its check needs no consent."""
    check = json.dumps([sys.executable, "-B", "check.py"], ensure_ascii=False)
    files = {FILE: FIRST_CODE, "check.py": _CHECK, PROJECT_FILE: f"[tasks]\ncheck = {check}\n"}
    for name, text in files.items():
        write_private_file(folder / name, text.encode())
    for test in folder.glob("test_*.py"):
        test.unlink()
    git = Git(folder)
    git.run("init", "--quiet", "--initial-branch=main")
    for key, value in _CONFIG.items():
        git.run("config", key, value)
    git.run("add", "--all")
    git.run("commit", "--quiet", "--allow-empty", "--message=Begin the blog")
    for file, commands in load_settings(home, folder).project_commands.items():
        if file == folder / PROJECT_FILE:
            give_consent(home, file, commands)
