"""A channel's SQLite index: its schema, and how it is opened.

The journal and the message files can always rebuild it.
"""

import errno
import json
import os
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from panepal.errors import StorageError
from panepal.mail.store import journal
from panepal.paths import cannot_write

# Queries repeat these conditions word for word, or SQLite would not use the partial indexes.
OPEN_REQUEST = "request IN ('open', 'progress', 'blocked')"
UNREAD = "state IN ('queued', 'withheld', 'sealed')"

SCHEMA = f"""
BEGIN;
CREATE TABLE state (json TEXT NOT NULL);
INSERT INTO state VALUES ('{{}}');
CREATE TABLE messages (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, short TEXT NOT NULL,
    elsewhere TEXT,  -- the other channel that holds the file of mail sent from here
    sender TEXT NOT NULL, by_agent INTEGER NOT NULL, recipient TEXT, at REAL NOT NULL,
    thread TEXT NOT NULL, subject TEXT, expires REAL, key TEXT,
    sealed INTEGER NOT NULL,
    damage TEXT,  -- the size and time of a file that could not be parsed
    root INTEGER  -- for a reply, the message that began its chain of replies
);
CREATE INDEX by_root ON messages (root) WHERE root IS NOT NULL;
CREATE TABLE deleted (id TEXT PRIMARY KEY, key_hash TEXT) WITHOUT ROWID;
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
    name TEXT PRIMARY KEY,
    joined INTEGER,  -- 0 once the agent has ended with its task
    active REAL, mark TEXT, profile TEXT,
    spoke INTEGER, spoke_at REAL
);
CREATE TABLE deliveries (
    seq INTEGER NOT NULL, name TEXT NOT NULL, sender TEXT NOT NULL, state TEXT NOT NULL,
    wake INTEGER NOT NULL, request TEXT, expires REAL, reader TEXT, claim TEXT, touched REAL,
    follows INTEGER,  -- the `any` work whose holder this follow-up belongs to
    claimed REAL, reminded INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (seq, name)
) WITHOUT ROWID;
CREATE INDEX queued ON deliveries (name, seq) WHERE state = 'queued';
CREATE INDEX waking ON deliveries (name, seq) WHERE state = 'queued' AND wake;
CREATE INDEX taken ON deliveries (reader) WHERE state = 'taken';
CREATE INDEX expiring ON deliveries (expires) WHERE expires IS NOT NULL AND {UNREAD};
CREATE INDEX open_requests ON deliveries (name, seq) WHERE {OPEN_REQUEST};
CREATE INDEX owed ON deliveries (name) WHERE request = 'open' AND state = 'read';
CREATE INDEX follow_ups ON deliveries (follows) WHERE follows IS NOT NULL;
CREATE INDEX claims ON deliveries (name) WHERE claim IS NOT NULL AND {OPEN_REQUEST};
CREATE TABLE tally (
    name TEXT, sender TEXT, unread INTEGER NOT NULL, PRIMARY KEY (name, sender)
) WITHOUT ROWID;
CREATE TRIGGER tally_added AFTER INSERT ON deliveries WHEN new.state = 'queued' BEGIN
    INSERT INTO tally VALUES (new.name, new.sender, 1)
    ON CONFLICT (name, sender) DO UPDATE SET unread = unread + 1;
END;
CREATE TRIGGER tally_entered AFTER UPDATE OF state, name ON deliveries WHEN new.state = 'queued'
BEGIN
    INSERT INTO tally VALUES (new.name, new.sender, 1)
    ON CONFLICT (name, sender) DO UPDATE SET unread = unread + 1;
END;
CREATE TRIGGER tally_left AFTER UPDATE OF state, name ON deliveries WHEN old.state = 'queued' BEGIN
    UPDATE tally SET unread = unread - 1 WHERE name = old.name AND sender = old.sender;
END;
CREATE TRIGGER tally_removed AFTER DELETE ON deliveries WHEN old.state = 'queued' BEGIN
    UPDATE tally SET unread = unread - 1 WHERE name = old.name AND sender = old.sender;
END;
COMMIT;
"""


@dataclass(eq=False, repr=False)
class State:
    """The index's single values."""

    offset: int = 0  # How much of the journal has been applied.
    compacted_at: int = 0  # Where the part of the journal that compaction wrote ends.
    cursor_shift: int = 0  # From there on, a line's cursor is its offset plus this.
    seq: int = 0
    members: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)  # These do not join again just by reading.
    asked: list[str] = field(default_factory=list)  # Channels that have had requests from here.
    pause: dict[str, Any] | None = None
    sealed: list[str] = field(default_factory=list)
    seal_waits_for: list[str] = field(default_factory=list)
    races: dict[str, list[str]] = field(default_factory=dict)  # These get no mail of each other's.
    reservations: list[dict[str, Any]] = field(default_factory=list)  # Some may have ended.
    streak: int = 0  # Agent messages since the user last spoke.
    idle_streak: int = 0  # Of those, the last ones that said nothing new.
    recent: list[int] = field(default_factory=list)
    folder_stamp: int = 0
    marks_stamp: int = 0
    may_miss_files: bool = False  # Another writer's file may be hiding behind `folder_stamp`.
    scanned_at: float = 0
    scan_seconds: float = 0

    def rivals_of(self, name: str) -> list[str]:
        races = (names for names in self.races.values() if name in names)
        return [other for names in races for other in names if other != name]

    def joins_by_reading(self, name: str) -> bool:
        return name not in self.members and name not in self.left


