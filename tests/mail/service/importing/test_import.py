import json
import shutil

import pytest

from tests.cli.in_process import panepal
from tests.support.channel import Channel

NOTES = """# Notes between repos

## 📤 Outbound (from shop) → billing, `Web App`

### 2026-03-01 — Rounding is off
Totals differ by a cent.

```sh
## Inbound is not a heading here
```
---

### 2026-03-02 - Café menu
#### Details
New prices.

## Inbound ← billing

### 2026-03-03 — Not ours to send

## Outbound -> billing

### 2026-03-04: Third
"""


def letter(id, start="shop/claude_code", end="billing/null", body="Hello.", **fields):
    parties = {
        key: "{{project: {}, agent: {}}}".format(*address.split("/"))
        for key, address in (("sender", start), ("recipient", end))
    }
    fields = {"msg_id": id, "sent_at": f"2026-05-17T14:32:{id[-2:]}Z", **parties, **fields}
    return "\n".join(
        ["---", *(f"{key}: {value}" for key, value in fields.items()), "---", "", body]
    )


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def imported(*words):
    return json.loads(panepal("import", *words, "--json", check=False).stdout)


def messages(home, channel):
    return [entry.message for entry in Channel(home, channel).page(limit=99)]


@pytest.fixture
def mailbox(tmp_path):
    inbox = tmp_path / "mailbox/inbox"
    first = {"subject": "no", "source_type": "ai_summary", "labels": "[tax, 007]"}
    write(inbox / "billing/.acked/A01.md", letter("A01", thread_id="A01", **first))
    reply = {"reply_to": "A01", "thread_id": "A01", "body": "Fixed."}
    write(inbox / "shop/A02.md", letter("A02", "billing/codex", "shop/claude_code", **reply))
    write(
        inbox / "billing/A03.md", letter("A03", "shop/human", body="For anyone.", reply_to="null")
    )
    write(inbox / "billing/.acked/A04.md", letter("A04", end="billing/codex"))
    return inbox.parent


def test_a_mailbox_keeps_its_fields_threads_and_read_marks(home, mailbox):
    billing = Channel(home, "billing")
    billing.join("old")
    panepal("import", mailbox)
    first, reply, *_ = messages(home, "billing")
    assert (first.sender, first.subject, first.body) == ("shop/claude_code", "no", "Hello.")
    assert (first.labels, first.source) == (("tax", "007"), "ai_summary")
    assert first.timestamp.isoformat() == "2026-05-17T14:32:01+00:00"
    assert (reply.in_reply_to, reply.thread) == (first.id, first.thread)
    for reader in ("old", "codex", "newcomer"):
        assert [each.body for each in billing.unread(reader).messages] == ["For anyone."]
    assert [m.body for m in Channel(home, "shop").unread("claude_code").messages] == ["Fixed."]
    assert billing.overview(["codex"]).to_wake == {"codex": ()}


def test_a_file_cannot_speak_as_the_person(home, mailbox):
    panepal("import", mailbox)
    assert messages(home, "billing")[2].sender == "shop/imported"
    assert (
        "outside a pane"
        in panepal("import", mailbox, env={"PANEPAL_NAME": "ada"}, check=False).stderr
    )


def test_importing_again_adds_only_what_is_new(home, mailbox):
    assert len(imported(mailbox)["imported"]) == 4
    shutil.move(mailbox / "inbox/billing/A03.md", mailbox / "inbox/billing/.acked")
    write(mailbox / "inbox/billing/A05.md", letter("A05", reply_to="unknown"))
    panepal("prune", "--channel", "billing", "--keep-last", "1", "--yes-i-am-sure")
    again = imported(mailbox / "inbox")
    assert (len(again["imported"]), again["already_imported"], again["problems"]) == (1, 4, [])


def test_an_import_that_was_cut_short_doubles_nothing(home, mailbox):
    panepal("import", mailbox)
    (home / "imports.v1.jsonl").write_text('["import-')
    panepal("import", mailbox)
    assert len(messages(home, "billing")) == 4


