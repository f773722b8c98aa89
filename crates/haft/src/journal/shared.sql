-- What all workspaces share, in format 2.

CREATE TABLE asks (
    id      TEXT PRIMARY KEY,
    key     TEXT NOT NULL UNIQUE,
    expires INTEGER NOT NULL,
    lasts   INTEGER NOT NULL,      -- How long an answer is good for.
    ask     TEXT NOT NULL,         -- JSON: see `Waiting`.
    answer  TEXT,
    reason  TEXT
);
