-- +goose Up

-- A usage limit that an account has met, until it is seen to have lifted.
CREATE TABLE limits (
    id     TEXT PRIMARY KEY,
    record TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- What waits for a limit, in order. A row outlives its limit until it has been let go.
CREATE TABLE limit_line (
    n        INTEGER PRIMARY KEY,
    limit_id TEXT NOT NULL,
    id       TEXT NOT NULL UNIQUE, -- of a block or a batch
    is_batch INTEGER NOT NULL,
    told     INTEGER NOT NULL,     -- the limit's revision that it shows
    pass     INTEGER NOT NULL      -- when it was let go first, in Unix milliseconds; or 0
) STRICT;
CREATE INDEX limit_line_order ON limit_line (limit_id, pass, n);

-- What a CLI last reported of each of its account's windows.
CREATE TABLE limit_windows (
    worker      TEXT NOT NULL,
    agent       TEXT NOT NULL,
    name        TEXT NOT NULL,
    used        REAL NOT NULL,
    resets_at   INTEGER,          -- Unix milliseconds
    reported_at INTEGER NOT NULL, -- Unix milliseconds
    PRIMARY KEY (worker, agent, name)
) STRICT, WITHOUT ROWID;