def test_a_dry_run_lists_the_same_and_writes_nothing(home, mailbox, tmp_path):
    paths = mailbox, write(tmp_path / "shop/notes.md", NOTES)
    write(mailbox / "inbox/shop/A09.md", letter("A09", source_type="rumour"))
    dry = imported(*paths, "--dry-run")
    assert not home.exists()
    real = imported(*paths)
    assert dry["imported"] == [each | {"id": None} for each in real["imported"]]
    assert dry["problems"] == real["problems"] != []


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("Just text", "no front matter"),
        ("---\nmsg_id: [\n---\n", "not valid YAML"),
        (f"---\nmsg_id: {'[' * 5000}\n---\n", "not valid YAML"),
        ("---\n- a\n---\n", "no 'key: value'"),
        ("---\nsubject: a\n---\n", "no 'msg_id'"),
        (letter("B01", sent_at="17/05/2026"), "'sent_at' is '17/05/2026'"),
        (letter("B01", recipient="billing"), "'recipient' must be"),
        (letter("B01", end="../x"), "no letter or digit"),
        (letter("B01", body=""), "empty"),
        (letter("B01", subject='"\\ud800"'), "UTF-8"),
        (letter("B01", body="café").encode("cp1252"), "Line 8 is not UTF-8"),
    ],
    ids=range(11),
)
def test_a_bad_file_is_listed_with_its_reason_and_stops_no_other(mailbox, content, reason):
    bad = write(mailbox / "inbox/billing/B01.md", content)
    result = panepal("import", mailbox, check=False)
    problem, summary = result.stderr.splitlines()
    assert result.returncode == 1
    assert str(bad) in problem
    assert reason in problem
    assert "Imported 4 messages" in summary


@pytest.mark.parametrize(
    "saved",
    [NOTES.encode(), NOTES.replace("\n", "\r\n").encode("utf-8-sig"), NOTES.encode("utf-16")],
    ids=["plain", "bom-crlf", "utf-16"],
)
def test_outbound_entries_go_to_each_project_from_the_files_folder(home, tmp_path, saved):
    panepal("import", write(tmp_path / "shop/cross-repo.md", saved))
    got = Channel(home, "billing").unread("codex").messages
    assert [(m.sender, f"{m.timestamp:%d}", m.subject, m.body) for m in got] == [
        (
            *("shop/imported", "01", "Rounding is off"),
            "Totals differ by a cent.\n\n```sh\n## Inbound is not a heading here\n```",
        ),
        ("shop/imported", "02", "Café menu", "#### Details\nNew prices."),
        ("shop/imported", "04", "Third", ""),
    ]
    assert len(messages(home, "web-app")) == 2


def test_a_corrected_entry_is_not_sent_again_but_its_namesake_is(tmp_path):
    path = write(tmp_path / "shop/notes.md", NOTES)
    write(tmp_path / "shop/README.md", "# Not mail")
    assert imported(path.parent)["problems"] == []
    write(path, NOTES.replace("a cent", "two cents") + "### 2026-03-04 — Third\nAnother.")
    assert [each["subject"] for each in imported(path)["imported"]] == ["Third"]


def test_entries_that_cannot_be_read_are_listed_by_line(tmp_path):
    lines = [
        *("## Outbound", "### 2026-01-01 — For nobody"),
        *("## Outbound → billing", "- 2026-01-02 — In a list", "### No date"),
        *("### 2026-02-30 — No such day", f"### 2026-01-03 — {'long ' * 50}"),
        *("## Ideas", "### 2026-01-04 — Adrift", "## Outbound → a", "### 2026-01-05 — Open", "```"),
    ]
    result = imported(write(tmp_path / "shop/notes.md", "\n".join(lines)))
    assert [int(each["where"].split(":")[-1]) for each in result["problems"]] == [1, 3, 5, 6, 9, 12]
    assert [len(each["subject"]) for each in result["imported"]] == [200]


def test_a_missing_path_is_not_found(tmp_path):
    result = panepal("import", tmp_path / "nothing", check=False)
    assert (result.returncode, result.stderr.count("\n")) == (3, 1)


def test_a_project_in_another_script_is_imported_to_its_own_channel(home, project):
    (home / "channels/caf").mkdir(parents=True)
    notes = write(project / "notes.md", "## Outbound → 结算, Été, Café\n### 2026-03-01 — Hi\n")
    imported = json.loads(panepal("import", notes, "--json").stdout)["imported"]
    assert [one["recipient"] for one in imported] == ["jiesuan/any", "ete/any", "caf/any"]
