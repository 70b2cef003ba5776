import os
import subprocess
from pathlib import Path

import pytest

from tests.mail.talk import channel_with
from tests.support.command import PANEPAL

# What bash does when Tab is pressed at the end of the line.
TAB = """
eval "$(panepal completion bash)"
COMP_LINE=$0 COMP_POINT=${#0} COMP_TYPE=9
function=$(complete -p panepal | sed 's/.*-F \\([^ ]*\\).*/\\1/')
$function panepal 2>/dev/null
printf '%s\\n' "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("line", "choices"),
    [
        ("panepal inb", ["inbox"]),
        ("panepal cod", ["codex"]),
        ("panepal claude cod", ["codex"]),
        ("panepal send --sub", ["--subject"]),
        ("panepal tail --channel ", ["billing", "shop"]),
        ("panepal attach b", ["billing"]),
        ("panepal --channel shop inbox --as ", ["ada", "bob"]),
        ("panepal capture --channel shop b", ["bob"]),
        (
            "panepal send --channel shop --to b",
            ["billing/all", "billing/any", "billing/dee", "bob"],
        ),
        ("panepal inbox --channel ../x --as ", []),
    ],
)
def test_bash_completes_commands_channels_and_names(home, tmp_path, line, choices):
    channel_with(home, "ada", "bob", channel="shop")
    channel_with(home, "dee", channel="billing")
    path = f"{Path(PANEPAL).parent}{os.pathsep}{os.environ['PATH']}"
    printed = subprocess.check_output(
        ["bash", "-c", TAB, line], env=os.environ | {"PATH": path}, cwd=tmp_path, text=True
    )
    assert sorted(printed.split()) == choices
    assert sorted(os.listdir(home / "channels")) == ["billing", "shop"]
