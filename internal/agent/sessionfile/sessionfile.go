// Package sessionfile has what the implementations of agent.Store share.
package sessionfile

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

const (
	// How much of a file Head reads: a little at first, and at most.
	glance, maxGlance = 64 << 10, 1 << 20
	maxTitle          = 120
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

// Head shows visit a file's first rows, until it has seen enough. The last row may be cut short.
func Head(ctx context.Context, files proc.Files, path string, visit func(row gjson.Result) (enough bool)) error {
	offset := 0
	for _, limit := range []int{glance, maxGlance} {
		data, err := files.ReadAt(ctx, path, int64(offset), limit)
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(data)) {
			if !strings.HasSuffix(line, "\n") && len(data) == glance {
				break // the longer read has more of it
			}
			if visit(gjson.Parse(line)) {
				return nil
			}
			offset += len(line)
		}
		if len(data) < limit {
			break
		}
	}
	return nil
}

// Title returns the beginning of a text, on one line.
func Title(text string) string { return event.Headline(text, maxTitle) }

// Dated gives events the time in a row's timestamp, or none if it has none.
func Dated(row gjson.Result, events []event.Event) []event.Event {
	at, _ := time.Parse(time.RFC3339, row.Get("timestamp").Str)
	for i := range events {
		events[i].Time = at
	}
	return events
}

// Set gives a new value to a member that a row already has, and leaves every other byte as it was.
func Set(row, member, value string) string {
	old := gjson.Get(row, member)
	if old.Index == 0 {
		return row
	}
	return row[:old.Index] + string(event.JSON(value)) + row[old.Index+len(old.Raw):]
}
