"""The SQLite cache of one channel. The journal and the message files can always remake it."""

import json
import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Queries repeat these conditions word for word, or SQLite would not use the partial indexes.
OPEN_REQUEST = "request IN ('open', 'progress', 'blocked')"
UNREAD = "state IN ('queued', 'withheld', 'sealed')"

_SCHEMA = f"""
BEGIN;
CREATE TABLE state (json TEXT NOT NULL);
INSERT INTO state VALUES ('{{}}');
CREATE TABLE messages (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, short TEXT NOT NULL,
    elsewhere TEXT,  -- the other channel that holds the file of mail sent from here
    sender TEXT NOT NULL, by_agent INTEGER NOT NULL, recipient TEXT, at REAL NOT NULL,
    thread TEXT NOT NULL, subject TEXT, expires REAL, key TEXT,
    sealed INTEGER NOT NULL,
    damage TEXT  -- the size and time of a file that could not be parsed
);
CREATE INDEX by_short ON messages (short);
CREATE INDEX by_time ON messages (at);
CREATE INDEX by_key ON messages (sender, key) WHERE key IS NOT NULL;
CREATE INDEX sealed_messages ON messages (seq) WHERE sealed;
CREATE INDEX damaged ON messages (seq) WHERE damage IS NOT NULL;
CREATE VIRTUAL TABLE words USING fts5 (
    text, tags, content='', columnsize=0, tokenize='porter unicode61 remove_diacritics 2'
);
INSERT INTO words (words, rank) VALUES ('automerge', 16);
INSERT INTO words (words, rank) VALUES ('crisismerge', 64);
CREATE TABLE names (
    name TEXT PRIMARY KEY, joined INTEGER, active REAL, mark TEXT, profile TEXT,
    spoke INTEGER, spoke_at REAL
);
CREATE TABLE deliveries (
    seq INTEGER NOT NULL, name TEXT NOT NULL, sender TEXT NOT NULL, state TEXT NOT NULL,
    wake INTEGER NOT NULL, request TEXT, expires REAL, reader TEXT, claim TEXT, touched REAL,
    follows INTEGER,  -- the `any` work whose holder this follow-up belongs to
    PRIMARY KEY (seq, name)
) WITHOUT ROWID;
CREATE INDEX queued ON deliveries (name, seq) WHERE state = 'queued';
CREATE INDEX waking ON deliveries (name, seq) WHERE state = 'queued' AND wake;
CREATE INDEX taken ON deliveries (reader) WHERE state = 'taken';
CREATE INDEX expiring ON deliveries (expires) WHERE expires IS NOT NULL AND {UNREAD};
CREATE INDEX open_requests ON deliveries (name, seq) WHERE {OPEN_REQUEST};
CREATE INDEX follow_ups ON deliveries (follows) WHERE follows IS NOT NULL;
CREATE INDEX claims ON deliveries (name) WHERE claim IS NOT NULL AND {OPEN_REQUEST};
CREATE TABLE tally (
    name TEXT, sender TEXT, unread INTEGER NOT NULL, PRIMARY KEY (name, sender)
) WITHOUT ROWID;
CREATE TRIGGER tally_added AFTER INSERT ON deliveries WHEN new.state = 'queued' BEGIN
    INSERT INTO tally VALUES (new.name, new.sender, 1)
    ON CONFLICT DO UPDATE SET unread = unread + 1;
END;
CREATE TRIGGER tally_entered AFTER UPDATE OF state, name ON deliveries WHEN new.state = 'queued'
BEGIN
    INSERT INTO tally VALUES (new.name, new.sender, 1)
    ON CONFLICT DO UPDATE SET unread = unread + 1;
END;
CREATE TRIGGER tally_left AFTER UPDATE OF state, name ON deliveries WHEN old.state = 'queued' BEGIN
    UPDATE tally SET unread = unread - 1 WHERE name = old.name AND sender = old.sender;
END;
CREATE TRIGGER tally_removed AFTER DELETE ON deliveries WHEN old.state = 'queued' BEGIN
    UPDATE tally SET unread = unread - 1 WHERE name = old.name AND sender = old.sender;
END;
COMMIT;
"""
_NOT_DAMAGE = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_NOMEM,
)


@dataclass
class State:
    """The index's single values."""

    offset: int = 0  # How much of the journal has been applied.
    seq: int = 0
    members: list[str] = field(default_factory=list)
    asked: list[str] = field(default_factory=list)  # Channels that have had requests from here.
    pause: dict[str, Any] | None = None
    sealed: list[str] = field(default_factory=list)
    seal_waits_for: list[str] = field(default_factory=list)
    streak: int = 0  # Agent messages since the person last spoke.
    idle_streak: int = 0  # Of those, the last ones that said nothing new.
    recent: list[int] = field(default_factory=list)
    folder_stamp: int = 0
    marks_stamp: int = 0
    in_doubt: bool = False  # Another writer's file may be hiding behind `folder_stamp`.
    scanned_at: float = 0
    scan_seconds: float = 0


class Index:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._db: sqlite3.Connection | None = None
        self._inodes = (0, 0)

    @property
    def db(self) -> sqlite3.Connection:
        assert self._db is not None
        return self._db

    def open(self) -> State:
        """Open it, or open it again if its files have been deleted or replaced."""
        if self._db is not None and (inodes := self._current_inodes()) != self._inodes:
            if inodes[0] == self._inodes[0]:
                self.discard()  # Without its log, the main file may be half-written.
            self.close()
        if self._db is None:
            self._connect()
        try:
            return State(**json.loads(self.db.execute("SELECT json FROM state").fetchone()[0]))
        except (TypeError, ValueError) as error:
            raise sqlite3.DatabaseError("the index has lost its state") from error

    def save(self, state: State) -> None:
        self.db.execute("UPDATE state SET json = ?", (json.dumps(vars(state)),))
        self.db.commit()

    def close(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None

    def discard(self) -> None:
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        self.close()

    def _connect(self) -> None:
        if not self.path.exists():
            self.discard()
            self.path.touch(0o600)
        db = sqlite3.connect(self.path, check_same_thread=False, cached_statements=256)
        try:
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA cache_size = -8000")
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                db.execute("PRAGMA journal_mode = WAL")
                db.executescript(_SCHEMA)
        except BaseException:
            db.close()
            raise
        self._db, self._inodes = db, self._current_inodes()

    def _current_inodes(self) -> tuple[int, int]:
        return _inode(str(self.path)), _inode(f"{self.path}-wal")


def is_damage(error: sqlite3.Error) -> bool:
    """Whether making the index again could help."""
    code = getattr(error, "sqlite_errorcode", 0)
    return code == sqlite3.SQLITE_IOERR_SHORT_READ or code & 0xFF not in _NOT_DAMAGE


OWN_FILES = "SELECT id || '.json' FROM messages WHERE elsewhere IS NULL"


def own_files(path: Path) -> set[str]:
    """The message files that the index knows, read without holding anyone up."""
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        return {name for (name,) in db.execute(OWN_FILES)}


def _inode(path: str) -> int:
    try:
        return os.stat(path).st_ino
    except FileNotFoundError:
        return 0