_READER_TIMEOUT_SECONDS = 0.5
_NOT_DAMAGE = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_NOMEM,
)


class Index:
    """The file that all processes share. Only the holder of the channel's lock uses this class."""

    def __init__(self, path: Path | None) -> None:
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
            self._db = self._connect()
            self._inodes = self._current_inodes()
        return self._read_state()

    def was_replaced(self) -> bool:
        return self._current_inodes()[0] != self._inodes[0]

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

    def _read_state(self) -> State:
        try:
            return State(**json.loads(self.db.execute("SELECT json FROM state").fetchone()[0]))
        except (TypeError, ValueError) as error:
            raise sqlite3.DatabaseError("the index has lost its state") from error

    def _connect(self) -> sqlite3.Connection:
        assert self.path
        if not self.path.exists():
            self.discard()
            self.path.touch(0o600)
        return _connect(self.path.as_uri(), _prepare_for_writing)

    def _current_inodes(self) -> tuple[int, int]:
        assert self.path
        return journal.inode(self.path), journal.inode(f"{self.path}-wal")


class ReadOnlyIndex(Index):
    """`open` begins a transaction, in which all queries see the same state."""

    def discard(self) -> None:
        raise sqlite3.DatabaseError("the index has lost its log")

    def _read_state(self) -> State:
        self.db.execute("BEGIN")
        return super()._read_state()

    def _connect(self) -> sqlite3.Connection:
        assert self.path
        inode = journal.inode(self.path)

        def check(db: sqlite3.Connection) -> None:
            db.execute("SELECT 1 FROM state").fetchall()
            if self._current_inodes()[0] != inode:
                raise sqlite3.DatabaseError("the index was replaced while it was being opened")

        return _connect(f"{self.path.as_uri()}?mode=ro", check, _READER_TIMEOUT_SECONDS)


class MemoryIndex(Index):
    """It starts as a copy of the shared file, if one is given and can be read."""

    def __init__(self, copy_of: Path | None = None) -> None:
        super().__init__(None)
        self._source = copy_of

    def discard(self) -> None:
        self._source = None
        self.close()

    def _connect(self) -> sqlite3.Connection:
        if self._source:
            with suppress(sqlite3.Error, OSError):
                return _connect(":memory:", self._copy_into)
        return _connect(":memory:", _prepare_for_writing)

    def _copy_into(self, db: sqlite3.Connection) -> None:
        assert self._source
        # SQLite must create a log to read a file that has none, unless told that nobody writes.
        is_in_use = os.path.exists(f"{self._source}-wal")
        before = self._source.stat().st_mtime_ns
        uri = f"{self._source.as_uri()}?{'mode=ro' if is_in_use else 'immutable=1'}"
        with closing(sqlite3.connect(uri, timeout=_READER_TIMEOUT_SECONDS, uri=True)) as source:
            source.execute("BEGIN")
            source.execute("SELECT 1 FROM state").fetchall()  # `backup` would wait forever.
            source.backup(db)
        if not is_in_use and self._source.stat().st_mtime_ns != before:
            raise sqlite3.DatabaseError("the index changed while it was being copied")

    def _current_inodes(self) -> tuple[int, int]:
        return 0, 0


def _connect(
    uri: str, prepare: Callable[[sqlite3.Connection], None], timeout: float = 5
) -> sqlite3.Connection:
    db = sqlite3.connect(
        uri, timeout=timeout, check_same_thread=False, cached_statements=256, uri=True
    )
    try:
        prepare(db)
    except BaseException:
        db.close()
        raise
    return db


def _prepare_for_writing(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA synchronous = NORMAL")
    db.execute("PRAGMA cache_size = -8000")
    if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
        db.execute("PRAGMA journal_mode = WAL")
        db.executescript(SCHEMA)


def index_error(path: Path, error: sqlite3.Error) -> StorageError:
    """SQLite does not pass on the system's reason, so this finds it where it can."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    try:
        # A write needs this many files open at once.
        with ExitStack() as files:
            for _ in range(5):
                files.enter_context(open(os.devnull, "rb"))
    except OSError as cause:
        return cannot_write(path, cause)
    if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
        return cannot_write(path, OSError(errno.EACCES, str(error)))
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        fix = "Free some space, or check the disk"
    elif code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_NOMEM):
        fix = "Try again in a moment"
    else:
        fix = f"This is SQLite {sqlite3.sqlite_version}, and panepal needs 3.34 or newer with FTS5"
    return StorageError(f"Cannot use {path}: {error}. {fix}; no mail is lost.")


def has_full_text_search() -> bool:
    try:
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute("CREATE VIRTUAL TABLE trial USING fts5(body)")
    except sqlite3.Error:
        return False
    return True


def is_damage(error: sqlite3.Error) -> bool:
    """Whether rebuilding the index could help."""
    code = getattr(error, "sqlite_errorcode", 0)
    return code == sqlite3.SQLITE_IOERR_SHORT_READ or code & 0xFF not in _NOT_DAMAGE


OWN_FILES = "SELECT id || '.json' FROM messages WHERE elsewhere IS NULL"


def own_files(path: Path) -> set[str]:
    """The message files that the index knows, read without holding anyone up."""
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        return {name for (name,) in db.execute(OWN_FILES)}
