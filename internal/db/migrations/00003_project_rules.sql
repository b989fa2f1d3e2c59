-- +goose Up

-- What a person has allowed for good in a project.
CREATE TABLE project_rules (
    n          INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    worker     TEXT NOT NULL,
    project    TEXT NOT NULL,
    agent      TEXT NOT NULL,
    digest     TEXT NOT NULL,    -- of the whole rule, which may be too long to keep
    rule       TEXT NOT NULL,    -- as it is shown
    created_at INTEGER NOT NULL, -- Unix milliseconds
    UNIQUE (worker, project, agent, digest)
) STRICT;
