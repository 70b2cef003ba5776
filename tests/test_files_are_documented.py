import re
from pathlib import Path

from tests.hub.rig import RunningHub
from tests.support.command import panepal

DOCS = Path(__file__).parents[1] / "docs"


def documented_patterns():
    """The paths in the first column of the page's tables. A capital word stands for any name."""
    for row in re.findall(r"(?m)^\| (`[^|]*) \|", (DOCS / "store.md").read_text()):
        first, *others = re.findall(r"`([^`]+)`", row)
        beside_it = [str(Path(first).with_name(name)) for name in others if "/" not in name]
        for path in (first, *others, *beside_it):
            pattern = re.sub(r"(?<![a-z])[A-Z][A-Z0-9]*|\\\*", "[^/]+", re.escape(path))
            yield pattern.replace("…", ".+") + ".+" * path.endswith("/")


def test_every_file_that_is_written_is_in_the_stores_tables(home, project, probes, tmp_path):
    (project / "notes.md").write_text("## Outbound -> web\n### 2026-03-01 Prices\n")
    (project / "panepal.toml").write_text('harness.agent.args = ["x"]')
    (home / "harnesses/noter.toml").write_text('extends = "claude"\ncommand = ["sh", "-c", "cat"]')
    panepal("send", "--attach", "notes.md", "Hello")
    panepal("import", "notes.md")
    panepal("init", "--global")
    panepal("prune", "--keep-last", 0, "--yes-i-am-sure")
    try:
        panepal("old=agent", "--detach", "--trust")
        panepal("stop")
        panepal("ada=noter", "--detach", "--task", "Go")
        panepal("read", "--as", "ada")
        with RunningHub(home) as hub:
            hub.invite("lab/other")
            panepal("join", hub.url, hub.invite("lab/far"))
            written = [str(path.relative_to(home)) for path in home.rglob("*") if not path.is_dir()]
    finally:
        panepal("stop", "shop", check=False)
    patterns = list(documented_patterns())
    assert [one for one in written if not any(re.fullmatch(each, one) for each in patterns)] == []
    assert "teams/shop/agents/ada/noter/conversation.json" in written
    assert any("conversation" in each and "[^/]+/[^/]+/conv" in each for each in patterns)
