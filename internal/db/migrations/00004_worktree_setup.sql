-- +goose Up

-- No release has a row in workspaces, so a new column reads nothing.

-- What a worktree was cut from: a full ref name, or a commit id. Empty where that is not known.
ALTER TABLE workspaces ADD COLUMN base TEXT NOT NULL DEFAULT '';

-- A directory that is set up before a first turn: a worktree, or the directory of a block that has a command of its own.
CREATE TABLE setups (
    id       TEXT PRIMARY KEY, -- of the block that it was made for, and so of its worktree
    worker   TEXT NOT NULL,
    project  TEXT NOT NULL,
    dir      TEXT NOT NULL,
    source   TEXT NOT NULL,
    worktree INTEGER NOT NULL,
    command  TEXT NOT NULL,    -- empty for the project's
    port     INTEGER UNIQUE,   -- NULL until one is needed
    done     INTEGER NOT NULL DEFAULT 0
) STRICT;
