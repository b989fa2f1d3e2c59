// Package sessionfile has what the implementations of agent.Store share.
package sessionfile

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

// Find returns the files below root that match a pattern, newest first. A root that is not there has none.
func Find(ctx context.Context, files proc.Files, root, pattern string) ([]proc.FileInfo, error) {
	found, err := files.Glob(ctx, root, pattern)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	found = slices.DeleteFunc(found, func(file proc.FileInfo) bool { return file.IsDir })
	slices.SortStableFunc(found, func(a, b proc.FileInfo) int { return b.ModTime.Compare(a.ModTime) })
	return found, err
}

// Set gives a new value to a member that a row already has, and leaves every other byte as it was.
func Set(row, member, value string) string {
	old := gjson.Get(row, member)
	if old.Index == 0 {
		return row
	}
	return row[:old.Index] + string(event.JSON(value)) + row[old.Index+len(old.Raw):]
}
