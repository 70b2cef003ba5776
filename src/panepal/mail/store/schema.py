"""What a channel's index holds. The journal and the message files can always make it again."""

from dataclasses import dataclass, field
from typing import Any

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


@dataclass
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
    reservations: list[dict[str, Any]] = field(default_factory=list)  # Some may have ended.
    streak: int = 0  # Agent messages since the person last spoke.
    idle_streak: int = 0  # Of those, the last ones that said nothing new.
    recent: list[int] = field(default_factory=list)
    folder_stamp: int = 0
    marks_stamp: int = 0
    may_miss_files: bool = False  # Another writer's file may be hiding behind `folder_stamp`.
    scanned_at: float = 0
    scan_seconds: float = 0

    def joins_by_reading(self, name: str) -> bool:
        return name not in self.members and name not in self.left
