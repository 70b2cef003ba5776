"""What each event of the journal does to the index. Nothing else changes the index's facts."""

import json
import sqlite3

from panepal.mail.store import indexer, loop_guard
from panepal.mail.store.index import OPEN_REQUEST, UNREAD, State
from panepal.mail.store.journal import Event
from panepal.mail.store.layout import Layout
from panepal.names import HUMAN

_OF_ID = "seq = (SELECT seq FROM messages WHERE id = :id)"


class Replay:
    def __init__(self, db: sqlite3.Connection, state: State, layout: Layout) -> None:
        self._db = db
        self._state = state
        self._layout = layout

    def apply(self, event: Event) -> None:
        """The event is well formed or empty. A `for_older` line repeats a `cancel` before it."""
        if event and not event.get("for_older"):
            getattr(self, f"on_{event['op']}")(event)

    def on_mail(self, event: Event) -> None:
        self._state.seq += event.get("skipped") or 0
        indexer.add_all(self._db, self._state, self._layout, event["ids"], event.get("channel"))

    def on_gone(self, event: Event) -> None:
        for id in event["ids"]:
            indexer.remove(self._db, id)

    def on_deleted(self, event: Event) -> None:
        """This only remembers. The message leaves the index when that is rebuilt."""
        query = "INSERT OR REPLACE INTO deleted VALUES (?, ?)"
        self._db.execute(query, (event["id"], event.get("key_hash")))

    def on_compacted(self, event: Event) -> None:
        self._state.compacted_at = self._state.offset
        self._state.cursor_shift = event["cursor"] - self._state.offset

    def on_join(self, event: Event) -> None:
        name = event["name"]
        if name not in self._state.members:
            self._state.members.append(name)
            self._state.left = [each for each in self._state.left if each != name]
        self._db.execute(
            "INSERT INTO names (name, joined, active, profile) VALUES (?1, 1, ?2, ?3)"
            " ON CONFLICT (name) DO UPDATE SET joined = 1, active = coalesce(?2, active),"
            " profile = json_patch(coalesce(profile, '{}'), ?3)",
            (name, event["at"], json.dumps(event.get("profile") or {})),
        )

    def on_leave(self, event: Event) -> None:
        self._state.members = [name for name in self._state.members if name != event["name"]]
        self._state.left = list({*self._state.left, event["name"]})
        self.on_unreserve({**event, "patterns": []})
        if event.get("ended"):
            self._db.execute("UPDATE names SET joined = 0 WHERE name = :name", event)
            # Its mail to the user stays unread, but can no longer be answered.
            self._db.execute(
                "UPDATE deliveries SET wake = 0"
                " WHERE name = 'human' AND state = 'queued' AND wake AND sender = :name",
                event,
            )

    def on_reserve(self, event: Event) -> None:
        if patterns := event["patterns"]:
            self.on_unreserve(event)
            facts = {key: event.get(key) for key in ("name", "until", "task", "live")}
            self._state.reservations += [facts | {"pattern": pattern} for pattern in patterns]

    def on_unreserve(self, event: Event) -> None:
        """No patterns stands for all of that name's."""
        name = event["name"]
        patterns = event["patterns"]
        self._state.reservations = [
            one
            for one in self._state.reservations
            if one["until"] > event["at"]
            and (one["name"] != name or (patterns and one["pattern"] not in patterns))
        ]

    def on_mark(self, event: Event) -> None:
        """letterbox's read mark. It covers only the files that were there when it was seen."""
        if event["name"] not in self._state.members:
            self.on_join({**event, "at": None})
            self._db.execute(
                "INSERT OR IGNORE INTO deliveries (seq, name, sender, state, wake, expires)"
                " SELECT seq, :name, sender, iif(sealed, 'sealed', 'queued'), damage IS NULL"
                " AND :name != 'human', expires FROM messages"
                " WHERE id > :mark AND recipient IS NULL AND sender != :name",
                event,
            )
        self._db.execute("UPDATE names SET mark = :mark WHERE name = :name", event)
        self._db.execute(
            "UPDATE deliveries SET state = 'read' WHERE name = :name AND state = 'queued'"
            " AND (SELECT id FROM messages WHERE seq = deliveries.seq) <= :mark",
            event,
        )

    def on_take(self, event: Event) -> None:
        self._claim(event)
        self._update(event, "state = 'taken', reader = :reader, touched = :at", "state = 'queued'")

    def on_read(self, event: Event) -> None:
        self._claim(event)
        self._update(event, "state = 'read', touched = :at", "state IN ('queued', 'taken')")

    def on_put_back(self, event: Event) -> None:
        self._update(event, "state = 'cancelled'", "state = 'taken' AND request = 'cancelled'")
        self._update(
            event,
            "state = 'queued', name = iif(claim IS NULL, name, 'any'), claim = NULL,"
            " request = iif(request IS NULL, NULL, 'open'), reminded = reminded AND claim IS NULL",
            "state IN ('taken', 'read') AND request IS NOT 'cancelled'",
        )
        self._move_follow_ups(event)

    def on_answered(self, event: Event) -> None:
        """Repeats what a reply's file says, so that it stays true once that file is pruned."""
        for (seq,) in self._db.execute("SELECT seq FROM messages WHERE id = :id", event).fetchall():
            indexer.note_reply(self._db, seq, event["name"], indexer.ANSWERED, event["at"])

    def on_cancel(self, event: Event) -> None:
        unread = f"state = iif({UNREAD}, 'cancelled', state)"
        self._db.execute(
            f"UPDATE deliveries SET {unread}, request = 'cancelled', touched = :at"
            f" WHERE {_OF_ID} AND {OPEN_REQUEST}",
            event,
        )
        self._db.execute(
            f"UPDATE deliveries SET {unread} WHERE name = 'any'"
            " AND follows = (SELECT seq FROM messages WHERE id = :id)",
            event,
        )

    def on_reminded(self, event: Event) -> None:
        self._update(event, "reminded = 1", "request IS NOT NULL")

    def on_expire(self, event: Event) -> None:
        request = "iif(request IS NULL, NULL, 'expired')"
        self._update(event, f"state = 'expired', request = {request}, touched = :at", UNREAD)

    def on_withhold(self, event: Event) -> None:
        self._update(event, "state = 'withheld'", UNREAD)

    def on_release(self, event: Event) -> None:
        sealed = f"name != 'human' AND (SELECT sealed FROM messages WHERE {_OF_ID})"
        self._update(event, f"state = iif({sealed}, 'sealed', 'queued')", "state = 'withheld'")

    def on_forward(self, event: Event) -> None:
        self._db.executemany(
            "UPDATE OR IGNORE deliveries SET name = :to, state = iif(:is_read, 'read', 'queued'),"
            f" reader = NULL, claim = NULL, reminded = 0 WHERE {_OF_ID} AND name = :name"
            " AND state IN ('queued', 'taken', 'read')",
            ({**event, "id": id} for id in event["ids"]),
        )

    def on_race(self, event: Event) -> None:
        races = self._state.races | {event["race"]: event["names"]}
        self._state.races = {race: names for race, names in races.items() if names}

    def on_pause(self, event: Event) -> None:
        since = self._state.pause["seq"] if self._state.pause else self._state.seq
        self._state.pause = {"reason": event["reason"], "by_guard": event["by_guard"], "seq": since}

    def on_unpause(self, event: Event) -> None:
        self._state.pause = None
        loop_guard.reset(self._state)

    def on_guard(self, event: Event) -> None:
        loop_guard.reset(self._state)

    def on_team(self, event: Event) -> None:
        """Only the event stream shows this."""

    def on_seal(self, event: Event) -> None:
        self._state.sealed = list(event["names"])
        self._state.seal_waits_for = list(event["names"])

    def on_unseal(self, event: Event) -> None:
        self._state.sealed = []
        self._state.seal_waits_for = []
        self._db.execute(
            "UPDATE deliveries SET state = 'queued'"
            " WHERE seq IN (SELECT seq FROM messages WHERE sealed) AND state = 'sealed'"
        )
        self._db.execute("UPDATE messages SET sealed = 0 WHERE sealed")

    def _claim(self, event: Event) -> None:
        self._db.execute("UPDATE names SET active = :at WHERE name = :name", event)
        if event["name"] != HUMAN:
            claims = self._db.executemany(
                f"UPDATE deliveries SET name = :name, claim = :claim, claimed = :at"
                f" WHERE {_OF_ID} AND name = 'any' AND state = 'queued' AND sender != :name",
                (
                    {**event, "claim": event.get("claim") or "timed", "id": id}
                    for id in event["ids"]
                ),
            )
            if claims.rowcount:
                self._move_follow_ups(event)

    def _move_follow_ups(self, event: Event) -> None:
        for id in event["ids"]:
            for (seq,) in self._db.execute("SELECT seq FROM messages WHERE id = ?", (id,)):
                indexer.move_follow_ups(self._db, seq)

    def _update(self, event: Event, changes: str, condition: str) -> None:
        self._db.executemany(
            f"UPDATE deliveries SET {changes} WHERE {_OF_ID} AND name = :name AND {condition}",
            ({**event, "id": id} for id in event["ids"]),
        )
