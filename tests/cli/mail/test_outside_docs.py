import os
import re
import subprocess
from pathlib import Path

from tests.support.command import PANEPAL

PAGE = Path(__file__).parents[3] / "docs" / "outside.md"


def test_every_example_prints_what_the_page_shows(tmp_path):
    (tmp_path / "shop").mkdir()
    path = f"{Path(PANEPAL).parent}{os.pathsep}{os.environ['PATH']}"
    blocks = "".join(re.findall(r"```console\n(.*?)```", PAGE.read_text(), re.DOTALL))
    examples = [each.partition("\n") for each in re.split(r"(?m)^\$ ", blocks)[1:]]
    assert len(examples) > 10
    for command, _, shown in examples:
        printed = subprocess.check_output(
            command,
            shell=True,
            cwd=tmp_path / "shop",
            env=os.environ | {"PATH": path, "COLUMNS": "80", "PYTHONUNBUFFERED": "1"},
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert re.fullmatch(re.escape(shown).replace("…", ".*"), printed), (command, printed)
