"""Puts a message into the index: its row, its words, and a delivery for each recipient."""

import os
import sqlite3
from collections.abc import Iterable
from dataclasses import replace

from panepal.mail.model.addresses import Address, is_agent, reaches
from panepal.mail.model.message import A2A_KEY, TASK_KEY, Message
from panepal.mail.store import fulltext, loop_guard, message_file
from panepal.mail.store.index import OPEN_REQUEST, State
from panepal.mail.store.layout import Layout
from panepal.names import ALL, ANY, HUMAN, PANEPAL

ANSWERED = "answered"
_LONG_BODY = 20_000  # A thousand longer ones would be too much to keep in memory.
_Row = tuple[int, str, str, int]


def load(layout: Layout, id: str, elsewhere: str | None) -> Message | None:
    """The message, with its addresses as they are written on this channel."""
    message = message_file.load(layout.message(id, elsewhere), id, elsewhere or layout.channel)
    return message and seen_from(message, layout.channel)


def seen_from(message: Message, channel: str) -> Message:
    if message.channel == channel:
        return message
    recipient = Address(message.channel, message.recipient or ALL).seen_from(channel)
    return replace(message, sender=message.sender.removeprefix(f"{channel}/"), recipient=recipient)


def fingerprint(path: str) -> str:
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return "gone"
    return f"{status.st_size} {status.st_ctime_ns}"


def add_all(
    db: sqlite3.Connection, state: State, layout: Layout, ids: Iterable[str], elsewhere: str | None
) -> None:
    texts = []
    last_spoke = {}
    # Here only a reply can leave its sender owing an answer, so most messages need no query.
    owe_nothing: set[str] = set()
    for id in ids:
        # Counted even if the file is gone, so that a message keeps its seq in a new index.
        state.seq += 1
        message, damage = _load_noting_damage(layout, id, elsewhere)
        if message is not None:
            thread = _add(db, state, message, elsewhere, damage, owe_nothing)
            texts.append((state.seq, fulltext.text_of(message), fulltext.tags_of(message, thread)))
            if not damage:
                last_spoke[message.sender] = message.timestamp.timestamp(), state.seq
            if len(message.body) > _LONG_BODY:
                _add_words(db, texts)
    _add_words(db, texts)
    db.executemany(
        "INSERT INTO names (name, active, spoke, spoke_at) VALUES (?1, ?2, ?3, ?2)"
        " ON CONFLICT (name) DO UPDATE SET active = ?2, spoke = ?3, spoke_at = ?2",
        ((sender, *last) for sender, last in last_spoke.items()),
    )


def _add_words(db: sqlite3.Connection, texts: list[tuple[int, str, str]]) -> None:
    """In batches: other statements in between make FTS5 write a segment for each message."""
    db.executemany("INSERT INTO words (rowid, text, tags) VALUES (?, ?, ?)", texts)
    texts.clear()


def _load_noting_damage(
    layout: Layout, id: str, elsewhere: str | None
) -> tuple[Message | None, str | None]:
    message = load(layout, id, elsewhere)
    if message is None or not message.parse_error:
        return message, None
    # Taken before the last read, so that a write after that read is seen as a change.
    damage = fingerprint(layout.message(id, elsewhere))
    message = load(layout, id, elsewhere)
    return message, damage if message and message.parse_error else None


def _add(
    db: sqlite3.Connection,
    state: State,
    message: Message,
    elsewhere: str | None,
    damage: str | None,
    owe_nothing: set[str],
) -> str:
    """Return the message's thread."""
    parent = _row(db, message.in_reply_to) if message.in_reply_to else None
    thread = message.thread or (parent[2] if parent else message.in_reply_to) or message.id
    sender = message.sender
    at = message.timestamp.timestamp()
    row = (
        state.seq,
        message.id,
        message.short_id,
        elsewhere,
        sender,
        is_agent(sender),
        message.recipient,
        at,
        thread,
        message.subject and message.subject.casefold(),
        message.expires_at and message.expires_at.timestamp(),
        message.key,
        sender in state.sealed,
        damage,
        parent and parent[3],
    )
    insert = "INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
    if not db.execute(insert, row).rowcount:
        remove(db, message.id)  # It has arrived again.
        db.execute(insert, row)
    if not elsewhere:
        _deliver(db, state, message, *_addressees(db, state, message, parent))
    elif message.is_request and elsewhere not in state.asked:
        state.asked.append(elsewhere)
    finishes_task = False
    if parent:
        outcome = ANSWERED if message.answers(parent[1]) else message.status
        finishes_task = outcome == ANSWERED and _is_open_task(db, parent[0], sender)
        note_reply(db, parent[0], sender, outcome, at)
        owe_nothing.discard(sender)
    if not damage and sender not in owe_nothing:
        if owed := _owed_by(db, sender):
            _note_writing_back(db, message, parent and parent[0], owed)
        else:
            owe_nothing.add(sender)
    if sender in state.seal_waits_for and not message.status:
        state.seal_waits_for.remove(sender)
    if finishes_task:
        loop_guard.reset(state)
    elif not damage:
        loop_guard.count(state, message)
    return thread


