-- +goose Up

-- No release has a row in workspaces, so a new column reads nothing.

-- What a worktree was cut from: a full ref name, or a commit id. Empty where that is not known.
ALTER TABLE workspaces ADD COLUMN base TEXT NOT NULL DEFAULT '';
