-- +goose Up

-- What a run's owner knows beyond the block.
CREATE TABLE runs (
    block_id   TEXT PRIMARY KEY,
    client_id  TEXT UNIQUE,
    digest     TEXT NOT NULL,    -- of the request, to tell a retry from a clash
    item       INTEGER,          -- its position in its batch
    attempts   INTEGER NOT NULL, -- that have ended and count against its retries
    not_before INTEGER NOT NULL, -- Unix milliseconds
    stopped    INTEGER NOT NULL,
    options    TEXT NOT NULL     -- may hold secrets, so it is emptied when the run is done
) STRICT;

CREATE TABLE batches (
    n         INTEGER PRIMARY KEY AUTOINCREMENT,
    id        TEXT NOT NULL UNIQUE,
    client_id TEXT UNIQUE,
    digest    TEXT NOT NULL,
    visible   INTEGER NOT NULL, -- false while its items are being added or removed
    state     TEXT NOT NULL,
    strikes   INTEGER NOT NULL, -- rate limits since an item last succeeded
    record    TEXT NOT NULL
) STRICT;

-- Apart from its batch, whose row is rewritten for every item.
CREATE TABLE batch_defaults (
    batch_id TEXT PRIMARY KEY,
    spec     TEXT NOT NULL
) STRICT;

-- An item has no block until it first starts.
CREATE TABLE batch_items (
    batch_id   TEXT NOT NULL,
    item       INTEGER NOT NULL,
    status     TEXT NOT NULL,
    not_before INTEGER NOT NULL DEFAULT 0, -- Unix milliseconds, for a further attempt
    block_id   TEXT,
    key        TEXT NOT NULL,
    spec       TEXT NOT NULL, -- without the batch's defaults
    PRIMARY KEY (batch_id, item)
) STRICT;
CREATE INDEX batch_items_by_status ON batch_items (batch_id, status, item);
CREATE INDEX batch_items_to_retry ON batch_items (batch_id, not_before) WHERE not_before > 0;