def _is_open_task(db: sqlite3.Connection, seq: int, name: str) -> bool:
    query = "SELECT 1 FROM messages JOIN deliveries USING (seq) WHERE seq = ? AND name = ?"
    found = db.execute(f"{query} AND key LIKE ? AND {OPEN_REQUEST}", (seq, name, f"{TASK_KEY}%"))
    return found.fetchone() is not None


def remove(db: sqlite3.Connection, id: str) -> None:
    # Its words stay behind, but no query finds them without its row.
    if row := _row(db, id):
        db.execute("DELETE FROM deliveries WHERE seq = ?", row[:1])
        db.execute("DELETE FROM messages WHERE seq = ?", row[:1])


def note_reply(db: sqlite3.Connection, seq: int, name: str, outcome: str | None, at: float) -> None:
    """The reply's own file is the fact that closes a request, so the two cannot come apart."""
    if name != HUMAN:
        db.execute(
            "UPDATE deliveries SET name = ?1, claim = 'timed', claimed = ?3"
            " WHERE seq = ?2 AND name = 'any' AND sender != ?1 AND state = 'queued'",
            (name, seq, at),
        )
        move_follow_ups(db, seq)
    db.execute(
        "UPDATE deliveries SET state = ?, touched = ?,"
        " request = iif(request IS NULL OR request = 'cancelled', request, coalesce(?, request))"
        " WHERE seq = ? AND name = ? AND state IN ('queued', 'taken', 'read')",
        (ANSWERED if outcome == ANSWERED else "read", at, outcome, seq, name),
    )


def _owed_by(db: sqlite3.Connection, name: str) -> list[tuple[int, str]]:
    """The requests that the name has read and not acted on, each with its asker."""
    owed = "deliveries d INDEXED BY owed WHERE name = ? AND request = 'open' AND state = 'read'"
    # An A2A caller sees only replies, so other mail must not spare its recipient the reminder.
    over_a2a = "SELECT 1 FROM messages WHERE seq = d.seq AND key LIKE ?"
    query = f"SELECT seq, sender FROM {owed} AND NOT EXISTS ({over_a2a})"
    return db.execute(query, (name, f"{A2A_KEY}%")).fetchall()


def _note_writing_back(
    db: sqlite3.Connection, message: Message, parent: int | None, owed: list[tuple[int, str]]
) -> None:
    """Mark a request as in progress when its recipient writes to the asker without replying."""
    about_another = "SELECT 1 FROM deliveries WHERE seq = ? AND name = ? AND request IS NOT NULL"
    if db.execute(about_another, (parent, message.sender)).fetchone():
        return
    is_task = "SELECT 1 FROM messages WHERE seq = ? AND key LIKE ?"
    for seq, asker in owed:
        # A reply to a correction must not spare the agent the reminder, or its task never ends.
        stays_open = parent is not None and db.execute(is_task, (seq, f"{TASK_KEY}%")).fetchone()
        if reaches(message.recipient, asker) and not stays_open:
            db.execute(
                "UPDATE deliveries SET request = 'progress' WHERE seq = ? AND name = ?",
                (seq, message.sender),
            )


def move_follow_ups(db: sqlite3.Connection, work: int) -> None:
    """Follow-ups go to whoever now holds their `any` request, and are unread there."""
    holder = "(SELECT name FROM deliveries WHERE seq = ?1)"
    db.execute(
        f"UPDATE deliveries SET name = {holder}, claim = NULL,"
        " state = iif(state IN ('taken', 'read', 'answered'), 'queued', state)"
        f" WHERE follows = ?1 AND name != {holder}",
        (work,),
    )


def _row(db: sqlite3.Connection, id: str) -> _Row | None:
    query = "SELECT seq, sender, thread, coalesce(root, seq) FROM messages WHERE id = ?"
    row: _Row | None = db.execute(query, (id,)).fetchone()
    return row


def _addressees(
    db: sqlite3.Connection, state: State, message: Message, parent: _Row | None
) -> tuple[list[str], int | None]:
    """Returns the names, and the seq of the `any` request that the message follows up, if any."""
    if message.recipient is None:
        left_out = (message.sender, *state.rivals_of(message.sender))
        return [name for name in state.members if name not in left_out], None
    if message.recipient == ANY and parent and parent[1] == message.sender:
        query = (
            "SELECT name, seq FROM deliveries WHERE (name = 'any' OR claim IS NOT NULL)"
            " AND seq = (SELECT coalesce(follows, seq) FROM deliveries WHERE seq = ?)"
        )
        if work := db.execute(query, parent[:1]).fetchone():
            return [work[0]], work[1]
    return [message.recipient], None


def _deliver(
    db: sqlite3.Connection, state: State, message: Message, names: list[str], follows: int | None
) -> None:
    expires = message.expires_at and message.expires_at.timestamp()
    is_note = message.sender == PANEPAL and not message.wake
    for name in names:
        # The user overhears mail to everyone, but it neither calls them nor asks them.
        overhears = name == HUMAN and message.recipient is None
        is_sealed = message.sender in state.sealed and name != HUMAN
        status = "sealed" if is_sealed else "queued"
        wakes = not (overhears or is_note) if name == HUMAN else message.wake
        request = "open" if message.is_request and not overhears else None
        db.execute(
            "INSERT INTO deliveries (seq, name, sender, state, wake, request, expires, follows)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (state.seq, name, message.sender, status, wakes, request, expires, follows),
        )
