-- +goose Up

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
