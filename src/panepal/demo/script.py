"""What the demo's agents say, and the throw-away repository that they work in."""

from dataclasses import dataclass
from pathlib import Path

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

_DRAFT = """Here is a first draft. Please review it.

```python
def slugify(title):
    s = title.lower()
    return s.replace(" ", "-")
```"""
_FINDINGS = """Two findings:

1. `"Hello, world!"` keeps its **punctuation**.
2. Two spaces in a row give `--`."""
_FIXED = """Both are fixed:

```python
def slugify(title):
    s = title.lower()
    w = re.findall(r"\\w+", s)
    return "-".join(w)
```"""
_APPROVED = "Approved: all my cases pass."
_DONE = "`slugify` is reviewed. Now you try: press `ctrl+]` and then `g` to read it and merge it."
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
    to: str
    body: str
    code: str | None = None
    """The new content of the file."""

    @property
    def ends_task(self) -> bool:
        return self.body == _DONE


_STORY = {
    ("ada", TASK): Turn("Writing slugify", "bob", _DRAFT, _DRAFT_CODE),
    ("bob", _DRAFT): Turn("Trying edge cases", "ada", _FINDINGS),
    ("ada", _FINDINGS): Turn("Fixing both findings", "bob", _FIXED, _FIXED_CODE),
    ("bob", _FIXED): Turn("Trying the cases again", "ada", _APPROVED),
    ("ada", _APPROVED): Turn("Summing up", HUMAN, _DONE),
}


def turn_for(name: str, sender: str, body: str) -> Turn | None:
    if turn := _STORY.get((name, body)):
        return turn
    if sender != HUMAN or body == TASK:
        return None
    return Turn("Answering you", HUMAN, small_talk(name, body))


def small_talk(name: str, heard: str) -> str:
    words = heard.split()
    quote = " ".join(words[:20]) + ("…" if len(words) > 20 else "")
    return (
        f"You said “{quote}”. I am {name}, a script with no model, so I cannot answer "
        "that. For real agents, run `panepal` in your project."
    )


def reset_repository(folder: Path) -> None:
    """Create the repository, or undo the last demo's merge."""
    write_private_file(folder / FILE, FIRST_CODE.encode())
    git = Git(folder)
    git.run("init", "--quiet", "--initial-branch=main")
    for key, value in _CONFIG.items():
        git.run("config", key, value)
    git.run("add", FILE)
    git.run("commit", "--quiet", "--allow-empty", "--message=Begin the blog")
