-- +goose Up

-- The runs that have graded another, and are deleted with it.
CREATE TABLE judges (
    run_id   TEXT NOT NULL,
    judge_id TEXT NOT NULL,
    PRIMARY KEY (run_id, judge_id)
) STRICT, WITHOUT ROWID;
