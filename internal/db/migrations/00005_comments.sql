-- +goose Up

-- What a person has said about some lines of a block's diff.
CREATE TABLE comments (
    n          INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    block_id   TEXT NOT NULL,
    path       TEXT NOT NULL,
    side       TEXT NOT NULL,
    against    TEXT NOT NULL,
    line       INTEGER NOT NULL,
    anchor     TEXT NOT NULL,    -- the lines, and those around them, as they were
    text       TEXT NOT NULL,
    message_id TEXT,             -- of the message that carries it
    created_at INTEGER NOT NULL  -- Unix milliseconds
) STRICT;
CREATE INDEX comments_by_block ON comments (block_id, n);
