-- One workspace's journal, in format 2. A release must open whatever an earlier one wrote: change
-- this only with a migration.
--
-- Times are microseconds since 1970, and paths are absolute, as bytes. A key, a serial or a number
-- is a time multiplied by 1024, plus a random part.

-- It differs whenever content has been removed, and from that of any earlier journal in its place.
CREATE TABLE generation (value INTEGER NOT NULL);
INSERT INTO generation VALUES (random() / 2);

CREATE TABLE calls (
    key          INTEGER PRIMARY KEY,
    parent       INTEGER,
    id           TEXT NOT NULL,
    caller       TEXT NOT NULL,
    conversation TEXT,
    turn         TEXT,
    tool         TEXT NOT NULL,
    arguments    TEXT NOT NULL,
    decision     TEXT,
    approval     TEXT,
    outcome      TEXT,                       -- Null until it ends.
    message      TEXT,
    duration     INTEGER,
    changed      INTEGER,                    -- The number of its last change that is not minor.
    certainty    INTEGER NOT NULL DEFAULT 0, -- See `Certainty`.
    is_stopped   INTEGER NOT NULL DEFAULT 0, -- Whether it is a job that did not end by itself.
    is_shown     INTEGER NOT NULL DEFAULT 0  -- Whether an undo has said what is uncertain about it.
);
CREATE INDEX calls_by_parent ON calls (parent) WHERE parent IS NOT NULL;
CREATE INDEX calls_by_change ON calls (changed) WHERE changed IS NOT NULL;
CREATE INDEX calls_by_certainty ON calls (certainty, key) WHERE certainty > 0;

-- Numbers put the rows of these two tables in order. Where they are equal, changes come first.
CREATE TABLE changes (
    call   INTEGER,
    number INTEGER,
    path   BLOB,
    before TEXT NOT NULL,                    -- JSON: see `State`.
    after  TEXT,                             -- Null while a command is at work on the path.
    watch  INTEGER NOT NULL,                 -- The serial of the watch that found it, or else 0.
    PRIMARY KEY (call, number, path)
) WITHOUT ROWID;
CREATE INDEX unfinished_changes ON changes (path) WHERE after IS NULL;

CREATE TABLE moves (
    call   INTEGER,
    number INTEGER,
    source BLOB NOT NULL,
    target BLOB NOT NULL,
    kind   TEXT NOT NULL,                    -- JSON: see `MoveKind`.
    watch  INTEGER NOT NULL,
    PRIMARY KEY (call, number)
) WITHOUT ROWID;

-- The rows of a file transaction that is under way.
CREATE TABLE intents (
    number  INTEGER PRIMARY KEY,
    call    INTEGER NOT NULL,
    session TEXT NOT NULL,
    is_last INTEGER NOT NULL                 -- Whether the transaction has no more to come.
);

-- Commands that are running, or whose changes have yet to be taken in.
CREATE TABLE watches (
    serial  INTEGER PRIMARY KEY,
    call    INTEGER NOT NULL,
    session TEXT NOT NULL,
    method  TEXT NOT NULL,                   -- JSON: see `Method`.
    is_job  INTEGER NOT NULL DEFAULT 0
);

-- A call is undone while an undo of it is not.
CREATE TABLE undos (undo INTEGER, target INTEGER, PRIMARY KEY (undo, target)) WITHOUT ROWID;

-- Small contents. Large ones are in `files/`, each under its hash.
CREATE TABLE contents (
    hash BLOB PRIMARY KEY,                   -- BLAKE3, secrets included.
    blob INTEGER NOT NULL,
    size INTEGER NOT NULL,
    used INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE blobs (id INTEGER PRIMARY KEY, holes TEXT, bytes BLOB NOT NULL);

-- The workspace as the comparison last saw it.
CREATE TABLE snapshot (
    path  BLOB PRIMARY KEY,
    stamp INTEGER NOT NULL,
    state TEXT NOT NULL,                     -- JSON: see `State`.
    hash  BLOB                               -- That of the state, if it has one.
) WITHOUT ROWID;
