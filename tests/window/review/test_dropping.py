"""Dropping a hunk or a file from a change, and undoing that."""

import os
from pathlib import Path

import pytest

from panepal.agents.operations import editor
from panepal.errors import PanepalError
from panepal.tasks.model import MergeOptions
from panepal.tasks.operations import attempts, review, tasks
from panepal.tasks.record import load_tasks
from tests.support.repository import TAX, add_submodule, commit, git, state_of
from tests.support.waiting import until
from tests.support.window import start_agents

EARLY = TAX.replace("line 2\n", "early\n")
BOTH = EARLY.replace("line 28\n", "late\n")


@pytest.fixture
async def folder(shop):
    """The worktree of `ada`, whose base has a file of each kind."""
    (shop.folder / "a.bin").write_bytes(b"\0\1")
    (shop.folder / "dos.txt").write_bytes(TAX.replace("\n", "\r\n").encode() + b"\xff\rend")
    (shop.folder / "link").symlink_to("tax.py")
    (shop.folder / "kept.log").write_text("Tracked, though ignored\n")
    git(shop.folder, "add", "--force", ".")
    commit(shop.folder, {"deep/only.py": "x = 1\n"})
    await shop.assign("ada", "Fix", {})
    return Path(shop.task("ada").folder)


def content(folder):
    """Each file's bytes, and whether it can be run; or where it points."""
    return {
        path.relative_to(folder): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), os.access(path, os.X_OK))
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


async def shown(shop):
    await review.find_change(shop.session, "ada")
    return {file.stat.path: file for file in (await review.read_diff(shop.session, "ada")).files}


async def drop(shop, path, hunk=None):
    version = (await shown(shop))[path].version
    return await review.drop_from_change(shop.session, "ada", path, version, hunk)


def run(folder, script):
    git(folder, "-c", f"alias.do=!{script}", "do")


CHANGES = {
    "new": ("mkdir -p x/y && echo new > 'x/y/*é.py'", "x/y/*é.py"),
    "empty": ("touch empty", "empty"),
    "deleted": ("rm -r deep", "deep/only.py"),
    "deleted and ignored": ("git rm -q kept.log", "kept.log"),
    "renamed": ("git mv tax.py vat.py && echo more >> vat.py", "vat.py"),
    "committed": ("echo more >> tax.py && git commit -qam More", "tax.py"),
    "binary": (r"printf '\0\2' > a.bin", "a.bin"),
    "mode": ("chmod +x tax.py", "tax.py"),
    "link": ("ln -sf notes.md link", "link"),
    "link to file": ("rm link && echo text > link", "link"),
    "file to link": ("rm notes.md && ln -s tax.py notes.md", "notes.md"),
}


async def test_each_kind_of_file_is_dropped_and_comes_back(shop, folder):
    checkout = state_of(shop.folder)
    for kind, (script, path) in CHANGES.items():
        untouched = content(folder)
        run(folder, script)
        changed = content(folder)
        await drop(shop, path)
        assert (content(folder), await shown(shop)) == (untouched, {}), kind
        await review.undo_drop(shop.session, "ada")
        assert (content(folder), [*await shown(shop)]) == (changed, [path]), kind
        await drop(shop, path)
    assert state_of(shop.folder) == checkout


async def test_a_hunk_goes_and_the_rest_of_its_file_stays(shop, folder):
    (folder / "tax.py").unlink()
    shop.write("ada", {"vat.py": BOTH})
    (folder / "vat.py").chmod(0o755)
    assert await drop(shop, "vat.py", 1) == "the hunk at vat.py:28"
    assert content(folder)[Path("vat.py")] == (EARLY.encode(), True)
    told = shop.mail_to("ada")[-1].body
    assert 'dropped "the hunk at vat.py:28"' in told
    await drop(shop, "vat.py", 0)
    assert (folder / "vat.py").read_text() == TAX
    for text in (EARLY, BOTH):
        await review.undo_drop(shop.session, "ada")
        assert (folder / "vat.py").read_text() == text
    with pytest.raises(PanepalError, match="Nothing has been dropped"):
        await review.undo_drop(shop.session, "ada")


async def test_a_hunk_leaves_line_endings_and_odd_bytes_as_they_are(shop, folder):
    file = folder / "dos.txt"
    old = file.read_bytes()
    early = old.replace(b"line 2\r\n", b"early\n")
    file.write_bytes(early + b"\r\nmore\r\n")
    await drop(shop, "dos.txt", 1)
    assert file.read_bytes() == early
    await review.undo_drop(shop.session, "ada")
    await drop(shop, "dos.txt", 0)
    assert file.read_bytes() == old + b"\r\nmore\r\n"

    (folder / "notes.md").write_text("")
    await drop(shop, "notes.md", 0)
    assert (folder / "notes.md").read_text() == "Notes\n"


async def test_a_file_that_git_checks_out_with_crlf_keeps_those(shop, folder):
    shop.write("ada", {".gitattributes": "tax.py eol=crlf\n", "tax.py": BOTH.replace("\n", "\r\n")})
    await drop(shop, "tax.py", 1)
    assert (folder / "tax.py").read_bytes() == EARLY.replace("\n", "\r\n").encode()


