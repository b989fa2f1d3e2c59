-- +goose Up

-- Only new tables, so that this takes no longer on a large store than on an empty one:
-- SQLite reads a whole STRICT table to add a column or an index to it.

-- A copy of each stored value that could not be read, as it was found.
CREATE TABLE set_aside (
    source  TEXT NOT NULL,    -- its table and column
    key     TEXT NOT NULL,    -- of its row
    content BLOB NOT NULL,
    problem TEXT NOT NULL,
    time    INTEGER NOT NULL, -- Unix milliseconds
    UNIQUE (source, key, content)
) STRICT;
