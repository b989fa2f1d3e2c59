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

-- Facts that a slow consumer has yet to act on.
CREATE TABLE outbox (
    n          INTEGER PRIMARY KEY,
    consumer   TEXT NOT NULL,
    fact       TEXT NOT NULL,
    failures   INTEGER NOT NULL DEFAULT 0,
    not_before INTEGER NOT NULL DEFAULT 0 -- Unix milliseconds
) STRICT;
CREATE INDEX outbox_due ON outbox (consumer, not_before, n);

-- A turn's number is its rank by first_seq, since the rows of earlier turns may be added later, from the log.
CREATE TABLE turns (
    id          INTEGER PRIMARY KEY,
    block_id    TEXT NOT NULL,
    first_seq   INTEGER NOT NULL,
    last_seq    INTEGER,          -- NULL while it runs
    status      TEXT NOT NULL,
    message_ids TEXT NOT NULL DEFAULT '[]',
    model       TEXT NOT NULL,
    started_at  INTEGER NOT NULL, -- Unix milliseconds
    ended_at    INTEGER,
    usage       TEXT NOT NULL DEFAULT '{}',
    mirror      TEXT,             -- where the mirror stood before its prompt, if that is known
    provisional INTEGER NOT NULL DEFAULT 0, -- it was read from the end of the log, and may yet grow
    UNIQUE (block_id, first_seq)
) STRICT;

-- Every turn in a block's log up to here has its row.
CREATE TABLE turns_indexed (
    block_id TEXT PRIMARY KEY,
    upto     INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The turn that a ledger row was spent in. Rows of format 1 have none.
CREATE TABLE ledger_turns (
    turn  INTEGER NOT NULL,
    entry INTEGER NOT NULL,
    PRIMARY KEY (turn, entry)
) STRICT, WITHOUT ROWID;

-- The not_before of a message. Until then the message's state is scheduled.
CREATE TABLE message_times (
    message    INTEGER PRIMARY KEY,
    not_before INTEGER NOT NULL, -- Unix milliseconds
    waiting    INTEGER NOT NULL
) STRICT;
CREATE INDEX message_times_waiting ON message_times (not_before) WHERE waiting;

-- +goose StatementBegin
CREATE TRIGGER message_stops_waiting AFTER UPDATE OF state ON messages WHEN old.state = 'scheduled' BEGIN
    UPDATE message_times SET waiting = false WHERE message = old.n;
END;
CREATE TRIGGER message_takes_its_time AFTER DELETE ON messages BEGIN
    DELETE FROM message_times WHERE message = old.n;
END;
CREATE TRIGGER turn_takes_its_entries AFTER DELETE ON turns BEGIN
    DELETE FROM ledger_turns WHERE turn = old.id;
END;
-- +goose StatementEnd

-- A working tree that blocks work in, and how it was when they began.
CREATE TABLE workspaces (
    id         TEXT PRIMARY KEY,
    worker     TEXT NOT NULL,
    repository TEXT NOT NULL,
    path       TEXT NOT NULL,
    branch     TEXT NOT NULL,           -- empty unless Belay made it, as a worktree
    origin     TEXT NOT NULL,
    state      TEXT NOT NULL,           -- opening, held or released
    fate       TEXT NOT NULL DEFAULT '' -- keep or discard, once a person has said
) STRICT;
CREATE INDEX workspaces_worktrees ON workspaces (path) WHERE branch != '';
CREATE INDEX workspaces_opening ON workspaces (id) WHERE state = 'opening';

-- A block holds every workspace that it has worked in. Its diff is that of the current one.
CREATE TABLE workspace_holds (
    n            INTEGER PRIMARY KEY,
    block_id     TEXT NOT NULL,
    workspace_id TEXT NOT NULL,
    is_current   INTEGER NOT NULL,
    UNIQUE (block_id, workspace_id)
) STRICT;
CREATE INDEX workspace_holds_by_workspace ON workspace_holds (workspace_id, n);

-- The blocks up to here are of format 1, and have yet to be given their workspaces.
CREATE TABLE blocks_to_upgrade (upto INTEGER NOT NULL) STRICT;
INSERT INTO blocks_to_upgrade SELECT n FROM blocks ORDER BY n DESC LIMIT 1;
