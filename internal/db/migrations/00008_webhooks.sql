-- +goose Up

CREATE TABLE webhooks (
    n          INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    url        TEXT NOT NULL,
    secret     TEXT NOT NULL,
    events     TEXT NOT NULL,              -- a JSON list; an empty one means all
    format     TEXT NOT NULL,
    names      INTEGER NOT NULL,
    created_at INTEGER NOT NULL,           -- Unix milliseconds, as are all times here
    not_before INTEGER NOT NULL DEFAULT 0  -- from the receiver's Retry-After
) STRICT;

-- Each webhook's outbox, and its recent history.
CREATE TABLE deliveries (
    n          INTEGER PRIMARY KEY,
    webhook_id TEXT NOT NULL,
    id         TEXT NOT NULL,
    notice     TEXT NOT NULL,
    state      TEXT NOT NULL,              -- pending, delivered or failed
    not_before INTEGER NOT NULL,
    attempts   INTEGER NOT NULL DEFAULT 0,
    first_try  INTEGER NOT NULL DEFAULT 0,
    last_try   INTEGER NOT NULL DEFAULT 0,
    status     INTEGER NOT NULL DEFAULT 0, -- of the last reply
    problem    TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX deliveries_listed ON deliveries (webhook_id, n);
CREATE INDEX deliveries_due ON deliveries (webhook_id, not_before, n) WHERE state = 'pending';
CREATE INDEX deliveries_over ON deliveries (webhook_id, n) WHERE state != 'pending';

-- Requests to a person that may still be open. One that has been notified has no due time.
CREATE TABLE questions (
    block_id   TEXT NOT NULL,
    request_id TEXT NOT NULL,
    root_id    TEXT NOT NULL,
    due        INTEGER,
    PRIMARY KEY (block_id, request_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX questions_by_tree ON questions (root_id);
CREATE INDEX questions_due ON questions (due) WHERE due IS NOT NULL;

-- The trees and batches whose usage limit has been notified, and which have not got past it.
CREATE TABLE limits_notified (id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
