import pytest

from panepal.errors import BadInput
from panepal.git.command import Git
from panepal.tasks.worktrees import files_to_copy
from tests.support.repository import write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_worktreeinclude_is_read_however_it_was_saved(shop, encoding, line_end):
    write(shop, dict.fromkeys([".env", "café.log", "other.log"], ""))
    lines = [".env ", "# Logs", "", "*.log", "!other.log"]
    (shop / ".worktreeinclude").write_bytes(line_end.join(lines).encode(encoding))
    assert files_to_copy(Git(shop), []) == [".env", "café.log"]


def test_a_worktreeinclude_that_cannot_be_read_says_so(shop):
    (shop / ".worktreeinclude").write_bytes(".env".encode("utf-16-le"))
    with pytest.raises(BadInput, match="Save it as UTF-8"):
        files_to_copy(Git(shop), [])
