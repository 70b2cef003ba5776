import itertools
import shutil

import pytest

from panepal.errors import BadInput, NotAllowed, NotFound
from panepal.mail.model.types import Conflict, Upload
from panepal.mail.operations import events, upkeep
from tests.cli.in_process import panepal
from tests.mail.talk import (
    channel_with,
    drop_index,
    files_with,
    read,
    shown,
    survives_until_step,
    unread,
)

# The index keeps a word's stem in lower case, and leaves out a start that it shares with another.
SECRET = "zq7hunter2x9"
PASTED = {"subject": SECRET, "key": f"key-{SECRET}", "attachments": [Upload("a", SECRET.encode())]}


@pytest.mark.parametrize("to", ["bob", "lab/dan", "all/all"])
@pytest.mark.parametrize("is_archived", [False, True])
def test_no_file_holds_a_deleted_message_and_its_key_sends_nothing(channel, home, to, is_archived):
    lab = channel_with(home, "dan", channel="lab")
    id = channel.send("ada", SECRET, to=to, **PASTED).message.id
    holder = lab if to == "lab/dan" else channel
    if is_archived:
        holder.prune(keep_last=0, include_unread=True)
    else:
        assert any(name.startswith("index/") for name in files_with(home, SECRET))
    channel.send("ada", "Later", to="bob")
    upkeep.delete((holder if is_archived else channel).mail, id)
    assert files_with(home, SECRET) == []
    for _ in ("as it is", "after a compaction and with a new index"):
        with pytest.raises(Conflict, match=f"{id[26:34]} had this key and was deleted"):
            channel.send("ada", SECRET, to=to, **PASTED)
        assert (shown(channel), unread(channel, "bob"), shown(lab)) == (["Later"], ["Later"], [])
        channel.prune(keep_last=9)
        drop_index(home)
    assert not channel.send("bob", "Another's key", key=PASTED["key"]).duplicate


def test_deleting_leaves_the_other_messages_their_places_states_and_files(channel):
    file = [Upload("a.txt", b"shared")]
    request = channel.send("ada", "Why?", to="bob", request=True, attachments=file).message
    answer = channel.send("bob", "So", in_reply_to=request.id, attachments=file).message
    channel.send("ada", "Last")
    cursor = events.events(channel.mail, events.NOW).cursor
    assert upkeep.delete(channel.mail, answer.short_id).kept_attachments == ("a.txt",)
    assert [(one.seq, one.request) for one in channel.page(9)] == [(1, "answered"), (3, None)]
    assert channel.attachment(request.id, "a.txt") == b"shared"
    happened = events.events(channel.mail, cursor).events
    assert [(one.type, one.fields) for one in happened] == [("deleted", {"id": answer.id})]


def test_deleting_an_open_request_tells_those_who_wait_for_it_or_work_on_it(channel, home):
    id = channel.send("ada", SECRET, to="bob", request=True).message.id
    read(channel, "bob")
    upkeep.delete(channel.mail, id)
    assert "Expect no answer" in unread(channel, "ada")[0]
    assert "Stop work" in unread(channel, "bob")[0]
    assert files_with(home, SECRET) == []


def test_only_the_person_deletes_and_only_by_a_full_short_id(channel):
    message = channel.send("ada", "Mine").message
    with pytest.raises(NotAllowed):
        upkeep.delete(channel.of("ada"), message.id)
    with pytest.raises(BadInput):
        upkeep.delete(channel.mail, message.short_id[:7])
    with pytest.raises(NotFound):
        upkeep.delete(channel.mail, "0" * 32)
    assert read(channel, "bob") == ["Mine"]
    assert "Deleted" in panepal("delete", message.short_id, "--channel", "c").stderr
    assert shown(channel) == []


def test_a_deletion_that_is_killed_at_any_step_is_finished_by_repeating_it(channel, home, tmp_path):
    lab = channel_with(home, "dan", channel="lab")
    channel.send("ada", "Kept", to="bob", attachments=[Upload("b", b"kept")])
    id = channel.send("ada", SECRET, to="lab/dan", **PASTED).message.id
    code = f"from panepal.mail.operations import upkeep; upkeep.delete(channel.mail, {id!r})"
    shutil.copytree(home, tmp_path / "before")
    for step in itertools.count():
        shutil.rmtree(home)
        shutil.copytree(tmp_path / "before", home)
        has_survived = survives_until_step(code, step)
        upkeep.delete(channel.mail, id)
        assert (files_with(home, SECRET), shown(lab)) == ([], [])
        assert channel.attachment(channel.unread("bob").messages[0].id, "b") == b"kept"
        if has_survived:
            break
    assert step > 5