async def test_an_undo_keeps_later_edits_or_says_how_to_go_back(shop, folder):
    shop.write("ada", {"tax.py": BOTH})
    await drop(shop, "tax.py", 1)
    shop.write("ada", {"tax.py": f"first\n{EARLY}", "later.py": "later\n"})
    await review.undo_drop(shop.session, "ada")
    assert (folder / "tax.py").read_text() == f"first\n{BOTH}"
    assert (folder / "later.py").exists()

    await drop(shop, "tax.py", 1)
    shop.write("ada", {"tax.py": TAX.replace("line 28\n", "other\n")})
    before = content(folder)
    with pytest.raises(PanepalError, match=r"edited since.*panepal rewind \w+ u2$"):
        await review.undo_drop(shop.session, "ada")
    assert content(folder) == before
    assert load_tasks(shop.team.address).tasks[0].attempt.rewinds[1].drop
    await attempts.rewind(shop.session, "ada", "u2", dict(os.environ))
    assert (folder / "tax.py").read_text() == f"first\n{BOTH}"


async def test_a_merge_lands_only_what_was_not_dropped(shop, folder):
    commit(folder, {"tax.py": BOTH, "stray.py": "stray\n"})
    git(folder, "mv", "notes.md", "renamed.md")
    before = git(shop.folder, "ls-files")
    await drop(shop, "tax.py", 1)
    await drop(shop, "stray.py")
    await drop(shop, "renamed.md")
    await tasks.merge(shop.session, "ada", dict(os.environ), MergeOptions())
    assert git(shop.folder, "ls-files") == before
    assert (shop.folder / "tax.py").read_text() == EARLY


async def test_files_that_were_ignored_do_not_join_the_change(shop, folder):
    shop.write("ada", {".gitignore": "*.log\nbuild\n", "build/out": "built\n"})
    await drop(shop, ".gitignore")
    assert await shown(shop) == {}
    assert (folder / "build/out").exists()


async def test_a_file_that_is_no_longer_what_was_shown_is_refused(shop, folder):
    shop.write("ada", {"tax.py": EARLY})
    version = (await shown(shop))["tax.py"].version
    with pytest.raises(PanepalError, match="has changed since it was shown"):
        await review.drop_from_change(shop.session, "ada", "tax.py", version, 1)
    shop.write("ada", {"tax.py": BOTH})
    with pytest.raises(PanepalError, match="has changed since it was shown"):
        await review.drop_from_change(shop.session, "ada", "tax.py", version)
    assert (folder / "tax.py").read_text() == BOTH


@pytest.mark.parametrize(
    ("script", "path", "why"),
    [
        ("rm notes.md && mkdir notes.md && echo x > notes.md/new", "notes.md", "in the way"),
        ("git rm -q --cached kept.log && echo mine > kept.log", "kept.log", "in the way"),
        ("head -c 5000001 /dev/zero > large", "large", "has no copy"),
    ],
)
async def test_a_drop_that_would_lose_a_file_is_refused(shop, folder, script, path, why):
    run(folder, script)
    before = content(folder)
    with pytest.raises(PanepalError, match=why):
        await drop(shop, path)
    assert content(folder) == before
    assert not shop.task("ada").can_undo_drop


async def test_a_submodule_is_refused(shop, tmp_path):
    add_submodule(shop.folder, tmp_path / "origin")
    await shop.assign("ada", "Fix", {})
    git(shop.task("ada").folder, "rm", "-q", "vendor")
    with pytest.raises(PanepalError, match="is a submodule"):
        await drop(shop, "vendor")


async def test_nothing_is_dropped_while_the_agent_works(shop, probes):
    await tasks.assign(shop.session, "ada=agent", "Fix", dict(os.environ), True)
    shop.write("ada", {"tax.py": BOTH})
    probes.report("ada", "working")
    await until(lambda: shop.team.agents["ada"].work_state.is_working, "the turn")
    with pytest.raises(PanepalError, match="ada is still working"):
        await drop(shop, "tax.py")


async def test_nothing_is_dropped_from_the_users_own_folder(shop):
    await start_agents(shop.team, "ada=probe")
    await tasks.assign(shop.session, "ada", "Fix", dict(os.environ))
    shop.write("ada", {"tax.py": BOTH})
    with pytest.raises(PanepalError, match="has no worktree"):
        await drop(shop, "tax.py")


@pytest.mark.parametrize("hunk", [0, None])
async def test_an_undo_brings_back_what_git_does_not_store(shop, folder, hunk):
    git(folder, "config", "filter.strip.clean", "sed /^output/d")
    (folder / ".gitattributes").write_text("tax.py filter=strip text=auto\n")
    written = f"{BOTH}output 42\n".replace("\n", "\r\n").encode()
    (folder / "tax.py").write_bytes(written)
    (folder / "tax.py").chmod(0o600)
    await drop(shop, "tax.py", hunk)
    assert "early" not in (folder / "tax.py").read_text()
    assert (folder / "tax.py").stat().st_mode & 0o777 == 0o600
    await review.undo_drop(shop.session, "ada")
    assert (folder / "tax.py").read_bytes() == written


async def test_a_merge_waits_for_the_editor(shop, folder):
    (folder / "tax.py").write_text(BOTH)
    environ = dict(os.environ, VISUAL="sh -c 'read line' sh")
    await editor.open_editor(shop.session, str(folder), "tax.py", 1, environ)
    with pytest.raises(PanepalError, match="Your editor is open"):
        await tasks.merge(shop.session, "ada", environ, MergeOptions())
    assert (shop.folder / "tax.py").read_text() == TAX
