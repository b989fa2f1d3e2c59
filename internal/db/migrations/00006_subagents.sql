-- +goose Up

CREATE TABLE subagents (
    block_id TEXT PRIMARY KEY,
    root_id  TEXT NOT NULL,
    name     TEXT NOT NULL, -- in lower case
    told     INTEGER NOT NULL DEFAULT 0, -- its lead knows that it waits for subagents of its own
    UNIQUE (root_id, name)
) STRICT, WITHOUT ROWID;
