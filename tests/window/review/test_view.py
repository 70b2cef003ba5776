"""Reading a change of 30 files in a real window."""

import os
from pathlib import Path

from panepal.tasks.model import Comment
from panepal.tasks.operations import review
from tests.support.repository import TAX
from tests.support.screen import PREFIX, click_at, mouse
from tests.support.waiting import until

ESCAPE = "\x1b[27u"
UP = "\x1b[A"
DOWN = "\x1b[B"
SMALL = (80, 24)


def tax_of(shop):
    return Path(shop.task("ada").folder, "src/shop/tax.py").read_text()


async def test_the_tree_joins_lone_folders_and_leads_to_a_file(show):
    window = await show()
    await window.sees("▾ src/shop/ ", "▾ api/handlers/ ", "▾ web/src/components/", "D legacy.py")
    await window.click("▾ api/handlers/")
    await window.sees("▸ api/handlers/")
    assert "M cart.py" not in window.screen.text
    await window.click("M Users.tsx")
    await window.sees("▶ ▾ web/src/components/Users.tsx")


async def test_a_small_window_has_the_tree_in_a_dialog(show):
    window = await show(SMALL)
    await window.click("File 1 of 30")
    await window.sees("Go to a file", "▾ api/handlers/")
    window.type("cart")
    await window.sees("M test_cart.py", "M Cart.tsx")
    await window.no_longer_sees("orders")
    window.type(f"{DOWN}\r")
    await window.sees("▶ ▾ tests/api/test_cart.py", "File 14 of 30")
    window.type("ftax.py\r")
    await window.sees("▶ ▾ src/shop/tax.py")


async def test_a_seen_file_folds_until_it_changes(show, shop):
    window = await show()
    window.type("]t")
    await window.sees("1 seen", "✓ M README.md", "▶ ▾ docs/money.md")
    _, y = await window.place_of("▶ ▾ docs/money.md")
    window.type(click_at(135, y))
    await window.sees("2 seen", "✓ ▾ docs/")
    window.type("m")
    await window.sees("28 files not marked")
    window.type(f"{ESCAPE}g")
    await window.sees("▸ README.md")
    shop.write("ada", {"README.md": "Other\n"})
    await window.sees("1 seen", "+ Other")
    await window.click("[✓] seen")
    await window.no_longer_sees("1 seen")


async def test_a_lock_file_is_folded_but_counted_and_searched(show):
    window = await show(SMALL)
    window.type("fcart.tsx\r[")
    await window.sees("▶ ▸ uv.lock  generated +400 −400")
    window.type("\r")
    await window.sees('name = "float-0"')
    window.type("z")
    await window.no_longer_sees("float-0")
    window.type("g/decimal-399")
    await window.sees('▶400 + name = "Decimal-399"', "1 of 1 line")


async def test_a_search_steps_through_its_lines_and_leaves_the_keys_as_they_were(show):
    window = await show(SMALL)
    window.type("/line.price")
    await window.sees("1 of 4 lines", "▶ 20 -     return sum(")
    window.type("\r\r\r")
    await window.sees("4 of 4 lines", "▶ 86 +     return -abs(")
    await window.click("enter next")
    await window.sees("1 of 4 lines")
    window.type(UP)
    await window.sees("4 of 4 lines")
    window.type(f"{ESCAPE}/Line.price")
    await window.sees("Not found")
    window.type(f"{ESCAPE}n")
    await window.sees("c comment", "▶ @@ -1,3 +1,3 @@")


async def test_more_lines_are_shown_round_a_hunk_and_take_a_comment(show, shop):
    window = await show()
    window.type("ftax.py\rn+")
    await window.sees('"""Taxes."""', "RATE_10 ")
    window.type("/RATE_30 ")
    await window.sees("Not found")
    window.type(ESCAPE)
    window.type(f"/RATE_15 {ESCAPE}cWhy?\r")
    await window.sees("┃ Why?")
    assert shop.task("ada").comments[0].line == 37
    window.type("d")
    await window.sees("This line is in no hunk")
    await window.click("+ more lines")
    await window.sees("RATE_41 ")


async def test_a_range_is_selected_by_keys_or_by_dragging(show, shop):
    window = await show(SMALL)
    window.type(f"/Rule 4{ESCAPE}Vjjjjc")
    await window.sees("Comment on src/shop/tax.py:10-13")
    window.type("Too many\r")
    await window.sees("┃ Too many", "┃ 11 ")
    shop.write("ada", {"src/shop/tax.py": "import os\n" + tax_of(shop)})
    await window.sees("▶ 14 +")
    _, row = await window.place_of("a whole cart")
    assert (await window.place_of("Too many"))[1] == row + 1

    first = await window.place_of("Rule 8")
    last = await window.place_of("Rule 9")
    window.type(mouse(*first, 0) + mouse(*last, 32) + mouse(*last, 0, "m"))
    await window.sees("Comment on src/shop/tax.py:15-16")
    window.type("And these\rs")
    await window.sees("Sent 2 comments")
    body = shop.mail_to("ada")[-1].body
    quoted = "> Rule 4: if a line is exempt, return it.\n> …\n> Rule 7: if a whole cart"
    assert f"src/shop/tax.py:11-14\n{quoted}" in body
    assert "src/shop/tax.py:15-16\n> Rule 8: if a line is exempt, return it.\n> Rule 9" in body


