-- +goose Up

-- The first release has no row in these tables, so the indexes and the new column read nothing of its data.
CREATE INDEX limit_line_by_arrival ON limit_line (limit_id, n);
CREATE INDEX limit_line_by_revision ON limit_line (limit_id, pass, told);

ALTER TABLE message_times ADD COLUMN block_id TEXT NOT NULL DEFAULT '';
UPDATE message_times SET block_id = coalesce((SELECT block_id FROM messages WHERE n = message), '');
CREATE INDEX message_times_by_block ON message_times (block_id, not_before) WHERE waiting;

-- The working trees that a block in the trash shared with others, beside whose turns its own may have run.
CREATE TABLE former_neighbours (
    block_id TEXT NOT NULL,
    worker   TEXT NOT NULL,
    path     TEXT NOT NULL,
    since    INTEGER NOT NULL, -- when it was made, in Unix milliseconds: a fork's earlier turns are only copies
    PRIMARY KEY (block_id, worker, path)
) STRICT, WITHOUT ROWID;
CREATE INDEX former_neighbours_by_tree ON former_neighbours (worker, path);

-- +goose StatementBegin
CREATE TRIGGER trash_takes_its_neighbours AFTER DELETE ON trash BEGIN
    DELETE FROM former_neighbours WHERE block_id = old.block_id;
END;
-- +goose StatementEnd
