"""The console offers all that the user can do to a team, or leaves it out on purpose."""

import re
from pathlib import Path

import pytest

from panepal.calls.callers import Role
from panepal.cli.host_process import OPERATIONS
from panepal.hub import web
from panepal.hub.web import buttons
from panepal.hub.web.buttons import with_buttons

LEFT_OUT = {
    "It is about a terminal or a window.": """attach suit_terminal choose_theme save_view save_draft
        remember_sent note_login keep_addressees open_shell close_shell keys capture mark_seen
        rename_pane""",
    "It is for a script, and a page is live instead.": """list_tasks wait_for_task wait_for_agent
        wait_for_play running_turn find_change find_span summary refresh_pull_requests""",
    "Another operation does that here.": """draft_message prepare_discard read_diff
        possible_targets forget_message""",
    "It needs a look at the pane, or ends what the console could not start.": """add remove stop
        reload explain deliver_anyway interrupt_all worktree_notes""",
    "It belongs to the window's diff view.": "read_exchange drop_from_change undo_drop open_editor",
    "The window and the command line have it.": """read_span recorded_turns free_harnesses
        cancel_request""",
}


def used_by_console():
    source = "".join(path.read_text() for path in Path(web.__file__).parent.rglob("*.py"))
    named = set(re.findall(r"\b(\w+)\.(\w+)\b", source))
    named |= set(re.findall(r"operations\.(\w+) import .*?(\w+)$", source, re.MULTILINE))
    return {
        name
        for name, operation in OPERATIONS.items()
        if (operation.handler.__module__.rpartition(".")[2], name) in named
    }


def test_each_operation_of_the_user_is_offered_or_left_out_on_purpose():
    users = {name for name, one in OPERATIONS.items() if Role.PERSON in one.callers}
    left_out = {name for names in LEFT_OUT.values() for name in names.split()}
    assert users - used_by_console() == left_out


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("Wait for it, or run 'panepal interrupt ada'.", "Wait for it, or press “Interrupt”."),
        ("ada is gone. Run 'panepal restart ada'.", "ada is gone. Press “Restart”."),
        (
            "It was cancelled. Leave out --after.",
            "It was cancelled. Choose another time under “When”.",
        ),
        ("To undo that, run: panepal rewind 3f u2", "To undo that, choose “Before rewind 2”."),
        ("Run 'panepal doctor'.", "Run 'panepal doctor'."),
    ],
)
def test_a_refusal_names_the_button_for_a_command(said, shown):
    assert with_buttons(said) == shown


def test_each_control_that_a_refusal_names_is_on_some_page():
    pages = "".join(path.read_text() for path in Path(web.__file__).parent.rglob("*.html"))
    quoted = re.findall(r"“([^”\\]+)", " ".join(buttons._PHRASES.values()))
    assert [label for label in (*buttons._BUTTONS.values(), *quoted) if label not in pages] == []
