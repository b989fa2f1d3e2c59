-- +goose Up

-- SQLite writes a whole row to change one column, so an item's spec is kept apart from its status.
CREATE TABLE batch_specs (
    batch_id TEXT NOT NULL,
    item     INTEGER NOT NULL, -- the position of its first trial
    spec     TEXT NOT NULL,    -- without the batch's defaults
    PRIMARY KEY (batch_id, item)
) STRICT;

-- +goose StatementBegin
CREATE TRIGGER batch_item_goes AFTER DELETE ON batch_items BEGIN
    DELETE FROM batch_specs WHERE batch_id = old.batch_id AND item = old.item;
END;
-- +goose StatementEnd

-- An older item has its spec in its own row.
CREATE VIEW item_specs AS
SELECT batch_id, item, coalesce(batch_specs.spec, batch_items.spec) AS spec FROM batch_items LEFT JOIN batch_specs USING (batch_id, item);
