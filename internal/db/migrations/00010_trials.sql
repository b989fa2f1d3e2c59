-- +goose Up

-- How a batch with arms or repeats lays out its trials. Each trial is a row of batch_items.
CREATE TABLE batch_layouts (
    batch_id TEXT PRIMARY KEY,
    layout   TEXT NOT NULL
) STRICT;

-- What a report needs of each trial that has finished.
CREATE TABLE batch_trials (
    batch_id   TEXT NOT NULL,
    item       INTEGER NOT NULL, -- from 0, as are arm and repeat
    arm        INTEGER NOT NULL,
    repeat     INTEGER NOT NULL,
    key        TEXT NOT NULL,
    passed     INTEGER,          -- NULL if it could not be graded
    cost       REAL,             -- NULL where it is unknown
    judge_cost REAL NOT NULL,
    duration   REAL NOT NULL,    -- seconds
    PRIMARY KEY (batch_id, item, arm, repeat)
) STRICT, WITHOUT ROWID;
CREATE INDEX batch_trials_by_key ON batch_trials (batch_id, key, arm, passed);
