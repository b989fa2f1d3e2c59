-- +goose Up

-- SQLite writes a whole row to change one column, so a message's text is kept apart from its state.
-- A message of format 1 has it in its own row.
CREATE TABLE message_texts (
    message INTEGER PRIMARY KEY,
    text    TEXT NOT NULL
) STRICT;

-- The counts of an inbox that has grown too long to be counted at each change.
CREATE TABLE inbox_counts (
    block_id  TEXT PRIMARY KEY,
    queued    INTEGER NOT NULL,
    held      INTEGER NOT NULL,
    scheduled INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The queued messages that do not wait for a turn to end. It stands in for an index, which would read every old message.
CREATE TABLE interjections (
    block_id TEXT NOT NULL,
    mode     TEXT NOT NULL,
    urgent   INTEGER NOT NULL,
    message  INTEGER NOT NULL,
    PRIMARY KEY (block_id, mode, urgent DESC, message)
) STRICT, WITHOUT ROWID;
INSERT INTO interjections SELECT block_id, mode, urgent, n FROM messages
WHERE block_id IN (SELECT id FROM blocks WHERE unsettled) AND state = 'queued' AND mode != 'queue';

-- +goose StatementBegin
CREATE TRIGGER message_arrives AFTER INSERT ON messages BEGIN
    UPDATE inbox_counts SET
        queued = queued + (new.state = 'queued'),
        held = held + (new.state = 'held'),
        scheduled = scheduled + (new.state = 'scheduled')
    WHERE block_id = new.block_id;
    INSERT INTO interjections SELECT new.block_id, new.mode, new.urgent, new.n WHERE new.state = 'queued' AND new.mode != 'queue';
END;
CREATE TRIGGER message_moves AFTER UPDATE OF state ON messages BEGIN
    UPDATE inbox_counts SET
        queued = queued + (new.state = 'queued') - (old.state = 'queued'),
        held = held + (new.state = 'held') - (old.state = 'held'),
        scheduled = scheduled + (new.state = 'scheduled') - (old.state = 'scheduled')
    WHERE block_id = new.block_id;
    DELETE FROM interjections WHERE block_id = old.block_id AND mode = old.mode AND urgent = old.urgent AND message = old.n;
    INSERT INTO interjections SELECT new.block_id, new.mode, new.urgent, new.n WHERE new.state = 'queued' AND new.mode != 'queue';
END;
-- Messages go only with their block.
CREATE TRIGGER message_goes AFTER DELETE ON messages BEGIN
    DELETE FROM message_texts WHERE message = old.n;
    DELETE FROM inbox_counts WHERE block_id = old.block_id;
    DELETE FROM interjections WHERE block_id = old.block_id AND mode = old.mode AND urgent = old.urgent AND message = old.n;
END;
-- +goose StatementEnd

-- The forks that have attached files in another block's directory.
CREATE TABLE attachment_sharers (
    dir      TEXT NOT NULL,
    block_id TEXT NOT NULL,
    PRIMARY KEY (dir, block_id)
) STRICT, WITHOUT ROWID;

-- The changes to a whole subtree that have begun, and have yet to reach every block.
CREATE TABLE sweeps (
    n       INTEGER PRIMARY KEY,
    root_id TEXT NOT NULL,
    sweep   TEXT NOT NULL
) STRICT;

-- No release has a row in these tables, so the indexes read nothing.
CREATE INDEX turn_files_by_length ON turn_files (store, ended_at - began_at) WHERE state = 'kept';
CREATE INDEX workspaces_by_tree ON workspaces (worker, path);
CREATE INDEX workspaces_by_repository ON workspaces (worker, repository, base);
