-- +goose Up

-- A block is three JSON documents. The other columns repeat parts of them for
-- the sake of indexes, and are written with them.
CREATE TABLE blocks (
    n         INTEGER PRIMARY KEY AUTOINCREMENT,
    id        TEXT NOT NULL UNIQUE,
    kind      TEXT NOT NULL,
    state     TEXT NOT NULL,
    parent_id TEXT,
    root_id   TEXT NOT NULL,
    batch_id  TEXT,
    session   TEXT,             -- the CLI conversation that it owns
    archived  INTEGER NOT NULL,
    attention INTEGER NOT NULL,
    unsettled INTEGER NOT NULL, -- it has work or a process, so the startup scan visits it
    progress  TEXT NOT NULL,    -- shown, and changes without a new version
    private   TEXT NOT NULL,    -- never shown
    record    TEXT NOT NULL     -- shown and versioned
) STRICT;
CREATE INDEX blocks_listed ON blocks (batch_id, archived, n);
CREATE INDEX blocks_by_state ON blocks (state, n);
CREATE INDEX blocks_by_parent ON blocks (parent_id, n) WHERE parent_id IS NOT NULL;
CREATE INDEX blocks_by_root ON blocks (root_id, n);
CREATE INDEX blocks_by_session ON blocks (session) WHERE session IS NOT NULL;
CREATE INDEX blocks_attention ON blocks (n) WHERE attention;
CREATE INDEX blocks_unsettled ON blocks (n) WHERE unsettled;

CREATE TABLE messages (
    n           INTEGER PRIMARY KEY AUTOINCREMENT,
    block_id    TEXT NOT NULL,
    id          TEXT NOT NULL,
    digest      TEXT NOT NULL,    -- of the request, to tell a retry from a clash
    state       TEXT NOT NULL,
    mode        TEXT NOT NULL,
    urgent      INTEGER NOT NULL, -- goes before the messages that are not
    sender      TEXT NOT NULL,    -- empty for a person
    seq         INTEGER NOT NULL DEFAULT 0, -- of its user event
    created_at  INTEGER NOT NULL,
    attachments TEXT NOT NULL,
    result      TEXT,
    text        TEXT NOT NULL,
    UNIQUE (block_id, id)
) STRICT;
CREATE INDEX messages_by_block ON messages (block_id, n);
CREATE INDEX messages_by_state ON messages (block_id, state, urgent DESC, n);

-- The event log, in runs of whole lines of JSON.
CREATE TABLE log_chunks (
    n         INTEGER PRIMARY KEY AUTOINCREMENT,
    block_id  TEXT NOT NULL,
    first_seq INTEGER NOT NULL,
    last_seq  INTEGER NOT NULL,
    data      BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX log_chunks_by_block ON log_chunks (block_id, last_seq);

-- Append-only files: blobs, mirrors, and checkpoints of unfinished text.
CREATE TABLE file_pieces (
    n        INTEGER PRIMARY KEY,
    block_id TEXT NOT NULL,
    name     TEXT NOT NULL,
    upto     INTEGER NOT NULL, -- the size of the file with this piece
    data     BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX file_pieces_by_block ON file_pieces (block_id, name, upto);
CREATE INDEX file_pieces_by_name ON file_pieces (name);

-- What it takes to carry on with a process that outlives the server.
CREATE TABLE checkpoints (
    block_id TEXT PRIMARY KEY,
    cursor   INTEGER NOT NULL, -- its output up to here is stored
    state    TEXT NOT NULL
) STRICT;

-- Deleted blocks whose rows are still being removed, a few at a time.
CREATE TABLE trash (block_id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- One row for each turn and model. Rows outlive their block.
CREATE TABLE ledger (
    n                  INTEGER PRIMARY KEY,
    time               INTEGER NOT NULL, -- Unix milliseconds
    block_id           TEXT NOT NULL,
    block_name         TEXT NOT NULL,
    agent              TEXT NOT NULL,
    model              TEXT NOT NULL,
    input_tokens       INTEGER NOT NULL,
    output_tokens      INTEGER NOT NULL,
    cache_read_tokens  INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    cost_usd           REAL,
    estimated          INTEGER NOT NULL,
    incomplete         INTEGER NOT NULL
) STRICT;
CREATE INDEX ledger_by_time ON ledger (time);

-- Blocks whose rows are being written before they exist, as a fork's are.
CREATE TABLE staged (block_id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- Deleted blocks that the search index may still hold.
CREATE TABLE unindex (block_id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
-- +goose StatementBegin
CREATE TRIGGER trash_unindexes AFTER INSERT ON trash BEGIN
    INSERT OR IGNORE INTO unindex (block_id) VALUES (new.block_id);
END;
-- +goose StatementEnd

-- Tells this database from its backups, for the sake of what is derived from it.
CREATE TABLE identity (id TEXT NOT NULL) STRICT;
INSERT INTO identity (id) VALUES (hex(randomblob(16)));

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

-- Keeps names unique in each tree.
CREATE TABLE subagents (
    block_id TEXT PRIMARY KEY,
    root_id  TEXT NOT NULL,
    name     TEXT NOT NULL, -- in lower case
    told     INTEGER NOT NULL DEFAULT 0, -- its lead knows that it waits for subagents of its own
    UNIQUE (root_id, name)
) STRICT, WITHOUT ROWID;

-- A removed worker keeps its row, since blocks may still name it.
CREATE TABLE workers (
    name     TEXT PRIMARY KEY,
    secret   TEXT,            -- a digest, or NULL once it is removed
    draining INTEGER NOT NULL,
    store_id TEXT NOT NULL DEFAULT '' -- names the data directory that it last connected from
) STRICT, WITHOUT ROWID;

-- With its key. Every join string pins it. There is none until the server first accepts workers.
CREATE TABLE cluster_certificate (pem BLOB NOT NULL) STRICT;