async def test_a_hunk_and_a_file_are_dropped_and_put_back_with_the_mouse(show, shop):
    window = await show(SMALL)
    window.type(f"/-abs{ESCAPE}d")
    await window.sees("Dropped the hunk at src/shop/tax.py:86", "U undo drop")
    assert "-abs" not in tax_of(shop) and "whole cart" in tax_of(shop)
    await window.no_longer_sees("-abs")
    await window.click("? more")
    await window.click("Drop this file")
    await window.sees("29 files")
    await window.click("U undo drop")
    await window.sees("30 files", "Put back src/shop/tax.py")
    window.type("U")
    await window.no_longer_sees("U undo drop")
    assert "-abs" in tax_of(shop)


async def test_the_task_and_the_answer_unfold_and_lead_back(show):
    window = await show(SMALL)
    await window.sees("Task: Each line", "more lines", "Prices are kept as Decimal")
    assert "The refunds still" not in window.screen.text
    await window.click("Answer:")
    await window.sees("The refunds still")
    window.type(f"/-abs{ESCAPE}")
    await window.sees("▶ 86 +", "c comment")
    place = await window.place_of("-abs")
    window.type("i")
    await window.sees("JSON of the API", "The refunds still")
    window.type("i")
    await window.sees("▶ 86 +")
    assert await window.place_of("-abs") == place


async def test_a_failed_check_and_the_findings_stand_above_the_files(shop, attach):
    reviewer = await shop.until_review({"a.py": "x\n" * 60, "uv.lock": "one\ntwo\nthree\n"})
    await review.set_comment(reviewer, "ada", Comment("uv.lock", 2, "Why [b]\x1b[2J?", end_line=3))
    await review.send_comments(reviewer, "ada")
    await until(lambda: shop.task("ada").findings, "the finding to be sent")
    shop.set_check("seq 101 120; false")
    window = await attach(size=SMALL)
    window.command("g")
    await window.sees("Finding: uv.lock:2-3 Why [b]␛[2J? (no test)")
    window.type("r")
    await window.sees("Check: seq 101 120; false failed", "119", "The check of “Fix” failed.")
    await window.no_longer_sees("Running the check")  # The rows below it move as that goes.
    await window.no_longer_sees("is running")
    assert "105" not in window.screen.text
    await window.click("Finding:")
    await window.sees("▶  3 + three", "┃  2 + two", "bob: Why")


async def test_the_editor_gets_the_whole_window_and_the_view_comes_back(show, shop, tmp_path):
    editor = tmp_path / "my editor"
    editor.write_text(
        '#!/bin/sh\necho "$1 $2 mark=$PANEPAL_PANE."\nread -r typed\nsed -i "1i $typed" "$3"\n'
    )
    editor.chmod(0o755)
    window = await show(SMALL, has_sidebar=None, VISUAL=f"'{editor}' --wait", EDITOR="other")
    before = window.app.stage.view_state
    window.type(f"/-abs{ESCAPE}e")
    await window.sees("--wait +86 ", "mark=.")
    (pane,) = shop.team.agents.shells.panes.values()
    await window.until(lambda: pane.terminal.cols == 78, "the whole width")
    window.type("import math\r")
    await window.sees("▶ 87 +     return -abs(")
    assert tax_of(shop).startswith("import math\n")
    assert window.app.stage.view_state == before


async def test_an_editor_that_fails_says_so_and_one_that_is_left_takes_no_keys(show, shop):
    window = await show(VISUAL="", EDITOR="false")
    window.type("flegacy\re")
    await window.sees("legacy.py is not a file")
    window.type("]e")
    await window.sees("false exited with status 1", "2 editor")
    window.type(f"{PREFIX}1")
    await window.sees("┏━ 1 ada")
    (pane,) = shop.team.agents.shells.panes.values()
    pane.delivery.user_typed(b"\n")
    await window.no_longer_sees("2 editor")
    assert "30 files" not in window.screen.text


async def test_the_last_line_has_few_keys_and_leads_to_the_rest(show):
    window = await show(SMALL)
    await window.sees(" c comment  m merge  t seen  f files  / search  ? more  esc close")
    window.type("?side by\r")
    await window.sees("│   3 + Prices")


async def test_no_key_fails_on_a_change_without_files(shop, attach):
    await shop.assign("ada", "Think", {})
    window = await attach(size=SMALL)
    window.command("g")
    await window.sees("No changes.")
    window.type(f"tzV+edXUfinN][\r/x\r{ESCAPE}" + click_at(5, 2))
    await window.sees("esc close")
    shop.write("ada", {"tax.py": TAX + "more\n"})
    await window.sees("+ more")


async def test_a_part_of_the_change_can_be_neither_marked_nor_dropped(shop, attach):
    await shop.assign("ada", "Add", {"one.py": "first = 1\n"})
    await shop.end_turn("ada")
    window = await attach()
    window.command("g")
    await window.sees("first = 1")
    window.type(",")
    await window.sees("Turn 1 of 1")
    window.type("]Xt")
    await window.sees("This is not the whole change")
    assert os.path.exists(Path(shop.task("ada").folder, "one.py"))
    assert not shop.task("ada").seen_files
