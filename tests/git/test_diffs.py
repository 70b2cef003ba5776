import pytest

from panepal.git.command import Git
from panepal.git.diffs import MOST_LINES_IN_A_FILE, diff_between
from panepal.tasks.snapshots import write_tree
from tests.support.repository import TAX, make_repository, write


def test_each_kind_of_file_gets_its_own_lines_and_numbers(project):
    git = Git(make_repository(project))
    (project / "tax.py").unlink()
    (project / "tax é\t\x1b.py").write_text(
        TAX.replace("line 20\n", "diff --git a b\n@@ -1 +1 @@\n")
    )
    (project / "notes.md").unlink()
    (project / "notes.md").symlink_to("elsewhere")
    (project / "a.bin").write_bytes(b"\0\1")
    (project / "dos.txt").write_bytes(b"one\r\n\ntwo")
    (project / "empty").touch()
    (project / "long").write_text("x\n" * (MOST_LINES_IN_A_FILE + 1))
    (project / ".gitignore").chmod(0o755)
    files = {one.stat.path: one for one in diff_between(git, "HEAD", write_tree(git)[0]).files}

    renamed = files["tax é\t\x1b.py"]
    assert (renamed.stat.old_path, renamed.stat.added, renamed.stat.removed) == ("tax.py", 2, 1)
    assert renamed.lines[3:8] == (
        (" ", 19, 19, "line 19"),
        ("-", 20, None, "line 20"),
        ("+", None, 20, "diff --git a b"),
        ("+", None, 21, "@@ -1 +1 @@"),
        (" ", 21, 22, "line 21"),
    )
    assert [line.text for line in files["dos.txt"].lines if line.sign == "+"] == [
        "one\r",
        "",
        "two",
    ]
    assert [line.text for line in files["notes.md"].lines if line.sign in "+-"] == [
        "Notes",
        "elsewhere",
    ]
    assert (files["a.bin"].stat.added, files["a.bin"].lines, files["empty"].lines) == (None, (), ())
    assert files["long"].is_too_long and files[".gitignore"].new_mode == "100755"


def files_of(project):
    git = Git(project)
    return {one.stat.path: one for one in diff_between(git, "HEAD", write_tree(git)[0]).files}


def test_lock_files_and_what_the_attributes_name_are_generated(project):
    make_repository(project)
    attributes = "api/** linguist-generated\nmine.lock linguist-generated=false\n"
    names = ("uv.lock", "web/package-lock.json", "api/client.py", "mine.lock", "lock.py")
    write(project, {".gitattributes": attributes} | {name: name for name in names})
    generated = {path for path, file in files_of(project).items() if file.is_generated}
    assert generated == {"uv.lock", "web/package-lock.json", "api/client.py"}


@pytest.mark.parametrize(
    "new", [TAX.replace("line 9\n", "").replace("line 20", "a\nb"), f"0\n{TAX}", TAX[:-1], ""]
)
def test_both_whole_files_follow_from_a_diff(project, new):
    make_repository(project)
    write(project, {"tax.py": new})
    lines = list(files_of(project)["tax.py"].whole_lines())
    assert [(one.old, one.text) for one in lines if one.old] == [*enumerate(TAX.splitlines(), 1)]
    assert [(one.new, one.text) for one in lines if one.new] == [*enumerate(new.splitlines(), 1)]
