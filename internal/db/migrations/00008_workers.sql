-- +goose Up

-- A removed worker keeps its row, since blocks may still name it.
CREATE TABLE workers (
    name     TEXT PRIMARY KEY,
    secret   TEXT,            -- a digest, or NULL once it is removed
    draining INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
