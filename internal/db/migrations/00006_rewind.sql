-- +goose Up

-- A workspace's store of snapshots, which is on its host.
CREATE TABLE snapshot_stores (
    name         TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL UNIQUE,
    worker       TEXT NOT NULL,
    path         TEXT NOT NULL -- the top of the working tree
) STRICT;
CREATE INDEX snapshot_stores_by_tree ON snapshot_stores (worker, path);

-- What a session's turn did to the files. The ids of snapshots and changes are those of its store.
CREATE TABLE turn_files (
    turn       INTEGER PRIMARY KEY,
    block_id   TEXT NOT NULL,
    state      TEXT NOT NULL,              -- open, kept, missing or unsent
    store      TEXT NOT NULL DEFAULT '',
    began_at   INTEGER NOT NULL DEFAULT 0, -- Unix milliseconds, from before its first snapshot
    ended_at   INTEGER NOT NULL DEFAULT 0, -- to after its second
    start      TEXT NOT NULL DEFAULT '',
    finish     TEXT NOT NULL DEFAULT '',
    head       TEXT NOT NULL DEFAULT '',   -- the commit of finish
    change     TEXT NOT NULL DEFAULT '',
    files      INTEGER NOT NULL DEFAULT 0,
    additions  INTEGER NOT NULL DEFAULT 0,
    deletions  INTEGER NOT NULL DEFAULT 0,
    code       TEXT NOT NULL DEFAULT '',   -- why it is missing
    message    TEXT NOT NULL DEFAULT '',
    crowded    INTEGER NOT NULL DEFAULT 0, -- a block that has been deleted worked there meanwhile
    rewound_by INTEGER NOT NULL DEFAULT 0  -- the rewind that has undone its change
) STRICT;
CREATE INDEX turn_files_open ON turn_files (block_id) WHERE state = 'open';
CREATE INDEX turn_files_by_store ON turn_files (store, ended_at) WHERE state = 'kept';
CREATE INDEX turn_files_rewound ON turn_files (rewound_by) WHERE rewound_by != 0;

-- +goose StatementBegin
CREATE TRIGGER turn_takes_its_files AFTER DELETE ON turns BEGIN
    DELETE FROM turn_files WHERE turn = old.id;
END;
-- +goose StatementEnd

-- The events from first_seq up to a divider are no longer part of the conversation.
CREATE TABLE dropped_events (
    block_id    TEXT NOT NULL,
    divider_seq INTEGER NOT NULL,
    first_seq   INTEGER NOT NULL,
    former      TEXT NOT NULL, -- the conversation that had them. A fork has none
    UNIQUE (block_id, divider_seq)
) STRICT;

-- The rewinds that have not been undone.
CREATE TABLE rewinds (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    block_id    TEXT NOT NULL,
    divider_seq INTEGER NOT NULL,
    store       TEXT NOT NULL,
    change      TEXT NOT NULL, -- empty if no file was touched
    UNIQUE (block_id, divider_seq)
) STRICT;

-- What to take back of a rewind, or of an undo, that does not reach its end.
CREATE TABLE rewinds_under_way (
    block_id   TEXT PRIMARY KEY,
    store      TEXT NOT NULL,
    change     TEXT NOT NULL,
    session_id TEXT NOT NULL -- of the mirror that it is making
) STRICT;
